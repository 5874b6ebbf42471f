"""Which bodies are animals, by where they came from. Flakes last a frame, and a bucket does not walk."""

from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.frame import TIME_LAPSE_S

MEMORY_S = 3.0  # for which a body that has vanished may reappear where it was
TOP_SPEED = 8.0  # body lengths a second
WALK = 0.6  # body lengths that a newcomer must go to be an animal
SETTLED_S = 1.0  # a newcomer that has not walked in this time is clutter, even when animals pass it


class Traces(NamedTuple):
    """Bodies of the last moments, one entry each."""

    centres: Array
    radii: Array
    seen_s: Array
    animal: Array
    anchors: Array  # where each first showed
    born_s: Array


class History:
    def __init__(self) -> None:
        self._traces: Traces | None = None
        self._time = -np.inf

    def update(self, time_s: float, centres: Array, radii: Array, plausible: Array, length: float) -> Array:
        """Which of this frame's bodies are animals.

        A body is one if an animal was just there. If it is `plausible`, in that it looks like one, it is enough that
        it shows beside an animal, or has walked since it first showed.
        """
        old, elapsed, self._time = self._traces, time_s - self._time, time_s
        now = np.full(len(centres), time_s)
        if old is None or elapsed > TIME_LAPSE_S:
            self._traces = Traces(centres, radii, now, plausible, centres, now)
            return plausible
        new, kept = Traces(centres, radii, now, np.zeros(len(now), bool), centres, now), time_s - old.seen_s < MEMORY_S
        if len(centres) and len(old.centres):
            apart = np.abs(centres[:, None] - old.centres)
            clear, parent = apart - np.maximum(radii[:, None], old.radii), apart.argmin(1)
            reach = length * (0.2 + TOP_SPEED * elapsed)
            followed = clear[np.arange(len(parent)), parent] < reach
            anchors = np.where(followed, old.anchors[parent], centres)
            born_s = np.where(followed, old.born_s[parent], now)
            walked = np.abs(centres - anchors) > WALK * length
            settled = ~old.animal & (old.seen_s - old.born_s > SETTLED_S)
            clutter = followed & settled[parent] & ~walked & (radii < 1.3 * old.radii[parent])
            nearest = np.where(old.animal, clear, np.inf).min(1)
            animal = ~clutter & ((nearest < 0) | (plausible & (walked | (nearest < reach + length))))
            new = Traces(centres, radii, now, animal, anchors, born_s)
            # Clutter that an animal has covered is remembered too, so as to be known when it shows again.
            settled[parent[clutter]] = False
            kept &= np.where(old.animal, clear.min(0) > 0, settled)
        self._traces = (
            Traces(*(np.append(*pair) for pair in zip(new, (each[kept] for each in old), strict=True)))
            if kept.any()
            else new
        )
        return new.animal
