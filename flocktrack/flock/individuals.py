"""Following each animal from frame to frame, also while it shares an outline with others."""

import math
from collections import deque

import numpy as np

from flocktrack.flock.huddles import spread_out
from flocktrack.flock.motion import UNKNOWN, VELOCITY_WINDOW_S
from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Animals
from flocktrack.records.compiled import Doubles, FinePoints, Points, compiled, nearest
from flocktrack.roles.traces import TOP_SPEED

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
            return np.full(len(self._ids), UNKNOWN, np.complex64)
        then_s, ids, then = past[0]
        if ids is not self._ids:
            where = {name: place for place, name in enumerate(ids.tolist())}
            then = np.append(then, [[UNKNOWN]] * 2, 1)[:, [where.get(name, -1) for name in self._ids.tolist()]]
        return _mean_velocities(self._odometer.ravel(), then.ravel(), time_s - then_s)

    def _follow(self, time_s: float, animals: Animals) -> tuple[Array, Array]:
        """The outline and the place of each of `_ids`, which it brings up to date."""
        seconds = max(time_s - self._past[-1][0], 1e-6) if self._past else 1.0
        expected = self._places + self._rates * min(seconds, MOMENTUM_S)
        counts = animals.counts
        bodies = np.arange(len(counts)).repeat(counts)
        places = spread_out(animals.outlines, counts, expected, animals.size.width)
        heirs = _match(expected, places, animals.size.length * (0.6 + 0.5 * TOP_SPEED * seconds))
        if len(heirs) != len(places) or heirs.min() < 0:
            heirs = self._renumber(heirs, places)
        bodies, places = bodies[heirs], places[heirs]
        areas = counts[bodies] + (0.0 if animals.single else animals.areas[bodies] * (1 / animals.size.area))
        steps, changes = places - self._places, areas - self._areas
        self._odometer, self._rates = _advance(self._odometer.ravel(), self._rates, steps, changes, seconds)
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


@compiled
def _mean_velocities(odometer: FinePoints, then: FinePoints, window_s: float) -> Array:
    """Between two readings of the odometer."""
    count = len(odometer) // 2
    velocities, clear, total = np.empty(count, np.complex64), np.empty(count, np.bool_), 0
    for i in range(count):
        seconds = (odometer[count + i] - then[count + i]).real
        velocities[i], clear[i] = (odometer[i] - then[i]) * (1 / seconds), seconds > CLEAR * window_s
        total += clear[i]
    for i in range(count if total > 1 + FEW * count else 0):
        velocities[i] = velocities[i] if clear[i] else complex(math.nan, math.nan)
    return velocities


@compiled
def _advance(
    odometer: FinePoints, rates: Points, steps: Points, changes: Doubles, seconds: float
) -> tuple[Array, Array]:
    """The odometer and the smoothed velocities after these steps, and these changes in the outlines' areas."""
    count = len(steps)
    further, smoothed = np.empty((2, count), np.complex128), np.empty(count, np.complex64)
    for i in range(count):
        # Animals are placed anew when their outline gains or loses one, although they have not moved so.
        weight = 1.0 if abs(changes[i]) < REARRANGED else DOUBTED
        further[0, i], further[1, i] = odometer[i] + steps[i] * weight, odometer[count + i] + seconds * weight
        smoothed[i] = rates[i] + (steps[i] * (1 / seconds) - rates[i]) * min(seconds / MOMENTUM_S, 1)
    return further, smoothed


@compiled
def _match(old: Points, new: Points, reach: float) -> Array:
    """For each old place, the new one that it became, or -1: closest pairs first, and none beyond `reach`."""
    heirs, unmatched, free, progress = np.full(len(old), -1), old.copy(), new.copy(), True
    while progress:
        progress = False
        for i in range(len(old)):
            k, apart = nearest(old[i], free) if heirs[i] < 0 else (0, math.inf)
            if apart < reach**2 and nearest(new[k], unmatched)[0] == i:
                heirs[i], unmatched[i], free[k], progress = k, math.inf, math.inf, True
    return heirs
