"""Many polygons at once, and their measures."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import cv2
import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array, as_complex, as_pairs
from flocktrack.records.compiled import Bools, Floats, Ints, Points, compiled, squared

LEAST_POINTS = 24


class Measures(NamedTuple):
    """One entry a polygon."""

    signed_areas: Array
    centres: Array
    radii: Array  # from the centre to the furthest corner
    moments: Array  # (n, 2) central second moments over the area: xx + yy, and the complex xx - yy + 2i xy


class Polygons:
    """Closed polygons in one array, so that a frame's hundreds are measured in a few calls.

    `points` holds the corners of each in turn as complex64, x + iy; `starts` says where each begins, and then how many
    points there are. Either winding will do. It has the `Measures`, and those that follow from them.
    """

    def __init__(self, points: Array, starts: Array, measures: tuple[Array, ...] | None = None) -> None:
        self.points, self.starts = np.ascontiguousarray(points, np.complex64), starts
        self._measures = measures or measure(self.points, starts)
        self.signed_areas, self.centres, self.radii, self.moments = self._measures
        self.areas, self.axes, self.compactness = _as_ellipses(self.signed_areas, self.moments.ravel())

    @property
    def sizes(self) -> Array:
        return np.asarray(self.starts[1:] - self.starts[:-1])

    @classmethod
    def of(cls, rings: Sequence[Array]) -> Self:
        """From complex rings that are known to be sound."""
        points = np.concatenate(rings, dtype=np.complex64) if len(rings) else np.zeros(0, np.complex64)
        return cls(points, np.array([0, *accumulate(map(len, rings))]))

    @classmethod
    def checked(cls, outlines: Sequence[Array], origin: complex = 0j) -> Self:
        """From users' (n, 2) arrays of x and y, less `origin`."""
        rings = []
        for number, outline in enumerate(outlines):
            corners = np.asarray(outline, float)
            corners = corners[:, 0] if corners.ndim == 3 and corners.shape[1] == 1 else corners  # OpenCV's contours
            if corners.ndim != 2 or corners.shape[1] != 2 or len(corners) < 3 or not np.isfinite(corners).all():
                raise FlocktrackError(f"outline {number}: not a polygon. Give three or more rows of finite x and y.")
            rings.append(_with_enough_points(as_complex(corners) - origin))
        polygons = cls.of(rings)
        if len(flat := np.flatnonzero(polygons.areas <= 1e-6 * polygons.radii**2)):
            raise FlocktrackError(f"outline {flat[0]}: has no area. List its corners in order round the body.")
        return polygons

    def __len__(self) -> int:
        return len(self.areas)

    def __getitem__(self, number: int) -> Array:
        return self.points[self.starts[number] : self.starts[number + 1]]

    def __iter__(self) -> Iterator[Array]:
        return (self.points[start:end] for start, end in pairwise(self.starts.tolist()))

    def select(self, chosen: Array) -> Polygons:
        """Those for which `chosen` is true."""
        points, starts, numbers = _select(self.points, self.starts, np.ascontiguousarray(chosen))
        return Polygons(points, starts, tuple([each.take(numbers, 0) for each in self._measures]))

    def moved(self, points: Array) -> Polygons:
        """The same polygons, with their corners at `points`."""
        return Polygons(points, self.starts)

    def total(self, values: Array) -> Array:
        """From one value a point to their sum for each polygon."""
        return np.add.reduceat(values, self.starts[:-1]) if len(self) else values

    def convexity(self, number: int) -> float:
        """One polygon's share of its convex hull."""
        return float(self.areas[number] / max(cv2.contourArea(cv2.convexHull(as_pairs(self[number]))), 1e-30))

    def normals(self) -> Array:
        """The outward unit normal at each point, taken over five points to even out the pixels' steps."""
        return _normals(self.points, self.starts, self.signed_areas)

    def distances(self, point: complex) -> Array:
        """From `point` to the nearest corner of each polygon."""
        apart = np.abs(self.points - point)
        return np.minimum.reduceat(apart, self.starts[:-1]) if len(self) else apart


