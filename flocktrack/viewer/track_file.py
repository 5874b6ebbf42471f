"""Any part of a track CSV at once, however long it is. Only the places of its pieces are kept in memory."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.records.results import DEFAULT_MODES, Row, columns
from flocktrack.settings.config import MAX_LANDMARKS
from flocktrack.storage.files import StrPath
from flocktrack.storage.tables import Block, Table


class Page(NamedTuple):
    frames: Array
    times: Array
    block: Block


class TrackFile:
    """The rows that were there when it was opened, a page at a time. A last line that was cut short is left out."""

    def __init__(self, path: StrPath, unfinished: bool = False) -> None:
        self._table, self._unfinished = Table(path, ["frame", "time_s", "flags", "flock_x", "flock_y"]), unfinished
        ours = set(columns(MAX_LANDMARKS, DEFAULT_MODES, forecast=1)) - {"flags"}  # people add columns of notes
        self._numeric = [name for name in self._table.columns if name in ours]
        self._places = [place for place, _ in self._table.pieces()]
        self._last_frame = np.inf
        self.page = lru_cache(maxsize=16)(self._read_page)
        while self._places and not len((last := self._read_page(self.pages - 1)).times):
            self._places.pop()
        if not self._places:
            raise FlocktrackError(f"{path}: holds no rows. Track the footage again.")
        self._last_frame = last.frames[-1]
        frames, times, _ = next(page for page in map(self.page, range(self.pages)) if len(page.times))
        self.start, self.end = float(times[0]), float(last.times[-1])
        # A spreadsheet saves times as it shows them, to a few decimals.
        self.rounding = next((step for step in (1, 0.1, 0.01) if np.allclose(times / step, (times / step).round())), 0)
        steps = np.diff(times)
        usual = float(np.median(steps)) if len(steps) and steps.all() else np.ptp(times) / max(np.ptp(frames), 1)
        self.interval = float(usual) or 0.04

    @property
    def pages(self) -> int:
        return len(self._places)

    def row_at(self, time_s: float) -> Row:
        """The row nearest to `time_s`."""
        return self._nearest("times", time_s, 0)

    def row_of(self, frame: float, step: int = 0) -> Row:
        """The row nearest to this frame, or with a `step` of 1 or -1 the one after or before that."""
        return self._nearest("frames", frame, step)

    def rows(self, start: float, end: float, names: tuple[str, ...]) -> Iterator[Row]:
        """The flags and the named columns, of the rows from `start` to `end`."""
        held = [name for name in names if name in self._numeric]
        for _, times, block in map(self.page, range(self._page_at("times", start), self._page_at("times", end) + 1)):
            yield from block.take(range(bisect_left(times, start), bisect_right(times, end))).track_rows(held)

    def _nearest(self, key: str, value: float, step: int) -> Row:
        number = self._page_at(key, value)
        pages = [self.page(n) for n in range(max(number - 1, 0), min(number + 2, self.pages))]
        places = [(page.block, i) for page in pages for i in range(len(page.times))]
        nearest = int(abs(np.concatenate([getattr(page, key) for page in pages]) - value).argmin())
        block, i = places[min(max(nearest + step, 0), len(places) - 1)]
        return next(block.take(range(i, i + 1)).track_rows(self._numeric))

    def _page_at(self, key: str, value: float) -> int:
        def first(number: int) -> float:
            return next((each[0] for n in range(number, self.pages) if len(each := getattr(self.page(n), key))), np.inf)

        return max(bisect_right(range(self.pages), value, key=first) - 1, 0)

    def _read_page(self, number: int) -> Page:
        table = self._table
        block = table.block_of(*next(table.pieces(self._places[number])), self._unfinished).tracked()
        frames, times = block.numbers(["frame", "time_s"]).T
        for row in np.flatnonzero(~(np.diff(times, prepend=-np.inf) >= 0))[:1]:
            unknown, where = np.isnan(times[row]), f"{table.path}, line {block.lines[row]}"
            cause = (
                "`time_s` has no number. Fill it in" if unknown else "not in order of time. Sort the rows by `frame`"
            )
            raise FlocktrackError(f"{where}: {cause}.")
        known = np.flatnonzero(frames <= self._last_frame)  # a run that is still going adds more
        return Page(frames[known], times[known], block.take(known))
