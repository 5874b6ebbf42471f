"""Frames that only repeat the last picture, as padded footage and a frozen camera give."""

from collections import deque
from collections.abc import Sequence

import cv2

from flocktrack.detection.blobs import Blob
from flocktrack.records.arrays import Array
from flocktrack.records.frame import Frame

# The most by which compression alters a repeat: as a mean square of grey levels, and as a share of a true change.
FAINT, FAINT_SHARE = 12.0, 0.04


class Repeats:
    """Compares the pixels round the bodies. In a repeat their movement stops dead, and so does the sensor's noise."""

    def __init__(self) -> None:
        self._window: tuple[slice, slice] | None = None
        self._pixels: Array | None = None
        self._changes: deque[float] = deque([0.0], maxlen=6)

    def is_repeat(self, frame: Frame) -> bool:
        if self._window is None or self._pixels is None:
            return False
        change = cv2.norm(frame.grey[self._window], self._pixels, cv2.NORM_L2SQR) / self._pixels.size
        if change < min(FAINT, FAINT_SHARE * max(self._changes)):
            return True
        self._changes.append(change)
        self._window = None
        return False

    def watch(self, frame: Frame, blobs: Sequence[Blob], scale: int) -> None:
        """Remember a frame that is no repeat."""
        if blobs:
            left, top, right, bottom = zip(*(blob.box for blob in blobs), strict=True)
            step = min(2 + (max(bottom) - min(top)) // 100, 5) * scale  # a few rows of each body will do
            self._window = (
                slice(min(top) * scale, max(bottom) * scale, step),
                slice(min(left) * scale, max(right) * scale),
            )
            self._pixels = frame.grey[self._window].copy()
