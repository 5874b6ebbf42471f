"""Changing one setting in a config, whose other lines and notes stay as their owner typed them."""

import re
from typing import Any

import yaml

from flocktrack.settings.yamlfile import format_yaml, key_name


def with_setting(text: str, keys: list[str], value: Any) -> str:
    """YAML text in which the nested key has this value, and all else is untouched."""
    node = yaml.compose(text, yaml.BaseLoader)
    if not isinstance(node, yaml.MappingNode):
        return _appended(text, keys, value)
    outermost = True
    while entry := next((pair for pair in node.value if key_name(pair[0].value) == keys[0]), None):
        keys, outermost = keys[1:], False
        if not keys or not isinstance(entry[1], yaml.MappingNode):
            start, end = entry[0].end_mark.index, _end(entry[1])
            kept = re.findall(r"(?<=\s)#.*", text[start:end]) if not isinstance(entry[1], yaml.ScalarNode) else []
            indent = " " * entry[0].start_mark.column
            notes = "".join(f"\n{indent}{note}" for note in kept)
            return f"{text[:start]}: {_flow(keys, value)}{notes}{text[end:]}"
        node = entry[1]
    line, start = f"{keys[0]}: {_flow(keys[1:], value)}", node.start_mark.index
    if node.flow_style:
        return f"{text[: start + 1]}{line}{', ' if node.value else ''}{text[start + 1 :]}"
    line = f"{line}\n{' ' * node.start_mark.column}"
    if outermost and not node.start_mark.column and not text[node.end_mark.index :].strip():
        return _appended(text, keys, value)
    return text[:start] + line + text[start:]


def _appended(text: str, keys: list[str], value: Any) -> str:
    return f"{text.rstrip()}\n{keys[0]}: {_flow(keys[1:], value)}\n".lstrip("\n")


def _flow(keys: list[str], value: Any) -> str:
    for key in reversed(keys):
        value = {key: value}
    return format_yaml([value], one_line=True)[1:-2]


def _end(node: yaml.Node) -> int:
    """Where a value's own text ends. YAML counts the notes that follow a block as part of it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return node.end_mark.index
