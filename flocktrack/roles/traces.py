"""The loops behind `History`.

Animals are conserved. Each body holds so many, and hands them on to the bodies that take its place in the next frame.
A body that is left with none is a scrap of shadow or weather, unless it proves to be a newcomer.
"""

import math
from typing import Annotated, Any

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bools, Floats, Ints, Points, compiled, squared, subroutine

MEMORY_S = 6.0  # the longest for which an animal that has vanished may reappear, or show only as a scrap
FLEETING_S = 0.15  # a flake or a glint lasts less than this
CREDIBLE_S = 0.5  # one that has looked like an animal for longer is missed when it vanishes
ARRIVING_S = 0.8  # for which a newcomer must last, if it is far from a close flock
PROVING_S = 2.0  # and if it is small or ragged
SETTLED_S = 1.0  # a body that has not walked in this time is at rest
NEAT = 0.85  # the compactness of a whole animal
# In body lengths, and those a second:
TOP_SPEED = 8.0
HIDDEN_SPEED = 0.3  # at which a vanished animal may stray, even from a flock that moves as one
WALK = 0.3  # that a newcomer must go to be an animal
BESIDE = 1.5  # the clearance within which a body is with the animals
ATTACHED = 0.45  # and within which a scrap may be a piece of one
# In animals, and their areas:
SLIVER, PART, WHOLE = 0.15, 0.3, 0.55  # of one; a loose flock is often deep, so there a part may be a far animal
SHARED = 1.4  # a larger body may hold two
CROWDED = 1.6  # so many to an area, where they hide each other
HELD = 0.5  # a body that holds less is no animal

# A trace is a body of the last moments.
_FIELDS: dict[str, type] = {
    "body": np.int64,  # its number in its frame
    "centre": complex,
    "anchor": complex,  # where it first showed, or parted from a larger one
    "stretch": complex,  # points at twice the angle of its long axis
    "radius": float,
    "share": float,  # of an animal's area
    "holds": float,  # so many animals
    "credit": float,  # the seconds for which they have looked like animals
    "doubt": float,  # how far they may have strayed since they vanished
    "born_s": float,
    "joined_s": float,  # when they came to a flock that was complete
    "sound_s": float,
    "seen_s": float,
    "sound": bool,  # it is large enough for a whole animal, and no streak
    "parted": bool,  # from animals, just now
} | dict.fromkeys(("neat", "streak", "strange", "at_edge", "animal"), bool)
TRACE = np.dtype([*_FIELDS.items()], align=True)
Traces = Annotated[Array, TRACE]
Trace = Any  # one of them; compiled code reads its fields as attributes


@compiled
def traces_of(
    centres: Points,
    radii: Floats,
    compactness: Floats,
    moments: Points,
    areas: Floats,
    usual_area: float,
    at_edge: Bools,
    chosen: Bools,
    streaks: Bools,
    strange: Bools,
    close: bool,
    time_s: float,
) -> Array:
    """Of the chosen bodies, as if they had no past."""
    traces, count = np.zeros(len(centres), TRACE), 0
    for body in range(len(centres)):
        trace, count = traces[count], count + chosen[body]
        trace.centre = trace.anchor = centres[body]
        trace.born_s = trace.seen_s = trace.sound_s = time_s
        trace.body, trace.radius, trace.share = body, radii[body], areas[body] / usual_area
        trace.stretch, trace.at_edge, trace.joined_s = moments[2 * body + 1], at_edge[body], -math.inf
        trace.neat, trace.streak, trace.strange = compactness[body] > NEAT, streaks[body], strange[body]
        trace.sound = trace.share > (WHOLE if close else PART) and not trace.streak
    return traces[:count]


@compiled
def begin(bodies: Traces) -> Array:
    """Without a past, whatever could be an animal is one."""
    traces = bodies.copy()
    for trace in traces:
        trace.animal = trace.share > PART and not (trace.streak or trace.strange)
        trace.holds = max(trace.share, 1.0) * trace.animal
    return traces


@compiled
def animals_near(traces: Traces, time_s: float, places: Points, least: float, most: float) -> Array:
    counts = np.zeros(len(places), np.int64)
    for trace in traces:
        for i in range(len(places) if trace.animal and trace.seen_s == time_s else 0):
            counts[i] += least**2 <= squared(places[i] - trace.centre) < most**2
    return counts


@compiled
def walkers(traces: Traces, count: int, time_s: float, length: float) -> Array:
    found = np.zeros(count, np.bool_)
    for trace in traces:
        if trace.seen_s == time_s and time_s - trace.born_s > FLEETING_S:
            found[trace.body] = squared(trace.centre - trace.anchor) > (WALK * length / 2) ** 2
    return found


@subroutine
def _clear(first: Trace, second: Trace) -> float:
    """How far the smaller one's centre is outside the larger one's circle."""
    return math.sqrt(squared(first.centre - second.centre)) - max(first.radius, second.radius)


@subroutine
def _likeliest(trace: Trace, others: Array) -> int:
    """A flake counts as twice as far as it is from an animal."""
    found, least = -1, math.inf
    for i in range(len(others)):
        cost = squared(others[i].centre - trace.centre) * (4 if 3 * others[i].share < min(trace.share, 1) else 1)
        if cost < least:
            found, least = i, cost
    return found


