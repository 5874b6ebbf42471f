"""A pinhole camera with radial distortion. Points on the ground and in the picture are complex numbers, x + iy."""

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.simulation.solids import in_space, on_ground

FILL = 0.94  # of the picture, by the arena


class SimulatedCamera:
    def __init__(
        self, size: tuple[int, int], radius: float, tilt: float, azimuth: float, distance: float, zoom: float, k1: float
    ) -> None:
        self.k1, self.k2 = k1, k1 * k1  # this k2 keeps the distortion from folding back on itself
        self.centre = complex(size[0] - 1, size[1] - 1) / 2
        lean, turn = np.radians(tilt), np.radians(azimuth)
        self._right = np.array([np.cos(turn), np.sin(turn), 0])
        away, up = np.array([-np.sin(turn), np.cos(turn), 0]), np.array([0, 0, 1])
        self.place = distance * radius * (np.cos(lean) * up - np.sin(lean) * away)
        # Aim midway between the near and the far rim, so that the arena is in the middle of the picture.
        sights = [side * radius * away - self.place for side in (-1, 1)]
        ahead = np.sum([sight / np.linalg.norm(sight) for sight in sights], axis=0)
        self.ahead = ahead / np.linalg.norm(ahead)
        self._down = np.cross(self.ahead, self._right)
        rim = self._through_lens(radius * np.exp(1j * np.linspace(0, 2 * np.pi, 90)), 0)
        self.focal = float(zoom * FILL / 2 * min(size[0] / abs(rim.real).max(), size[1] / abs(rim.imag).max()))

    def project(self, ground: Array, height: Array | float = 0.0) -> Array:
        return self.centre + self.focal * self._through_lens(ground, height)

    def ground_under(self, pixels: Array) -> Array:
        """The inverse of `project`. Above the horizon there is only very distant ground."""
        bent = (pixels - self.centre) / self.focal
        radii = np.linspace(1e-6, 4, 4000)
        ideal = bent / np.interp(abs(bent), radii * self._swelling(radii), self._swelling(radii))
        rays = ideal.real[..., None] * self._right + ideal.imag[..., None] * self._down + self.ahead
        spots = self.place + rays * (self.place[2] / np.maximum(-rays[..., 2:], 0.02))
        return on_ground(spots)

    def moved(self, drift: complex, climb: float, turn: float) -> Array:
        """The homography from this camera's picture of the ground to that after a move, apart from distortion.

        It drifts by so many metres, climbs by a share of its height, and turns by so many radians about the vertical.
        """
        lens = np.array([[self.focal, 0, self.centre.real], [0, self.focal, self.centre.imag], [0, 0, 1]])
        to_picture = lens @ np.array([self._right, self._down, self.ahead])
        shift = np.eye(3) + np.outer(in_space(np.array(drift / self.place[2]), climb), [0, 0, 1])
        turned = in_space(np.exp(1j * turn) * np.array([1, 1j, 0]), np.array([0, 0, 1]))
        return to_picture @ turned @ shift @ np.linalg.inv(to_picture)

    def _through_lens(self, ground: Array, height: Array | float) -> Array:
        sights = in_space(ground, height) - self.place
        ideal = (sights @ self._right + 1j * (sights @ self._down)) / (sights @ self.ahead)
        return ideal * self._swelling(abs(ideal))

    def _swelling(self, radius: Array) -> Array:
        return 1 + self.k1 * radius**2 + self.k2 * radius**4
