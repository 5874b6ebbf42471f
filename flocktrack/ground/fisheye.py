"""Kannala and Brandt's fisheye model, in OpenCV's form: a ray at the angle t from the axis lands at the distance
f t (1 + k1 t^2 + k2 t^4 + k3 t^6 + k4 t^8) from the centre."""

import numpy as np

from flocktrack.records.arrays import Array

# Degrees from the axis. At 90, a pinhole's picture, on which the homography acts, has no place for a ray.
MAX_ANGLE = 85


def distance(angle: Array, terms: Array) -> Array:
    """How far from the picture's centre, in focal lengths, a ray lands that is `angle` radians off the axis."""
    return angle * np.polyval([*terms[::-1], 1], angle**2)


class Fisheye:
    """Maps (n, 2) points between the picture and that of a pinhole with the same 3 x 3 `camera`."""

    def __init__(self, camera: Array, terms: Array) -> None:
        self._centre, self._to_rays, self._terms = camera[:2, 2], np.linalg.inv(camera[:2, :2]).T, terms
        angles = np.radians(np.linspace(0, MAX_ANGLE, 2000))
        rising = np.logical_and.accumulate(np.diff(distance(angles, terms), prepend=-1) > 0)  # it may fold back
        self._angles, self._distances = angles[rising], distance(angles[rising], terms)

    def covers(self, points: Array) -> Array:
        return self._radii(points) < self._distances[-1]

    def remove(self, points: Array) -> Array:
        """Fisheye pixels to pinhole ones. Points that it does not cover land on the rim of those that it does."""
        radii = self._radii(points)
        return self._scaled(points, np.tan(np.interp(radii, self._distances, self._angles)) / radii)

    def apply(self, points: Array) -> Array:
        """The inverse of `remove`; NaN beyond what it covers."""
        angles = np.arctan(radii := self._radii(points))
        return self._scaled(points, np.where(angles <= self._angles[-1], distance(angles, self._terms) / radii, np.nan))

    def slopes(self, ideal: Array) -> Array:
        """(n, 2, 2): the Jacobian of `apply`."""
        steps = [self.apply(ideal + step) - self.apply(ideal - step) for step in np.eye(2) * 0.01]
        return np.nan_to_num(np.stack(steps, axis=2) / 0.02)

    def _radii(self, points: Array) -> Array:
        return np.maximum(np.hypot(*((points - self._centre) @ self._to_rays).T), 1e-9)

    def _scaled(self, points: Array, factors: Array) -> Array:
        return (self._centre + (points - self._centre) * factors[:, None]).astype(np.result_type(points, np.float32))