@subroutine
def _room(trace: Trace) -> float:
    """How many animals its area suggests."""
    return 1.0 if trace.share < SHARED else float(trace.share)


@subroutine
def _hand_on(was: Trace, now: Trace, most: float, credit: float) -> None:
    """Move animals from a trace to a body until that holds `most`, with no more than that `credit`."""
    given = max(min(was.holds, most - now.holds), 0.0)
    if given >= HELD:
        now.credit, now.joined_s = max(now.credit, min(was.credit, credit)), max(now.joined_s, was.joined_s)
    was.holds, now.holds = was.holds - given, now.holds + given


@subroutine
def _inherit(new: Array, old: Array, reach: float, lately: float) -> tuple[complex, float]:
    """Give each body that is plainly one of before its past and its animals.

    Returns the animals' common step, and by how much they strayed from it.
    """
    steps, walkers, held = np.zeros(len(new), np.complex128), 0, np.empty(len(old), np.bool_)
    for trace, was in enumerate(old):
        held[trace] = was.holds >= HELD
    for body, now in enumerate(new[: len(new) * (len(old) > 0)]):
        parent = _likeliest(now, old)
        was, heir = old[parent], _likeliest(old[parent], new) == body
        step, growth = math.sqrt(squared(now.centre - was.centre)), now.radius / was.radius
        now.parted = held[parent] and _clear(now, was) < 0 and now.neat
        for trace, other in enumerate(
            old[: len(old) * (now.sound and not (heir and held[parent] and step < was.radius))]
        ):
            if held[trace] and other.seen_s >= lately and _clear(now, other) < reach:
                now.parted |= other.share > SHARED or _likeliest(other, new) == body
        if heir and growth < 3 and (_clear(now, was) < 0 or (0.6 < growth < 1.6 and step < reach + was.radius)):
            now.born_s, now.sound_s = was.born_s, was.sound_s
            # What is put down has not walked there with its carrier, nor has a centre that leaps as more of it shows.
            leapt = step > 0.7 * reach and not (held[parent] or 0.6 < now.share / was.share < 1.6)
            if now.share > min(WHOLE, 0.4 * was.share) and not leapt:
                now.anchor = was.anchor
            if now.sound or (was.share < SHARED and was.seen_s >= lately and step < was.radius):
                steps[walkers] = now.centre - was.centre
                walkers += held[parent] and was.seen_s >= lately and 0.8 < growth < 1.25
                _hand_on(was, now, _room(now), math.inf)
    common, stray = steps[:walkers].sum() / max(walkers, 1), 0.0
    for own in steps[:walkers]:
        stray += abs(own - common) / walkers
    return common, stray


@subroutine
def _claim(now: Trace, old: Array, length: float, reach: float, elapsed: float) -> None:
    """Give a body the animals that it lacks, from the nearest traces that have some left and could have got there."""
    lasted = now.seen_s - now.born_s > (1.5 - now.sound + now.streak) * elapsed and not now.strange
    while now.holds < _room(now) - 0.01:
        found, least = -1, math.inf
        for trace, was in enumerate(old):
            if was.holds < (0.01 if now.sound else HELD):
                continue
            clear, away_s = _clear(now, was), now.seen_s - was.seen_s
            if away_s < 1.5 * elapsed:
                allowed = reach if now.sound and not now.strange else 0.3 * reach
            elif lasted and now.share > SLIVER * (0.3 if clear < length / 2 else 1):
                allowed = length * (1 + HIDDEN_SPEED * away_s) + min(was.doubt, length * away_s)
            else:
                allowed = 0.0 if now.share > PART else -math.inf
            if clear < min(allowed, least):
                found, least = trace, clear
        if found < 0:
            return
        _hand_on(old[found], now, _room(now), math.inf if now.sound and least <= 0 else 0.8 * CREDIBLE_S)


@subroutine
def _conserve(new: Array, old: Array, length: float, reach: float, elapsed: float) -> None:
    """Share out the animals that have no plain heir."""
    for least, most in (WHOLE, math.inf), (PART, WHOLE), (0.0, PART):  # the larger have the first claim
        for now in new:
            still = now.seen_s - now.born_s > SETTLED_S and squared(now.centre - now.anchor) < (WALK * length) ** 2
            if least < now.share <= most and (
                now.share > WHOLE or not still
            ):  # clutter is no animal because one passes it
                _claim(now, old, length, reach, elapsed)
    for was in old:  # those that are left over may be behind the others
        for now in new[: len(new) * (was.holds > 0)]:
            if now.holds >= HELD and now.seen_s - was.seen_s < 1.5 * elapsed and _clear(was, now) < 0:
                _hand_on(was, now, CROWDED * now.share, math.inf)


@subroutine
def _clearance(now: Trace, bodies: Array, points: Array, starts: Array, most: float) -> float:
    """From a body's centre to the outline of another that holds animals, if that is under `most`."""
    least = most
    for other in bodies:
        near = squared(now.centre - other.centre) < (other.radius + least) ** 2
        if near and other.holds >= HELD and other.body != now.body:
            for point in points[starts[other.body] : starts[other.body + 1]]:
                least = min(least, math.sqrt(squared(point - now.centre)))
    return least


