"""Lens distortion."""

import cv2
import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.ground.fisheye import Fisheye
from flocktrack.records.arrays import Array
from flocktrack.settings.calibration import Lens, same_shape

TABLE_STEP = 8  # pixels; distortion is so smooth that interpolating over this is exact to 0.05
TABLE_MARGIN = 64
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-3)


def rescaling(made_for: tuple[int, int], size: tuple[int, int], what: str) -> Array:
    """The 3 x 3 map from a picture of one size to the same view at another."""
    across, down = size[0] / made_for[0], size[1] / made_for[1]
    if not same_shape(made_for, size):
        raise FlocktrackError(
            f"{what} was made for pictures of {made_for[0]} x {made_for[1]} (`image_size`), but these are "
            f"{size[0]} x {size[1]}, another shape. Calibrate again with this camera setting."
        )
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def undistort_points(points: Array, camera: Array, coefficients: Array) -> Array:
    """(n, 1, 2) pixels without distortion. It iterates further than OpenCV's default, which errs at wide angles."""
    undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # the one that takes criteria, in 4 and in 5
    return undistort(points, camera, coefficients, R=None, P=camera, criteria=_CRITERIA)


class Distortion:
    """Maps (n, 2) points between the picture and what an ideal pinhole camera would see."""

    def __init__(self, lens: Lens, made_for: tuple[int, int], size: tuple[int, int]) -> None:
        self.camera = rescaling(lens.image_size or made_for, size, "the lens") @ np.array(lens.camera_matrix)
        self._coefficients = np.array(lens.distortion)
        self._table = None
        self._fisheye = Fisheye(self.camera, self._coefficients) if lens.model == "fisheye" else None
        # Undistorting is iterative, so do it once for a grid and look corrections up.
        if self._coefficients.any() and not self._fisheye:
            axes = (np.arange(-TABLE_MARGIN, side + TABLE_MARGIN, TABLE_STEP, dtype=np.float32) for side in size)
            grid = np.dstack(np.meshgrid(*axes))
            ideal = undistort_points(grid.reshape(-1, 1, 2), self.camera, self._coefficients)
            self._table = ideal.reshape(grid.shape) - grid
            self._bounds = ideal.min((0, 1)), ideal.max((0, 1))

    def covers(self, points: Array) -> Array:
        """Which of these pixels can be measured: not those at the very rim of a fisheye's view."""
        return self._fisheye.covers(points) if self._fisheye else np.ones(len(points), bool)

    def slopes(self, ideal: Array) -> Array | None:
        """(n, 2, 2): how small steps at these ideal points look in the picture. None if they look much the same."""
        return self._fisheye.slopes(ideal) if self._fisheye else None

    def remove(self, points: Array) -> Array:
        if self._fisheye:
            return self._fisheye.remove(points)
        if self._table is None or not len(points):
            return points
        if len(points) > 32000:  # more than remap takes at a time
            return np.concatenate([self.remove(half) for half in np.array_split(points, 2)])
        cells = ((points + TABLE_MARGIN) * (1 / TABLE_STEP)).astype(np.float32, copy=False)[None]
        return points + cv2.remap(self._table, cells, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)[0]

    def apply(self, points: Array) -> Array:
        """The inverse of `remove`; NaN far outside the picture, where the polynomial folds back into it."""
        if self._fisheye:
            return self._fisheye.apply(points)
        if self._table is None or not len(points):
            return points
        rays = np.c_[points, np.ones(len(points))] @ np.linalg.inv(self.camera).T
        bent = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), self.camera, self._coefficients)[0].reshape(-1, 2)
        low, high = self._bounds
        return np.where(((points >= low) & (points <= high)).all(1, keepdims=True), bent, np.nan)
