"""Traces: the bodies of the last moments, with what `History` knows of each."""

import math
from typing import Annotated, Any

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bools, Floats, Points, compiled, squared

FLEETING_S = 0.15  # a flake or a glint lasts less than this
CREDIBLE_S = 0.5  # one that has looked like an animal for longer is missed when it vanishes
SETTLED_S = 1.0  # a body that has not walked in this time is at rest
ONE_FRAME = 1.5  # intervals between frames: what was seen more lately was in the last one
NEAT = 0.85  # the compactness of a whole animal
# In body lengths, and those a second:
TOP_SPEED = 8.0
WALK = 0.3  # that a newcomer must go to be an animal
BESIDE = 1.5  # the clearance within which a body is with the animals
# In animals, and their areas:
SLIVER, PART, WHOLE = 0.15, 0.3, 0.55  # of one; a loose flock is often deep, so there a part may be a far animal
SHARED = 1.4  # a larger body may hold two
HELD = 0.5  # a body that holds less is no animal

_FIELDS: dict[str, type] = {
    "body": np.int64,  # its number in its frame
    "centre": complex,
    "anchor": complex,  # where it first showed, or parted from a larger one
    "passed": complex,  # how far the flock has gone since, until it walks itself; then NaN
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
    "brought": bool,  # a larger, strange body has left it, as a visitor does a bucket; and it has not walked since
} | dict.fromkeys(("neat", "streak", "strange", "doubtful", "at_edge", "animal"), bool)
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
