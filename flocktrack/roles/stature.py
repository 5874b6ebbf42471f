"""Where a herder stands, which may be far taller or lower than the animals on whose plane it is seen."""

from bisect import insort
from collections import deque

import numpy as np

from flocktrack.records.bodies import Bodies

SIGHTINGS = 500  # that are remembered
WHOLE = 0.85  # the quantile of its statures that is taken for the true one
UPRIGHT = 2.2  # a body is tall if it is this many times as high as the plane
SLIM = 0.6  # and if its breadth is under this share of its height
OBLIQUE = 0.4  # the least tangent of the line of sight from the vertical at which height shows
BUILD = 0.35  # the height of a small four-legged body goes as this power of its area


class Stature:
    """Legs are often lost against the ground or behind others, and a body's top seldom is. So a tall body stands as
    far below its top as it did when it was seen whole."""

    def __init__(self) -> None:
        self._statures, self._breadths = _Upper(), _Upper()

    def place(self, bodies: Bodies, body: int, share: float) -> complex:
        """Now that it is seen as that body. Its area is usually that `share` of an animal's."""
        place = complex(bodies.places[body])
        if bodies.sights is None or abs(sight := complex(bodies.sights(np.array(place)))) < OBLIQUE:
            return place
        ring = (bodies.outlines[body] - place) * (1 / sight)  # in units of height, with its top towards +x
        top, width = float(ring.real.max()), float(ring.imag.max() - ring.imag.min())
        stature = self._statures.add(top - float(ring.real.min()) - width)
        breadth = self._breadths.add(width * abs(sight))
        # A dog that runs straight away looks tall too, but from the side it is long.
        if stature > max(UPRIGHT * bodies.height, breadth / SLIM) and bodies.height:
            return place + sight * (top - width / 2 - stature + bodies.height)
        if share < 1:
            return complex(bodies.outlines.centres[body]) + sight * bodies.height * (1 - share**BUILD)
        return place


class _Upper:
    """An upper quantile of the latest values."""

    def __init__(self) -> None:
        self._values, self._sorted = deque[float](), list[float]()

    def add(self, value: float) -> float:
        self._values.append(value)
        insort(self._sorted, value)
        if len(self._values) > SIGHTINGS:
            self._sorted.remove(self._values.popleft())
        return self._sorted[int(WHOLE * len(self._sorted))]
