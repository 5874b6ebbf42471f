"""Frames that only repeat the last picture, as padded footage and a frozen camera give."""

from collections import deque
from collections.abc import Sequence
from statistics import median

import cv2

from flocktrack.detection.blobs import Blob
from flocktrack.records.arrays import Array
from flocktrack.records.frame import Frame

FAINT = 0.25  # of the usual change between frames; compression alters a repeat by less than this
CHANGED = 8  # grey levels


class Repeats:
    """Compares the pixels round the largest body. A repeat is a frame in which its movement stops dead."""

    def __init__(self) -> None:
        self._window: tuple[slice, slice] | None = None
        self._pixels: Array | None = None
        self._changes: deque[float] = deque(maxlen=3)
        self._change: float | None = None

    def is_repeat(self, frame: Frame) -> bool:
        if self._window is None:
            return False
        difference = cv2.absdiff(frame.grey[self._window], self._pixels)
        self._change = change = cv2.norm(difference, cv2.NORM_L2SQR) / difference.size
        if DEBUG:
            print(frame.index, round(change, 1), end="; ")
        return bool(self._changes) and change < FAINT**2 * median(self._changes)

    def watch(self, frame: Frame, blobs: Sequence[Blob], scale: int) -> None:
        """Remember a frame that is no repeat."""
        if self._change is not None:
            self._changes.append(self._change)
        self._window = self._change = None
        if blobs:
            left, top, right, bottom = zip(*(blob.box for blob in blobs), strict=True)
            self._window = slice(min(top) * scale, max(bottom) * scale), slice(min(left) * scale, max(right) * scale)
            self._pixels = frame.grey[self._window].copy()


DEBUG = False
