"""Carrying an animal across the moment in which a post hides it."""

from statistics import median
from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Animals
from flocktrack.records.polygons import Polygons

HIDDEN_S = 1.2  # the longest for which an animal is carried on
STEADY_S = 0.15  # frames further apart than this do not show where it was heading
STRAY = 0.6  # body lengths by which the others may stray from their common motion meanwhile
MOST = 0.3  # of the outlines may be carried; more than that is a failure of the view


class Hidden(NamedTuple):
    ring: Array
    centre: complex
    area: float
    since_s: float
    doubt: float = 0.0  # how far it may have strayed from the others' common motion

    def moved(self, step: complex, doubt: float) -> "Hidden":
        return self._replace(ring=self.ring + step, centre=self.centre + step, doubt=self.doubt + doubt)


class Occlusions:
    """An animal that vanishes from among the others goes on as they do, until a body shows where it should be."""

    def __init__(self) -> None:
        self._last: Animals | None = None
        self._time = -np.inf
        self._inside = np.zeros(0, bool)
        self._hidden: list[Hidden] = []

    def complete(self, time_s: float, animals: Animals | None, at_exit: Array, usual: int) -> Animals | None:
        """The animals of this frame, with those that are hidden for a moment, up to their `usual` number.

        One that was `at_exit` may have left.
        """
        last, before, self._last, self._time = self._last, self._time, animals, time_s
        inside, self._inside = self._inside, ~at_exit
        if not (animals and last) or time_s - before > STEADY_S:
            self._hidden = []
            return animals
        now, then, size = animals.outlines, last.outlines, animals.size
        if len(now) >= len(then) and not self._hidden:
            return animals
        offsets = now.centres - then.centres[:, None]
        steps = offsets[np.arange(len(then)), np.abs(offsets).argmin(1)]
        step = complex(median(steps.real.tolist()), median(steps.imag.tolist()))
        strays = np.abs(steps - step)
        gone = np.flatnonzero(inside & (last.areas < 1.5 * size.area) & (strays > size.width))
        self._hidden += [Hidden(then[body], then.centres[body], last.areas[body], before) for body in gone.tolist()]
        doubt = float(np.sort(strays)[len(strays) // 2])
        moved = (each.moved(step, doubt) for each in self._hidden if time_s - each.since_s < HIDDEN_S)
        self._hidden = [each for each in moved if each.doubt < STRAY * size.length and not _shows(each.centre, animals)]
        # One that has only darted off, or joined another, is not missing from the total.
        del self._hidden[max(usual - int(animals.counts[animals.areas > size.area / 2].sum()), 0) :]
        if not 0 < len(self._hidden) <= MOST * len(now) + 0.5:
            return animals
        outlines = Polygons.of([*now, *(each.ring for each in self._hidden)])
        areas = np.append(animals.areas, [each.area for each in self._hidden])
        return Animals.of(outlines, areas, np.append(animals.at_edge, [False] * len(self._hidden)), size)


def _shows(centre: complex, animals: Animals) -> bool:
    outlines = animals.outlines
    inside = np.abs(outlines.centres - centre) < outlines.radii * (animals.areas > 1.5 * animals.size.area)
    return bool(inside.any() or np.abs(outlines.points - centre).min() < 0.6 * animals.size.width)
