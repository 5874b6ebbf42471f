"""The track CSV, written as the run goes."""

from collections import Counter
from pathlib import Path
from time import monotonic
from typing import Self

from flocktrack.records.results import Result, columns
from flocktrack.storage.cells import format_numbers
from flocktrack.storage.files import writing
from flocktrack.storage.runfile import Counts

BATCH = 64
MAX_WAIT_S = 0.5


class LineWriter:
    """A CSV file that never holds half a row."""

    def __init__(self, path: Path, header: str) -> None:
        self._path, self._header = path, header

    def __enter__(self) -> Self:
        with writing(self._path):
            self._file = self._path.open("wb", buffering=0)
        self._append(self._header + "\n")
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def _append(self, text: str) -> None:
        data, whole = text.encode(), self._file.tell()
        with writing(self._path):
            try:
                while data:
                    data = data[self._file.write(data) :]
            except OSError:
                self._file.truncate(whole)  # a full disk must not leave half a row
                raise


class Tally:
    """How many frames had a flock, a robot and each flag."""

    def __init__(self) -> None:
        self._frames = self._with_flock = self._with_robot = 0
        self._flags: Counter[str] = Counter()
        self.split = 0  # frames with more than one group

    @property
    def counts(self) -> Counts:
        flags = {str(flag): count for flag, count in sorted(self._flags.items())}
        return Counts(frames=self._frames, with_flock=self._with_flock, with_robot=self._with_robot, flags=flags)

    def add(self, results: list[Result]) -> None:
        flocks = [result.flock for result in results if result.flock]
        self._frames += len(results)
        self._with_flock += len(flocks)
        self._with_robot += sum(bool(result.robot) for result in results)
        self._flags.update(*result.flags for result in results)
        self.split += sum(flock.groups > 1 for flock in flocks)


class TableWriter(LineWriter):
    """Rows reach the file in whole lines, at once if `eager`, else in small batches."""

    def __init__(
        self, path: Path, landmarks: int, modes: int, eager: bool, extended: int = 0, forecast: int = 0
    ) -> None:
        super().__init__(path, ",".join(columns(landmarks, modes, extended, forecast)))
        self._widths, self._batch = (landmarks, modes, extended, forecast), 1 if eager else BATCH
        self._waiting: list[Result] = []
        self._flushed = monotonic()
        self._tally = Tally()

    def __exit__(self, *_: object) -> None:
        with self._file:
            self.flush()

    @property
    def counts(self) -> Counts:
        return self._tally.counts

    @property
    def split(self) -> int:
        return self._tally.split

    def write(self, result: Result) -> None:
        self._waiting.append(result)
        if len(self._waiting) >= self._batch or monotonic() - self._flushed > MAX_WAIT_S:
            self.flush()

    def flush(self) -> None:
        results, self._waiting, self._flushed = self._waiting, [], monotonic()
        if not results:
            return
        cells = format_numbers([result.numbers(*self._widths) for result in results]).split("\n")  # type: ignore[misc]
        lines = (
            f"{result.index},{round(result.time_s, 6)},{' '.join(result.flags)},{numbers}\n"
            for result, numbers in zip(results, cells, strict=True)
        )
        self._append("".join(lines))
        self._tally.add(results)
