"""OUT.run.yaml: how the track in OUT.csv was made."""

from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from flocktrack.errors import FlocktrackError
from flocktrack.records.flags import Flag
from flocktrack.settings.calibration import Calibration
from flocktrack.settings.checking import Section, validate
from flocktrack.settings.config import Config
from flocktrack.settings.yamlfile import read_yaml, write_yaml
from flocktrack.storage.files import StrPath
from flocktrack.version import __version__

FORMAT = 1
Handedness = Literal["right", "left"]  # right: seen from the camera, +y is a quarter turn anticlockwise from +x


class ModelIdentity(Section, frozen=True):
    id: str  # a digest of the model's numbers
    file: str | None = None


class Counts(Section, frozen=True):
    frames: int = 0
    with_flock: int = 0
    with_robot: int = 0
    dropped: int = 0
    flags: dict[str, int] = {}  # noqa: RUF012  (msgspec copies it)


class RunFile(Section, frozen=True, kw_only=True):
    format: int = FORMAT
    version: str = __version__
    source: str  # an absolute path, or a camera's address without its password
    live: bool = False
    recording: str | None = None  # the footage that a live run kept
    started: str  # ISO 8601 with the zone; in a live run, the wall-clock time at time_s = 0
    finished: bool = False
    image_size: tuple[int, int]
    unit: str
    handedness: Handedness
    settings: Config  # with the gap that was used
    measured: dict[str, float] = {}  # noqa: RUF012
    calibration: Calibration | None = None
    model: ModelIdentity | None = None
    counts: Counts = Counts()
    loss: str | None = None  # what part of the input was cut or damaged
    warnings: tuple[str, ...] = ()

    def refitted(self, model: ModelIdentity, implausible: int) -> "RunFile":
        """As it reads once every row has been fitted under `model`."""
        flags = self.counts.flags | {Flag.IMPLAUSIBLE.value: implausible, Flag.LEARNING_MODEL.value: 0}
        counts = replace(self.counts, flags={flag: count for flag, count in flags.items() if count})
        return replace(self, model=model, counts=counts)

    def save(self, table: StrPath) -> None:
        write_yaml(run_file_of(table), self)


def run_file_of(table: StrPath) -> Path:
    return Path(table).with_suffix(".run.yaml")


def model_file_of(table: StrPath) -> Path:
    return Path(table).with_suffix(".model.json")


def load_run_file(table: StrPath) -> RunFile | None:
    """The run file beside a track CSV, if it has one."""
    path = run_file_of(table)
    if not path.exists():
        return None
    data = read_yaml(path)
    if isinstance(data, dict) and data.get("format") != str(FORMAT):
        raise FlocktrackError(f"{path}: format {data.get('format')} is unknown to this version. Upgrade flocktrack.")
    return validate(data, RunFile, str(path))
