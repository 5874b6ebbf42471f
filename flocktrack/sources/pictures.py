"""From a decoded video frame to an upright picture with square pixels."""

from functools import cache
from typing import SupportsFloat

import cv2
import numpy as np
from av import VideoFormat, VideoFrame
from av.sidedata.sidedata import Type
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.records.frame import Chroma
from flocktrack.settings.calibration import same_shape
from flocktrack.settings.config import MAX_PICTURE_SIDE
from flocktrack.sources.levels import FULL, LIMITED, Window, rescale

_FLIPS = {(True, False): 1, (False, True): 0, (True, True): -1}  # OpenCV's codes, by whether x and y are reversed
_BOTTOM_FIELD_FIRST = (3, 5)  # AV_FIELD_BB and AV_FIELD_BT


def check_size(name: object, width: int, height: int) -> None:
    if max(width, height) > MAX_PICTURE_SIDE:
        raise FlocktrackError(
            f"{name}: {width} x {height} pixels is past the limit of {MAX_PICTURE_SIDE} a side. Scale it down."
        )


class Converter:
    """Set up from a stream's first frame. Ordinary video passes through as views of its planes."""

    def __init__(self, name: object, first: VideoFrame, aspect: SupportsFloat | None, field_order: int) -> None:
        self._name = name
        self._stored = first.width, first.height
        self._square = max(1, round(first.width * float(aspect or 1))), first.height
        self._transposed, self._flip = _orientation(first)
        self._first_field = int(field_order in _BOTTOM_FIELD_FIRST)
        self.size = (self._square[1], self._square[0]) if self._transposed else self._square
        check_size(name, *self.size)
        form, self._depth = first.format, first.format.components[0].bits
        is_yuv = not (form.is_rgb or form.has_palette or form.is_bayer) and len(form.components) >= 3
        limited = first.color_range != ColorRange.JPEG if is_yuv else first.color_range == ColorRange.MPEG
        self.levels = LIMITED if limited and _has_luma_plane(form.name) else FULL
        self.needs_window = self._depth > 8 and not is_yuv  # a scientific camera's data, which may fill any part
        self._coloured = (form.has_palette or len(form.components) >= 3) and not self.needs_window

    def __call__(self, frame: VideoFrame, time_s: float) -> tuple[Array, Chroma | None]:
        if not self.fits(frame):
            raise FlocktrackError(
                f"{self._name}: the picture changes from {self._stored[0]} x {self._stored[1]} to {frame.width} x "
                f"{frame.height} pixels at {time_s:.2f} s, another shape. Track each part by itself, with its own "
                "calibration."
            )
        grey = luma(frame)
        if grey.itemsize > 1:
            grey = self.levels.apply(grey) if isinstance(self.levels, Window) else rescale(grey, 2 ** (8 - self._depth))
        interlaced = bool(frame.interlaced_frame and frame.height > 7)
        grey = self._upright(grey, self._square, interlaced)
        if not self._coloured:
            return grey, None
        if frame.format.name not in ("yuv420p", "yuvj420p") or frame.planes[1].line_size < 0:
            span = ColorRange.MPEG if self.levels == LIMITED else ColorRange.JPEG
            frame = frame.reformat(format="yuv420p", dst_color_range=span)
        half = (self._square[0] + 1) // 2, (self._square[1] + 1) // 2
        blue, red = (self._upright(_view(plane, np.dtype(np.uint8)), half, interlaced) for plane in frame.planes[1:])
        return grey, (blue, red)

    def _upright(self, plane: Array, square: tuple[int, int], interlaced: bool) -> Array:
        if interlaced:
            plane = _from_one_field(plane, self._first_field)
        if plane.shape[::-1] != square:
            shrinks = plane.shape[0] > square[1]
            plane = cv2.resize(plane, square, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
        plane = cv2.transpose(plane) if self._transposed else plane
        return plane if self._flip is None else cv2.flip(plane, self._flip)

    def fits(self, frame: VideoFrame) -> bool:
        """Whether it shows the first frame's view, at whatever size."""
        return same_shape(self._stored, (frame.width, frame.height))


def _orientation(frame: VideoFrame) -> tuple[bool, int | None]:
    """The display matrix, with its turns and mirrors, as whether to transpose and then how to flip."""
    matrix = frame.side_data.get(Type.DISPLAYMATRIX)
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    transposed = abs(b) > abs(a)  # (x, y) is shown at (a x + c y, b x + d y)
    return transposed, _FLIPS.get((c < 0, b < 0) if transposed else (a < 0, d < 0))


def luma(frame: VideoFrame) -> Array:
    """Brightness at the frame's own depth."""
    dtype = _has_luma_plane(frame.format.name)
    if dtype is None:
        deep = frame.format.components[0].bits > 8
        return luma(frame.reformat(format="gray16le" if deep else "gray", dst_color_range=ColorRange.JPEG))
    plane = frame.planes[0]
    if plane.line_size < 0:  # stored bottom row first
        return frame.to_ndarray()[: frame.height]
    return _view(plane, dtype)


def _view(plane: VideoPlane, dtype: np.dtype) -> Array:
    pixels = np.ndarray((plane.height, plane.width), dtype, plane, 0, (plane.line_size, dtype.itemsize))  # type: ignore[arg-type, unused-ignore]
    pixels.setflags(write=False)  # the decoder predicts later frames from this memory
    return pixels


@cache
def _has_luma_plane(format_name: str) -> np.dtype | None:
    """The type of plane 0, if that is a plain grey picture."""
    form = VideoFormat(format_name)
    if not format_name.startswith(("yuv", "gray", "nv1", "nv2")) or form.is_big_endian or form.components[0].bits > 16:
        return None
    return np.dtype(np.uint8 if form.components[0].bits == 8 else np.uint16)


def _from_one_field(grey: Array, field: int) -> Array:
    """The two fields show different moments. Keep the one that the timestamp belongs to, and fill in between."""
    whole, kept = grey.copy(), grey[field::2]
    whole[field + 1 : -1 : 2] = cv2.addWeighted(kept[:-1], 0.5, kept[1:], 0.5, 0)
    whole[0], whole[-1] = kept[0], kept[-1]
    return whole
