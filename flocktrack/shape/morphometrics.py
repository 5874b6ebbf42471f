"""TPS and .pts files, as records of a name and (n, 2) points with NaN where one is missing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.shape.procrustes import MAX_POINTS
from flocktrack.storage.cells import MAX_NUMBER, not_a_number, to_number
from flocktrack.storage.files import reading
from flocktrack.storage.tables import MAX_LINE

Line = tuple[int, str]


@dataclass
class _Record:
    path: Path
    start: int
    count: int
    points: list[list[float]] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)

    def add(self, number: int, line: str) -> None:
        # A comma between digits is a decimal comma, unless nothing else separates the two numbers.
        cells = re.split(r",?[\s;]+", line)
        cells = line.split(",") if len(cells) == 1 else cells
        if len(cells) != 2:
            raise FlocktrackError(
                f"{self.path}, line {number}: {line[:40]!r} is not a point. Write two numbers, x and y, on each line."
            )
        if len(self.points) == self.count:
            raise self._miscounted("more")
        self.points.append([_number(cell, f"{self.path}, line {number}") for cell in cells])

    def array(self) -> Array:
        if len(self.points) < self.count:
            raise self._miscounted(f"only {len(self.points)}")
        return np.array(self.points).reshape(-1, 2)

    def _miscounted(self, found: str) -> FlocktrackError:
        return FlocktrackError(
            f"{self.path}, line {self.start}: {self.count} points are announced, but {found} follow. "
            "Correct the count or the points."
        )


def read_tps(path: Path) -> Iterator[tuple[str, Array]]:
    """The landmarks of each record, times its SCALE. CURVES and OUTLINES are not landmarks."""
    for index, record in enumerate(_tps_records(path), 1):
        points = record.array()
        points[(points == -1).all(1)] = np.nan  # how tpsDig marks a missing landmark
        scale = _number(record.keys.get("scale", ""), f"{path}, SCALE of the record at line {record.start}")
        yield record.keys.get("id") or record.keys.get("image") or str(index), points * (scale if scale > 0 else 1)


def _tps_records(path: Path) -> Iterator[_Record]:
    record = None
    for number, line in _lines(path):
        key, equals, value = (part.strip() for part in line.partition("="))
        key = key.lower()
        if key == "lm3":
            raise FlocktrackError(f"{path}, line {number}: the landmarks are 3D, and only 2D is read.")
        if key == "lm":
            if record:
                yield record
            record = _Record(path, number, _count(value, f"{path}, line {number}"))
        elif record and equals:
            record.keys[key] = value
        elif record and not record.keys.keys() & {"curves", "outlines", "points"}:
            record.add(number, line)
    if record:
        yield record


def read_pts(path: Path) -> Iterator[tuple[str, Array]]:
    """The one shape in a .pts file."""
    record = None
    for number, line in _lines(path):
        key, _, value = line.strip("{} ").partition(":")
        if key.strip().lower() == "n_points":
            if record:
                raise FlocktrackError(f"{path}, line {number}: a second shape starts. Keep one in each .pts file.")
            record = _Record(path, number, _count(value.strip(), f"{path}, line {number}"))
        elif record and key and not value:
            record.add(number, key)
    if record:
        yield path.stem, record.array()


def _lines(path: Path) -> Iterator[Line]:
    with reading(path), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise FlocktrackError(f"{path}, line {number}: past the limit of {MAX_LINE} characters.")
            if (line := line.strip()) and not line.startswith("#"):
                yield number, line


def _number(cell: str, where: str) -> float:
    number = to_number(cell.replace(",", "."))
    if abs(number) > MAX_NUMBER:
        raise not_a_number(where, cell)
    return number


def _count(text: str, where: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) > MAX_POINTS:
        raise FlocktrackError(f"{where}: {text[:20]!r} is not a number of landmarks up to the limit of {MAX_POINTS}.")
    return int(text)


READERS = {".tps": read_tps, ".pts": read_pts}
