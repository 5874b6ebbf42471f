"""Drawing on a frame's planes as video holds them. Going through BGR and back took longer than encoding."""

from collections.abc import Callable
from functools import cache

import av
import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.frame import NEUTRAL, Frame
from flocktrack.sources.levels import LIMITED

CHROMA_SPAN = 224  # in video
SHIFT = 4  # OpenCV draws between pixels when given sixteenths

Colour = tuple[int, int, int]  # blue, green and red


class Canvas:
    """A copy of a frame. An odd side gains a pixel, as players need. Points and radii are in sixteenths of a pixel."""

    def __init__(self, frame: Frame) -> None:
        (height, width), (black, white) = frame.grey.shape, frame.levels
        grey = cv2.copyMakeBorder(frame.grey, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        height, width = grey.shape
        self._pixels = np.full((height * 3 // 2, width), NEUTRAL, np.uint8)
        self._planes = self._pixels[:height], *self._pixels[height:].reshape(2, height // 2, width // 2)
        gain = (LIMITED[1] - LIMITED[0]) / (white - black)
        cv2.convertScaleAbs(grey, self._planes[0], gain, LIMITED[0] - gain * black)
        gain = min(1, CHROMA_SPAN / (white - black))
        for chroma, plane in zip(frame.chroma or (), self._planes[1:], strict=False):
            cv2.convertScaleAbs(chroma, plane, gain, NEUTRAL * (1 - gain))

    def video_frame(self) -> av.VideoFrame:
        return av.VideoFrame.from_numpy_buffer(self._pixels, "yuv420p")

    def ring(self, points: list[list[int]], colour: Colour, pen: int) -> None:
        self._paint(cv2.polylines, ([np.array(points, np.int32)], True), colour, pen)

    def circle(self, centre: list[int], radius: int, colour: Colour, pen: int = cv2.FILLED) -> None:
        self._paint(cv2.circle, (centre, radius), colour, pen)

    def arrow(self, start: list[int], end: list[int], colour: Colour, pen: int) -> None:
        self._paint(cv2.arrowedLine, (start, end), colour, pen, 0.25)

    def caption(self, text: str, scale: float) -> None:
        """White on a dark strip, in the top left corner."""
        font, corner = (cv2.FONT_HERSHEY_SIMPLEX, 0.55 * scale), (round(8 * scale), round(20 * scale))
        height, width = round(14 * scale), cv2.getTextSize(text, *font, 1)[0][0] // 2 + corner[0]
        for plane, black, size in zip(self._planes, _levels((0, 0, 0)), (2, 1, 1), strict=True):
            strip = plane[: size * height, : size * width]
            strip[:] = strip // 3 + black * 2 // 3
        cv2.putText(self._planes[0], text, corner, *font, LIMITED[1], 1, cv2.LINE_AA)

    def _paint(
        self, draw: Callable[..., Array], shape: tuple[object, ...], colour: Colour, pen: int, *more: float
    ) -> None:
        for plane, level, halved in zip(self._planes, _levels(colour), (0, 1, 1), strict=True):
            draw(plane, *shape, level, -(-pen >> halved) if pen > 0 else pen, cv2.LINE_AA, SHIFT + halved, *more)


@cache
def _levels(colour: Colour) -> list[int]:
    """Its Y, Cb and Cr."""
    return [*cv2.cvtColor(np.full((2, 2, 3), colour, np.uint8), cv2.COLOR_BGR2YUV_I420).ravel()[3:].tolist()]
