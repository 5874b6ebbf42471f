"""What bodies look like: their size and colour, as points between which 1 is a plain difference."""

import math
from dataclasses import dataclass

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Bodies
from flocktrack.records.compiled import Floats, PaddedFloatRows, compiled
from flocktrack.records.polygons import Polygons
from flocktrack.records.sizes import BodySize

AREA_STEP, COLOUR_STEP = 0.4, 30.0  # plain differences: in the logarithm of the area, and in colour
SPECK, SMALL, LARGE, BULKY = 0.07, 0.7, 1.5, 2.2  # in animals' areas; two side by side stay below the last
STRANGE = 1.2  # plain differences from every coat in the flock
COMPACT = 0.945  # the compactness of one convex body
CONVEX = 0.965
SQUAT, BROAD = 1.5, 0.85  # a round body's most length over width; and its bulk, if it is as wide as an animal
STREAK = 4.5  # lengths per width, from which a small body is rain, unless the animals are as slender
APART = 1.3  # body lengths from the nearest animal, at which a body is outside a close flock
CLOSE = 2.0  # a flock whose animals are further apart than this, in body lengths, has no outside


def looks_of(bodies: Bodies) -> Array:
    """(n, 4): size, and then colour."""
    return _looks(bodies.areas, bodies.colours)


@compiled
def _looks(areas: Floats, colours: PaddedFloatRows) -> Array:
    looks = np.empty((len(areas), 4), np.float32)
    for body in range(len(areas)):
        looks[body, 0] = math.log(areas[body]) / AREA_STEP
        for channel in range(3):
            looks[body, 1 + channel] = colours[body, channel] / COLOUR_STEP
    return looks


def area_of(size: float) -> float:
    """From the first part of a look."""
    return math.exp(size * AREA_STEP)


def bulk_of(bodies: Bodies, size: BodySize) -> Array:
    """Areas, in animals. A round body counts by its breadth too: it may cover no more ground than a slender animal."""
    lengths, widths = bodies.outlines.axes.T
    broad = BROAD * (widths / size.width) ** 2 * (lengths < SQUAT * widths) * (bodies.areas > size.area)
    return np.asarray(np.maximum(bodies.areas / size.area, broad))


def are_bulky(bodies: Bodies, bulk: Array, animal_coloured: Array) -> Array:
    """Which bodies are large and in one piece. Those of the animals' colour must have no dents, as a huddle has."""
    bulky = bulk > LARGE
    if bulky.any():
        bulky &= bodies.outlines.compactness > COMPACT
        for body in np.flatnonzero(bulky & animal_coloured).tolist():
            bulky[body] = bodies.outlines.convexity(body) > CONVEX
    return np.asarray(bulky)


def are_streaks(outlines: Polygons, areas: Array, size: BodySize) -> Array:
    slender = outlines.axes[:, 0] > max(STREAK, 1.5 * size.length / size.width) * outlines.axes[:, 1]
    return np.asarray(slender & (areas < SMALL * size.area))


@compiled
def unlikeness(these: PaddedFloatRows, those: PaddedFloatRows) -> Array:
    """The distance from each of these looks or colours to each of those."""
    distances = np.zeros((len(these), len(those)), np.float32)
    for i in range(len(these)):
        for k in range(len(those)):
            for axis in range(these.shape[1]):
                distances[i, k] += (these[i, axis] - those[k, axis]) ** 2
            distances[i, k] = math.sqrt(distances[i, k])
    return distances


@dataclass(frozen=True)
class FlockLook:
    size: BodySize
    coats: Array  # (n, 3): the colour parts of looks that are common among the animals
    spacing: float  # from an animal's centre to its nearest neighbour's edge, which four in five do not exceed
    number: float = 0.0  # of animals, in a frame that shows them well
    enclosed: bool = True  # they seldom come and go at the edge of the picture

    @property
    def close(self) -> bool:
        """Whether the animals keep so close together that a body can be told by keeping away."""
        return self.spacing < CLOSE * self.size.length

    @property
    def outside(self) -> float:
        """The distance from the nearest animal at which a body is not among them."""
        return max(APART * self.size.length, 1.4 * min(self.spacing, CLOSE * self.size.length))

    def compare(self, looks: Array) -> tuple[Array, Array]:
        """How far each look's colour is from every coat; and how unlike it is to an animal, or to several together."""
        return _compare(looks, self.coats, math.log(self.size.area) / AREA_STEP)


@compiled
def _compare(looks: PaddedFloatRows, coats: PaddedFloatRows, size: float) -> tuple[Array, Array]:
    off_colour, unlike = np.zeros(len(looks), np.float32), np.empty(len(looks), np.float32)
    for body in range(len(looks)):
        least = math.inf if len(coats) else 0.0
        for coat in range(len(coats)):
            a, b, c = looks[body, 1] - coats[coat, 0], looks[body, 2] - coats[coat, 1], looks[body, 3] - coats[coat, 2]
            least = min(least, a * a + b * b + c * c)
        off_colour[body], unlike[body] = math.sqrt(least), math.sqrt(least + max(size - looks[body, 0], 0) ** 2)
    return off_colour, unlike
