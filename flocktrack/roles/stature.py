"""Where a herder stands, which may be far taller or lower than the animals on whose plane it is seen."""

from bisect import insort
from collections import deque

import numpy as np

from flocktrack.records.bodies import Bodies

SIGHTINGS = 200  # that are remembered
WHOLE = 0.8  # the quantile of its statures that is taken for the true one
UPRIGHT = 0.4  # the share of sightings in which it must have looked tall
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
        place, centre = complex(bodies.places[body]), complex(bodies.outlines.centres[body])
        if bodies.sights is None or abs(sight := complex(bodies.sights(np.array(place)))) < OBLIQUE:
            return place
        width = float(bodies.outlines.axes[body, 1]) / abs(sight)  # in units of height, as is its top
        top = float(((bodies.outlines[body] - place) * (1 / sight)).real.max()) - width / 2
        self._remember(top if ((centre - place) / sight).real > width / 4 else 0.0)
        if not self._sorted[int((1 - UPRIGHT) * len(self._sorted))]:
            return place + sight * bodies.height * max(1 - share**BUILD, 0)
        return place + sight * (top - self._sorted[int(WHOLE * len(self._sorted))])

    def _remember(self, stature: float) -> None:
        self._statures.append(stature)
        insort(self._sorted, stature)
        if len(self._statures) > SIGHTINGS:
            self._sorted.remove(self._statures.popleft())
