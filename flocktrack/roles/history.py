"""Which bodies are animals, by where they came from. Flakes last a frame, and a bucket does not walk.

Animals are conserved. Each body holds so many, and hands them on to the bodies that take its place in the next frame.
A body that is left with none is a scrap of shadow or weather, unless it proves to be a newcomer.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Bodies
from flocktrack.records.compiled import Bools, Floats, Ints, Points, compiled, squared, subroutine
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.roles.looks import FlockLook, are_streaks

MEMORY_S = 6.0  # the longest for which an animal that has vanished may reappear
FLEETING_S = 0.15  # a flake or a glint lasts less than this
ARRIVING_S = 0.8  # for which a newcomer must last, if it is far from a close flock
PROVING_S = 2.0  # and if it is small or ragged
GUEST_S = 10.0
SETTLED_S = 1.0  # a body that has not walked in this time is at rest
LINE = 0.45  # of an animal's width: a long body that is thinner on average is a line on the ground
NEAT = 0.85  # the compactness of a whole animal
# In body lengths, and those a second:
TOP_SPEED = 8.0
HIDDEN_SPEED = 1.0  # at which a vanished animal is taken to go on
WALK = 0.3  # that a newcomer must go to be an animal
BESIDE = 1.5  # the clearance within which a body is with the animals
ATTACHED = 0.45  # and within which a scrap may be a piece of one
# In animals, and their areas:
SLIVER, PART, WHOLE = 0.15, 0.3, 0.55  # what is left in view of one
SHARED = 1.4  # a larger body may hold two
CROWDED = 1.6  # so many to an area, where they hide each other
HELD = 0.5  # a body that holds less is no animal

# A trace is a body of the last moments. Its anchor is where it first showed, or parted from a larger one. It `holds`
# so many animals, has looked like them for `credit` seconds, and last did so at `sound_s`.
_FIELDS: dict[str, type] = dict.fromkeys(("centre", "anchor", "stretch"), complex)
_FIELDS |= dict.fromkeys(("radius", "share", "holds", "credit", "doubt", "born_s", "joined_s", "sound_s", "seen_s"), float)
_FIELDS |= dict.fromkeys(("neat", "streak", "sound", "plausible", "at_edge", "animal"), bool)
_TRACE = np.dtype([*_FIELDS.items(), ("body", np.int64)], align=True)
Traces = Annotated[Array, _TRACE]
Trace = Any  # one of them; compiled code reads its fields as attributes


class Hidden(NamedTuple):
    """The animals that have vanished from among the others, and are taken to go on as those do."""

    places: Array
    axes: Array  # unit vectors along them
    seconds: Array  # since each was seen
    doubts: Array  # how far each may have strayed
    at_edge: Array


class History:
    def __init__(self) -> None:
        self._traces, self._time = np.zeros(0, _TRACE), -math.inf
        self._usual = 0.0  # number of animals

    def update(self, time_s: float, bodies: Bodies, chosen: Array, areas: Array, strange: Array, flock: FlockLook) -> Array:
        """Which of the `chosen` bodies are animals, or pieces of them. One that is `strange` does not become one."""
        elapsed, self._time, size, outlines = time_s - self._time, time_s, flock.size, bodies.outlines
        shares, streaks = areas * (1 / size.area), are_streaks(outlines, areas, size)
        streaks |= (outlines.radii > 1.5 * size.length) & (areas < (2 * LINE * size.width) * outlines.radii)
        measures = outlines.centres, outlines.radii, outlines.compactness, outlines.moments.ravel(), shares, bodies.at_edge
        new = _traces_of(*measures, chosen, streaks, strange, WHOLE if flock.close else PART, time_s)
        if elapsed > TIME_LAPSE_S:
            self._traces = _begin(new)
            self._usual = flock.number
        else:
            rings = outlines.points, outlines.starts
            self._traces, self._usual = _follow(self._traces, new, *rings, time_s, elapsed, size.length, flock.close, self._usual)
        animals = chosen.copy()
        animals[chosen] = self._traces["animal"][: len(new)]
        return animals

    def guests(self) -> Array:
        """The places of the bodies that hold a late addition to a close flock, which may be somebody passing."""
        return np.asarray(self._traces["centre"][self._traces["joined_s"] > self._time - GUEST_S])

    def hidden(self) -> Hidden | None:
        if not len(self._traces) or self._traces[-1]["seen_s"] == self._time:
            return None
        traces = self._traces[self._traces["seen_s"] < self._time]
        if not len(traces := traces[traces["animal"]]):
            return None
        axes, seconds = np.exp(0.5j * np.angle(traces["stretch"])), self._time - traces["seen_s"]
        return Hidden(traces["centre"], axes, seconds, traces["doubt"], traces["at_edge"])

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
    centres: Points,
    radii: Floats,
    compactness: Floats,
    moments: Points,
    shares: Floats,
    at_edge: Bools,
    chosen: Bools,
    streaks: Bools,
    strange: Bools,
    whole: float,
    time_s: float,
) -> Array:
    """Of the chosen bodies, as if they had no past."""
    traces, count = np.zeros(len(centres), _TRACE), 0
    for body in range(len(centres)):
        trace, count = traces[count], count + chosen[body]
        trace.body, trace.radius, trace.share = body, radii[body], shares[body]
        trace.stretch, trace.at_edge = moments[2 * body + 1], at_edge[body]
        trace.centre = trace.anchor = centres[body]
        trace.born_s = trace.seen_s = trace.sound_s = time_s
        trace.plausible, trace.neat = not strange[body], compactness[body] > NEAT
        trace.streak, trace.joined_s = streaks[body], -math.inf
        trace.sound = shares[body] > whole and not streaks[body]
    return traces[:count]


@subroutine
def _begin_anew(trace: Trace) -> None:
    trace.animal = trace.plausible and trace.share > PART and not trace.streak
    trace.holds = max(trace.share, 1.0) * trace.animal


@compiled
def _begin(bodies: Traces) -> Array:
    """Without a past, whatever could be an animal is one."""
    traces = bodies.copy()
    for trace in traces:
        _begin_anew(trace)
    return traces


@subroutine
def _apart(first: Trace, second: Trace) -> float:
    return math.sqrt(squared(first.centre - second.centre))


@subroutine
def _nearest(trace: Trace, others: Array) -> int:
    """A flake counts as twice as far as it is from an animal."""
    found, least = -1, math.inf
    for i in range(len(others)):
        cost = squared(others[i].centre - trace.centre) * (4 if 3 * others[i].share < min(trace.share, 1) else 1)
        if cost < least:
            found, least = i, cost
    return found


@subroutine
def _hand_on(was: Trace, now: Trace, most: float) -> None:
    """Move animals from a trace to a body, until that holds `most`."""
    given = min(was.holds, most - now.holds)
    if given > 0:
        if given >= HELD:
            now.credit, now.joined_s = max(now.credit, was.credit), max(now.joined_s, was.joined_s)
        was.holds, now.holds = was.holds - given, now.holds + given


@subroutine
def _claim(now: Trace, old: Array, length: float, elapsed: float) -> None:
    """Give a body the animals that it lacks, from the nearest traces that have some left and could have got there."""
    wanted = 1.0 if now.share < SHARED else now.share
    while now.holds < wanted - 0.01:
        found, least = -1, math.inf
        for trace, was in enumerate(old):
            if was.holds < (0.01 if now.sound else HELD):
                continue
            clear, away_s = _apart(now, was) - max(now.radius, was.radius), now.seen_s - was.seen_s
            if away_s < 1.5 * elapsed:
                reach = length * (0.2 + TOP_SPEED * elapsed) * (1 if now.sound and now.plausible else 0.3)
            elif now.plausible and now.share > SLIVER * (1 - 0.7 * (clear < length / 2)) and now.seen_s - now.born_s > (1.5 - now.sound + now.streak) * elapsed:
                reach = length + min(was.doubt, length * HIDDEN_SPEED * away_s) + 0.3 * length * away_s
            else:
                reach = 0.0 if now.share > PART else -math.inf
            if clear < min(reach, least):
                found, least = trace, clear
        if found < 0:
            return
        credit = now.credit
        _hand_on(old[found], now, wanted)
        if least > 0 or not now.sound:
            now.credit = max(credit, min(now.credit, 0.4))


@subroutine
def _clearance(now: Trace, bodies: Array, points: Array, starts: Array, most: float) -> float:
    """From a body's centre to the outline of another that holds animals, if that is under `most`."""
    least = most
    for other in bodies:
        if other.holds >= HELD and other.body != now.body and _apart(now, other) < other.radius + least:
            for point in points[starts[other.body] : starts[other.body + 1]]:
                least = min(least, math.sqrt(squared(point - now.centre)))
    return least


