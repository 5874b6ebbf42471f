"""A calibration and its config on disk."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from flocktrack.errors import FlocktrackError
from flocktrack.settings.calibration import Calibration, load_calibration
from flocktrack.settings.checking import validate
from flocktrack.settings.config import Config, load_config
from flocktrack.settings.yamlfile import MAX_CHARACTERS, format_yaml, parse_yaml
from flocktrack.storage.files import StrPath, check_outputs, read_text, replacing
from flocktrack.viewer.config_text import with_settings

Changes = Mapping[str, Any]  # by key, as in "flock.gap"; None removes a setting


class SetupFiles:
    """The two files, checked before the user starts to click.

    A config that exists is added to. What it set at the start is changed only with `overwrite`.
    """

    def __init__(self, calibration: Path, config: Path, inputs: Sequence[StrPath | None], overwrite: bool) -> None:
        self.calibration, self.config, self._overwrite = calibration, config, overwrite
        check_outputs([calibration, config], inputs, overwrite=True)
        check_outputs([calibration], [], overwrite)
        self._replaced: str | None = str(calibration)  # until the first save
        self._at_start = self.settings()
        named = self._at_start.calibration
        if named and Path(named).resolve() != calibration.resolve() and not overwrite:
            raise FlocktrackError(
                f"{config}: already names the calibration {named}. Pass --overwrite to name the new one there, "
                "or choose another config with -c."
            )

    def settings(self) -> Config:
        """The config as it is on disk now: an editor, or the last save, may have changed it."""
        return load_config(self.config if self.config.exists() else None)

    def is_locked(self, key: str) -> bool:
        denied = key == "robot.start" and self._at_start.robot.present == "false"
        return not self._overwrite and bool(attrgetter(key)(self._at_start) or denied)

    def earlier(self) -> Calibration | None:
        """The calibration that the config names, or else the one that is about to be replaced."""
        for path in filter(None, (self.settings().calibration, self._replaced)):
            with suppress(FlocktrackError):
                return load_calibration(path)
        return None

    def edited(self, changes: Changes) -> Config:
        """The settings with these changes, and without a calibration."""
        stored = self.settings()
        return replace(self._checked(changes)[1], calibration=None, background=stored.background)

    def save(self, calibration: Calibration | None, changes: Changes) -> str:
        """Write the config, and the calibration if there is one. Returns what to tell the user."""
        name = Path(os.path.relpath(self.calibration, self.config.parent)).as_posix() if calibration else None
        named = self.settings().calibration
        unchanged = calibration and named and Path(named).resolve() == self.calibration.resolve()
        text, _ = self._checked(changes if unchanged else {"calibration": name, **changes})
        with replacing(self.config.resolve()) as config:  # through a link, and only if the calibration is written too
            config.write_text(text, encoding="utf-8", newline="\n")
            if self.config.exists():
                shutil.copymode(self.config, config)
            if calibration:
                with replacing(self.calibration.resolve()) as scratch:
                    scratch.write_text(format_yaml(calibration), encoding="utf-8", newline="\n")
        self._replaced = None
        return f"Saved {self.calibration} and {self.config}." if calibration else f"Saved {self.config}."

    def _checked(self, changes: Changes) -> tuple[str, Config]:
        text = with_settings(read_text(self.config, MAX_CHARACTERS) if self.config.exists() else "", changes)
        return text, validate(parse_yaml(text, str(self.config)), Config, str(self.config))
