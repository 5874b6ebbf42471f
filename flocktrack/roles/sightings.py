"""The bodies of several frames as one table, from which roles are learnt."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Bodies
from flocktrack.records.sizes import SELDOM, BodySize, share_alike, usual_size
from flocktrack.roles.looks import (
    BULKY,
    COMPACT,
    SQUAT,
    are_bulky,
    looks_of,
    unlikeness,
)

HUDDLE = 5.0  # animals' areas; one or two smaller bodies may be single animals with their shadows


class Herder(NamedTuple):
    looks: Array  # (n, 4), the most typical first
    sightings: list[tuple[int, int]]  # for each, the frame in which it looked so, and which body it was there


class Sightings:
    """The bodies of all the samples as one table. `free` are those that have not been given a role."""

    def __init__(self, samples: Sequence[Bodies]) -> None:
        self.samples, ends = samples, np.cumsum([len(bodies) for bodies in samples])
        self.rows = [slice(end - len(bodies), end) for bodies, end in zip(samples, ends, strict=True)]
        self.sample = np.arange(len(samples)).repeat([len(bodies) for bodies in samples])
        self.looks = np.concatenate([looks_of(bodies) for bodies in samples])
        self.areas = np.concatenate([bodies.areas for bodies in samples])
        self.centres = np.concatenate([bodies.outlines.centres for bodies in samples])
        self.compact = np.concatenate([bodies.outlines.compactness for bodies in samples]) > COMPACT
        self.squat = np.concatenate([bodies.outlines.axes @ (1, -SQUAT) < 0 for bodies in samples])
        self.at_edge = np.concatenate([bodies.at_edge for bodies in samples])
        self.free = np.ones(len(self.areas), bool)

    def nearest_in_each(self, look: Array, among: Array, reach: float) -> Array:
        """In each sample, the row that is most like `look`, if it is within `reach`."""
        unlike = unlikeness(self.looks, look[None])[:, 0]
        rows = np.flatnonzero(among & (unlike < reach))
        off_colour = unlikeness(self.looks[rows, 1:], look[None, 1:])[:, 0]  # surer than size, as a part may be hidden
        rows = rows[(unlike[rows] + 2 * off_colour).argsort()]
        return np.asarray(rows[np.unique(self.sample[rows], return_index=True)[1]])

    def alike(self, worth: Array) -> Array:
        """For each body, the total `worth` of those in its frame that have its colour, its own included."""
        return np.concatenate([(unlikeness(self.looks[r, 1:], self.looks[r, 1:]) < 1) @ worth[r] for r in self.rows])

    def totals(self, worth: Array) -> Array:
        """For each body, the total `worth` of its frame."""
        return np.asarray(np.bincount(self.sample, worth, len(self.samples))[self.sample])

    def animal_size(self, herded: bool, about: float | None) -> BodySize | None:
        areas, chosen = self.areas * self.free, self.free
        smaller = chosen & (self.totals(chosen) == 2) & (self.totals(areas) > (1 + BULKY) * areas)
        smaller &= self.totals(self.compact & chosen) - self.compact == 1
        if herded and smaller.sum() > 0.6 * len(self.samples):  # one animal and a robot, and neither outnumbers
            chosen, about = smaller, None
        weights = np.minimum(self.alike(areas) / np.maximum(self.totals(areas), 1e-30), 0.3)  # of a usual colour
        outlines = [bodies.outlines.select(chosen[rows]) for bodies, rows in zip(self.samples, self.rows, strict=True)]
        areas_of, weights_of = ([each[rows][chosen[rows]] for rows in self.rows] for each in (areas, weights))
        size = usual_size(outlines, areas_of, weights_of, about)
        if not (size and about):
            return size
        # The detector has seen inside the clusters; and a footprint is no larger than its silhouette.
        seldom = size.area < about / 1.5 and share_alike(np.concatenate(areas_of), size) < SELDOM
        return size.with_area(about) if seldom or size.area > 2 * about else size

    def rare(self, size: BodySize) -> Array:
        """Which bodies differ in colour from the rest of their frame."""
        shares = self.areas / size.area
        worth = np.where(self.compact, np.minimum(shares, 1), shares) * self.free
        # A large ragged body may be a huddle, and company for itself. Beside separate animals it may be a person.
        separate = self.totals(self.compact & self.free & (abs(shares - 1) < 0.5))
        others = self.alike(worth) - worth * ((worth < 3) | (separate >= 4))
        return np.asarray(others < np.minimum(1.5, 0.3 * (self.totals(worth) - 1)))

    def bulky(self, bulk: Array, rare: Array) -> Array:
        each = zip(self.samples, self.rows, strict=True)
        return np.concatenate([are_bulky(bodies.outlines, bulk[rows], ~rare[rows]) for bodies, rows in each])

    def apart(self, flock: Array, size: BodySize) -> Array:
        """From each body's centre to the nearest edge of another in `flock`; NaN if that is too small to tell."""
        found = np.full(len(flock), np.nan)
        for bodies, rows in zip(self.samples, self.rows, strict=True):
            chosen = flock[rows]
            if bodies.areas[chosen].sum() >= (2.5 if chosen.sum() > 2 else HUDDLE) * size.area:
                members = bodies.outlines.select(chosen)
                apart = np.array([members.distances(centre) for centre in bodies.outlines.centres])
                np.fill_diagonal(among := apart[chosen], np.inf)
                # A huddle's centre is far inside it, so each pair is measured both ways.
                apart[chosen] = np.minimum(among, among.T) if len(members) > 1 else size.width / 2
                found[rows] = apart.min(1)
        return found

    def scraps_of(self, seen: Array, size: BodySize) -> Array:
        """The small bodies right beside these rows: a dog's other half, a person's legs."""
        near = (self.sample[:, None] == self.sample[seen]) & (
            abs(self.centres[:, None] - self.centres[seen]) < size.length
        )
        return np.asarray((near & (self.areas[:, None] < self.areas[seen])).any(1))

    def herder(self, seen: Array) -> Herder:
        seen = seen[unlikeness(self.looks[seen], self.looks[seen]).sum(1).argsort()][: 1 + len(seen) * 4 // 5]
        each = zip(self.sample[seen].tolist(), seen.tolist(), strict=True)
        return Herder(self.looks[seen], [(sample, row - self.rows[sample].start) for sample, row in each])
