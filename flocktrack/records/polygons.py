"""Many polygons at once, and their measures."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self

import cv2
import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array, as_complex, as_pairs


class Polygons:
    """Closed polygons in one array, so that a frame's hundreds are measured in a few calls.

    `points` holds the corners of each in turn as complex64, x + iy; `starts` says where each begins, and then how many
    points there are. Either winding will do. Each measure has one value a polygon, and is worked out when first used.
    """

    def __init__(self, points: Array, starts: Array) -> None:
        self.points, self.starts = points, starts
        self.sizes = starts[1:] - starts[:-1]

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
        return len(self.sizes)

    def __getitem__(self, number: int) -> Array:
        return self.points[self.starts[number] : self.starts[number + 1]]

    def __iter__(self) -> Iterator[Array]:
        return (self.points[start:end] for start, end in pairwise(self.starts.tolist()))

    def select(self, chosen: Array) -> "Polygons":
        """Those for which `chosen` is true, with the measures that are known already."""
        kept = Polygons(self.points[chosen.repeat(self.sizes)], np.append(0, self.sizes[chosen].cumsum()))
        vars(kept).update({name: vars(self)[name][chosen] for name in _PER_POLYGON if name in vars(self)})
        return kept

    def moved(self, points: Array) -> "Polygons":
        """The same polygons, with their corners at `points`."""
        return Polygons(points, self.starts)

    def total(self, values: Array) -> Array:
        """From one value a point to their sum for each polygon."""
        return np.add.reduceat(values, self.starts[:-1]) if len(self) else values

    def ahead(self, steps: int = 1) -> Array:
        """For each point, the one that many further round its polygon."""
        first, sizes = self.starts[:-1].repeat(self.sizes), self.sizes.repeat(self.sizes)
        return np.asarray(self.points[(np.arange(steps, len(first) + steps) - first) % sizes + first])

    @cached_property
    def _fans(self) -> tuple[Array, Array, Array]:
        """Each side's two ends as seen from its polygon's first point, and twice the signed area of that triangle."""
        start = self.points - self.points[self.starts[:-1]].repeat(self.sizes)
        end = np.concatenate((start[1:], start[:1]))  # a first point is zero, so this closes every polygon
        return start, end, (start.conj() * end).imag

    @cached_property
    def signed_areas(self) -> Array:
        return self.total(self._fans[2]) * 0.5 + 1e-30

    @cached_property
    def areas(self) -> Array:
        return np.abs(self.signed_areas)

    @cached_property
    def centres(self) -> Array:
        start, end, fans = self._fans
        return self.points[self.starts[:-1]] + self.total((start + end) * fans) / (6 * self.signed_areas)

    @cached_property
    def radii(self) -> Array:
        """From each centre to the furthest corner."""
        reach = np.abs(self.points - self.centres.repeat(self.sizes))
        return np.maximum.reduceat(reach, self.starts[:-1]) if len(self) else reach

    @cached_property
    def moments(self) -> Array:
        """(n, 2) central second moments over the area: xx + yy, and the complex xx - yy + 2i xy."""
        start, end, fans = self._fans
        centres, both = self.centres - self.points[self.starts[:-1]], start + end
        size = self.total((np.abs(both) ** 2 - (start.conj() * end).real) * fans) / (12 * self.signed_areas)
        stretch = self.total((both * both - start * end) * fans) / (12 * self.signed_areas)
        return np.column_stack([size - np.abs(centres) ** 2, stretch - centres * centres])

    @cached_property
    def axes(self) -> Array:
        """(n, 2) length and width of the ellipses with those moments."""
        return ellipse_axes(self.moments)

    @cached_property
    def compactness(self) -> Array:
        """Area over that of that ellipse: 1 for an ellipse, 0.95 for a rectangle, and less for merged bodies."""
        return np.minimum(self.areas / (np.pi / 4 * self.axes[:, 0] * self.axes[:, 1] + 1e-30), 1)

    def convexity(self, number: int) -> float:
        """One polygon's share of its convex hull."""
        return float(self.areas[number] / max(cv2.contourArea(cv2.convexHull(as_pairs(self[number]))), 1e-30))

    def normals(self) -> Array:
        """The outward unit normal at each point, taken over five points to even out the pixels' steps."""
        along = (self.ahead(2) - self.ahead(-2)) * (-1j * np.sign(self.signed_areas)).repeat(self.sizes)
        return np.asarray(along / (np.abs(along) + 1e-30))

    def distances(self, point: complex) -> Array:
        """From `point` to the nearest corner of each polygon."""
        apart = np.abs(self.points - point)
        return np.minimum.reduceat(apart, self.starts[:-1]) if len(self) else apart


_PER_POLYGON = ("signed_areas", "areas", "centres", "radii", "moments", "axes", "compactness")
LEAST_POINTS = 24


def ellipse_axes(moments: Array) -> Array:
    """(..., 2) length and width from (..., 2) `Polygons.moments`."""
    size, stretch = moments[..., :1].real, np.abs(moments[..., 1:])
    return np.sqrt(8 * np.maximum(size + stretch * np.array([1, -1], np.float32), 0))


def _with_enough_points(ring: Array) -> Array:
    """Later stages see only corners, so long sides get more of them."""
    sides = np.roll(ring, -1) - ring
    parts = np.ceil(np.abs(sides) * LEAST_POINTS / (np.abs(sides).sum() or 1) - 1e-6).clip(1).astype(int)
    shares = (np.arange(parts.sum()) - (parts.cumsum() - parts).repeat(parts)) / parts.repeat(parts)
    return np.asarray(ring.repeat(parts) + sides.repeat(parts) * shares)
