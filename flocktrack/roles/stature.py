"""Where a herder stands, which may be far taller or lower than the animals on whose plane it is seen."""

import math
from bisect import insort
from collections import deque

import cv2
import numpy as np

from flocktrack.records.arrays import as_pairs
from flocktrack.records.bodies import Bodies

SETTLED, SIGHTINGS = 100, 500  # that show a robot's build, and that are remembered
WHOLE = 0.8  # the quantile of its measures that is taken for the true one, as parts of it are often lost
SLIM, SLIMMEST = 1.9, 6.0  # a person is so many times as high as broad; a dog that seems slimmer is running away
MOSTLY = 0.3  # of its sightings may fall short of that
OBLIQUE = 0.4  # the least tangent of the line of sight from the vertical at which height shows
BOXY = 0.71  # the share of its bounding box that a robot's convex hull fills is π/4 or more, and a dog's is less
LID = 0.1  # of its breadth: a robot that seems lower than this shows only its top, which is four times as high
OVAL = 0.97  # the compactness of such a top; with its shadow beside it, a whole robot can seem as low
SUDDEN = 0.15  # of its height: a larger change from one sighting to the next is a part that comes or goes
TRUNK = 0.85  # the height of the middle of a four-legged body, over the root of its area


class Stature:
    """Legs are often lost against the ground or behind others, and a body's top less often. So a tall body stands as
    far below its top as it did when it was seen whole, unless that top has been seen to go."""

    def __init__(self) -> None:
        self.tall = False
        self._rigid: float | None = None  # the height of a robot's middle, once that is well known
        self._top, self._depth, self._lost = 0j, 0.0, 0.0  # when last seen; and the height then missing from its top
        self._statures, self._breadths, self._slimness, self._middles, self._fills = (_Recent() for _ in range(5))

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
        depth, cut = top - float(ring.real.min()), bool(bodies.at_edge[body])
        self._follow_ends(bodies.origin + centre + sight * top, depth, sight)
        if not (cut and len(self._statures)):
            self._breadths.add(width * abs(sight))
            self._statures.add(depth - self._breadths.quantile(0.5) / abs(sight))
            self._slimness.add(_slimness(bodies.outlines.moments[body].tolist(), sight))
        stature, breadth = self._statures.quantile(WHOLE), self._breadths.quantile(0.5)
        self.tall = self._slimness.quantile(MOSTLY) > SLIM
        if self.tall:
            width = breadth / abs(sight)
            headless = cut and abs(sight) > abs(sights(np.array(0j)))  # at the far edge of the picture
            lacking = max(stature + width - depth, 0)
            self._lost = lacking if headless else min(self._lost, lacking)
            return centre + sight * (top + self._lost - stature - width + height + width / 4)
        if bulky:
            self._fills.add(cv2.contourArea(cv2.convexHull(as_pairs(ring))) / (depth * width))
            if self._fills.quantile(0.5) > BOXY:
                middle = height - ((complex(bases[body]) - centre) / sight).real
                lid = middle < LID * breadth and bodies.outlines.compactness[body] > OVAL
                self._middles.add(4 * LID * breadth if lid else max(middle, LID * breadth))
                middle = self._middles.quantile(0.6)
                self._rigid = middle if len(self._middles) >= SETTLED else None
                return centre + sight * (height - middle)
        return centre + sight * (height - TRUNK * math.sqrt(area))

    def _follow_ends(self, top: complex, depth: float, sight: complex) -> None:
        """When a body suddenly shows shorter or longer, it has changed at the end that has leapt."""
        rise, growth = ((top - self._top) / sight).real, depth - self._depth
        if abs(growth) > SUDDEN * max(depth, self._depth) and abs(rise - growth) < abs(growth) / 2:
            self._lost = max(self._lost - growth, 0)
        self._top, self._depth = top, depth


def _slimness(moments: list[complex], sight: complex) -> float:
    """Height over breadth, if a body is stretched along the line of sight by its height alone; 0 if it cannot be."""
    along = (moments[1] * (sight * sight).conjugate()).real / abs(sight) ** 2
    slimness = math.sqrt(max(2 * along / (moments[0].real - along + 1e-12), 0)) / abs(sight)
    return slimness if slimness < SLIMMEST else 0.0


class _Recent:
    """The latest values of a measure."""

    def __init__(self) -> None:
        self._values, self._sorted = deque[float](), list[float]()

    def __len__(self) -> int:
        return len(self._values)

    def add(self, value: float) -> None:
        self._values.append(value)
        insort(self._sorted, value)
        if len(self._values) > SIGHTINGS:
            self._sorted.remove(self._values.popleft())

    def quantile(self, share: float) -> float:
        return self._sorted[int(share * len(self._sorted))]
