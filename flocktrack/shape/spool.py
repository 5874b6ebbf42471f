"""Room for more rows than memory should hold."""

from tempfile import SpooledTemporaryFile, gettempdir

import numpy as np
from numpy.typing import DTypeLike

from flocktrack.records.arrays import Array
from flocktrack.storage.files import writing

_IN_MEMORY = 4_000_000  # bytes


class Spool:
    """A growing stack of rows of one type, read back by slicing. Once large, it moves to a nameless temporary file."""

    def __init__(self, row: DTypeLike) -> None:
        self._row = np.dtype(row)
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115  (it lives as long as this object)
        self._length = 0

    def append(self, rows: Array) -> None:
        with writing(gettempdir()):
            self._file.seek(0, 2)
            self._file.write(np.asarray(rows, self._row.base).tobytes())
        self._length += len(rows)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: slice, /) -> Array:
        start, stop, _ = rows.indices(self._length)
        self._file.seek(start * self._row.itemsize)
        data = self._file.read(max(stop - start, 0) * self._row.itemsize)
        return np.frombuffer(data, self._row)

    def __del__(self) -> None:
        self._file.close()
