"""The tag on top of the robot."""

import cv2
import numpy as np

from flocktrack.records.arrays import Array, as_pairs
from flocktrack.robot.tags import CELLS, pattern
from flocktrack.simulation.figures import robot_height
from flocktrack.simulation.paint import Canvas
from flocktrack.simulation.scene import Scene
from flocktrack.simulation.solids import in_space

PLATE = 0.7  # its side, as a share of the robot's diameter
INK, PAPER = 30, 235
FINE = 4  # it is drawn this many times finer than the picture, and then averaged
TEXELS = 16  # along a cell; the white margin is three quarters of one


def tag_height(scene: Scene) -> float:
    return robot_height(scene.robot_size * scene.body_length / 2) if scene.upright else scene.body_height


class TagPlate:
    """It is painted over the bodies, so an animal in front does not hide it; `Scene.marker_hidden` does."""

    def __init__(self, scene: Scene, marker: int, canvas: Canvas) -> None:
        cells = np.where(pattern(marker), PAPER, INK).astype(np.float32)
        face = np.pad(
            cv2.resize(cells, (CELLS * TEXELS,) * 2, interpolation=cv2.INTER_NEAREST),
            3 * TEXELS // 4,
            constant_values=PAPER,
        )
        self._face, self._canvas, self._height = np.dstack([face, np.ones_like(face)]), canvas, tag_height(scene)
        self._texels = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * len(face) - 0.5
        self._corners = PLATE * scene.robot_size * scene.body_length / 2 * np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])

    def paint(self, picture: Array, place: complex, heading: complex) -> None:
        corners = as_pairs(self._canvas.project(in_space(place + heading * self._corners, self._height)))
        low = np.maximum(corners.min(0) - 2, 0).astype(int)
        high = np.minimum(corners.max(0) + 3, self._canvas.size).astype(int)
        if (high <= low).any():
            return
        matrix = cv2.getPerspectiveTransform(self._texels, np.float32((corners - low + 0.5) * FINE - 0.5))
        fine = cv2.warpPerspective(self._face, matrix, ((high - low) * FINE).tolist())
        seen = cv2.resize(cv2.GaussianBlur(fine, None, 0.4 * FINE), (high - low).tolist(), interpolation=cv2.INTER_AREA)
        window = np.atleast_3d(picture[low[1] : high[1], low[0] : high[0]])
        window[:] = window * (1 - seen[..., 1:]) + seen[..., :1] + 0.5
