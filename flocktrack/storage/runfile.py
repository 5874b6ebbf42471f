"""OUT.run.yaml: how the track in OUT.csv was made."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Literal, Self

from msgspec.structs import replace

from flocktrack.errors import FlocktrackError
from flocktrack.records.flags import Flag
from flocktrack.settings.calibration import Calibration
from flocktrack.settings.checking import Section, validate
from flocktrack.settings.config import Config
from flocktrack.settings.yamlfile import read_yaml, write_yaml
from flocktrack.storage.files import StrPath, reading
from flocktrack.version import __version__

FORMAT = 2  # format 1 had absolute paths, and no `start`, `end` or `footage`
DIGESTED_BYTES = 1 << 16  # from each of a file's start, middle and end
Handedness = Literal["right", "left"]  # right: seen from the camera, +y is a quarter turn anticlockwise from +x


class ModelIdentity(Section, frozen=True):
    id: str  # a digest of the model's numbers
    file: str | None = None


class FootageIdentity(Section, frozen=True):
    """Enough to know a video or a folder of images again, under any name and date."""

    file: str
    bytes: int
    digest: str

    @classmethod
    def of(cls, path: Path, files: Sequence[Path]) -> Self:
        """`files` are the images in the folder `path`, or that file alone."""
        digest = hashlib.sha256()
        with reading(path):
            for name in dict.fromkeys((files[0], files[len(files) // 2], files[-1])):
                size = name.stat().st_size
                with name.open("rb") as file:
                    for place in (0, size // 2, max(0, size - DIGESTED_BYTES)):
                        file.seek(place)
                        digest.update(file.read(DIGESTED_BYTES))
            return cls(str(path), sum(name.stat().st_size for name in files), digest.hexdigest()[:24])

    def matches(self, other: FootageIdentity) -> bool:
        return (self.bytes, self.digest) == (other.bytes, other.digest)


class Counts(Section, frozen=True):
    frames: int = 0
    with_flock: int = 0
    with_robot: int = 0
    dropped: int = 0
    flags: dict[str, int] = {}  # noqa: RUF012  (msgspec copies it)


class Tracks(Section, frozen=True, kw_only=True):
    """How a table of tracks was read."""

    layout: str
    animals: int  # ids, without the herders
    herders: tuple[str, ...] = ()
    crs: str | None = None  # the map onto which degrees were projected
    began: str | None = None  # ISO 8601: the table's own date and time at time_s = 0
    resampled_s: float | None = None  # the interval of the clock that collars were brought to
    left_out: dict[str, int] = {}  # noqa: RUF012  (positions, by cause)
    bounds: tuple[tuple[float, ...], tuple[float, ...]]  # the least and greatest x and y


class RunFile(Section, frozen=True, kw_only=True):
    """How a track was made. Its paths are absolute here, and relative to the file on disk."""

    format: int = FORMAT
    version: str = __version__
    source: str  # the recording or its first chapter, or a camera's address without its password
    start: float | None = None  # None if the run file was made in format 1, which did not say
    end: float | None = None
    live: bool = False
    recording: str | None = None  # the footage that a live run kept
    footage: tuple[FootageIdentity, ...] = ()  # each chapter; or `recording`, once it is whole
    started: str  # ISO 8601 with the zone; in a live run, the wall-clock time at time_s = 0
    finished: bool = False
    image_size: tuple[int, int] | None = None  # None for a table of tracks
    tracks: Tracks | None = None
    unit: str
    handedness: Handedness
    settings: Config  # with the gap that was used
    measured: dict[str, float] = {}  # noqa: RUF012
    calibration: Calibration | None = None
    model: ModelIdentity | None = None
    counts: Counts = Counts()
    loss: str | None = None  # what part of the input was cut or damaged
    warnings: tuple[str, ...] = ()

    def refitted(self, model: ModelIdentity, implausible: int) -> RunFile:
        """As it reads once every row has been fitted under `model`."""
        flags = self.counts.flags | {Flag.IMPLAUSIBLE.value: implausible, Flag.LEARNING_MODEL.value: 0}
        counts = replace(self.counts, flags={flag: count for flag, count in flags.items() if count})
        return replace(self, model=model, counts=counts)

    def save(self, table: StrPath, stand_in: StrPath | None = None) -> None:
        """Write the run file of `table`; or put it beside a `stand_in` that is to take that table's place."""
        write_yaml(run_file_of(stand_in or table), self._with_paths(partial(_relative, Path(table).parent.resolve())))

    def _with_paths(self, change: Callable[[str], str]) -> RunFile:
        settings, background, model = self.settings, self.settings.background, self.model
        return replace(
            self,
            source=self.source if self.live else change(self.source),
            recording=self.recording and change(self.recording),
            footage=tuple(replace(part, file=change(part.file)) for part in self.footage),
            settings=replace(
                settings,
                calibration=settings.calibration and change(settings.calibration),
                background=replace(background, image=background.image and change(background.image)),
            ),
            model=model and replace(model, file=model.file and change(model.file)),
        )


def _relative(folder: Path, path: str) -> str:
    with suppress(ValueError):  # on Windows, no way leads to another drive
        if Path(path).is_absolute():
            return Path(os.path.relpath(Path(path).parent.resolve() / Path(path).name, folder)).as_posix()
    return path


def _absolute(folder: Path, path: str) -> str:
    return path if PureWindowsPath(path).anchor else os.path.normpath(folder / path)  # anchored on any system


def run_file_of(table: StrPath) -> Path:
    return Path(table).with_suffix(".run.yaml")


def model_file_of(table: StrPath) -> Path:
    return Path(table).with_suffix(".model.json")


def load_run_file(table: StrPath) -> RunFile | None:
    """The run file beside a track CSV, if it has one, brought up to today's format."""
    path = run_file_of(table)
    if not path.exists():
        return None
    data = read_yaml(path)
    if isinstance(data, dict) and data.get("format") not in ("1", "2"):
        raise FlocktrackError(f"{path}: format {data.get('format')} is unknown to this version. Upgrade flocktrack.")
    run = replace(validate(data, RunFile, str(path)), format=FORMAT)
    return run._with_paths(partial(_absolute, path.parent.resolve()))
