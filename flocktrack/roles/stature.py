"""Where a herder stands, which may be far taller or lower than the animals on whose plane it is seen."""

from bisect import insort
from collections import deque

import numpy as np

from flocktrack.records.bodies import Bodies

SIGHTINGS = 500  # that are remembered
WHOLE = 0.85  # the quantile of its statures that is taken for the true one
UPRIGHT = 2.2  # a body is tall if it is this many times as high as the plane
OBLIQUE = 0.4  # the least tangent of the line of sight from the vertical at which height shows
BUILD = 0.35  # the height of a small four-legged body goes as this power of its area


class Stature:
    """Legs are often lost against the ground or behind others, and a body's top seldom is. So a tall body stands as
    far below its top as it did when it was seen whole."""

    def __init__(self) -> None:
        self._statures = deque[float]()
        self._sorted: list[float] = []

    def place(self, bodies: Bodies, body: int, share: float) -> complex:
        """Now that it is seen as that body. Its area is usually that `share` of an animal's."""
        place = complex(bodies.places[body])
        if bodies.sights is None or abs(sight := complex(bodies.sights(np.array(place)))) < OBLIQUE:
            return place
        width = float(bodies.outlines.axes[body, 1]) / abs(sight)  # in units of height
        heights = ((bodies.outlines[body] - place) * (1 / sight)).real
        top = float(heights.max()) - width / 2
        self._remember(top - float(heights.min()) - width / 2)
        if (stature := self._sorted[int(WHOLE * len(self._sorted))]) > UPRIGHT * bodies.height > 0:
            return place + sight * (top - stature + bodies.height)
        if share < 1:
            return complex(bodies.outlines.centres[body]) + sight * bodies.height * (1 - share**BUILD)
        return place

    def _remember(self, stature: float) -> None:
        self._statures.append(stature)
        insort(self._sorted, stature)
        if len(self._statures) > SIGHTINGS:
            self._sorted.remove(self._statures.popleft())
