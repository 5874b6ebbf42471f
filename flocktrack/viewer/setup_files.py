"""Saving a calibration, and naming it in a config whose other lines and notes stay as their owner typed them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml

from flocktrack.calibration import Calibration, load_calibration
from flocktrack.config import Arena, Config, Point, load_config
from flocktrack.errors import FlocktrackError
from flocktrack.files import StrPath, check_outputs, read_text, write_text
from flocktrack.settings import MAX_CHARACTERS, key_name, parse_yaml, validate, write_yaml


class SetupFiles:
    """A calibration file and its config, checked before the user starts to click.

    A config that exists is added to. What it already sets is changed only with `overwrite`.
    """

    def __init__(self, calibration: Path, config: Path, inputs: Sequence[StrPath | None], overwrite: bool) -> None:
        self.calibration, self.config, self.overwrite = calibration, config, overwrite
        check_outputs([calibration, config], inputs, overwrite=True)
        check_outputs([calibration], [], overwrite)
        self.settings = load_config(config if config.exists() else None)  # as they were at the start
        named = self.settings.calibration
        if named and Path(named).resolve() != calibration.resolve() and not overwrite:
            raise FlocktrackError(
                f"{config}: already names the calibration {named}. Pass --overwrite to name the new one there, "
                "or choose another config with -c."
            )

    def earlier(self) -> Calibration | None:
        """The calibration that is about to be replaced, to start from."""
        try:
            return load_calibration(self.calibration)
        except FlocktrackError:
            return None

    def save(self, calibration: Calibration, arena: Arena | None = None, robot: Point | None = None) -> list[str]:
        """Write both files, and return advice on the settings that were there before."""
        before = self.settings
        changes: dict[str, Any] = {
            "calibration": Path(os.path.relpath(self.calibration, self.config.parent)).as_posix()
        }
        if arena:
            changes["arena"] = {key: value for key, value in msgspec.to_builtins(arena).items() if value}
        if robot:
            changes |= {"robot.start": robot} | ({"robot.present": True} if before.robot.present == "false" else {})
        text = read_text(self.config, MAX_CHARACTERS) if self.config.exists() else ""
        for key, value in changes.items():
            text = with_setting(text, key.split("."), value)
        validate(parse_yaml(text, str(self.config)), Config, str(self.config))
        write_yaml(self.calibration, calibration)
        write_text(self.config, text)
        lengths = {"arena": before.arena, "flock.gap": before.flock.gap, "robot.start": before.robot.start}
        kept = [key for key, value in lengths.items() if value and key not in changes]
        advice = []
        if kept and not before.calibration:
            advice.append(f"{self.config} sets {', '.join(kept)}: now read in {calibration.unit}, no longer in pixels.")
        if before.body_height and not calibration.lens:
            advice.append(f"{self.config} sets body_height, which needs a lens. Calibrate again with --lens FILE.")
        return advice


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
    plain = msgspec.json.decode(msgspec.json.encode([value]))
    return yaml.safe_dump(plain, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6)[1:-2]


def _end(node: yaml.Node) -> int:
    """Where a value's own text ends. YAML counts the notes that follow a block as part of it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return node.end_mark.index
