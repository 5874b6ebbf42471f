"""Shapes from files: track CSVs, landmark CSVs, TPS and .pts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from mimetypes import types_map
from os import PathLike
from pathlib import Path

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.records.flags import UNSOUND
from flocktrack.shape.convention import Convention
from flocktrack.shape.morphometrics import READERS
from flocktrack.shape.procrustes import MAX_POINTS
from flocktrack.storage.exclusions import EXCLUDED, are_excluded, exclusions_file_of, load_exclusions
from flocktrack.storage.files import StrPath
from flocktrack.storage.runfile import RunFile, load_run_file, run_file_of
from flocktrack.storage.tables import Block, Table

Paths = StrPath | Iterable[StrPath]
LEFT_OUT = (EXCLUDED, *sorted(flag.value for flag in UNSOUND))  # the flags of rows from which nothing is learnt
_TIME_COLUMN = r"(t|time|frames?)(_(s|sec|ms|idx|id|index|number))?|sec(ond)?s?|timestamp|date_?time"


@dataclass(frozen=True)
class Shapes:
    """Neighbouring records of one file: rows of a CSV, which are parsed only when asked for, or named points."""

    file: ShapeFile
    block: Block | None = None
    records: Sequence[tuple[str, Array]] = ()

    def __len__(self) -> int:
        return len(self.block or self.records)

    @cached_property
    def points(self) -> Array:
        """(N, n, 2), with NaN where one is missing."""
        if self.block:
            return self.block.numbers(self.file.point_columns).reshape(len(self), -1, 2)
        absent = np.full((self.file.landmarks, 2), np.nan)
        return np.array([points if len(points) else absent for _, points in self.records])

    @cached_property
    def names(self) -> list[str]:
        if not self.block:
            return [name for name, _ in self.records]
        held = [name for name in ("frame", "name", "id", "specimen") if name in self.block.table.columns]
        return self.block.text(held[0]) if held else [f"line {line}" for line in self.block.lines]

    @cached_property
    def flags(self) -> list[str]:
        """Each record's cell, with `excluded` added where the user has struck it out."""
        cells = self.block.text("flags") if self.block and "flags" in self.block.table.columns else [""] * len(self)
        if self.file.exclusions:
            for row in np.flatnonzero(are_excluded(self.numbers(["frame"])[:, 0], self.file.exclusions)):
                cells[row] = " ".join(dict.fromkeys([*cells[row].split(), EXCLUDED]))
        return cells

    def take(self, rows: Array) -> Shapes:
        if self.block:
            return Shapes(self.file, self.block.take(rows))
        return Shapes(self.file, records=[self.records[row] for row in rows])

    def numbers(self, columns: Iterable[str]) -> Array:
        """Other columns of the same rows; NaN for those that the file lacks."""
        columns = list(columns)
        return self.block.numbers_or_nan(columns) if self.block else np.full((len(self), len(columns)), np.nan)

    def flagged(self, *flags: str) -> Array:
        """Which records have any of the flags."""
        kinds = {cell for cell in set(self.flags) if set(flags) & set(cell.lower().split())}
        return np.array([cell in kinds for cell in self.flags]) if kinds else np.zeros(len(self.flags), bool)


