"""OUT.exclusions.yaml: the stretches of the track in OUT.csv that its user has struck out."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.settings.checking import Section, validate
from flocktrack.settings.yamlfile import read_yaml, write_yaml
from flocktrack.storage.files import StrPath, writing
from flocktrack.storage.runfile import RunFile

EXCLUDED = "excluded"  # the flag that readers add to such rows
MAX_EXCLUSIONS, MAX_REASON = 1000, 200
FrameNumber = Annotated[int, Meta(ge=0)]


class Exclusion(Section, frozen=True):
    """A stretch that is struck out, with both its ends. It goes by frame, since spreadsheets round times."""

    first_frame: FrameNumber
    last_frame: FrameNumber
    reason: str = ""

    def __post_init__(self) -> None:
        if self.last_frame < self.first_frame:
            raise ValueError(f"`last_frame` {self.last_frame} is before `first_frame` {self.first_frame}. Swap them.")


class _File(Section, frozen=True):
    format: Annotated[int, Meta(ge=1, le=1)] = 1
    footage: str | None = None  # what the frames are numbered in
    excluded: tuple[Exclusion, ...] = ()


def exclusions_file_of(table: StrPath) -> Path:
    return Path(table).with_suffix(".exclusions.yaml")


def load_exclusions(table: StrPath, run: RunFile | None) -> tuple[Exclusion, ...]:
    """The stretches struck out of the track in `table`, whose run file is `run`.

    They outlast tracking the same footage again, but are refused for any other.
    """
    path = exclusions_file_of(table)
    if not path.exists():
        return ()
    stored = validate(read_yaml(path), _File, str(path))
    if stored.footage and (now := _footage_of(run)) and stored.footage != now:
        raise FlocktrackError(
            f"{path}: these stretches were excluded from other footage than {table} now comes from. "
            "Delete the file; or, if they still apply, delete its `footage` line."
        )
    return stored.excluded


def save_exclusions(table: StrPath, run: RunFile | None, exclusions: Iterable[Exclusion]) -> None:
    """Store these as all the exclusions of `table`. With none, the file is removed."""
    path = exclusions_file_of(table)
    ordered = sorted(set(exclusions), key=lambda each: (each.first_frame, each.last_frame, each.reason))
    if len(ordered) > MAX_EXCLUSIONS:
        raise FlocktrackError(f"{path}: more than the limit of {MAX_EXCLUSIONS} stretches. Join some into longer ones.")
    if ordered:
        write_yaml(path, _File(footage=_footage_of(run), excluded=tuple(ordered)))
    else:
        with writing(path):
            path.unlink(missing_ok=True)


def are_excluded(frames: Array, exclusions: Iterable[Exclusion]) -> Array:
    """For each frame number, whether it is in one of the stretches."""
    first, last = np.array([(each.first_frame, each.last_frame) for each in exclusions]).reshape(-1, 2).T
    return np.asarray(((frames[:, None] >= first) & (frames[:, None] <= last)).any(1))


def _footage_of(run: RunFile | None) -> str | None:
    if run is None or run.live:
        return run.started if run else None
    digests = " ".join(part.digest for part in run.footage)
    return f"{digests} from {run.start:g} s" if run.tracks and run.start else digests or None
