"""Saving a calibration, and naming it in a config."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from flocktrack.errors import FlocktrackError
from flocktrack.settings.calibration import Calibration, load_calibration
from flocktrack.settings.checking import validate
from flocktrack.settings.config import Arena, Config, Point, load_config
from flocktrack.settings.yamlfile import MAX_CHARACTERS, parse_yaml, write_yaml
from flocktrack.storage.files import StrPath, check_outputs, read_text, write_text
from flocktrack.viewer.config_text import with_setting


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
        return advice