@compiled
def measure(points: Points, starts: Ints) -> tuple[Array, Array, Array, Array]:
    """The `Measures`, summed over the fan of triangles from each polygon's first point."""
    count = len(starts) - 1
    areas, radii = np.empty(count, np.float32), np.empty(count, np.float32)
    centres, moments = np.empty(count, np.complex64), np.empty((count, 2), np.complex64)
    for k in range(count):
        ring, twice, size, middle, stretch, furthest = points[starts[k] : starts[k + 1]], 1e-30, 0.0, 0j, 0j, 0.0
        for i in range(2, len(ring)):
            a, b = complex(ring[i - 1] - ring[0]), complex(ring[i] - ring[0])
            product, both = a.conjugate() * b, a + b
            twice, middle = twice + product.imag, middle + both * product.imag
            size += (squared(both) - product.real) * product.imag
            stretch += (both * both - a * b) * product.imag
        middle *= 1 / (3 * twice)
        areas[k], centres[k] = twice / 2, ring[0] + middle
        moments[k, 0] = size / (6 * twice) - squared(middle)
        moments[k, 1] = stretch * (1 / (6 * twice)) - middle * middle
        for point in ring:
            furthest = max(furthest, squared(point - centres[k]))
        radii[k] = math.sqrt(furthest)
    return areas, centres, radii, moments


@compiled
def _as_ellipses(signed_areas: Floats, moments: Points) -> tuple[Array, Array, Array]:
    """The areas; the (n, 2) length and width of the ellipses with those moments; and the compactness, which is the area
    over the ellipse's: 1 for an ellipse, 0.95 for a rectangle, and less for merged bodies."""
    count = len(signed_areas)
    areas, compactness = np.empty(count, np.float32), np.empty(count, np.float32)
    axes = np.empty((count, 2), np.float32)
    for k in range(count):
        size, stretch, areas[k] = moments[2 * k].real, abs(moments[2 * k + 1]), abs(signed_areas[k])
        axes[k, 0], axes[k, 1] = math.sqrt(8 * max(size + stretch, 0)), math.sqrt(8 * max(size - stretch, 0))
        compactness[k] = min(areas[k] / (math.pi / 4 * axes[k, 0] * axes[k, 1] + 1e-30), 1)
    return areas, axes, compactness


@compiled
def _select(points: Points, starts: Ints, chosen: Bools) -> tuple[Array, Array, Array]:
    """The chosen polygons' points and starts, and their numbers."""
    kept, numbers, count = np.empty(len(points), np.complex64), np.empty(len(chosen), np.int64), 0
    begins = np.zeros(len(starts), np.int64)
    for k in range(len(chosen)):
        if chosen[k]:
            for i in range(starts[k + 1] - starts[k]):
                kept[begins[count] + i] = points[starts[k] + i]
            begins[count + 1], numbers[count], count = begins[count] + starts[k + 1] - starts[k], k, count + 1
    return kept[: begins[count]], begins[: count + 1], numbers[:count]


@compiled
def _normals(points: Points, starts: Ints, signed_areas: Floats) -> Array:
    normals = np.empty(len(points), np.complex64)
    for k in range(len(signed_areas)):
        ring = points[starts[k] : starts[k + 1]]
        for i in range(len(ring)):
            along = ring[i + 2 - len(ring)] - ring[i - 2] if len(ring) > 2 else 0j
            length = math.copysign(math.sqrt(squared(along)) + 1e-30, signed_areas[k])
            normals[starts[k] + i] = complex(along.imag / length, -along.real / length)
    return normals


def _with_enough_points(ring: Array) -> Array:
    """Later stages see only corners, so long sides get more of them."""
    sides = np.roll(ring, -1) - ring
    parts = np.ceil(np.abs(sides) * LEAST_POINTS / (np.abs(sides).sum() or 1) - 1e-6).clip(1).astype(int)
    shares = (np.arange(parts.sum()) - (parts.cumsum() - parts).repeat(parts)) / parts.repeat(parts)
    return np.asarray(ring.repeat(parts) + sides.repeat(parts) * shares)
