"""Where the camera points, compared with the view that the background shows."""

from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.segmentation.background import Box

SETTLING_S = 20.0


class Pose(NamedTuple):
    """The point z = x + iy of the background is seen at turn * z + shift."""

    turn: complex = 1 + 0j
    shift: complex = 0j

    def apply(self, point: complex) -> complex:
        return self.turn * point + self.shift

    def crop(self, grey: Array, box: Box) -> Array:
        left, top, right, bottom = box
        if self is AT_REST:
            return grey[top:bottom, left:right]
        return self.sample(grey, complex(left, top), (right - left, bottom - top))

    def sample(self, grey: Array, corner: complex, size: tuple[int, int], step: int = 1) -> Array:
        """A window of the picture, moved back onto the background, taking every `step`th pixel."""
        along, start = self.turn * step, self.apply(corner)
        matrix = np.array(((along.real, -along.imag, start.real), (along.imag, along.real, start.imag)))
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if self is AT_REST else cv2.INTER_LINEAR)
        return cv2.warpAffine(grey, matrix, size, None, flags, cv2.BORDER_REPLICATE)

    def cells(self, grey: Array, cell: int, spot: complex | None = None) -> Array:
        """One pixel from each square of `cell` pixels a side: the one at `spot` in it, or in its middle."""
        height, width = grey.shape
        spot = cell // 2 * (1 + 1j) if spot is None else spot
        return self.sample(grey, spot, (-(-width // cell), -(-height // cell)), cell)


AT_REST = Pose()


class Rest:
    """Where the camera rests, as seen from the background's view.

    A camera that starts still rests right there, whatever knocks it later. One that sways rests at its mean
    position; frames sampled at even intervals can beat with the sway, so the mean is taken over running frames.
    """

    def __init__(self, swaying: bool) -> None:
        self.offset = 0j
        self._frames, self._until = 0, np.inf if swaying else -np.inf

    def update(self, displacement: complex, time_s: float) -> None:
        self._until = min(self._until, time_s + SETTLING_S)
        if time_s < self._until:
            self._frames += 1
            self.offset += (displacement - self.offset) / self._frames
