"""One picture of the footage."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.flags import Flag

TIME_LAPSE_S = 0.3  # between frames further apart than this, bodies can go anywhere
NEUTRAL = 128  # the chroma of grey

Chroma = tuple[Array, Array]


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture, upright and with square pixels.

    `grey` is its brightness, as (height, width) uint8. `chroma` is its Cb and Cr as video holds them: uint8, half as
    wide and high (rounded up), and spanning as much as `levels` do. Each may be a read-only, padded view.
    """

    index: int
    time_s: float
    grey: Array = field(repr=False)
    flags: tuple[Flag, ...] = ()
    levels: tuple[int, int] = (0, 255)  # black and white; video mostly spans (16, 235)
    arrived: float | None = None  # time.monotonic() when a live frame came in
    # A recording lets the tracker look ahead: called with a count, this gives frames from all over it, in order.
    sample: Callable[[int], Sequence[Frame]] | None = field(default=None, repr=False)
    chroma: Chroma | None = field(default=None, repr=False)

    @classmethod
    def from_bgr(cls, index: int, time_s: float, picture: Array, **fields: Any) -> Self:
        """From (height, width, 3) uint8 in OpenCV's order: blue, green, red."""
        grey, chroma = split_colour(picture)
        return cls(index, time_s, grey, chroma=chroma, **fields)

    @property
    def unix_time_s(self) -> float:
        """The wall-clock time at which a live frame came in; NaN for any other."""
        return np.nan if self.arrived is None else time.time() - (time.monotonic() - self.arrived)

    def bgr(self) -> Array:
        """The picture for showing: (height, width, 3) uint8 in OpenCV's order, with black at 0 and white at 255."""
        (height, width), (black, white) = self.grey.shape, self.levels
        gain = 255 / (white - black)
        grey = cv2.addWeighted(self.grey, gain, self.grey, 0, -black * gain)
        if self.chroma is None:
            return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR))
        full = (cv2.addWeighted(plane, gain, plane, 0, NEUTRAL * (1 - gain)) for plane in self.chroma)
        blue, red = (cv2.resize(plane, None, fx=2, fy=2)[:height, :width] for plane in full)
        return np.asarray(cv2.cvtColor(cv2.merge([grey, red, blue]), cv2.COLOR_YCrCb2BGR))

    def copy(self) -> Self:
        """With pixels of its own, for keeping while the source uses its memory again."""
        chroma = self.chroma and (self.chroma[0].copy(), self.chroma[1].copy())
        return replace(self, grey=self.grey.copy(), chroma=chroma)


def split_colour(picture: Array) -> tuple[Array, Chroma | None]:
    """A grey or BGR picture of uint8 as a frame's `grey` and `chroma`."""
    if picture.ndim == 2:
        return picture, None
    grey, red, blue = cv2.split(cv2.cvtColor(picture, cv2.COLOR_BGR2YCrCb))
    return grey, (halved(blue), halved(red))


def halved(plane: Array) -> Array:
    """The means of squares of four pixels. An odd side has its last line repeated."""
    if any(odd := (plane.shape[0] % 2, plane.shape[1] % 2)):
        plane = cv2.copyMakeBorder(plane, 0, odd[0], 0, odd[1], cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
