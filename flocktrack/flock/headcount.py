"""How many animals each outline holds."""

from collections import deque
from statistics import median_low

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Animals

RECALL_S, FEWEST_FRAMES = 4.0, 9  # the number of animals is the median of so long, or of so many frames if that is more
OPEN_S = 1.0  # it is only so long while animals can come and go
LEAST, MOST = 0.55, 2.0  # the area that one animal can add to an outline, in its usual areas
SCRAP = 0.3  # in the same; an outline may also have so much that is no animal


class Headcount:
    """Areas wobble as animals turn and hide each other, but their number does not.

    So the outlines together are given the number that recent frames have shown, as far as their areas allow.
    """

    def __init__(self) -> None:
        self._times, self._totals = deque[float](), deque[int]()

    def counted(self, time_s: float, animals: Animals, at_exit: bool) -> Animals:
        counts, times, totals = animals.counts, self._times, self._totals
        times.append(time_s)
        totals.append(total := int(counts.sum()))
        while len(times) > FEWEST_FRAMES and time_s - times[0] > (OPEN_S if at_exit else RECALL_S):
            times.popleft(), totals.popleft()
        lacking = median_low(totals) - total
        return (
            animals._replace(counts=_apportion(counts, animals.areas / animals.size.area, lacking))
            if lacking
            else animals
        )


def _apportion(counts: Array, shares: Array, lacking: int) -> Array:
    """Add or take away so many animals, each where the outlines' `shares` of an animal's area best allow it."""
    counts, step = counts.copy(), 1 if lacking > 0 else -1
    for _ in range(abs(lacking)):
        if step > 0:
            room = shares / (counts + 1) - LEAST
        else:  # a small outline may be left with none
            room = np.where(counts > 0, MOST - (shares - SCRAP) / np.maximum(counts - 1, SCRAP / MOST), 0)
        if room.max() <= 0:
            break
        counts[room.argmax()] += step
    return counts
