"""Which bodies are animals, by where they came from. Flakes last a frame, and a bucket does not walk."""

import math
from typing import Annotated

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bools, Floats, Points, compiled, squared, subroutine
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.records.polygons import Polygons
from flocktrack.roles.looks import FlockLook, are_streaks

MEMORY_S = 3.0  # for which a body that has vanished may reappear where it was
RECALL_S = 30.0  # over which the animals' area is forgotten
TOP_SPEED = 8.0  # body lengths a second
HIDDEN_SPEED = 1.0  # at which it is taken to go on meanwhile
WALK = 0.4  # body lengths that a newcomer must go to be an animal
FLEETING_S = 0.15  # a flake or a glint lasts less than this
ARRIVING_S = 0.8  # for which a newcomer must last, if it is far from a close flock
SETTLED_S = 1.0  # a newcomer that has not walked in this time is clutter, even when animals pass it
PUT_DOWN = 0.45  # a thing of under this share of its carrier's radius has not walked there itself

LEAST = 0.3  # of an animal's area; a smaller body is one only if it is what is left in view of a larger
SHARED = 1.4  # in the same: from this size on, a body may part into two

# A trace is a body of the last moments. Its anchor is where it first showed.
_TIMES = [(name, float) for name in ("born_s", "seen_s", "whole_s")]
_TRACE = np.dtype(
    [("centre", complex), ("anchor", complex), ("radius", float), ("share", float), *_TIMES, ("animal", bool)], True
)
Traces = Annotated[Array, _TRACE]


class History:
    def __init__(self) -> None:
        self._traces, self._time = np.zeros(0, _TRACE), -math.inf
        self._most, self._lacking = 0.0, False  # the animals' area of late, in that of one; and whether some is missing

    def had_animals(self, places: Array, reach: float) -> Array:
        """Which places had an animal within `reach` in the last frame."""
        return _animals_near(self._traces, self._time, places, 0.0, reach) > 0

    def company(self, place: complex, least: float, most: float) -> int:
        """How many animals were between those distances from a place in the last frame."""
        return int(_animals_near(self._traces, self._time, np.array([place], np.complex64), least, most)[0])

    def update(
        self, time_s: float, outlines: Polygons, chosen: Array, areas: Array, strange: Array, flock: FlockLook
    ) -> Array:
        """Which of the `chosen` bodies are animals.

        A body is an animal if one was just there, or vanished nearby. A whole one that is not `strange` may also have
        parted from an animal, have lasted a moment beside one, or have walked since it first showed.
        """
        elapsed, self._time, size = time_s - self._time, time_s, flock.size
        shares = areas * (1 / size.area)
        whole = (shares > LEAST) & ~are_streaks(outlines, areas, size)
        self._traces, animals = _follow(
            self._traces[: 0 if elapsed > TIME_LAPSE_S else None],
            outlines.centres,
            outlines.radii,
            shares,
            chosen,
            whole,
            strange,
            time_s,
            elapsed,
            elapsed > TIME_LAPSE_S,
            size.length,
            flock.close,
            self._lacking,
        )
        worth = float(shares.dot(animals))
        self._most = max(worth, self._most * math.exp(-elapsed / RECALL_S))
        self._lacking = worth < self._most - 0.5
        return animals


@subroutine
def _apart(first: complex, second: complex) -> float:
    return math.sqrt(squared(first - second))


@compiled
def _animals_near(traces: Traces, time_s: float, places: Points, least: float, most: float) -> Array:
    counts = np.zeros(len(places), np.int64)
    for trace in traces:
        for i in range(len(places) if trace.animal and trace.seen_s == time_s else 0):
            counts[i] += least**2 <= squared(places[i] - trace.centre) < most**2
    return counts


@subroutine
def _heirs(old: Array, centres: Array, shares: Array, chosen: Array) -> Array:
    """For each trace, the nearest body. A flake is no heir to an animal that is there too, so size counts a little."""
    heirs = np.full(len(old), -1)
    for trace in range(len(old)):
        least = math.inf
        for body in range(len(centres)):
            cost = squared(centres[body] - old[trace].centre) * (
                1 if 3 * shares[body] > min(old[trace].share, 1) else 4
            )
            if chosen[body] and cost < least:
                heirs[trace], least = body, cost
    return heirs


