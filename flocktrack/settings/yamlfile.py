"""YAML files as people type them."""

import re
from typing import Any

import msgspec
import yaml

from flocktrack.errors import FlocktrackError
from flocktrack.storage.files import StrPath, read_text, write_text

MAX_CHARACTERS = 1_000_000
MAX_NESTING = 20
MAX_VALUES = 100_000


def read_yaml(path: StrPath) -> Any:
    return parse_yaml(read_text(path, MAX_CHARACTERS), str(path))


def write_yaml(path: StrPath, data: Any) -> None:
    write_text(path, format_yaml(data))


def format_yaml(data: Any, one_line: bool = False) -> str:
    plain = msgspec.json.decode(msgspec.json.encode(data))  # tuples become lists, which need no YAML tag
    flow, width = (True, 10**6) if one_line else (None, 120)
    return yaml.dump(plain, None, _Dumper, sort_keys=False, allow_unicode=True, default_flow_style=flow, width=width)


def parse_yaml(text: str, origin: str) -> Any:
    """YAML text as nested dicts and lists of strings. Errors name `origin`.

    The schema decides what is a number, since YAML misreads `1e-3` and `no`.
    """
    text = text.expandtabs(2)
    try:
        depth = 0
        for count, event in enumerate(yaml.parse(text, _Loader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent):
                raise FlocktrackError(f"{origin}: YAML aliases (*{event.anchor}) are not read. Write the value out.")
            if depth > MAX_NESTING or count > MAX_VALUES:
                raise FlocktrackError(
                    f"{origin}: past the limit of {MAX_NESTING} levels or {MAX_VALUES} values. Is it the right file?"
                )
        return _plain(yaml.compose(text, _Loader), origin)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise FlocktrackError(
            f"{origin}, line {line}: not valid YAML ({error.problem}). Write `key: value`, indent with spaces, "
            "and start notes with #."
        ) from None
    except yaml.YAMLError:
        raise FlocktrackError(f"{origin}: not YAML text. Save it as plain text with the encoding UTF-8.") from None


_Loader, _Dumper = getattr(yaml, "CBaseLoader", yaml.BaseLoader), getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def _plain(node: yaml.Node | None, origin: str) -> Any:
    if node is None:
        return None
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, origin) for item in node.value]
    if isinstance(node, yaml.ScalarNode):
        return None if not node.style and node.value.lower() in ("", "~", "null") else node.value
    entries: dict[str, Any] = {}
    for key, value in node.value:
        name = key_name(str(key.value))
        if name in entries:
            raise FlocktrackError(f"{origin}, line {key.start_mark.line + 1}: `{name}` is set twice. Keep one.")
        entries[name] = _plain(value, origin)
    return entries


def key_name(typed: str) -> str:
    return re.sub(r"[\s-]+", "_", typed.strip().lower()).replace("center", "centre")
