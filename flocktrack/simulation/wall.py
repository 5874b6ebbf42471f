"""A shiny wall beside the arena."""

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.simulation.paint import Canvas
from flocktrack.simulation.scene import Scene
from flocktrack.simulation.solids import Solids, bgr, in_space

BEARING = 12  # degrees beyond the camera's right, where the picture has room for it
SHINE = 0.7


class Wall:
    """`mirror` is how strongly each pixel reflects, out of 255."""

    def __init__(self, scene: Scene, canvas: Canvas) -> None:
        outward, radius = np.exp(1j * np.radians(scene.azimuth + BEARING)), scene.arena_radius
        self._normal, self._distance = in_space(outward), radius + 0.5 * scene.body_length
        foot = outward * (self._distance + 1j * radius * np.linspace(-1.0, 1.0, 20))
        height = min(1.5 * radius, 0.6 * canvas.camera.place[2])
        rim = canvas.project(np.concatenate([in_space(foot), in_space(foot[::-1], height)]))
        self.mirror = np.zeros(canvas.size[::-1], np.uint8)
        corners = np.c_[rim.real, rim.imag].round().astype(np.int32)
        cv2.fillPoly(self.mirror, [corners], round(255 * SHINE), cv2.LINE_AA)

    def build(self, ground: Array) -> None:
        """Put it into the picture of the ground, which it reflects too."""
        ground[:] = ground + (bgr("#7d8b94") - ground) * (0.8 * self.mirror[..., None] / 255) + 0.5

    def reflected(self, solids: Solids) -> Solids:
        solids = solids[solids.centres @ self._normal < self._distance]
        return solids.mapped(np.eye(3) - 2 * np.outer(self._normal, self._normal), 2 * self._distance * self._normal)
