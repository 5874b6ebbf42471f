"""Which bodies are animals, by where they came from. Flakes last a frame, and a bucket does not walk."""

import math
from typing import Annotated, Any

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bools, Floats, Points, compiled, squared, subroutine
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.records.polygons import Polygons
from flocktrack.roles.looks import FlockLook, are_streaks

MEMORY_S = 3.0  # for which a body that has vanished may reappear where it was
FLEETING_S = 0.15  # a flake or a glint lasts less than this
ARRIVING_S = 0.8  # for which a newcomer must last, if it is far from a close flock
SETTLED_S = 1.0  # a newcomer that has not walked in this time is clutter, even when animals pass it
LINE = 0.45  # of an animal's width: a long body that is thinner on average is a line on the ground
# In body lengths, and those a second:
TOP_SPEED = 8.0
HIDDEN_SPEED = 1.0  # at which a vanished animal is taken to go on
WALK = 0.3  # that a newcomer must go to be an animal
BESIDE = 1.5  # the clearance within which a body is with the animals
# In an animal's areas:
LEAST = 0.3  # a smaller body is an animal only if it is what is left in view of a larger
CARRIED = 0.6  # a smaller one may be a thing that is put down
SHARED = 1.4  # a larger one may part into two

# A trace is a body of the last moments. Its anchor is where it first showed, or parted from a larger one.
_FIELDS: dict[str, type] = dict.fromkeys(("centre", "anchor"), complex)
_FIELDS |= dict.fromkeys(("radius", "share", "born_s", "anchored_s", "whole_s", "seen_s"), float)
_TRACE = np.dtype([*_FIELDS.items(), ("whole", bool), ("plausible", bool), ("animal", bool)], align=True)
Traces = Annotated[Array, _TRACE]
Trace = Any  # one of them; compiled code reads its fields as attributes


class History:
    def __init__(self) -> None:
        self._traces, self._time = np.zeros(0, _TRACE), -math.inf

    def update(
        self, time_s: float, outlines: Polygons, chosen: Array, areas: Array, strange: Array, flock: FlockLook
    ) -> Array:
        """Which of the `chosen` bodies are animals. One that is `strange` does not become one."""
        elapsed, self._time, size = time_s - self._time, time_s, flock.size
        shares, streaks = areas * (1 / size.area), are_streaks(outlines, areas, size)
        streaks |= (outlines.radii > 1.5 * size.length) & (areas < (2 * LINE * size.width) * outlines.radii)
        new = _traces_of(outlines.centres, outlines.radii, shares, chosen, streaks, strange, time_s)
        if elapsed > TIME_LAPSE_S:
            new["animal"], new["born_s"][new["plausible"]] = new["plausible"], time_s - SETTLED_S
            self._traces = new
        else:
            self._traces = _follow(self._traces, new, time_s, elapsed, size.length, flock.close)
        animals = chosen.copy()
        animals[chosen] = self._traces["animal"][: len(new)]
        return animals

    def animals_near(self, places: Array, most: float, least: float = 0.0) -> Array:
        """How many were between those distances from each place in the last frame."""
        return _animals_near(self._traces, self._time, places, least, most)


@compiled
def _animals_near(traces: Traces, time_s: float, places: Points, least: float, most: float) -> Array:
    counts = np.zeros(len(places), np.int64)
    for trace in traces:
        for i in range(len(places) if trace.animal and trace.seen_s == time_s else 0):
            counts[i] += least**2 <= squared(places[i] - trace.centre) < most**2
    return counts


@compiled
def _traces_of(
    centres: Points, radii: Floats, shares: Floats, chosen: Bools, streaks: Bools, strange: Bools, time_s: float
) -> Array:
    """Of the chosen bodies, as if they had no past."""
    traces, count = np.zeros(len(centres), _TRACE), 0
    for body in range(len(centres)):
        trace, count = traces[count], count + chosen[body]
        trace.centre = trace.anchor = centres[body]
        trace.born_s = trace.anchored_s = trace.seen_s = time_s
        trace.radius, trace.share, trace.whole = radii[body], shares[body], shares[body] > LEAST and not streaks[body]
        trace.plausible, trace.whole_s = trace.whole and not strange[body], time_s if trace.whole else -math.inf
    return traces[:count]


@subroutine
def _apart(first: Trace, second: Trace) -> float:
    return math.sqrt(squared(first.centre - second.centre))


@subroutine
def _nearest(trace: Trace, others: Array, by_size: bool) -> int:
    """With `by_size`, a flake counts as twice as far as it is from an animal."""
    found, least = -1, math.inf
    for i in range(len(others)):
        cost = squared(others[i].centre - trace.centre)
        cost *= 4 if by_size and 3 * others[i].share < min(trace.share, 1) else 1
        if cost < least:
            found, least = i, cost
    return found


