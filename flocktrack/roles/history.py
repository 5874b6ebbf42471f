"""Which bodies are animals, by where they came from. Flakes last a frame, and a bucket does not walk."""

import math

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bools, Floats, Matrix, Points, compiled, squared, subroutine
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.roles.looks import FlockLook

MEMORY_S = 3.0  # for which a body that has vanished may reappear where it was
TOP_SPEED = 8.0  # body lengths a second
HIDDEN_SPEED = 1.0  # at which it is taken to go on meanwhile
WALK = 0.6  # body lengths that a newcomer must go to be an animal
FLEETING_S = 0.15  # a flake or a glint lasts less than this
ARRIVING_S = 0.8  # for which a newcomer must last, if it is far from a close flock
SETTLED_S = 1.0  # a newcomer that has not walked in this time is clutter, even when animals pass it
PUT_DOWN = 0.45  # a thing of under this share of its carrier's radius has not walked there itself

# A trace is a body of the last moments, as a row with these columns. Its anchor is where it first showed.
X, Y, RADIUS, SEEN_S, ANCHOR_X, ANCHOR_Y, BORN_S, ANIMAL = range(8)


class History:
    def __init__(self) -> None:
        self._traces, self._time = np.zeros((0, ANIMAL + 1)), -math.inf

    def update(
        self, time_s: float, centres: Array, radii: Array, whole: Array, strange: Array, flock: FlockLook
    ) -> Array:
        """Which of this frame's bodies are animals. Those that are not `whole` are too small for one.

        A body is an animal if one was just there, or vanished nearby. A whole one that is not `strange` may also have
        parted from an animal, have lasted a moment beside one, or have walked since it first showed.
        """
        elapsed, self._time = time_s - self._time, time_s
        afresh = elapsed > TIME_LAPSE_S
        self._traces, animals = _follow(
            self._traces, centres, radii, whole, strange, time_s, elapsed, afresh, flock.size.length, flock.close
        )
        return animals


@subroutine
def _apart(old: Array, trace: int, centre: complex) -> float:
    return math.sqrt(squared(centre - complex(old[trace, X], old[trace, Y])))


@compiled
def _follow(
    old: Matrix,
    centres: Points,
    radii: Floats,
    whole: Bools,
    strange: Bools,
    time_s: float,
    elapsed: float,
    afresh: bool,
    length: float,
    close: bool,
) -> tuple[Array, Array]:
    """The traces after this frame, its own bodies first; and which of those are animals."""
    count, reach = len(centres), length * (0.2 + TOP_SPEED * elapsed)
    new, animals = np.zeros((count + len(old), ANIMAL + 1)), np.zeros(count, np.bool_)
    clutter, taken = np.zeros(count, np.bool_), np.zeros(len(old), np.bool_)
    known = present = found = plausibles = 0
    for trace in range(len(old)):
        known, present = (
            known + (old[trace, ANIMAL] > 0),
            present + (old[trace, ANIMAL] > 0 and old[trace, SEEN_S] >= time_s - 1.5 * elapsed),
        )
    for body in range(count):
        centre, radius, plausible = centres[body], radii[body], whole[body] and not strange[body]
        anchor, born_s, animal = complex(centre), time_s - SETTLED_S * (afresh and plausible), afresh and plausible
        if len(old) and not afresh:
            parent, step, nearest, hidden = 0, math.inf, math.inf, math.inf
            for trace in range(len(old)):
                apart = _apart(old, trace, centre)
                if apart < step:
                    parent, step = trace, apart
                if old[trace, ANIMAL]:
                    clear = apart - max(radius, old[trace, RADIUS])
                    nearest = min(nearest, clear)
                    if old[trace, SEEN_S] < time_s - 1.5 * elapsed:
                        hidden = min(hidden, clear - HIDDEN_SPEED * length * (time_s - old[trace, SEEN_S]))
            was, growth = old[parent], radius / old[parent, RADIUS]
            followed = step < reach + max(radius, was[RADIUS]) and growth < 3
            anchor = complex(was[ANCHOR_X], was[ANCHOR_Y]) if followed and growth > PUT_DOWN else anchor
            walked = squared(centre - anchor) > (WALK * length) ** 2
            age = time_s - was[BORN_S] if followed else 0.0
            animal = nearest < 0 if whole[body] else was[ANIMAL] > 0 and step < reach / 2 and growth > 0.5
            born_s = was[BORN_S] if followed or animal else time_s
            animal |= hidden < length and (whole[body] or followed)
            arrived = walked and age > (ARRIVING_S if close and known else FLEETING_S)
            animal |= plausible and (arrived or nearest < reach + length * (age > FLEETING_S))
            settled = not was[ANIMAL] and was[SEEN_S] - was[BORN_S] > SETTLED_S
            clutter[body] = followed and settled and not walked and growth < 1.3
            taken[parent] |= clutter[body]
        animals[body], found, plausibles = animal, found + animal, plausibles + plausible
        new[body, X], new[body, Y], new[body, RADIUS], new[body, SEEN_S] = centre.real, centre.imag, radius, time_s
        new[body, ANCHOR_X], new[body, ANCHOR_Y], new[body, BORN_S] = anchor.real, anchor.imag, born_s

    cut = 2 * found < present <= 1.5 * plausibles and present > 1  # they are all somewhere else
    for body in range(count):
        animals[body] = (animals[body] or (cut and whole[body] and not strange[body])) and not clutter[body]
        new[body, ANIMAL] = animals[body]
    for trace in range(0 if afresh else len(old)):
        # Clutter that an animal has covered is remembered too, so as to be known when it shows again.
        lasted = old[trace, SEEN_S] - old[trace, BORN_S] > (3 * FLEETING_S if old[trace, ANIMAL] else SETTLED_S)
        kept = time_s - old[trace, SEEN_S] < MEMORY_S and (lasted or not len(centres)) and not taken[trace]
        for body in range(len(centres) if kept and old[trace, ANIMAL] else 0):
            if animals[body] and _apart(old, trace, centres[body]) <= max(radii[body], old[trace, RADIUS]):
                kept = False
                break
        for column in range(ANIMAL + 1 if kept else 0):
            new[count, column] = old[trace, column]
        count += kept
    return new[:count], animals
