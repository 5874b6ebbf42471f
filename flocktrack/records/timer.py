"""When to do what need not be done in every frame."""

import math
from dataclasses import dataclass


@dataclass
class Every:
    """Due at first, and then whenever `seconds` have passed since it was last taken."""

    seconds: float
    last: float = -math.inf

    def take(self, time_s: float) -> bool:
        due = not 0 <= time_s - self.last < self.seconds - 1e-6
        self.last = time_s if due else self.last
        return due


class Lingering:
    """A state that outlasts its cause by as long as that has lasted, up to `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._since_s, self._last_s, self._holds = seconds, 0.0, 0.0, False

    def holds(self, time_s: float, cause: bool) -> bool:
        if cause:
            self._since_s, self._last_s = self._since_s if self._holds else time_s, time_s
        self._holds = cause or 0 < time_s - self._last_s < min(self._last_s - self._since_s, self._seconds)
        return self._holds
