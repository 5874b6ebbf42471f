"""A run's warnings as they arise."""

import sys
from typing import Self

from flocktrack.outputs import advice
from flocktrack.outputs.table import Tally
from flocktrack.records.flags import Flag
from flocktrack.records.results import Result
from flocktrack.records.timer import Every
from flocktrack.tracker import Tracker

SETTLING_S = 3.0  # before this, a share of the frames means little


class Alerts:
    """A listener that keeps the `current` warnings, by kind. If `printed`, each kind goes once to the terminal."""

    def __init__(self, tracker: Tracker, printed: bool = False) -> None:
        self.current: dict[str, str] = {}
        self._tracker, self._printed, self.tally = tracker, printed, Tally()
        self._began: float | None = None
        self._checking, self._said = Every(1.0), set[str]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __call__(self, frame: object, result: Result) -> None:
        self.tally.add([result])
        if self._began is None or Flag.LEARNING_BACKGROUND in result.flags:
            self._began = result.time_s
        if result.time_s - self._began >= SETTLING_S and self._checking.take(result.time_s):
            self.update()

    def update(self) -> None:
        if self._began is None:
            return
        self.current = advice.warnings(self._tracker, self.tally.counts, self.tally.split)
        for kind, warning in self.current.items():
            if self._printed and kind not in self._said:
                self._said.add(kind)
                print(f"warning: {warning}", file=sys.stderr, flush=True)
