"""The stretches of a track that deserve a look, worst first."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import log1p

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.flags import Flag
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.storage.tables import Block

MOST = 200  # are listed
JOIN_S = 1.0  # faults that are closer than this are one stretch
AREA_JUMP = 1.25  # times the last frame's, either way
COUNT_JUMP = 1.15  # the same, and by two or more; one animal counts in a flock of up to five
MOST_GRAVE = 4.0
LOST_HERDER = 2.0
# How grave each flag is. `implausible` is none: it marks rare shapes, and those are usually measured rightly.
GRAVITY: dict[str, float] = {
    Flag.CAMERA_MOVED: 3.0,
    Flag.OBSCURED: 3.0,
    Flag.DAMAGED: 3.0,
    Flag.NO_FLOCK: 3.0,
    Flag.AT_IMAGE_EDGE: 1.5,
    Flag.REGROUPED: 1.0,
    Flag.AFTER_GAP: 1.0,
    Flag.ROBOT_TOUCHING: 0.5,
    Flag.REFERENCE_SWITCHED: 0.5,
}
_COLUMNS = ("frame", "time_s", "flock_area", "animals", "robot_x", "robot2_x")


@dataclass
class Suspect:
    first_frame: int
    last_frame: int
    start_s: float
    end_s: float
    worst_frame: int
    gravity: float  # at its worst
    causes: list[str] = field(default_factory=list)

    @property
    def severity(self) -> float:
        return self.gravity * (1 + log1p(max(self.end_s - self.start_s, 0)))


class SuspectFinder:
    """Give it a track's blocks in order. It keeps only the worst stretches, however long the track is."""

    def __init__(self) -> None:
        self._open: dict[str, Suspect] = {}
        self._closed: list[Suspect] = []
        self._last = np.full((1, len(_COLUMNS)), np.nan)
        self._herders_seen = np.zeros(2, bool)

    def add(self, block: Block, excluded: Array | None = None) -> None:
        """Search the next block of a track. `excluded` is a mask of its rows in which nothing is suspect."""
        rows, cells = block.numbers_or_nan(_COLUMNS), block.text("flags") if "flags" in block.table.columns else []
        if not len(rows):
            return
        words = ((row, word) for row, cell in enumerate(cells) if cell for word in cell.lower().split())
        flags = ((word, row, GRAVITY[word], word.replace("_", " ")) for row, word in words if word in GRAVITY)
        if excluded is not None:
            rows[excluded, 2:4] = np.nan
        for kind, row, gravity, cause in (*flags, *self._jumps(rows), *self._lost_herders(rows)):
            if excluded is None or not excluded[row]:
                self._note(kind, rows[row], gravity, cause)
        self._last = rows[-1:]

    def worst(self) -> list[Suspect]:
        """The worst stretches so far, worst first. Those that begin and end together are one, with all their causes."""
        events: list[Suspect] = []
        for each in _ranked([*self._closed, *self._open.values()]):
            for event in events:
                if max(abs(event.start_s - each.start_s), abs(event.end_s - each.end_s)) <= JOIN_S:
                    event.causes = list(dict.fromkeys(event.causes + each.causes))
                    event.first_frame, event.start_s = min(
                        (event.first_frame, event.start_s), (each.first_frame, each.start_s)
                    )
                    event.last_frame, event.end_s = max((event.last_frame, event.end_s), (each.last_frame, each.end_s))
                    break
            else:
                events.append(replace(each))
        return events[:MOST]

    def _jumps(self, rows: Array) -> Iterator[tuple[str, int, float, str]]:
        before = np.vstack([self._last, rows[:-1]])
        (_, time, area, count), (_, then, old_area, old_count) = rows.T[:4], before.T[:4]
        with np.errstate(all="ignore"):
            growth, change = abs(np.log(area / old_area)), abs(np.log(count / old_count))
        for row in np.flatnonzero((growth >= np.log(AREA_JUMP)) & (time - then <= TIME_LAPSE_S)).tolist():
            yield "area", row, min(8 * growth[row], MOST_GRAVE), f"area jumps by {area[row] / old_area[row] - 1:+.0%}"
        notable = (change >= np.log(COUNT_JUMP)) & ((abs(count - old_count) >= 2) | (np.fmax(count, old_count) <= 5))
        for row in np.flatnonzero(notable & np.isfinite(change)).tolist():
            cause = f"count jumps from {old_count[row]:g} to {count[row]:g}"
            yield "count", row, min(8 * change[row], MOST_GRAVE), cause

    def _lost_herders(self, rows: Array) -> Iterator[tuple[str, int, float, str]]:
        """Only beside a flock: without one, a flag already says that the picture is at fault."""
        present = np.isfinite(rows[:, 4:])
        seen = np.logical_or.accumulate(present) | self._herders_seen
        self._herders_seen = seen[-1]
        for row, herder in np.argwhere(seen & ~present & np.isfinite(rows[:, 2:3])).tolist():
            cause = ("herder lost", "second herder lost")[herder]
            yield cause, row, LOST_HERDER, cause

    def _note(self, kind: str, row: Array, gravity: float, cause: str) -> None:
        frame, time_s, stretch = int(row[0]), float(row[1]), self._open.get(kind)
        if stretch and (time_s - stretch.end_s <= JOIN_S or frame == stretch.last_frame + 1):
            stretch.last_frame, stretch.end_s = frame, time_s
            if gravity > stretch.gravity:
                stretch.gravity, stretch.worst_frame, stretch.causes = float(gravity), frame, [cause]
            return
        self._closed += [stretch] if stretch else []
        self._open[kind] = Suspect(frame, frame, time_s, time_s, frame, float(gravity), [cause])
        if len(self._closed) > 6 * MOST:
            self._closed = _ranked(self._closed)


def _ranked(stretches: list[Suspect]) -> list[Suspect]:
    return sorted(stretches, key=lambda each: (-each.severity, each.first_frame))[: 3 * MOST]
