"""What bodies look like: their size and colour, as points between which 1 is a plain difference."""

import math
from dataclasses import dataclass

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Bodies
from flocktrack.records.compiled import FloatRows, Floats, PaddedFloatRows, Points, compiled, squared
from flocktrack.records.polygons import Polygons
from flocktrack.records.sizes import BodySize

AREA_STEP, COLOUR_STEP = 0.4, 30.0  # plain differences: in the logarithm of the area, and in colour
SPECK, SMALL, LARGE, BULKY = 0.07, 0.7, 1.5, 2.2  # in animals' areas; two side by side stay below the last
STRANGE = 1.2  # plain differences from every coat in the flock
COMPACT = 0.945  # the compactness of one convex body
CONVEX = 0.965
SQUAT, BROAD = 1.5, 0.85  # a round body's most length over width; and its bulk, if it is as wide as an animal
STREAK = 4.5  # lengths per width, from which a small body is rain, unless the animals are as slender
LINE = 0.45  # of an animal's width: a long body that is thinner on average is a line on the ground
STANDING = 0.85  # body lengths from its middle to its ends, from which a body may be a person
ALIGNED = 0.7  # if it is stretched so far along the line of sight, where a line would have 1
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
    return _bulk(bodies.areas, bodies.outlines.axes, size.area, size.width)


@compiled
def _bulk(areas: Floats, axes: FloatRows, area: float, width: float) -> Array:
    bulk = np.empty(len(areas), np.float32)
    for body in range(len(areas)):
        round_ = axes[body, 0] < SQUAT * axes[body, 1] and areas[body] > area
        bulk[body] = max(areas[body] / area, BROAD * (axes[body, 1] / width) ** 2 * round_)
    return bulk


def are_bulky(outlines: Polygons, bulk: Array, animal_coloured: Array) -> Array:
    """Which bodies are large and in one piece. Those of the animals' colour must have no dents, as a huddle has."""
    bulky: Array = (bulk > LARGE) & (outlines.compactness > COMPACT)
    for body in (bulky & animal_coloured).nonzero()[0].tolist():
        bulky[body] = outlines.convexity(body) > CONVEX
    return bulky


def are_tall(bodies: Bodies, size: BodySize) -> Array:
    """Which may be people: they stand at one end of their outline, or reach far along the line of sight."""
    outlines = bodies.outlines
    if bodies.upright is None:
        return np.zeros(len(bodies), bool)
    feet, sights = bodies.places - outlines.centres, bodies.upright.sights(outlines.centres)
    return _tall(bodies.areas, feet, sights, outlines.radii, outlines.moments.ravel(), *size)


@compiled
def _tall(
    areas: Floats,
    feet: Points,
    sights: Points,
    radii: Floats,
    moments: Points,
    length: float,
    width: float,
    area: float,
) -> Array:
    tall = np.empty(len(areas), np.bool_)
    for body, sight in enumerate(sights):
        along = (moments[2 * body + 1] * (sight * sight).conjugate()).real / squared(sight) / moments[2 * body].real
        long = radii[body] > STANDING * length and along > ALIGNED
        tall[body] = (long or abs(feet[body]) > width / 3) and areas[body] > 0.8 * area
    return tall


def are_streaks(outlines: Polygons, areas: Array, size: BodySize, lines: bool = False) -> Array:
    """Which are small and slender, as rain is; with `lines`, also those that are long and thin."""
    return _streaks(areas, outlines.axes, outlines.radii, *size, lines)


@compiled
def _streaks(
    areas: Floats, axes: FloatRows, radii: Floats, length: float, width: float, area: float, lines: bool
) -> Array:
    streaks, slender = np.empty(len(areas), np.bool_), max(STREAK, 1.5 * length / width)
    for body in range(len(areas)):
        line = lines and radii[body] > 1.5 * length and areas[body] < 2 * LINE * width * radii[body]
        streaks[body] = line or (axes[body, 0] > slender * axes[body, 1] and areas[body] < SMALL * area)
    return streaks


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
