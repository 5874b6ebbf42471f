"""The one shape that everything is built of: an ellipsoid, which may be swept along a line.

Unswept it is a trunk or a head, a swept ball is a limb, and a swept disc is a cylinder.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from flocktrack.records.arrays import Array

Triple = tuple[float, float, float]
THIN = 1e-3  # the half height of a flat shape, as a share of its half length


@dataclass(frozen=True)
class Solids:
    """One row a solid. Lengths are metres, with z upwards."""

    centres: Array  # (n, 3)
    axes: Array  # (n, 3, 3): the three half axes
    sweeps: Array  # (n, 3): the ellipsoid slides this far to either side of the centre
    colours: Array  # (n, 2, 3): BGR of the surface and of its patches
    patterns: Array  # each number lays the patches out differently
    strides: Array  # how far the end that `sweeps` points to swings forward in a step

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def mapped(self, matrix: Array, shift: Array | float = 0.0) -> Self:
        """With each point p moved to p @ matrix + shift. Either may be given for all solids or for each."""
        centres, sweeps = (np.stack([self.centres, self.sweeps], 1) @ matrix).swapaxes(0, 1)
        return replace(self, centres=centres + shift, axes=self.axes @ matrix, sweeps=sweeps)

    def scaled(self, factor: float) -> Self:
        return replace(self.mapped(factor * np.eye(3)), strides=factor * self.strides)

    def placed(self, places: Array, headings: Array) -> Self:
        """With each one's origin at a place on the ground and its x axis along a heading; both are complex."""
        turns = np.stack([in_space(headings), in_space(1j * headings), in_space(0 * headings, 1)], 1)
        return self.mapped(turns, in_space(places))

    def stepping(self, swings: Array) -> Self:
        """With each limb swung by a share of its stride, from -1 to 1."""
        half = in_space(self.strides * swings / 2)
        return replace(self, centres=self.centres + half, sweeps=self.sweeps + half)


def ellipsoid(
    centre: Triple, half_axes: Triple, colour: Array, patches: Array | None = None, pattern: float = 0.0
) -> Solids:
    colours = np.array([[colour, colour if patches is None else patches]], np.float32)
    axes = np.diag(half_axes)[None].astype(float)
    return Solids(np.array([centre], float), axes, np.zeros((1, 3)), colours, np.array([pattern]), np.zeros(1))


def limb(start: Triple, end: Triple, radius: float, colour: Array, stride: float = 0.0) -> Solids:
    ends, ball = np.array([[start], [end]]), ellipsoid(start, (radius, radius, radius), colour)
    return replace(ball, centres=ends.mean(0), sweeps=(ends[1] - ends[0]) / 2, strides=np.array([stride]))


def cylinder(radius: float, bottom: float, top: float, colour: Array) -> Solids:
    """Upright, with slightly rounded edges."""
    disc = ellipsoid((0, 0, (bottom + top) / 2), (radius, radius, rounding := 0.06 * radius), colour)
    return replace(disc, sweeps=np.array([[0, 0, (top - bottom) / 2 - rounding]]))


def flat_ellipse(ahead: float, height: float, half_length: float, half_width: float, tone: float) -> Solids:
    return ellipsoid((ahead, 0, height), (half_length, half_width, THIN * half_length), np.full(3, tone))


def in_space(ground: Array, height: Array | float = 0.0) -> Array:
    """Complex points on the ground as (..., 3) points."""
    points = np.empty((*np.shape(ground), 3))
    points[..., 0], points[..., 1], points[..., 2] = ground.real, ground.imag, height
    return points


def on_ground(points: Array) -> Array:
    """The inverse of `in_space`."""
    return points[..., 0] + 1j * points[..., 1]


def bgr(colour: str) -> Array:
    """From "#rrggbb"."""
    return np.array(list(bytes.fromhex(colour[1:]))[::-1], np.float32)
