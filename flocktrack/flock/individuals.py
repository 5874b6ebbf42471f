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
REARRANGED = 0.25  # of an animal's area: after such a change in its outline, a step is doubted
DOUBTED = 0.01  # the weight of that step, which so counts only if there is no other
CLEAR, FEW = 0.4, 0.2  # with less of the window undoubted a velocity is unknown, unless only so few of all have more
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
        self._places: Array = np.zeros(0, np.complex64)
        self._rates = self._places
        self._areas: Array = np.zeros(0)  # of each one's outline, in animals, plus the number that it holds
        self._odometer: Array = np.zeros((2, 0), complex)  # each one's steps and their seconds, summed by their weights
        self._past: deque[tuple[float, Array, Array]] = deque()  # times, ids and odometers

    def update(self, time_s: float, animals: Animals) -> tuple[Array, Array, Array, Array]:
        """For each animal its id, the number of its outline, its place, and its mean velocity over the last 0.4 s."""
        if animals.ids is None:
            bodies, places = self._follow(time_s, animals)
        else:
            bodies, places = np.arange(len(animals.ids)), animals.outlines.centres
            self._odometer = np.empty((2, len(places)), complex)
            self._odometer[0], self._odometer[1] = places, time_s
            if animals.ids.tolist() != self._ids.tolist():
                self._ids = animals.ids
        velocities = self._velocities(time_s)
        self._past.append((time_s, self._ids, self._odometer))
        return self._ids, bodies, places, velocities

    def _velocities(self, time_s: float) -> Array:
        past, since = self._past, time_s - VELOCITY_WINDOW_S
        while len(past) > 1 and past[1][0] - since < since - past[0][0]:
            past.popleft()
        if not past or past[0][0] >= time_s:
            return np.full(len(self._ids), UNKNOWN)
        then_s, ids, then = past[0]
        if ids is not self._ids:
            where = {name: place for place, name in enumerate(ids.tolist())}
            then = np.append(then, [[UNKNOWN]] * 2, 1)[:, [where.get(name, -1) for name in self._ids.tolist()]]
        travel, seconds = self._odometer - then
        velocities, clear = travel * (1 / seconds.real), seconds.real > CLEAR * (time_s - then_s)
        if 1 + FEW * len(clear) < np.count_nonzero(clear) < len(clear):
            velocities[~clear] = UNKNOWN
        return np.asarray(velocities)

    def _follow(self, time_s: float, animals: Animals) -> tuple[Array, Array]:
        """The outline and the place of each of `_ids`, which it brings up to date."""
        seconds = max(time_s - self._past[-1][0], 1e-6) if self._past else 1.0
        expected = self._places + self._rates * min(seconds, MOMENTUM_S)
        counts, places = animals.counts.astype(int), animals.outlines.centres
        bodies = np.arange(len(counts)).repeat(counts)
        if len(bodies) > len(counts):
            places = _spread_out(animals, counts, bodies, expected)
        heirs = _match(expected, places, animals.size.length * (0.6 + 0.5 * TOP_SPEED * seconds))
        if len(heirs) != len(places) or heirs.min() < 0:
            heirs = self._renumber(heirs, places)
        bodies, places = bodies[heirs], places[heirs]
        # Animals are placed anew when their outline gains or loses one, although they have not moved so.
        areas = counts[bodies] + (0 if animals.single else animals.areas[bodies] * (1 / animals.size.area))
        weights, steps = np.where(np.abs(areas - self._areas) < REARRANGED, 1, DOUBTED), places - self._places
        self._odometer = self._odometer + np.array([steps * weights, seconds * weights])
        self._rates = self._rates + (steps * (1 / seconds) - self._rates) * min(seconds / MOMENTUM_S, 1)
        self._places, self._areas = places, areas
        return bodies, places

    def _renumber(self, heirs: Array, places: Array) -> Array:
        """Drop the animals that have no heir among `places`, and begin one at each place that is nobody's."""
        kept, new = heirs >= 0, np.ones(len(places), bool)
        new[heirs[kept]] = False
        born = np.flatnonzero(new)
        self._ids = np.append(self._ids[kept], self._issued + 1 + np.arange(len(born)))
        self._issued += len(born)
        self._places = np.append(self._places[kept], places[born])
        self._rates, self._areas, self._odometer = (
            np.append(each[..., kept], np.zeros((*each.shape[:-1], len(born)), each.dtype), -1)
            for each in (self._rates, self._areas, self._odometer)
        )
        return np.append(heirs[kept], born)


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
