"""A body that is left with no animals is a scrap of shadow or weather, unless it proves to be a newcomer."""

import math

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Ints, Points, compiled, squared, subroutine
from flocktrack.roles.inheritance import UNPROVEN_S, conserve, inherit, room
from flocktrack.roles.traces import (
    BESIDE,
    CREDIBLE_S,
    FLEETING_S,
    HELD,
    ONE_FRAME,
    SETTLED_S,
    SHARED,
    SLIVER,
    TOP_SPEED,
    TRACE,
    WALK,
    WHOLE,
    Trace,
    Traces,
)

MEMORY_S = 6.0  # the longest for which an animal that has vanished may reappear, or show only as a scrap
ARRIVING_S = 0.8  # for which a newcomer must last, if it is far from a close flock
PROVING_S = 2.0  # and if it is small or ragged
ATTACHED, FAR = (
    0.45,
    2 * BESIDE,
)  # body lengths: a scrap this near may be a piece of an animal; a body so far is a guest
JITTER = 0.2  # body lengths by which an outline's centre may move, although its body has not
CUT = 0.3  # where the footage has been cut, more than this share of the animals are suddenly somewhere else
STANDING, PASSED = 0.2, 0.7  # body lengths: the most that a thing at rest seems to go, and how far the flock must
COMPLETE = 0.7  # of its usual number: a flock that has more expects nobody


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
        unexpected = close and animals > 0 and clear >= FAR and not lacking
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
        now.holds += (room(now) - now.holds) * min(elapsed / SETTLED_S, 1)
        fading = max(now.credit - elapsed / 3, min(now.credit, UNPROVEN_S))
        now.credit = min(now.credit + elapsed, MEMORY_S / 3) if now.sound else fading
    now.animal = now.holds > 0 or (clear < ATTACHED and age > FLEETING_S and not now.strange)


@subroutine
def _is_passed_by(now: Trace, length: float) -> bool:
    """Whether it has stood ever since it showed, while the flock went on as one. So do mud, shade and a bucket."""
    young = now.seen_s - now.born_s < MEMORY_S
    return bool(squared(now.passed) > (PASSED * length) ** 2 and now.holds > 0 and (young or not now.neat))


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
    new, reach, lately = after[: len(bodies)], length * (JITTER + TOP_SPEED * elapsed), time_s - ONE_FRAME * elapsed
    before = animals = unexplained = 0.0
    for body in range(len(new)):
        new[body] = bodies[body]
    for was in old:
        before += was.holds * (was.seen_s >= lately)
    step, stray = inherit(new, old, reach, lately)
    conserve(new, old, length, reach, elapsed)
    for now in new:
        animals += now.holds
        unexplained += max(now.share, 1.0) * (now.holds < HELD and now.sound and not now.strange)
    cut = before - animals > max(1.5, CUT * before) and 1.5 * unexplained >= before - animals

    total, joined_s, as_one = 0.0, -math.inf, squared(step) > (1.5 * stray) ** 2
    for now in new:
        walk, doubtful = math.sqrt(squared(now.centre - now.anchor)) / length, now.share < WHOLE or now.holds < HELD
        clear = _clearance(now, new, points, starts, 1.01 * FAR * length) / length if doubtful else 0.0
        vacant, sudden = now.holds < HELD and not now.strange, now.sound and (cut or now.parted)
        if vacant and (sudden or _has_proved(now, walk, clear, close, animals, usual)):
            guest = close and clear >= FAR and animals > max(COMPLETE * usual, 2) and not cut
            now.holds, now.joined_s = max(now.share, 1.0), time_s if guest else now.joined_s
            animals += now.holds
        now.passed += step * as_one if walk < STANDING * math.sqrt(max(now.share, 1.0)) else math.nan
        now.doubtful = close and _is_passed_by(now, length) and _clearance(now, new, points, starts, length) >= length
        now.brought &= walk < 2 * WALK
        now.doubtful |= now.brought and now.holds > 0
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
