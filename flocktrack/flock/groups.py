"""Chaining bodies into groups, by single linkage."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Animals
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
    group = list(range(len(bodies)))
    members, links = {body: [body] for body in group}, []
    for first, second, apart in _unjoined(*_pairs_within(bodies, gap), group):
        if group[first] == group[second]:
            continue
        if apart > near:
            link = _link(bodies, first, second)
            if abs(link.end - link.start) > gap:
                continue
            links.append(link)
        kept, gone = group[first], group[second]
        if len(members[kept]) < len(members[gone]):
            kept, gone = gone, kept
        for body in members[gone]:
            group[body] = kept
        members[kept] += members.pop(gone)
        if len(members) == 1:
            break
    return Groups(group, links)


def _pairs_within(bodies: Polygons, gap: float) -> tuple[Array, Array]:
    """The (2, n) pairs that could be within `gap`, roughly closest first, and the distances between their centres."""
    apart = np.abs(bodies.centres[:, None] - bodies.centres)
    least = apart - bodies.radii
    least -= bodies.radii[:, None]
    cells = (least.ravel() <= gap).nonzero()[0]  # many times as fast as in two dimensions
    first, second = np.divmod(cells, len(apart))
    cells = cells[first < second]
    cells = cells[least.take(cells).argsort()]
    return np.array(np.divmod(cells, len(apart))), apart.take(cells)


def _unjoined(pairs: Array, apart: Array, group: list[int]) -> Iterator[tuple[int, int, float]]:
    """The pairs in turn. A big flock has thousands, so those that `group` shows joined by now are dropped in bulk."""
    batch = len(group) + 50
    while True:
        yield from zip(*pairs[:, :batch].tolist(), apart[:batch].tolist(), strict=True)
        if len(apart) <= batch:
            return
        unjoined = np.not_equal(*np.array(group).take(pairs[:, batch:])).nonzero()[0] + batch
        pairs, apart = pairs.take(unjoined, 1), apart[unjoined]


def _link(bodies: Polygons, first: int, second: int) -> Link:
    a, b = _thinned(bodies[first], bodies, second), _thinned(bodies[second], bodies, first)
    i, j = divmod(int(np.abs(a[:, None] - b).argmin()), len(b))
    return Link(first, complex(a[i]), complex(b[j]))


def _thinned(edge: Array, bodies: Polygons, other: int, most: int = 400) -> Array:
    """A huddle's edge can have thousands of points; keep those that face the other body."""
    return edge if len(edge) <= most else edge[np.abs(edge - bodies.centres[other]).argpartition(most)[:most]]


def usual_gap(samples: Sequence[Animals]) -> float:
    """A gap that keeps a flock whole at its usual spacing, yet lets it split.

    A split adds one long link to many short ones, so it hardly moves their 70th percentile; a loose shoal does.
    """
    lengths = [abs(link.end - link.start) for each in samples for link in chain(each.outlines, np.inf).links]
    spacing = np.percentile(lengths, 70) if lengths else 0.0
    return float(f"{max(3 * samples[0].size.length, 3.5 * spacing):.2g}")
