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
