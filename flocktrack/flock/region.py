"""The flock's region: its bodies, closed by a disc.

Roll the disc round the outside of the bodies. The region's boundary runs through the points that the disc touches,
and follows the disc's own rim from each to the next. This is ball pivoting (Bernardini and others, 1999).
"""

import math
from collections.abc import Sequence

import numpy as np

from flocktrack.flock.groups import Link
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Points, compiled, index, squared

STEP = 0.25  # in radians, the most by which the disc turns at a time


def boundary(points: Array, links: Sequence[Link], radius: float, neck: float, count: int) -> Array:
    """`count` evenly spaced points round the closing of `points`, with positive signed area.

    Where the closing would fall into pieces, it keeps a strip `neck` wide along each link.
    """
    ring, feet = _along_arcs(_roll_disc(points, radius), radius, count)
    if links:
        return _stopped_at_links(ring, feet, np.array([link[1:] for link in links], np.complex64).ravel(), neck)
    return ring


@compiled
def _roll_disc(points: Points, radius: float) -> Array:
    """The points that the disc touches, in order. It comes in from the left."""
    first = 0
    for i in range(len(points)):
        first = i if points[i].real < points[first].real else first
    touched, near = np.empty(2 * len(points) + 1, np.complex64), np.empty(len(points), np.complex128)
    at, disc, second, listed_at = complex(points[first]), points[first] - radius, complex(math.inf), complex(math.inf)
    turn, nearby, count, turned = complex(math.cos(STEP), math.sin(STEP)), 0, 0, 0.0
    while count < len(touched) and turned < math.tau:
        if squared(disc - listed_at) > (STEP * radius) ** 2:  # only the points near the disc need looking at
            listed_at, nearby = disc, 0
            for point in points:
                near[index(nearby)] = point
                nearby += squared(point - disc) < (radius * (1 + 2 * STEP)) ** 2
        onwards, disc = at, at + (disc - at) * turn
        for point in near[:nearby]:  # turn it back for each point that it has run over
            if squared(point - disc) < radius**2 * (1 - 1e-9):
                depth = math.sqrt(max(radius**2 / squared(point - at) - 0.25, 0))
                onwards, disc = point, at + (point - at) * complex(0.5, -depth)
        if onwards == at:
            turned += STEP
        elif count and at == touched[0] and onwards == second:
            break
        else:
            touched[count], second = at, second if count else onwards
            at, count, turned = onwards, count + 1, 0.0
    touched[0] = points[first]
    return touched[: max(count, 1)]


@compiled
def _along_arcs(touched: Points, radius: float, count: int) -> tuple[Array, Array]:
    """Evenly spaced points along the disc's rim from each touched point to the next, and their feet on the chords."""
    half_turns, total = np.empty(len(touched)), 0.0
    for i in range(len(touched)):
        chord = touched[i + 1 - len(touched)] - touched[i]
        half_turns[i] = math.asin(min(math.sqrt(squared(complex(chord))) / (2 * radius), 1)) + 1e-9
        total += half_turns[i]
    ring, feet, arc, end = np.empty(count, np.complex64), np.empty(count, np.complex64), 0, half_turns[0]
    for i in range(count):
        along = (i + 0.5) * total / count
        while end < along and arc + 1 < len(touched):
            arc, end = arc + 1, end + half_turns[arc + 1]
        chord, left = touched[arc + 1 - len(touched)] - touched[arc], end - along
        turned = half_turns[arc] - left
        share = math.sin(turned) / math.sin(half_turns[arc])
        ring[i] = touched[arc] + chord * share * complex(math.cos(left), math.sin(left))
        feet[i] = touched[arc] + chord * (turned / half_turns[arc])
    return ring, feet


@compiled
def _stopped_at_links(ring: Points, feet: Points, ends: Points, neck: float) -> Array:
    """Pull back each point whose sag, from its foot on the chord, has gone through the link between two `ends`."""
    stopped = np.empty(len(ring), np.complex64)
    for i in range(len(ring)):
        allowed = 1.0
        for link in range(0, len(ends), 2):
            span = ends[link + 1] - ends[link] + 1e-9 * neck
            turn = span.conjugate() * (1 / squared(span))  # makes the link run from 0 to 1
            foot, sag = (feet[i] - ends[link]) * turn, (ring[i] - feet[i]) * turn + 1e-20j
            half_neck, share = 0.5 * neck * math.sqrt(squared(turn)), -foot.imag / sag.imag
            slack, place = half_neck / abs(sag.imag), foot.real + min(max(share, 0), 1) * sag.real
            # A link counts a little past its ends, to meet the next one across the body between them.
            if share > -slack and abs(place - 0.5) < 0.5 + 5 * half_neck:
                allowed = min(allowed, max(share - slack, 0))
        stopped[i] = feet[i] + (ring[i] - feet[i]) * allowed
    return stopped
