"""Which bodies are animals, by where they came from. Flakes last a frame, and a bucket does not walk."""

from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.roles.looks import FlockLook

MEMORY_S = 3.0  # for which a body that has vanished may reappear where it was
TOP_SPEED = 8.0  # body lengths a second
HIDDEN_SPEED = 1.0  # at which it is taken to go on meanwhile
WALK = 0.6  # body lengths that a newcomer must go to be an animal
FLEETING_S = 0.15  # a flake or a glint lasts less than this
ARRIVING_S = 0.8  # for which a newcomer must last, if it is far from a close flock
SETTLED_S = 1.0  # a newcomer that has not walked in this time is clutter, even when animals pass it


class Traces(NamedTuple):
    """Bodies of the last moments, one entry each."""

    centres: Array
    radii: Array
    seen_s: Array
    anchors: Array  # where each first showed
    born_s: Array
    animal: Array


class History:
    def __init__(self) -> None:
        self._traces: Traces | None = None
        self._time = -np.inf

    def update(
        self, time_s: float, centres: Array, radii: Array, whole: Array, strange: Array, flock: FlockLook
    ) -> Array:
        """Which of this frame's bodies are animals. Those that are not `whole` are too small for one.

        A body is an animal if one was just there, or vanished nearby. A whole one that is not `strange` may also have
        parted from an animal, have lasted a moment beside one, or have walked since it first showed.
        """
        old, elapsed, self._time = self._traces, time_s - self._time, time_s
        now, plausible, length = np.full(len(centres), time_s), whole & ~strange, flock.size.length
        if old is None or elapsed > TIME_LAPSE_S:
            self._traces = Traces(centres, radii, now, centres, now - SETTLED_S * plausible, plausible)
            return plausible
        new = Traces(centres, radii, now, centres, now, np.zeros(len(now), bool))
        kept = time_s - old.seen_s < MEMORY_S
        if len(centres) and len(old.centres):
            apart, reach = np.abs(centres[:, None] - old.centres), length * (0.2 + TOP_SPEED * elapsed)
            clear, parent = apart - np.maximum(radii[:, None], old.radii), apart.argmin(1)
            step, growth = apart.min(1), radii / old.radii[parent]
            followed = (step < reach + np.maximum(radii, old.radii[parent])) & (growth < 3)
            # What is put down has not walked there with its carrier.
            anchors = np.where(followed & (growth > 0.45), old.anchors[parent], centres)
            born_s = np.where(followed, old.born_s[parent], now)
            age, walked = time_s - born_s, np.abs(centres - anchors) > WALK * length

            settled = ~old.animal & (old.seen_s - old.born_s > SETTLED_S)
            clutter = followed & settled[parent] & ~walked & (growth < 1.3)
            nearest = np.where(old.animal, clear, np.inf).min(1)
            animal = np.where(whole, nearest < 0, old.animal[parent] & (step < reach / 2) & (growth > 0.5))
            born_s = np.where(animal & ~followed, old.born_s[parent], born_s)
            if not animal.all():
                vanished = old.animal & (old.seen_s < time_s - 1.5 * elapsed)
                hidden = np.where(vanished, clear - HIDDEN_SPEED * length * (time_s - old.seen_s), np.inf)
                animal |= (hidden.min(1) < length) & (whole | followed)
                arrived = walked & (age > (ARRIVING_S if flock.close and old.animal.any() else FLEETING_S))
                animal |= plausible & (arrived | (nearest < reach + length * (age > FLEETING_S)))
                present = np.count_nonzero(old.animal & ~vanished)
                if 2 * np.count_nonzero(animal) < present <= 1.5 * np.count_nonzero(plausible) and present > 1:
                    animal |= plausible  # they are all somewhere else: the footage has been cut
            new = Traces(centres, radii, now, anchors, born_s, animal & ~clutter)

            # Clutter that an animal has covered is remembered too, so as to be known when it shows again.
            settled[parent[clutter]] = False
            kept &= np.where(
                old.animal,
                (clear[new.animal].min(0, initial=np.inf) > 0) & (old.seen_s - old.born_s > 3 * FLEETING_S),
                settled,
            )
        self._traces = new
        if kept.any():
            self._traces = Traces(*(np.append(ours, theirs[kept]) for ours, theirs in zip(new, old, strict=True)))
        return new.animal