@compiled
def _follow(
    traces: Traces, bodies: Traces, points: Points, starts: Ints, time_s: float, elapsed: float, length: float, close: bool, usual: float
) -> tuple[Array, float]:
    """The traces after this frame: those of its `bodies`, and then those of the animals that have vanished."""
    old, new, count = traces.copy(), np.zeros(len(bodies) + len(traces), _TRACE), len(bodies)
    parted, reach, lately = np.zeros(count, np.bool_), length * (0.2 + TOP_SPEED * elapsed), time_s - 1.5 * elapsed
    before, steps, walkers = 0.0, np.zeros(count, np.complex128), 0
    for was in old:
        before += was.holds * (was.seen_s >= lately)

    for body in range(count):  # a body that is plainly the same as one before has its past
        new[body] = bodies[body]
        parent = _nearest(bodies[body], old)
        if parent < 0:
            continue
        now, was = new[body], old[parent]
        step, growth, heir = _apart(now, was), now.radius / was.radius, _nearest(was, bodies) == body
        for other in traces[: len(old) if now.sound and not (heir and was.holds >= HELD and step < was.radius) else 0]:
            if other.holds >= HELD and other.seen_s >= lately and _apart(now, other) < max(now.radius, other.radius) + reach:
                parted[body] |= other.share > SHARED or _nearest(other, bodies) == body
        parted[body] |= traces[parent].holds >= HELD and step < max(now.radius, was.radius) and now.neat
        if heir and growth < 3 and (step < max(now.radius, was.radius) or (0.6 < growth < 1.6 and step < reach + was.radius)):
            now.born_s, now.sound_s = was.born_s, was.sound_s
            now.anchor = was.anchor if now.share > min(WHOLE, 0.4 * was.share) else now.anchor
            if now.sound or (was.share < SHARED and was.seen_s >= lately and step < was.radius):
                steps[walkers] = now.centre - was.centre
                walkers += was.holds >= HELD and was.seen_s >= lately and 0.8 < growth < 1.25
                _hand_on(was, now, 1.0 if now.share < SHARED else now.share)

    for least, most in (WHOLE, math.inf), (PART, WHOLE), (0.0, PART):  # the larger have the first claim
        for now in new[:count]:
            if least < now.share <= most:
                _claim(now, old, length, elapsed)
    for was in old:  # those that are left over may be hidden by the others
        for now in new[: count if was.holds > 0 and was.seen_s >= lately else 0]:
            if now.holds >= HELD and _apart(was, now) < max(now.radius, was.radius):
                _hand_on(was, now, CROWDED * now.share)

    after = unexplained = 0.0
    for now in new[:count]:
        after += now.holds
        unexplained += max(now.share, 1.0) * (now.holds < HELD and now.plausible and now.sound)
    # Where the footage has been cut, many are suddenly somewhere else.
    cut = before - after > max(1.5, 0.3 * before) and 1.5 * unexplained >= before - after

    for body, now in enumerate(new[:count]):
        age, walk = time_s - now.born_s, math.sqrt(squared(now.centre - now.anchor)) / length
        clear = _clearance(now, new[:count], points, starts, 2 * BESIDE * length) / length if now.share < WHOLE or now.holds < HELD else 0.0
        if now.holds < HELD and now.plausible:
            if now.sound and (now.neat or not close or after < HELD):
                lasted = age > (ARRIVING_S if close and after and clear >= 2 * BESIDE and after > usual - HELD else FLEETING_S)
                admitted = (cut or parted[body]) or (lasted and (walk > WALK or (clear < BESIDE and age < SETTLED_S) or (now.at_edge and now.neat and not close)))
            else:
                admitted = (now.sound and (cut or parted[body])) or (now.share > SLIVER and not now.streak and age > PROVING_S and walk > 3 * WALK)
            admitted |= after < usual - HELD and now.share > SLIVER and clear < BESIDE and age > 2 * FLEETING_S and walk > WALK / 2
            admitted |= not close and now.share > SLIVER and age > ARRIVING_S and walk > 2 * WALK
            now.holds = max(now.share, 1.0) * admitted
            if admitted and close and clear >= 2 * BESIDE and after > max(usual - HELD, 2) and not cut:
                now.joined_s = time_s
            after += now.holds
        if now.sound or walk > WALK:
            now.sound_s = time_s if now.sound else max(now.sound_s, time_s - MEMORY_S / 2)
        left_behind = now.share < WHOLE and not now.sound and walk < WALK and age > SETTLED_S and clear > BESIDE
        if now.holds < HELD or left_behind or time_s - now.sound_s > MEMORY_S:
            now.holds = now.credit = 0.0
        else:
            now.holds += ((1.0 if now.share < SHARED else now.share) - now.holds) * min(elapsed / SETTLED_S, 1)
            now.credit = min(now.credit + elapsed, MEMORY_S / 3) if now.sound else max(now.credit - elapsed / 3, min(now.credit, 0.4))
        now.animal = now.holds > 0 or (now.plausible and clear < ATTACHED and age > FLEETING_S)

    step, stray, worth = steps[:walkers].sum() / max(walkers, 1), 0.0, 0.0
    for i in range(walkers):
        stray += abs(steps[i] - step) / walkers
    for now in new[:count]:
        worth += now.holds
    for was in old:
        if was.holds >= HELD and time_s - was.seen_s < min(3 * was.credit, MEMORY_S):
            # One that has only darted off, or joined another, is not missing from the total.
            was.animal = was.share < SHARED and was.credit > 0.5 and worth < usual - HELD
            was.centre, was.doubt = was.centre + step, was.doubt + stray
            new[count], count = was, count + 1
    settling = elapsed * (0.3 + 0.03 * usual + 0.5 * max(usual - 1.5 * worth, 0))
    return new[:count], usual + min(max(worth - usual, -settling / 2), settling)
