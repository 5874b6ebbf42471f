"""What bodies look like: their size and colour, as points between which 1 is a plain difference."""

from dataclasses import dataclass

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Bodies
from flocktrack.records.sizes import BodySize

AREA_STEP, COLOUR_STEP = 0.4, 30.0  # plain differences: in the logarithm of the area, and in colour
SPECK, SMALL, LARGE, BULKY = 0.07, 0.7, 1.5, 2.2  # in animals' areas; two side by side stay below the last
COMPACT = 0.945  # the compactness of one convex body
CONVEX = 0.965
STREAK = 4.5  # lengths per width, from which a small body is rain, unless the animals are as slender
APART = 1.3  # body lengths from the nearest animal, at which a body is outside a close flock
CLOSE = 2.0  # a flock whose animals are further apart than this, in body lengths, has no outside


def looks_of(bodies: Bodies) -> Array:
    """(n, 4): size, and then colour."""
    return np.column_stack([np.log(bodies.areas) * (1 / AREA_STEP), bodies.colours * (1 / COLOUR_STEP)])


def area_of(looks: Array) -> Array:
    return np.exp(looks[..., 0] * AREA_STEP)


def are_bulky(bodies: Bodies, least_area: float, animal_coloured: Array) -> Array:
    """Which bodies are large and in one piece. Those of the animals' colour must have no dents, as a huddle has."""
    bulky = bodies.areas > least_area
    if bulky.any():
        bulky &= bodies.outlines.compactness > COMPACT
        for body in np.flatnonzero(bulky & animal_coloured).tolist():
            bulky[body] = bodies.outlines.convexity(body) > CONVEX
    return np.asarray(bulky)


def are_streaks(bodies: Bodies, size: BodySize) -> Array:
    streaks = bodies.areas < SMALL * size.area
    if streaks.any():
        lengths, widths = bodies.outlines.axes.T
        streaks &= lengths > max(STREAK, 1.5 * size.length / size.width) * widths
    return np.asarray(streaks)


def unlikeness(these: Array, those: Array) -> Array:
    """The distance from each of these looks or colours to each of those."""
    apart = these[:, None] - those
    return np.sqrt(np.einsum("ijk,ijk->ij", apart, apart))


@dataclass(frozen=True)
class FlockLook:
    size: BodySize
    coats: Array  # (n, 3): the colour parts of looks that are common among the animals
    spacing: float  # from an animal's centre to its nearest neighbour's edge, which four in five do not exceed

    @property
    def close(self) -> bool:
        """Whether the animals keep so close together that a body can be told by keeping away."""
        return self.spacing < CLOSE * self.size.length

    @property
    def outside(self) -> float:
        """The distance from the nearest animal at which a body is not among them."""
        return max(APART * self.size.length, 1.4 * min(self.spacing, CLOSE * self.size.length))

    def off_colour(self, looks: Array) -> Array:
        """How far each look's colour is from every coat."""
        return unlikeness(looks[:, 1:], self.coats).min(1) if len(self.coats) else np.zeros(len(looks))

    def undersize(self, looks: Array) -> Array:
        """By how much each look is smaller than an animal's. A larger one may be that of several together."""
        return np.maximum(np.log(self.size.area) / AREA_STEP - looks[:, 0], 0)
