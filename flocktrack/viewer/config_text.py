"""Changing settings in a config, whose other settings and notes stay as their owner typed them."""

import re
from collections.abc import Mapping
from io import StringIO
from typing import Any

import msgspec
from ruamel.yaml import YAML, CommentedMap, CommentedSeq

from flocktrack.settings.yamlfile import key_name

_NOTE = re.compile(r"(?<!\S)#.*")


def with_settings(text: str, changes: Mapping[str, Any]) -> str:
    """The text of a valid config, in which each key, such as "robot.start", has its new value; None removes it."""
    editor, text = YAML(), text.expandtabs(2)
    editor.preserve_quotes, editor.width = True, 10**6
    document = editor.load(text) or CommentedMap()
    for key, value in changes.items():
        _put(document, key.split("."), value)
    editor.dump(document, edited := StringIO())
    return _with_lost_notes(edited.getvalue() if document else "", text)


def _put(section: CommentedMap, keys: list[str], value: Any) -> None:
    key = next((typed for typed in section if key_name(str(typed)) == keys[0]), keys[0])
    if keys[1:]:
        inner = section[key] if isinstance(section.get(key), CommentedMap) else CommentedMap()
        _put(inner, keys[1:], value)
        new = inner or None
    else:
        new = _in_brackets(msgspec.to_builtins(value))
    if new is None:
        section.pop(key, None)
    elif section.get(key) is not new:
        section.ca.items.pop(key, None)  # the notes of a block cannot stand inside brackets
        section[key] = new


def _in_brackets(value: Any) -> Any:
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap((key, _in_brackets(item)) for key, item in value.items() if item is not None)
    elif isinstance(value, list | tuple):
        node = CommentedSeq(map(_in_brackets, value))
    else:
        return value
    node.fa.set_flow_style()
    return node


def _with_lost_notes(new: str, old: str) -> str:
    """Notes in and just after a replaced value go with it. Each is put back above the line that followed it."""
    lines = new.splitlines()
    place = len(lines)
    for line in reversed(old.splitlines()):
        starts = [i for i in range(place) if line.strip() and lines[i].split() == line.split()]
        if starts:
            place = starts[-1]
        elif (note := _NOTE.search(line)) and note[0].strip() not in new:
            lines.insert(place, note[0])
    return "".join(f"{line}\n" for line in lines)
