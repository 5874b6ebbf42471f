"""Noticing that there are suddenly far fewer or more animals, although none can have left or come."""

import math
from collections import deque
from statistics import median

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Animals
from flocktrack.records.timer import Every

FEWEST, MOST = 0.68, 1.7  # times the usual number
RECALL_S, EVERY_S = 5.0, 0.25  # the usual number is the median of this long, taken this often
PATIENCE_S = 60.0  # a number that holds for this long is taken to be true


class Census:
    def __init__(self) -> None:
        self._numbers: deque[float] = deque(maxlen=round(RECALL_S / EVERY_S))
        self._counting = Every(EVERY_S)
        self._foreign = 0.0
        self._usual, self._odd_s, self._exit_s = 0.0, math.inf, -math.inf

    def is_off(self, time_s: float, animals: Animals | None, at_exit: Array, foreign: float) -> bool:
        """`at_exit` says which animals are where they could leave the view or the arena, or have just come in.

        The `foreign` ones may be parts of whatever hides the others.
        """
        number = sum([max(area / animals.size.area, 1) for area in animals.areas.tolist()]) if animals else 0.0
        # Separate bodies of the right size are animals that have stirred at last. A surplus in one outline is not.
        swollen = animals is not None and number >= MOST * self._usual + 1 and number > 1.5 * len(animals.areas)
        off = swollen or number - foreign < FEWEST * (self._usual - self._foreign)
        self._odd_s = min(self._odd_s, time_s) if off else math.inf
        if animals and np.count_nonzero(at_exit & (animals.counts < 4) & (number > self._usual) if off else at_exit):
            self._exit_s = time_s
        if (
            off
            and self._usual > 1.5
            and len(self._numbers) > 3
            and self._odd_s - self._exit_s > 1
            and time_s - self._odd_s < PATIENCE_S
        ):
            return True
        if off:
            self._numbers.clear()
        if self._counting.take(time_s) or off:
            self._numbers.append(number)
            self._usual, self._foreign = median(self._numbers), foreign if off else (self._foreign + foreign) / 2
        return False
