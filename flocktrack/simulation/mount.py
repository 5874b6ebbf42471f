"""How the camera moves: on a pole that sways or is knocked, or under a drone."""

from math import ceil

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.simulation.scene import Scene

HOVER_RATES = np.array([0.083, 0.061, 0.047, 0.071])  # cycles a second: east, north, up and turning


class Mount:
    """`margin` is how many pixels beyond the resting picture the camera ever looks."""

    def __init__(self, scene: Scene, phases: Array) -> None:
        self._scene, self._camera, self._phases = scene, scene.camera, phases
        self.margin = ceil(2 * scene.sway + (max(map(abs, scene.knock[1:])) if scene.knock else 0))
        if scene.hover:
            corners = np.array([[[0, 0], [1, 0], [0, 1], [1, 1]]], float) * scene.size
            views = [np.linalg.inv(self.hovering(moment)) for moment in np.arange(0, scene.moments()[-1] + 1, 0.5)]
            self.margin += 2 + ceil(max(abs(cv2.perspectiveTransform(corners, view) - corners).max() for view in views))

    def view(self, canvas: Array, moment: float) -> Array:
        """The picture that the camera takes of a canvas with that margin."""
        scene = self._scene
        if scene.hover:
            matrix = self.hovering(moment) @ np.vstack([self._shake(moment), [0, 0, 1]])
            return cv2.warpPerspective(canvas, matrix, scene.size, borderMode=cv2.BORDER_REPLICATE)
        return cv2.warpAffine(canvas, self._shake(moment), scene.size) if self.margin else canvas

    def hovering(self, moment: float) -> Array:
        """The homography from the drone's first picture of the ground to that at `moment`."""
        scene, phases = self._scene, self._phases[:4]
        east, north, up, turn = scene.hover * (np.sin(2 * np.pi * HOVER_RATES * moment + phases) - np.sin(phases)) / 1.5
        return self._camera.moved(2 * scene.arena_radius * complex(east, north), up, turn)

    def _shake(self, moment: float) -> Array:
        """The 2 x 3 map from the canvas to the picture of a camera that sways and may have been knocked."""
        scene = self._scene
        waves = np.sin(2 * np.pi * moment * np.array([0.45, 1.3, 0.6, 1.7, 0.8]) + self._phases[:5])
        shift = scene.sway * np.array([0.7 * waves[0] + 0.3 * waves[1], 0.5 * waves[2] + 0.2 * waves[3]])
        if scene.knock and moment >= scene.knock[0]:
            shift += scene.knock[1:]
        roll = np.degrees(0.25 * scene.sway * waves[4] / (scene.size[0] / 2))
        matrix = cv2.getRotationMatrix2D((scene.size[0] / 2 + self.margin, scene.size[1] / 2 + self.margin), roll, 1)
        matrix[:, 2] += shift - self.margin
        return matrix