@subroutine
def _inherit(now: Trace, was: Trace, heir: bool, reach: float) -> bool:
    """Give a body the past of the nearest trace, if it can be the same or a part of it. Says whether it is near."""
    step, growth = _apart(now, was), now.radius / was.radius
    if step > reach + max(now.radius, was.radius) or growth > 3:
        return False
    now.whole_s = max(now.whole_s, was.whole_s)
    # One flake after another is no body that lasts.
    shared = was.animal and max(was.share, now.share) > SHARED
    if step < was.radius or (heir and 0.6 < growth < 1.6) or shared:
        now.born_s = was.born_s if heir or shared else max(was.born_s, now.seen_s - FLEETING_S)
        if now.share > min(CARRIED, 0.4 * was.share):  # what is put down has not walked there with its carrier
            now.anchor, now.anchored_s = was.anchor, was.anchored_s
    return True


@subroutine
def _animals_about(
    now: Trace, old: Array, heirs: Array, body: int, parent: int, lately: float, length: float
) -> tuple[float, ...]:
    """A body's clearance from the last frame's animals: from any, from one that it may have parted from or be, and
    from any but its parent. Then that from where an animal vanished, and from where that could be by now."""
    nearest = source = other = vanished = hidden = math.inf
    for trace in range(len(old)):
        was = old[trace]
        if not was.animal:
            continue
        clear = _apart(now, was) - max(now.radius, was.radius)
        if was.seen_s < lately:
            vanished = min(vanished, clear)
            hidden = min(hidden, clear - length * HIDDEN_SPEED * (now.seen_s - was.seen_s))
        elif was.seen_s - was.born_s > FLEETING_S or was.share > SHARED:
            nearest = min(nearest, clear)
            source = min(source, clear) if was.share > SHARED or heirs[trace] == body else source
            other = min(other, clear) if trace != parent else other
    return nearest, source, other, vanished, hidden


@compiled
def _follow(old: Traces, bodies: Traces, time_s: float, elapsed: float, length: float, close: bool) -> Array:
    """The traces after this frame: those of its `bodies`, and then the old ones that are still of use.

    A body is an animal if one was just there, or vanished nearby. A plausible one may also have parted from an animal,
    have lasted a moment beside one, or have walked since it first showed.
    """
    new, heirs = np.zeros(len(bodies) + len(old), _TRACE), np.empty(len(old), np.int64)
    clutter, gone = np.zeros(len(bodies), np.bool_), np.zeros(len(old), np.bool_)
    reach, lately = length * (0.2 + TOP_SPEED * elapsed), time_s - 1.5 * elapsed
    known = present = found = plausible = 0
    for trace, was in enumerate(old):
        heirs[trace] = _nearest(was, bodies, True)
        known, present = known + was.animal, present + (was.animal and was.seen_s >= lately)

    for body in range(len(bodies)):
        new[body] = bodies[body]
        if not len(old):
            continue
        now, parent = new[body], _nearest(bodies[body], old, False)
        was, heir, step = old[parent], heirs[parent] == body, _apart(now, old[parent])
        followed = _inherit(now, was, heir, reach)
        nearest, source, other, vanished, hidden = _animals_about(now, old, heirs, body, parent, lately, length)
        age, walked = time_s - now.born_s, squared(now.centre - now.anchor) > (WALK * length) ** 2
        # The further from where an animal vanished, and the smaller, the longer a body must last to be that one.
        returned = hidden < length and age > (1.5 - (vanished < length / 2) - now.whole) * elapsed
        if now.whole:
            now.animal = returned or nearest < 0 or (was.animal and step < max(now.radius, was.radius))
        else:
            escorted = walked and age > 2 * FLEETING_S and nearest < BESIDE * length
            now.whole_s = max(now.whole_s, time_s - MEMORY_S / 2) if returned or escorted else now.whole_s
            remnant = (step < reach / 2 and 2 * now.radius > was.radius) or (heir and step < was.radius)
            now.animal = returned or escorted or (was.animal and remnant and time_s - now.whole_s < MEMORY_S)
        arrived = walked and age > (ARRIVING_S if close and known and nearest > 2 * BESIDE * length else FLEETING_S)
        now.animal |= now.plausible and (arrived or source < reach or (nearest < reach + length and age > FLEETING_S))

        left_behind = now.share < (CARRIED if close else LEAST) and BESIDE * length < other < math.inf
        if followed and not walked and time_s - now.anchored_s > SETTLED_S and now.radius < 1.3 * was.radius:
            clutter[body] = left_behind or not was.animal
        gone[parent] |= clutter[body] or (now.animal and followed and heir)
        found, plausible = found + now.animal, plausible + now.plausible

    # Where the footage has been cut, many are suddenly somewhere else.
    cut, count = present - found > max(1, 0.3 * present) and 1.5 * (plausible - found) >= present - found, len(bodies)
    for body in range(len(bodies)):
        new[body].animal = (new[body].animal or (cut and new[body].plausible)) and not clutter[body]
    for trace, was in enumerate(old):
        # Clutter that an animal has covered is remembered too, so as to be known when it shows again.
        kept = time_s - was.seen_s < MEMORY_S and not gone[trace]
        kept &= was.seen_s - was.born_s > (3 * FLEETING_S if was.animal else SETTLED_S)
        for now in new[: len(bodies) if kept and was.animal else 0]:
            kept &= not now.animal or _apart(was, now) > max(now.radius, was.radius)
        new[count], count = was, count + kept
    return new[:count]
