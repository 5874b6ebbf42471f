"""A few small patches of well-textured ground, which show cheaply whether the camera or the light has changed."""

import cv2
import numpy as np

from flocktrack.records.arrays import Array, as_pairs
from flocktrack.segmentation.pose import AT_REST, Pose

SIDE = 12  # samples
COLUMNS, ROWS = 6, 4  # one patch from each part of the picture
MARGIN = 0.02  # of the picture's longer side


class Probes:
    def __init__(self, picture: Array) -> None:
        self.step = max(1, round(max(picture.shape) / 1300))  # pixels between samples
        self.centres = _textured_spots(picture, 2 * self.step if min(picture.shape) > 64 * self.step else 1)
        offsets = (np.arange(SIDE) - SIDE // 2) * self.step
        grid = self.centres[:, None, None] + offsets + 1j * offsets[:, None]
        self._grid = grid.reshape(-1).astype(np.complex64)
        self._at_rest = as_pairs(self._grid).astype(np.int16).reshape(-1, SIDE**2, 2)

    def read(self, grey: Array, pose: Pose) -> Array:
        """The patches, one a row."""
        if pose is AT_REST:
            return cv2.remap(grey, self._at_rest, None, cv2.INTER_NEAREST)
        places = as_pairs(self._grid * pose.turn + pose.shift)
        return cv2.remap(grey, places.reshape(-1, SIDE**2, 2), None, cv2.INTER_LINEAR)


def _textured_spots(picture: Array, shrink: int) -> Array:
    """In each part of the picture, the centre of the patch whose texture best fixes a shift in both directions."""
    small = cv2.resize(picture, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    margin = min(4 + int(MARGIN * max(small.shape) / 2), min(small.shape) // 4)
    texture = cv2.cornerMinEigenVal(small, SIDE // 2 - 1)[margin:-margin, margin:-margin]
    height, width = texture.shape[0] // ROWS, texture.shape[1] // COLUMNS
    spots = []
    for top in range(0, ROWS * height, height):
        for left in range(0, COLUMNS * width, width):
            x, y = cv2.minMaxLoc(texture[top : top + height, left : left + width])[3]
            spots.append(complex(left + x + margin, top + y + margin) * shrink)
    return np.array(spots)
