"""The plane on which everything is measured."""

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.ground.camera import locate_camera
from flocktrack.ground.homography import fit_homography, transform
from flocktrack.ground.lens import Distortion, rescaling
from flocktrack.records.arrays import Array
from flocktrack.settings.calibration import Calibration
from flocktrack.storage.runfile import Handedness

MAX_MARKS = 200


class Ground:
    """Maps (n, 2) points between a picture of `size` (width, height) and the world; without a calibration, as is.

    Local coordinates are world coordinates less `origin`. They stay small, so float32 holds them even where the
    world is a survey grid in the millions.
    """

    def __init__(
        self,
        calibration: Calibration | None,
        size: tuple[int, int],
        body_height: float = 0.0,
        name: str = "calibration",
    ) -> None:
        self.size, self.calibrated = size, calibration is not None
        self.unit = calibration.unit if calibration else "px"
        self.origin = np.zeros(2)
        self._matrix = np.eye(3)
        self._lens: Distortion | None = None
        try:
            if calibration:
                self._calibrate(calibration)
        except FlocktrackError as error:
            raise FlocktrackError(f"{name}: {error}") from None
        self.body_height, self.camera = body_height, None
        if calibration:
            self.camera = locate_camera(self._matrix, size, self._lens.camera if self._lens else None)
            self._matrix = self.camera.raising(body_height) @ self._matrix
        elif body_height:
            raise FlocktrackError(
                "`body_height` needs a `calibration`. Run `flocktrack calibrate ground`, or remove it."
            )
        self._determinant = float(np.linalg.det(self._matrix))
        self.handedness: Handedness = "right" if self._determinant < 0 else "left"

    def _calibrate(self, calibration: Calibration) -> None:
        scaling = rescaling(calibration.image_size, self.size, "it")
        if calibration.lens:
            self._lens = Distortion(calibration.lens, calibration.image_size, self.size)
        if len(calibration.points) > MAX_MARKS:
            raise FlocktrackError(f"more than the limit of {MAX_MARKS} marks. Keep fewer, spread over the arena.")
        if calibration.points:
            clicked = transform(scaling, np.array([mark.image for mark in calibration.points]))
            image = self._ideal(clicked)
            world = np.array([mark.world for mark in calibration.points])
            if np.ptp(world, axis=0).max() < 0.02 and 1 < np.abs(world).max() <= 180:
                raise FlocktrackError("the marks look like latitude and longitude. Convert them to metres, as in UTM.")
            names = [mark.name or str(i) for i, mark in enumerate(calibration.points, 1)]
            if self._lens and not (covered := self._lens.covers(clicked)).all():
                raise FlocktrackError(
                    f"mark {names[covered.argmin()]} is too near the rim of the fisheye's view. Use one further in."
                )
            slopes = self._lens.slopes(image) if self._lens else None
            self.origin, on_ground = world.mean(0), image.mean(0)
            self._matrix = fit_homography(image, world - self.origin, names, float(np.hypot(*self.size)), slopes)
        else:
            matrix = np.array(calibration.homography) @ np.linalg.inv(scaling)
            on_ground = np.array(self.size) * (0.5, 0.75)  # the horizon, if in view, is above this
            self.origin = transform(matrix, on_ground[None])[0]
            self._matrix = np.array([[1, 0, -self.origin[0]], [0, 1, -self.origin[1]], [0, 0, 1]]) @ matrix
            if np.linalg.matrix_rank(self._matrix) < 3:
                raise FlocktrackError("`homography` flattens the picture to a line. Check its nine numbers.")
        self._matrix /= self._matrix[2] @ (*on_ground, 1)  # the third coordinate is now positive below the horizon

    def _ideal(self, pixels: Array) -> Array:
        return self._lens.remove(pixels) if self._lens else pixels

    def to_local(self, pixels: Array) -> Array:
        """Float pixels to local coordinates of the same dtype."""
        return transform(self._matrix, self._ideal(pixels))

    def to_world(self, pixels: Array) -> Array:
        return self.to_local(np.asarray(pixels, float)) + self.origin

    def to_image(self, world: Array) -> Array:
        """World points to pixels; NaN for those behind the camera."""
        rays = np.c_[np.asarray(world, float) - self.origin, np.ones(len(world))] @ np.linalg.inv(self._matrix).T
        pixels = rays[:, :2] / np.where(rays[:, 2:] > 0, rays[:, 2:], np.nan)
        return self._lens.apply(pixels) if self._lens else pixels

    def sights(self, points: Array) -> Array:
        """For complex local points, how far the line of sight moves over the ground as it comes down by one unit."""
        assert self.camera
        return np.asarray((points - self.camera.foot) * (1 / (self.camera.height - self.body_height)))

    def below_horizon(self, pixels: Array) -> Array:
        below = self._ideal(pixels) @ self._matrix[2, :2] + self._matrix[2, 2] > 0.02
        return below & self._lens.covers(pixels) if self._lens else below