@subroutine
def _has_proved(now: Trace, walk: float, clear: float, close: bool, animals: float, usual: float) -> bool:
    """Whether a body that holds none has shown itself an animal, beside so many `animals` of the `usual` number."""
    age, lacking = now.seen_s - now.born_s, animals < usual - HELD
    if now.sound and (now.neat or not close or animals < HELD):
        unexpected = close and animals > 0 and clear >= 2 * BESIDE and not lacking
        belongs = (clear < BESIDE and age < SETTLED_S) or (
            now.neat and not close and (now.at_edge or lacking) and now.share > WHOLE
        )
        if age > (ARRIVING_S if unexpected else FLEETING_S) and (walk > WALK * (3 if unexpected else 1) or belongs):
            return True
    return bool(now.share > SLIVER) and (
        (age > PROVING_S and walk > 3 * WALK and not now.streak)
        or (age > ARRIVING_S and walk > 2 * WALK and not close)
        or (age > 2 * FLEETING_S and walk > WALK / 2 and lacking and clear < BESIDE)
    )


@subroutine
def _update_standing(now: Trace, walk: float, clear: float, elapsed: float) -> None:
    """A scrap keeps its animal only while it walks, or for a while among the others."""
    age = now.seen_s - now.born_s
    if now.sound or walk > WALK:
        now.sound_s = now.seen_s if now.sound else max(now.sound_s, now.seen_s - MEMORY_S / 2)
    left_behind = (
        now.share < WHOLE and not (now.sound and now.neat) and walk < WALK and age > SETTLED_S and clear > BESIDE
    )
    if now.holds < HELD or left_behind or now.seen_s - now.sound_s > MEMORY_S:
        now.holds = now.credit = 0.0
    else:
        now.holds += (_room(now) - now.holds) * min(elapsed / SETTLED_S, 1)
        fading = max(now.credit - elapsed / 3, min(now.credit, 0.8 * CREDIBLE_S))
        now.credit = min(now.credit + elapsed, MEMORY_S / 3) if now.sound else fading
    now.animal = now.holds > 0 or (clear < ATTACHED and age > FLEETING_S and not now.strange)


@compiled
def follow(
    traces: Traces,
    bodies: Traces,
    points: Points,
    starts: Ints,
    time_s: float,
    elapsed: float,
    length: float,
    close: bool,
    usual: float,
) -> tuple[Array, float, int, float]:
    """The traces after this frame: those of its `bodies`, and then those of the animals that have vanished.

    Also the `usual` number of animals from now on, how many of those traces are missed, and when a guest last joined.
    """
    old, after = traces.copy(), np.zeros(len(bodies) + len(traces), TRACE)
    new, reach, lately = after[: len(bodies)], length * (0.2 + TOP_SPEED * elapsed), time_s - 1.5 * elapsed
    before = animals = unexplained = 0.0
    for body in range(len(new)):
        new[body] = bodies[body]
    for was in old:
        before += was.holds * (was.seen_s >= lately)
    step, stray = _inherit(new, old, reach, lately)
    _conserve(new, old, length, reach, elapsed)
    for now in new:
        animals += now.holds
        unexplained += max(now.share, 1.0) * (now.holds < HELD and now.sound and not now.strange)
    # Where the footage has been cut, many are suddenly somewhere else.
    cut = before - animals > max(1.5, 0.3 * before) and 1.5 * unexplained >= before - animals

    total, joined_s = 0.0, -math.inf
    for now in new:
        walk, doubtful = math.sqrt(squared(now.centre - now.anchor)) / length, now.share < WHOLE or now.holds < HELD
        clear = _clearance(now, new, points, starts, 2.01 * BESIDE * length) / length if doubtful else 0.0
        vacant, sudden = now.holds < HELD and not now.strange, now.sound and (cut or now.parted)
        if vacant and (sudden or _has_proved(now, walk, clear, close, animals, usual)):
            guest = close and clear >= 2 * BESIDE and animals > max(0.7 * usual, 2) and not cut
            now.holds, now.joined_s = max(now.share, 1.0), time_s if guest else now.joined_s
            animals += now.holds
        _update_standing(now, walk, clear, elapsed)
        total, joined_s = total + now.holds, max(joined_s, now.joined_s)

    count, missed = len(new), 0
    for was in old:
        if was.holds >= HELD and time_s - was.seen_s < min(3 * was.credit, MEMORY_S):
            # One that has only darted off, or joined another, is not missing from the total.
            was.animal = was.share < SHARED and was.credit > CREDIBLE_S and total < usual - HELD
            was.centre, was.doubt = was.centre + step, was.doubt + stray
            after[count], count, missed = was, count + 1, missed + was.animal
    rate = elapsed * (0.3 + 0.03 * usual + 0.5 * max(usual - 1.5 * total, 0))  # so that it runs as a median does
    return after[:count], usual + min(max(total - usual, 0.0 if missed else -rate / 2), rate), missed, joined_s