class ShapeFile:
    """A file of shapes. Iterating over it gives `Shapes` of bounded size."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.table: Table | None = None
        self.run: RunFile | None = None
        self.is_track = False
        if types_map.get(self.path.suffix.lower(), "").startswith(("video/", "image/")):
            raise FlocktrackError(f"{path}: this is footage. Run `flocktrack track` on it, and give the CSV from that.")
        if self.path.suffix.lower() in READERS:
            first = next(self._records(), None)
            if first is None:
                raise FlocktrackError(f"{path}: holds no landmarks. Check that it is the right file.")
            self.landmarks = len(first[1])
        else:
            self.table = _landmark_table(path)
            self.point_columns = _point_columns(self.table)
            self.landmarks = len(self.point_columns) // 2
            self.is_track = {"frame", "time_s"} <= set(self.table.columns)
            self.run = load_run_file(path) if self.is_track else None
        if not 3 <= self.landmarks <= MAX_POINTS:
            raise FlocktrackError(
                f"{path}: shapes of {self.landmarks} landmarks are outside the limits of 3 to {MAX_POINTS}."
            )
        self.exclusions = load_exclusions(path, self.run) if self.is_track else ()
        self.convention = Convention.of_run(self.run) if self.run else None
        self.unfinished = self.path.stem.endswith(".partial") or bool(self.run and not self.run.finished)

    @property
    def loss(self) -> str | None:
        """After reading: what was lost, unless the file is known to be unfinished."""
        cut = self.table and self.table.cut and not self.unfinished
        return f"{self.path}: the last line is cut short, and was left out." if cut else None

    def __iter__(self) -> Iterator[Shapes]:
        if self.table:
            ours = self.is_track and "flags" in self.table.columns
            blocks = (block.tracked() if ours else block for block in self.table.blocks(self.unfinished))
            yield from (Shapes(self, block) for block in blocks if block)
            return
        records = self._records()
        while batch := list(islice(records, 200)):
            for name, points in batch:
                if len(points) not in (0, self.landmarks):
                    raise FlocktrackError(
                        f"{self.path}: record {name} has {len(points)} landmarks, but the first has {self.landmarks}. "
                        "Give all the same number, with NA for a missing point."
                    )
            yield Shapes(self, records=batch)

    def _records(self) -> Iterator[tuple[str, Array]]:
        return READERS[self.path.suffix.lower()](self.path)


def _landmark_table(path: StrPath) -> Table:
    """Refuse a table of tracks, whose x1, y1, x2, y2 are animals. It has times, but none of a run's own columns."""
    remedy = "Run `flocktrack track` on it, and give the CSV from that."
    try:
        table = Table(path, needs=("x1", "y1"))
    except FlocktrackError as error:
        if "no header line" not in str(error):
            raise
        raise FlocktrackError(f"{error} Is it a table of animals' tracks? {remedy}") from None
    timed = [name for name in table.columns if re.fullmatch(_TIME_COLUMN, name)]
    if timed and not {"flags", "flock_x"} & set(table.columns) and not run_file_of(path).exists():
        raise FlocktrackError(
            f"{path}: with a column `{timed[0]}`, this looks like a table of animals' tracks, not of landmarks. "
            f"{remedy} If they are landmarks, remove that column or call it `name`."
        )
    return table


def _listed(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]


def as_paths(paths: Paths) -> list[Path]:
    listed = _listed(paths)
    if not listed:
        raise FlocktrackError("No files are given. Name at least one track CSV or landmark file.")
    return [path for path in listed if not _is_batch_summary(path)] or listed


def _is_batch_summary(path: Path) -> bool:
    """It lies among a batch's tracks, so results/*.csv names it too."""
    try:
        return path.name == "summary.csv" and bool(Table(path, needs=("source", "csv", "status")))
    except FlocktrackError:
        return False


def input_files(paths: Paths) -> list[Path]:
    """The files that are read for these shapes, and that no output may replace."""
    given = _listed(paths)
    beside = (file_of(path) for path in given if path.is_file() for file_of in (run_file_of, exclusions_file_of))
    return given + [path for path in beside if path.exists()]


def _point_columns(table: Table) -> list[str]:
    """x1, y1, x2, y2 and so on."""
    if "z1" in table.columns:
        raise FlocktrackError(f"{table.path}: the landmarks are 3D, and only 2D is read. Remove the z columns.")
    numbers = [int(name[1:]) for name in table.columns if re.fullmatch(r"[xy][0-9]{1,4}", name)]
    return [f"{axis}{i}" for i in range(min(numbers), max(numbers) + 1) for axis in "xy"]
