"""Bringing pictures of any depth and range to one 8-bit scale."""

from collections.abc import Iterable
from typing import Self

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.frame import NEUTRAL, Frame, split_colour

FULL, LIMITED = (0, 255), (16, 235)


class Window(tuple[int, int]):
    """The levels of deep footage: (0, 255), along with the raw values that those stand for."""

    low: float
    high: float

    @classmethod
    def measure(cls, pictures: Iterable[Array]) -> Self:
        """The window of raw values that these deep pictures use.

        Cameras put 10 to 14 bits in 16-bit files, and thermal ones use a narrow band far above zero.
        """
        extremes = np.array([np.quantile(picture[::2, ::2], (1e-4, 1 - 1e-4)) for picture in pictures])
        darkest, brightest = float(extremes.min()), float(extremes.max())
        window = cls(FULL)
        window.low, window.high = 0.0, 2.0 ** np.ceil(np.log2(max(brightest, 1e-6) * (1 + 1e-6)))
        span = brightest - darkest
        if 0 < 8 * span < window.high and brightest > 255:
            margin = max(span, (256 - span) / 2)  # room for what the samples missed
            window.low, window.high = darkest - margin, brightest + margin
        return window

    def apply(self, picture: Array) -> Array:
        gain = 256 / (self.high - self.low)
        return rescale(picture, gain, -gain * self.low)


def rescale(picture: Array, gain: float, offset: float = 0) -> Array:
    return cv2.addWeighted(picture, gain, picture, 0, offset, dtype=cv2.CV_8U)


def match_levels(still: Array, levels: tuple[int, int]) -> Frame:
    """A grey or BGR picture of any depth, as a frame with these levels."""
    if still.dtype != np.uint8:
        same_camera = isinstance(levels, Window) and levels.low <= np.median(still) <= levels.high
        still = (levels if same_camera and isinstance(levels, Window) else Window.measure([still])).apply(still)
    black, white = levels
    (grey, chroma), gain = split_colour(still), (white - black) / 255
    if chroma:
        chroma = rescale(chroma[0], gain, NEUTRAL * (1 - gain)), rescale(chroma[1], gain, NEUTRAL * (1 - gain))
    return Frame(0, 0.0, rescale(grey, gain, black), levels=levels, chroma=chroma)
