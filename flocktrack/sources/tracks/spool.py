"""Positions, kept on disk and read back in order of time, so that memory does not grow with a table's length."""

from collections.abc import Iterator
from tempfile import TemporaryFile, gettempdir

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.flags import UNSOUND
from flocktrack.storage.files import writing

# A fix is one animal at one time. Its body is the ellipse place + along * cos + across * sin, or NaN for a point.
FIX = np.dtype(
    [
        ("time", "f8"),
        ("frame", "f8"),
        ("id", "i4"),
        ("flags", "i4"),
        ("place", "c16"),
        ("along", "c8"),
        ("across", "c8"),
    ]
)
NOBODY = -1  # the id of a fix that only says that there was a frame
CARRIED = sorted(UNSOUND)  # the flags that pass through a file of bodies, by their bit
PAGE, PAGES_A_WINDOW = 256, 64


class FixSorter:
    """An external merge sort: each batch is stored in order, and a window of time takes its part of each."""

    def __init__(self) -> None:
        with writing(gettempdir()):
            self._file = TemporaryFile()  # noqa: SIM115
        self._batches: list[tuple[int, int, Array, float]] = []  # start, size, each page's first time, the last time
        self.size = 0

    def add(self, fixes: Array) -> None:
        if len(fixes):
            fixes = fixes[fixes["time"].argsort(kind="stable")]
            self._batches.append((self.size, len(fixes), fixes["time"][::PAGE].copy(), float(fixes["time"][-1])))
            with writing(gettempdir()):
                self._file.seek(self.size * FIX.itemsize)
                self._file.write(fixes.tobytes())
                self._file.flush()
            self.size += len(fixes)

    def windows(self, most: int | None = None) -> Iterator[Array]:
        """The fixes by time and then id, in pieces that part no moment; or at `most` so many, from all over."""
        starts = np.unique(np.sort(np.concatenate([[], *(batch[2] for batch in self._batches)]))[::PAGES_A_WINDOW])
        ends = np.append(starts[1:], np.inf)
        for k in np.unique(np.linspace(0, len(starts) - 1, min(most or len(starts), len(starts))).round().astype(int)):
            yield self._between(starts[k], ends[k])

    def _between(self, start: float, end: float) -> Array:
        parts = []
        for first, size, marks, last in self._batches:
            if marks[0] < end and last >= start:
                low, high = (marks.searchsorted([start, end]) * PAGE).tolist()
                low, high = max(low - PAGE, 0), min(high, size)
                self._file.seek((first + low) * FIX.itemsize)
                fixes = np.frombuffer(self._file.read((high - low) * FIX.itemsize), FIX)
                parts.append(fixes[slice(*fixes["time"].searchsorted([start, end]))])
        fixes = np.concatenate(parts)
        return fixes[np.lexsort((fixes["id"], fixes["time"]))]

    def close(self) -> None:
        self._file.close()
