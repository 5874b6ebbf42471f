"""Any part of a track CSV at once, however long it is: the file is searched by halving, and never read whole."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.records.flags import Flag
from flocktrack.records.results import DEFAULT_MODES, Row, columns
from flocktrack.settings.config import MAX_LANDMARKS
from flocktrack.storage.files import StrPath, reading
from flocktrack.storage.tables import MAX_LINE, Block, Table

PAGE_BYTES = 1 << 16
_FLAG_WORDS = [flag.encode() for flag in Flag]


class _Page(NamedTuple):
    times: Array
    block: Block


class TrackFile(Table):
    """A page is the lines that start within one stretch of PAGE_BYTES. A last line that was cut short is left out."""

    def __init__(self, path: StrPath) -> None:
        super().__init__(path, ["frame", "time_s", "flags", "flock_x", "flock_y"])
        ours = set(columns(MAX_LANDMARKS, DEFAULT_MODES)) - {"flags"}  # people add columns of notes
        self._numeric = [name for name in self.columns if name in ours]
        with reading(path), self.path.open("rb") as file:
            for _ in range(self._header_line):
                file.readline(MAX_LINE)
            self._offset = file.tell()
            self.pages = ceil((file.seek(0, 2) - self._offset) / PAGE_BYTES)
        self._page = lru_cache(maxsize=32)(self._read_page)
        while self.pages and not len(self._page(self.pages - 1).times):
            self.pages -= 1
        if not self.pages or not len(first := self._page(0).times):
            raise FlocktrackError(f"{path}: holds no rows. Track the footage again.")
        self.start, self.end = float(first[0]), float(self._page(self.pages - 1).times[-1])
        self.interval = (float(np.median(np.diff(first))) if len(first) > 1 else 0) or 0.04

    def row_at(self, time_s: float, step: int = 0) -> Row:
        """The row nearest to `time_s`, or with a `step` of 1 or -1 the one after or before that."""
        number = self._page_at(time_s)
        pages = [self._page(n) for n in range(max(number - 1, 0), min(number + 2, self.pages))]
        places = [(page.block, i) for page in pages for i in range(len(page.times))]
        nearest = int(abs(np.concatenate([page.times for page in pages]) - time_s).argmin())
        block, i = places[min(max(nearest + step, 0), len(places) - 1)]
        return next(self._rows(block, i, i + 1, self._numeric))

    def rows(self, start: float, end: float, names: tuple[str, ...]) -> Iterator[Row]:
        """The flags and the named columns, of the rows from `start` to `end`."""
        for times, block in map(self._page, range(self._page_at(start), self._page_at(end) + 1)):
            yield from self._rows(block, bisect_left(times, start), bisect_right(times, end), names)

    def flagged(self, pages: range) -> Iterator[tuple[float, str]]:
        """The time and the word of each flag in these pages."""
        for number in pages:
            data = self._bytes(number)
            if any(word in data for word in _FLAG_WORDS):
                times, block = self._read_page(number)
                for time_s, flags in zip(times.tolist(), block.text("flags"), strict=True):
                    yield from ((time_s, word) for word in flags.split())

    def _rows(self, block: Block, first: int, last: int, wanted: Iterable[str]) -> Iterator[Row]:
        with self._with_true_lines():
            yield from block.take(range(first, last)).track_rows([name for name in wanted if name in self.columns])

    @contextmanager
    def _with_true_lines(self) -> Iterator[None]:
        """A page does not know its line numbers, so a fault in one is found again by reading from the top."""
        try:
            yield
        except FlocktrackError:
            for block in self.blocks():
                block.numbers(self._numeric)
            raise

    def _page_at(self, time_s: float) -> int:
        return max(
            bisect_right(range(self.pages), time_s, key=lambda n: self._page(n).times.min(initial=np.inf)) - 1, 0
        )

    def _read_page(self, number: int) -> _Page:
        with reading(self.path):
            text = self._bytes(number).decode()
        lines = text.splitlines()
        if lines and not text.endswith("\n") and (self._stops_short(lines[-1]) or lines[-1].strip().isdigit()):
            lines.pop()
        with self._with_true_lines():
            block = self._block(lines, 1, plain=self._delimiter == "," and '"' not in text)
            times = block.numbers(["time_s"])[:, 0]
        if not (np.diff(times, prepend=-np.inf) >= 0).all():
            raise FlocktrackError(f"{self.path}: the rows are not in order of time. Sort them by `time_s`.")
        return _Page(times, block)

    def _bytes(self, number: int) -> bytes:
        with reading(self.path), self.path.open("rb") as file:
            file.seek(self._offset + number * PAGE_BYTES - 1)
            skipped = len(file.readline(PAGE_BYTES))
            return file.read(PAGE_BYTES - skipped) + file.readline(MAX_LINE)
