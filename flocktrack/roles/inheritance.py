"""Animals are conserved. Each body holds so many, and hands them on to the bodies that take its place."""

import math

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import squared, subroutine
from flocktrack.roles.traces import (
    CREDIBLE_S,
    HELD,
    ONE_FRAME,
    PART,
    SETTLED_S,
    SHARED,
    SLIVER,
    WALK,
    WHOLE,
    Trace,
)

UNPROVEN_S = 0.8 * CREDIBLE_S  # the most credit that animals take along to a body that is not plainly theirs
HIDDEN_SPEED = 0.3  # body lengths a second at which a vanished animal may stray, even from a flock that moves as one
LEFT = 0.4  # of a body: what is smaller has been left behind by the rest
CROWDED = 1.6  # animals to an area, where they hide each other
SIMILAR, STEADY = 1.6, 1.25  # the ratios of two sizes within which they are of one body, and of one that is seen whole


@subroutine
def _within(ratio: float, most: float) -> bool:
    return 1 / most < ratio < most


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
def room(trace: Trace) -> float:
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
def inherit(new: Array, old: Array, reach: float, lately: float) -> tuple[complex, float]:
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
        unaccounted = now.sound and not (heir and held[parent] and step < was.radius)
        for trace, other in enumerate(old[: len(old) * unaccounted]):
            if held[trace] and other.seen_s >= lately and _clear(now, other) < reach:
                now.parted |= other.share > SHARED or _likeliest(other, new) == body
        if heir and growth < 3 and (_clear(now, was) < 0 or (_within(growth, SIMILAR) and step < reach + was.radius)):
            now.born_s, now.sound_s = was.born_s, was.sound_s
            # What is put down has not walked there with its carrier, nor has a centre that leaps as more of it shows.
            leapt = step > 0.7 * reach and not (held[parent] or _within(now.share / was.share, SIMILAR))
            put_down = now.share < LEFT * was.share and (was.strange or now.share <= WHOLE)
            now.brought = was.brought or (put_down and was.strange)
            if not (put_down or leapt):
                now.anchor, now.passed = was.anchor, was.passed
            if now.sound or (was.share < SHARED and was.seen_s >= lately and step < was.radius):
                steps[walkers] = now.centre - was.centre
                walkers += held[parent] and was.seen_s >= lately and _within(growth, STEADY)
                _hand_on(was, now, room(now), math.inf)
    common, stray = steps[:walkers].sum() / max(walkers, 1), 0.0
    for own in steps[:walkers]:
        stray += abs(own - common) / walkers
    return common, stray


@subroutine
def _claim(now: Trace, old: Array, length: float, reach: float, elapsed: float) -> None:
    """Give a body the animals that it lacks, from the nearest traces that have some left and could have got there."""
    lasted = now.seen_s - now.born_s > (1.5 - now.sound + now.streak) * elapsed and not now.strange
    while now.holds < room(now) - 0.01:
        found, least = -1, math.inf
        for trace, was in enumerate(old):
            if was.holds < (0.01 if now.sound else HELD):
                continue
            clear, away_s = _clear(now, was), now.seen_s - was.seen_s
            if away_s < ONE_FRAME * elapsed:
                allowed = reach if now.sound and not now.strange else 0.3 * reach
            elif lasted and now.share > SLIVER * (0.3 if clear < length / 2 else 1):
                allowed = length * (1 + HIDDEN_SPEED * away_s) + min(was.doubt, length * away_s)
            else:
                allowed = 0.0 if now.share > PART else -math.inf
            if clear < min(allowed, least):
                found, least = trace, clear
        if found < 0:
            return
        _hand_on(old[found], now, room(now), math.inf if now.sound and least <= 0 else UNPROVEN_S)


@subroutine
def conserve(new: Array, old: Array, length: float, reach: float, elapsed: float) -> None:
    """Share out the animals that have no plain heir."""
    for least, most in (WHOLE, math.inf), (PART, WHOLE), (0.0, PART):  # the larger have the first claim
        for now in new:
            still = now.seen_s - now.born_s > SETTLED_S and squared(now.centre - now.anchor) < (WALK * length) ** 2
            if least < now.share <= most and (now.share > WHOLE or not still):  # clutter gets none by being passed
                _claim(now, old, length, reach, elapsed)
    for was in old:  # those that are left over may be behind the others
        for now in new[: len(new) * (was.holds > 0)]:
            if now.holds >= HELD and now.seen_s - was.seen_s < ONE_FRAME * elapsed and _clear(was, now) < 0:
                _hand_on(was, now, CROWDED * now.share, math.inf)
