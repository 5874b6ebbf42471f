"""Chaining bodies into groups, by single linkage."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Animals
from flocktrack.records.compiled import Floats, Ints, Points, compiled, squared, subroutine
from flocktrack.records.polygons import Polygons


class Link(NamedTuple):
    """The shortest line from one body to another."""

    body: int
    start: complex
    end: complex


class Groups(NamedTuple):
    of_body: list[int]  # each body's group, named after one of its members
    links: list[Link]  # the long links that hold groups together


def chain(bodies: Polygons, gap: float, near: float = 0.0) -> Groups:
    """Join bodies that are at most `gap` apart, closest first.

    Bodies whose centres are within `near` are joined without measuring a link.
    """
    groups, owners, ends = _chain(bodies.points, bodies.starts, bodies.centres, bodies.radii, gap, near)
    links = [Link(body, *pair) for body, pair in zip(owners.tolist(), ends.tolist(), strict=True)]
    return Groups(groups.tolist(), links)


@subroutine
def _nearest_points(first: Array, second: Array, centre: complex, radius: float) -> tuple[float, complex, complex]:
    """The shortest line from one outline to another, which is within `radius` of `centre`: its length and its ends."""
    start = end = first[0]
    for point in first:
        start = point if squared(point - centre) < squared(start - centre) else start
    least = math.inf
    for i in range(-1, len(first)):  # a likely one first, so that most of the others need no look
        point = first[i] if i >= 0 else start
        if squared(point - centre) < (least + radius) ** 2:
            for other in second:
                if squared(other - point) < least**2:
                    least, start, end = math.sqrt(squared(other - point)), point, other
    return least, start, end


@compiled
def _chain(
    points: Points, starts: Ints, centres: Points, radii: Floats, gap: float, near: float
) -> tuple[Array, Array, Array]:
    """Each body's group; and for each link, its body and its (n, 2) ends. This is Prim's algorithm."""
    count = len(centres)
    groups, owners, ends = np.empty(count, np.int64), np.empty(count, np.int64), np.empty((count, 2), np.complex64)
    order, best, lines = np.empty(count, np.int64), np.empty(count), np.empty((count, 2), np.complex64)
    for body in range(count):
        order[body], best[body] = body, math.inf
    # So many in `order` are in groups, have drawn in those that are near, and have been measured against the rest.
    joined = spread = measured = links = 0
    while joined < count:
        if spread < joined:
            body, spread = order[spread], spread + 1
            for i in range(joined, count):
                if squared(centres[order[i]] - centres[body]) <= near**2:
                    groups[order[i]] = groups[body]
                    order[i], order[joined], joined = order[joined], order[i], joined + 1
            continue
        for k in range(joined - 1, measured - 1, -1):
            body = order[k]
            for i in range(joined, count):
                other = order[i]
                if squared(centres[other] - centres[body]) < (min(best[other], gap) + radii[other] + radii[body]) ** 2:
                    ours, theirs = points[starts[other] : starts[other + 1]], points[starts[body] : starts[body + 1]]
                    length, start, end = _nearest_points(ours, theirs, centres[body], radii[body])
                    if length < best[other] and length <= gap:
                        best[other], lines[other, 0], lines[other, 1], groups[other] = length, start, end, groups[body]
        measured, nearest = joined, joined
        for i in range(joined, count):
            nearest = i if best[order[i]] < best[order[nearest]] else nearest
        body, order[nearest] = order[nearest], order[joined]
        order[joined], joined = body, joined + 1
        if best[body] < math.inf:
            owners[links], ends[links, 0], ends[links, 1], links = body, lines[body, 0], lines[body, 1], links + 1
        else:
            groups[body] = body
    return groups, owners[:links], ends[:links]


def usual_gap(samples: Sequence[Animals]) -> float:
    """A gap that keeps a flock whole at its usual spacing, yet lets it split.

    A split adds one long link to many short ones, so it hardly moves their 70th percentile; a loose shoal does.
    """
    lengths = [abs(link.end - link.start) for each in samples for link in chain(each.outlines, np.inf).links]
    spacing = np.percentile(lengths, 70) if lengths else 0.0
    return float(f"{max(3 * samples[0].size.length, 3.5 * spacing):.2g}")
