"""Where a herder stands, which may be far taller or lower than the animals on whose plane it is seen."""

import math
from bisect import insort
from collections import deque

import numpy as np

from flocktrack.records.bodies import Bodies

FEWEST, SIGHTINGS = 20, 500  # that show its build, and that are remembered
WHOLE = 0.85  # the quantile of its statures that is taken for the true one
UPRIGHT = 2.2  # a body is tall if it is this many times as high as the plane
SLIM = 0.6  # and if its breadth is under this share of its height
OBLIQUE = 0.4  # the least tangent of the line of sight from the vertical at which height shows
RIGID = 0.95  # the least that a robot at its neatest fills of its convex hull; a dog has a head and legs
LID = 0.1  # of its breadth: a robot that seems lower than this shows only its top, which is four times as high
TRUNK = 0.85  # the height of the middle of a four-legged body, over the root of its area


class Stature:
    """Legs are often lost against the ground or behind others, and a body's top seldom is. So a tall body stands as
    far below its top as it did when it was seen whole."""

    def __init__(self) -> None:
        self.tall = False
        self._rigid: float | None = None  # the height of a robot's middle, once that is well known
        self._statures, self._breadths, self._convexities = (_Quantile(WHOLE) for _ in range(3))
        self._middles = _Quantile(0.5)  # the height of the middle of its outline

    def place(self, bodies: Bodies, body: int, area: float, bulky: bool) -> complex:
        """Now that it is seen as that body. It usually has that `area`, which may be `bulky` beside an animal's."""
        centre = complex(bodies.outlines.centres[body])
        if bodies.upright is None:
            return centre
        sights, height, bases = bodies.upright
        if abs(sight := complex(sights(np.array(centre)))) < OBLIQUE or not height:
            return centre
        if self._rigid is not None:
            return centre + sight * (height - self._rigid)
        ring = (bodies.outlines[body] - centre) * (1 / sight)  # in units of height, with its top towards +x
        top, width = float(ring.real.max()), float(ring.imag.max() - ring.imag.min())
        stature = self._statures.add(top - float(ring.real.min()) - width)
        breadth = self._breadths.add(width * abs(sight))
        # A dog that runs straight away looks tall too, but from the side it is long.
        self.tall = stature > max(UPRIGHT * height, breadth / SLIM)
        if self.tall:
            return centre + sight * (top - 0.75 * width - stature + height)
        if bulky and self._convexities.add(bodies.outlines.convexity(body)) > RIGID:
            middle = self._middles.add(height - ((complex(bases[body]) - centre) / sight).real)
            middle = middle if middle > LID * breadth else 4 * LID * breadth
            self._rigid = middle if len(self._middles) >= 5 * FEWEST else None
            return centre + sight * (height - middle)
        if bulky and len(self._convexities) < FEWEST:  # it may be a robot that something touches
            return centre
        return centre + sight * (height - TRUNK * math.sqrt(area))


class _Quantile:
    """Of the latest values."""

    def __init__(self, share: float) -> None:
        self._share, self._values, self._sorted = share, deque[float](), list[float]()

    def __len__(self) -> int:
        return len(self._values)

    def add(self, value: float) -> float:
        self._values.append(value)
        insort(self._sorted, value)
        if len(self._values) > SIGHTINGS:
            self._sorted.remove(self._values.popleft())
        return self._sorted[int(self._share * len(self._sorted))]