@compiled
def _follow(
    old: Traces,
    centres: Points,
    radii: Floats,
    shares: Floats,
    chosen: Bools,
    whole: Bools,
    strange: Bools,
    time_s: float,
    elapsed: float,
    afresh: bool,
    length: float,
    close: bool,
    lacking: bool,
) -> tuple[Array, Array]:
    """The traces after this frame, and which bodies are animals."""
    new, animals = np.zeros(len(centres) + len(old), _TRACE), np.zeros(len(centres), np.bool_)
    heirs, gone = _heirs(old, centres, shares, chosen), np.zeros(len(old), np.bool_)
    clutter, reach, lately = (
        np.zeros(len(centres), np.bool_),
        length * (0.2 + TOP_SPEED * elapsed),
        time_s - 1.5 * elapsed,
    )
    known = present = found = plausibles = 0
    for was in old:
        known, present = known + was.animal, present + (was.animal and was.seen_s >= lately)
    for body in range(len(centres)):
        now, plausible = new[body], chosen[body] and whole[body] and not strange[body]
        now.centre = now.anchor = centres[body]
        now.radius, now.share, now.seen_s, now.born_s = radii[body], shares[body], time_s, time_s
        now.whole_s, plausibles = time_s if whole[body] else -math.inf, plausibles + plausible
        if afresh:
            now.born_s, animals[body] = time_s - SETTLED_S * plausible, plausible
        if not (len(old) and chosen[body]):
            continue

        parent, step, nearest, parted, hidden, near = 0, math.inf, math.inf, False, math.inf, False
        for trace in range(len(old)):
            was = old[trace]
            apart = _apart(now.centre, was.centre)
            clear, sure = (
                apart - max(now.radius, was.radius),
                was.seen_s - was.born_s > FLEETING_S or was.share > SHARED,
            )
            if apart < step:
                parent, step = trace, apart
            if was.animal and was.seen_s < lately:
                hidden = min(hidden, clear - length * HIDDEN_SPEED * (time_s - was.seen_s) * (clear > 0))
                near = near or clear < length / 2
            elif was.animal and clear < 2 * reach + length and sure:
                nearest = min(nearest, clear)
                parted |= clear < (reach if was.share > SHARED or heirs[trace] == body else 0)
        was = old[parent]
        growth = now.radius / was.radius
        followed = step < reach + max(now.radius, was.radius) and growth < 3
        if followed:
            now.born_s, now.whole_s = was.born_s, max(now.whole_s, was.whole_s)
            now.anchor = was.anchor if growth > PUT_DOWN else now.anchor
        same = heirs[parent] == body and (0.6 < growth < 1.6 or step < was.radius)
        if not (same or step < was.radius or (was.animal and max(was.share, now.share) > SHARED)):
            now.born_s, now.anchor = time_s, now.centre  # one flake after another is no body that lasts
        age, walked = time_s - now.born_s, _apart(now.centre, now.anchor) > WALK * length

        if whole[body]:
            animal = (
                nearest < 0
                or near
                or (hidden < length and age > 0)
                or (was.animal and step < max(now.radius, was.radius))
            )
        else:
            remnant = step < reach / 2 and growth > 0.5 or (heirs[parent] == body and step < was.radius)
            animal = (was.animal and remnant and time_s - now.whole_s < MEMORY_S) or (
                hidden < length and age > (0 if near else 1.5 * elapsed)
            )
            escort = (walked or lacking) and age > 2 * FLEETING_S and nearest < 1.5 * length and not strange[body]
            now.whole_s = max(now.whole_s, time_s - MEMORY_S / 2) if hidden < length or escort else now.whole_s
            animal |= escort
        arrived = walked and age > (ARRIVING_S if close and known else FLEETING_S)
        animal |= plausible and (arrived or parted or (nearest < reach + length and age > FLEETING_S))
        clutter[body] = (
            followed and not was.animal and was.seen_s - was.born_s > SETTLED_S and not walked and growth < 1.3
        )
        gone[parent] |= clutter[body] or (animal and followed and heirs[parent] == body)
        animals[body], found = animal, found + animal

    # Where the footage has been cut, many are suddenly somewhere else.
    cut, count = present - found > max(1, 0.3 * present) and 1.5 * (plausibles - found) >= present - found, 0
    for body in range(len(centres)):
        animals[body] = (animals[body] or (cut and chosen[body] and whole[body] and not strange[body])) and not clutter[
            body
        ]
        new[count] = new[body]
        new[count].animal, count = animals[body], count + chosen[body]
    for trace in range(len(old)):
        # Clutter that an animal has covered is remembered too, so as to be known when it shows again.
        was = old[trace]
        kept = time_s - was.seen_s < MEMORY_S and not gone[trace]
        kept &= was.seen_s - was.born_s > (3 * FLEETING_S if was.animal else SETTLED_S)
        for body in range(len(centres) if kept and was.animal else 0):
            kept &= not animals[body] or _apart(was.centre, centres[body]) > max(radii[body], was.radius)
        new[count], count = was, count + kept
    return new[:count], animals
