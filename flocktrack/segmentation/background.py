"""The ground without animals, and windows of a frame laid over it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.detections import Blob

EDGE_SLACK = 0.3  # of the step to a neighbouring pixel: what blur, compression and a trace of sway do to an edge
GRAIN = 4.0  # grey levels between neighbouring pixels that mean nothing
SQUARE = np.ones((3, 3), np.uint8)

Box = tuple[int, int, int, int]  # left, top, right, bottom


class Patch(NamedTuple):
    """A window of a frame, steadied and brought to the background's light, beside the background itself."""

    left: int
    top: int
    seen: Array
    ground: Array
    upper: Array  # the lightest and darkest that bare ground can look, noise aside
    lower: Array
    white: float = 255.0  # where the camera clips, in this light

    @property
    def window(self) -> tuple[slice, slice]:
        """Its place in a whole picture."""
        height, width = self.seen.shape
        return np.s_[self.top : self.top + height, self.left : self.left + width]

    def holds(self, blob: Blob) -> bool:
        height, width = self.seen.shape
        return 0 <= blob.box[0] - self.left < width and 0 <= blob.box[1] - self.top < height

    def crop(self, left: int, top: int, right: int, bottom: int) -> "Patch":
        left, top = max(left, self.left), max(top, self.top)
        window = np.s_[top - self.top : bottom - self.top, left - self.left : right - self.left]
        seen, ground, upper, lower = (picture[window] for picture in (self.seen, self.ground, self.upper, self.lower))
        return Patch(left, top, seen, ground, upper, lower, self.white)

    def fill(self, contours: Sequence[Array]) -> Array:
        mask = np.zeros(self.seen.shape, np.uint8)
        return cv2.drawContours(mask, contours, -1, 255, cv2.FILLED, offset=(-self.left, -self.top))

    def mask(self, blobs: Sequence[Blob]) -> Array:
        return self.fill([blob.contour for blob in blobs])

    def under(self, blob: Blob, picture: Array) -> Array:
        """The part of a picture of this window that is in a blob's box."""
        x, y, width, height = blob.box
        return picture[y - self.top : y - self.top + height, x - self.left : x - self.left + width]

    def along(self, contour: Array, picture: Array) -> Array:
        """The values of a picture of this window at the points of a contour."""
        return picture[contour[:, 0, 1] - self.top, contour[:, 0, 0] - self.left]

    def sharpness(self, blobs: Sequence[Blob]) -> Array:
        """For each blob, how much sharper its outline is in the frame than in the background.

        Well above 1 it is a body. Well below, it is a ghost: the background holds a body that has gone.
        """
        points = np.concatenate([blob.contour for blob in blobs])
        starts = np.cumsum([0, *(len(blob.contour) for blob in blobs[:-1])])
        seen, ground = (
            np.add.reduceat(self.along(points, cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, SQUARE)) + GRAIN, starts)
            for picture in (self.seen, self.ground)
        )
        return seen / ground


class Background:
    def __init__(self, picture: Array) -> None:
        self.picture = picture.copy()
        self._upper, self._lower = np.empty_like(self.picture), np.empty_like(self.picture)
        self._bound(np.s_[:, :])

    def patch(self, left: int, top: int, seen: Array, white: float = 255.0) -> Patch:
        window = np.s_[top : top + seen.shape[0], left : left + seen.shape[1]]
        return Patch(left, top, seen, self.picture[window], self._upper[window], self._lower[window], white)

    def absorb(self, patch: Patch, mask: Array, share: float = 1.0) -> None:
        """Blend the masked pixels of a patch into the background."""
        np.copyto(patch.ground, cv2.copyTo(_mix(patch.ground, patch.seen, share), mask, patch.ground.copy()))
        self._bound(patch.window)

    def _bound(self, window: tuple[slice, slice]) -> None:
        ground = self.picture[window]
        self._upper[window] = _mix(ground, cv2.dilate(ground, SQUARE), EDGE_SLACK)
        self._lower[window] = _mix(ground, cv2.erode(ground, SQUARE), EDGE_SLACK)


def _mix(base: Array, other: Array, share: float) -> Array:
    return cv2.addWeighted(base, 1 - share, other, share, 0)


def median(pictures: Sequence[Array]) -> Array:
    """Pixel by pixel. Sorting whole strips by minimum and maximum is twenty times as fast as numpy.median."""
    result = np.empty_like(pictures[0])
    for top in range(0, len(result), 32):
        strips = [picture[top : top + 32] for picture in pictures]
        lowest = strips[0]
        for _ in range(len(pictures) // 2 + 1):  # each pass takes out the lowest that is left
            lowest = strips.pop()
            for i, strip in enumerate(strips):
                lowest, strips[i] = cv2.min(lowest, strip), cv2.max(lowest, strip)
        result[top : top + 32] = lowest
    return result
