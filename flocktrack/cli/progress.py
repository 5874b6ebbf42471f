"""The progress bar of a run."""

import sys
from typing import Self

lazy from rich.console import Console
lazy from rich.progress import Progress, TextColumn

from flocktrack.records.frame import Frame
from flocktrack.records.results import Result


class ProgressBar:
    def __init__(self, seconds: float | None) -> None:
        columns = (*Progress.get_default_columns(), TextColumn("{task.completed:.0f} s of footage"))
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
        self._task = self._bar.add_task("Tracking", total=seconds)
        self._first: float | None = None

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def __call__(self, frame: Frame, result: Result) -> None:
        self._first = frame.time_s if self._first is None else self._first
        self._bar.update(self._task, completed=frame.time_s - self._first)


def progress_bars(seconds: float | None) -> list[ProgressBar]:
    """The listeners that show a run's progress: one on a terminal, none in a log."""
    return [ProgressBar(seconds)] if sys.stderr.isatty() else []
