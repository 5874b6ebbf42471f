"""Following each animal from frame to frame, also while it shares an outline with others."""

from collections import deque

import cv2
import numpy as np

from flocktrack.flock.motion import UNKNOWN, VELOCITY_WINDOW_S
from flocktrack.flock.region import nearest_of
from flocktrack.records.arrays import Array, as_pairs
from flocktrack.records.bodies import Animals
from flocktrack.roles.history import TOP_SPEED

CELLS_PER_ANIMAL, MOST_CELLS = 40, 4000  # in the raster of a huddle
SETTLING = 6  # rounds of Lloyd's algorithm for a huddle that has gained an animal from nowhere
MOMENTUM_S = 0.2  # over which the velocity is smoothed that says where to look for an animal


class IndividualTracker:
    """Gives each animal a place, an id and a velocity. Bodies that come with ids keep them.

    Others are matched to the nearest of the last frame. Those in a huddle are placed by k-means on its area, begun
    from where they were heading, so their places are estimates and two of them may change ids.
    """

    def __init__(self) -> None:
        self._issued = 0
        self.forget()

    def forget(self) -> None:
        self._ids: Array = np.zeros(0, int)
        self._places = self._rates = np.zeros(0, np.complex64)
        self._past: deque[tuple[float, Array, Array]] = deque()  # times, ids and places

    def update(self, time_s: float, animals: Animals) -> tuple[Array, Array, Array, Array]:
        """For each animal its id, the number of its outline, its place, and its mean velocity over the last 0.4 s."""
        if animals.ids is None:
            bodies, places = self._follow(time_s, animals)
        else:
            bodies, places = np.arange(len(animals.ids)), animals.outlines.centres
            if animals.ids.tolist() != self._ids.tolist():
                self._ids = animals.ids
        velocities = self._velocities(time_s, places)
        self._past.append((time_s, self._ids, places))
        return self._ids, bodies, places, velocities

    def _velocities(self, time_s: float, places: Array) -> Array:
        past, since = self._past, time_s - VELOCITY_WINDOW_S
        while len(past) > 1 and past[1][0] - since < since - past[0][0]:
            past.popleft()
        if not past or past[0][0] >= time_s:
            return np.full(len(places), UNKNOWN)
        then_s, ids, then = past[0]
        if ids is not self._ids:
            where = {name: place for place, name in enumerate(ids.tolist())}
            then = np.append(then, UNKNOWN)[[where.get(name, -1) for name in self._ids.tolist()]]
        return np.asarray((places - then) * (1 / (time_s - then_s)))

    def _follow(self, time_s: float, animals: Animals) -> tuple[Array, Array]:
        """The outline and the place of each of `_ids`, which it brings up to date."""
        seconds = max(time_s - self._past[-1][0], 1e-6) if self._past else 1.0
        expected = self._places + self._rates * min(seconds, MOMENTUM_S)
        counts, places = animals.counts.astype(int), animals.outlines.centres
        bodies = np.arange(len(counts)).repeat(counts)
        if len(bodies) > len(counts):
            places = _spread_out(animals, counts, bodies, expected)
        heirs = _match(expected, places, animals.size.length * (0.6 + 0.5 * TOP_SPEED * seconds))
        last, rates = self._places, self._rates
        if len(heirs) != len(places) or heirs.min() < 0:
            kept, new = heirs >= 0, np.ones(len(places), bool)
            new[heirs[kept]] = False
            born = np.flatnonzero(new)
            heirs, last = np.append(heirs[kept], born), np.append(last[kept], places[born])
            rates = np.append(rates[kept], np.zeros(len(born), np.complex64))
            self._ids = np.append(self._ids[kept], self._issued + 1 + np.arange(len(born)))
            self._issued += len(born)
        self._places = places[heirs]
        self._rates = rates + ((self._places - last) * (1 / seconds) - rates) * min(seconds / MOMENTUM_S, 1)
        return bodies[heirs], self._places


def _match(old: Array, new: Array, reach: float) -> Array:
    """For each old place, the new one that it became, or -1: closest pairs first, and none beyond `reach`."""
    apart = np.abs(old[:, None] - new)
    nearest, own = apart.argmin(1), np.arange(len(old))
    if not len(old):
        return nearest
    mutual = (apart.argmin(0)[nearest] == own) & (apart[own, nearest] < reach)
    if mutual.all():
        return nearest
    heirs, free = np.where(mutual, nearest, -1), np.ones(len(new), bool)
    free[nearest[mutual]] = False
    if mutual.any() and free.any():
        heirs[~mutual] = np.append(np.flatnonzero(free), -1)[_match(old[~mutual], new[free], reach)]
    return heirs


def _spread_out(animals: Animals, counts: Array, bodies: Array, expected: Array) -> Array:
    """A place for each of `bodies`, in which a huddle is listed once for each animal that it holds."""
    outlines, size = animals.outlines, animals.size
    places, ends = outlines.centres[bodies], counts.cumsum()
    for body in np.flatnonzero(counts > 1).tolist():
        ring, count = outlines[body], int(counts[body])
        cells = _cells_in(ring, float(outlines.areas[body]) / min(count * CELLS_PER_ANIMAL, max(MOST_CELLS, 6 * count)))
        seeds = expected[np.abs(expected - outlines.centres[body]) < outlines.radii[body]]
        depths = np.array([cv2.pointPolygonTest(as_pairs(ring), (at.real, at.imag), True) for at in seeds.tolist()])
        seeds = seeds[(-depths).argsort()[: min(count, np.count_nonzero(depths > -size.width / 4))]]
        rounds = 1 if len(seeds) == count else SETTLING
        if len(seeds) < count:
            seeds = _with_more(seeds, cells, count)
        for _ in range(rounds):
            owners = nearest_of(cells - cells[0], seeds - cells[0])
            sums = np.bincount(owners, cells.real, count) + 1j * np.bincount(owners, cells.imag, count)
            seeds = ((sums + 1e-3 * seeds) / (np.bincount(owners, minlength=count) + 1e-3)).astype(np.complex64)
        places[ends[body] - count : ends[body]] = seeds
    return places


def _cells_in(ring: Array, area: float) -> Array:
    """Points inside a polygon, one for each `area`."""
    side, corner = area**0.5, complex(ring.real.min(), ring.imag.min())
    corners = as_pairs((ring - corner) * (16 / side)).astype(np.int32)
    left, top, width, height = cv2.boundingRect(corners)
    mask = np.zeros(((top + height) // 16 + 2, (left + width) // 16 + 2), np.uint8)
    rows, columns = cv2.fillPoly(mask, [corners], 1, cv2.LINE_8, 4).nonzero()
    return np.asarray(((columns + 1j * rows) * side + corner).astype(np.complex64))


def _with_more(seeds: Array, cells: Array, count: int) -> Array:
    """`count` seeds, each new one at the cell that is furthest from the others."""
    found = [*seeds] or [cells[0]]
    apart = np.abs(cells - np.array(found)[:, None]).min(0)
    while len(found) < count:
        found.append(cells[apart.argmax()])
        apart = np.minimum(apart, np.abs(cells - found[-1]))
    return np.array(found)
