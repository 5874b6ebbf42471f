"""Pictures as detection sees them: steadied, at a working scale, from black at 0, and grey or BGR."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from flocktrack.records.arrays import Array
from flocktrack.records.frame import NEUTRAL, Frame, halved, split_colour

CHROMA_WEIGHT = 2.0  # a step in Cb or Cr counts as this many grey levels: light and shade hardly change them
LEAST_CHROMA = 3  # levels; footage that varies less than this in Cb and Cr is grey
SQUARE = np.ones((3, 3), np.uint8)

Box = tuple[int, int, int, int]  # left, top, right, bottom

_TO_YCC = np.array([[0.114, 0.587, 0.299], [0.5, -0.331264, -0.168736], [-0.081312, -0.418688, 0.5]])
_TO_BGR = np.linalg.inv(_TO_YCC)
_OPPONENT = {2: np.ones((1, 1), np.float32), 3: np.float32(_TO_YCC * [[1], [CHROMA_WEIGHT], [CHROMA_WEIGHT]])}
_GREY = np.array([1, 0, 0], np.float32)
_SUM = np.ones((1, 3), np.float32)


class Format(NamedTuple):
    """The working picture: its pixels are `scale` of the frame's a side, a power of two."""

    scale: int
    colour: bool


class Picture:
    """A frame, from which windows and grids of the background's view are read.

    `pose` is the 3 x 3 map from that view to the frame, in the frame's pixels; None if they are the same.
    """

    def __init__(self, frame: Frame, form: Format, pose: Array | None = None) -> None:
        grey, chroma = frame.grey, list(frame.chroma or ()) if form.colour else []
        for step in range(form.scale.bit_length() - 1):
            grey, chroma = halved(grey), [halved(plane) for plane in chroma] if step else chroma
        self.size: tuple[int, int] = grey.shape[::-1]
        self._grey, self._chroma, self._form, self._black = grey, chroma, form, frame.levels[0]
        self._pose = None if pose is None else np.linalg.inv(enlargement(form.scale)) @ pose @ enlargement(form.scale)
        self._to_bgr = np.float32(np.c_[_TO_BGR, -_TO_BGR @ (self._black, NEUTRAL, NEUTRAL)]) if form.colour else None

    def window(self, box: Box | None = None) -> Array:
        left, top, right, bottom = box or (0, 0, *self.size)
        return self._read(left, top, (right - left, bottom - top), 1)

    def grid(self, cell: int, x: int = 0, y: int = 0) -> Array:
        """The pixel at (x, y) in each whole square of `cell` pixels a side."""
        return self._read(x, y, (self.size[0] // cell, self.size[1] // cell), cell)

    def hidden(self, box: Box) -> Array | None:
        """A mask of the part of a window that the frame does not show; None if it shows all."""
        if self._pose is None:
            return None
        (left, top, right, bottom), (width, height) = box, self.size
        corners = cv2.perspectiveTransform(corners_of(left, top, right, bottom), self._pose)[0]
        if corners.min() >= 0 and (corners <= self.size).all():
            return None
        frame = corners_of(0, 0, width - 1, height - 1)
        shown = np.rint(cv2.perspectiveTransform(frame, np.linalg.inv(self._pose))[0] - (left, top)).astype(np.int32)
        return np.asarray(cv2.fillConvexPoly(np.full((bottom - top, right - left), 255, np.uint8), shown, 0))

    def _read(self, left: int, top: int, size: tuple[int, int], step: int) -> Array:
        matrix = np.array(((step, 0, left), (0, step, top), (0, 0, 1.0)))
        if self._pose is None:
            crop = np.s_[top : top + size[1], left : left + size[0]]
            grey = self._grey[crop] if step == 1 else _warp(self._grey, matrix, size, cv2.INTER_NEAREST)
        else:
            grey = _warp(self._grey, matrix := self._pose @ matrix, size, cv2.INTER_LINEAR)
        if self._to_bgr is None:
            return np.asarray(cv2.subtract(grey, self._black))
        matrix = _HALVING @ matrix if self._form.scale == 1 else matrix
        chroma = [_warp(plane, matrix, size, cv2.INTER_LINEAR) for plane in self._chroma]
        return np.asarray(
            cv2.transform(cv2.merge([grey, *(chroma or [np.full_like(grey, NEUTRAL)] * 2)]), self._to_bgr)
        )


def frame_of(picture: Array, shape: tuple[int, ...], levels: tuple[int, int]) -> Frame:
    """A working picture as the frame of `shape` and `levels` that would give it."""
    whole = cv2.resize(
        picture,
        None,
        fx=(scale := 1 << math.ceil(math.log2(shape[1] / picture.shape[1]))),
        fy=scale,
        interpolation=cv2.INTER_NEAREST,
    )
    grey, chroma = split_colour(np.ascontiguousarray(whole[: shape[0], : shape[1]]))
    return Frame(0, 0.0, cv2.add(grey, levels[0]), levels=levels, chroma=chroma)


def enlargement(scale: float) -> Array:
    """The 3 x 3 map from the pixels of a picture to those of one `scale` times as large."""
    return np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])


_HALVING = enlargement(0.5)


def _warp(plane: Array, matrix: Array, size: tuple[int, int], method: int) -> Array:
    warp, matrix = (
        (cv2.warpPerspective, matrix) if matrix[2, 0] or matrix[2, 1] else (cv2.warpAffine, matrix[:2] / matrix[2, 2])
    )
    return np.asarray(warp(plane, matrix, size, None, cv2.WARP_INVERSE_MAP | method, cv2.BORDER_REPLICATE))


def grid_of(picture: Array, cell: int, x: int = 0, y: int = 0) -> Array:
    """What `Picture.grid` takes, from an array."""
    height, width = picture.shape[0] // cell, picture.shape[1] // cell
    return _warp(picture, np.array(((cell, 0, x), (0, cell, y), (0, 0, 1.0))), (width, height), cv2.INTER_NEAREST)


def within(box: Box) -> tuple[slice, slice]:
    return np.s_[box[1] : box[3], box[0] : box[2]]


def has_colour(frames: Sequence[Frame]) -> bool:
    planes = (plane[::2, ::2] for frame in frames for plane in frame.chroma or ())
    return any(np.count_nonzero(cv2.absdiff(plane, NEUTRAL) > LEAST_CHROMA) > plane.size / 5000 for plane in planes)


def opponent(picture: Array, gains: Array | None = None) -> Array:
    """Colours or differences, times `gains` by channel, as float32 brightness and two weighted chromas."""
    if gains is None:
        return picture if picture.ndim == 2 else np.asarray(cv2.transform(picture, _OPPONENT[3]))
    return (
        picture * gains
        if picture.ndim == 2
        else np.asarray(cv2.transform(picture.astype(np.float32), _OPPONENT[3] * gains))
    )


def dot(first: Array, second: Array) -> Array:
    """Pixel by pixel, over the channels."""
    return first * second if first.ndim == 2 else np.asarray(cv2.transform(first * second, _SUM))


def norm(difference: Array) -> Array:
    return np.abs(difference) if difference.ndim == 2 else np.asarray(cv2.sqrt(dot(difference, difference)))


def distance(first: Array, second: Array) -> Array:
    """How unlike two pictures are at each pixel, in brightness and colour together; in grey levels, as float32."""
    return norm(opponent(cv2.subtract(first, second, dtype=cv2.CV_32F)))


def smoothed_difference(seen: Array, ground: Array, blur: bool = True) -> Array:
    """In opponent colours. `blur` evens out the sensor's noise, and with it the finest patches of a coat."""
    difference = cv2.subtract(seen, ground, dtype=cv2.CV_32F)
    return opponent(cv2.GaussianBlur(difference, (3, 3), 0) if blur else difference)


def brightness(picture: Array) -> Array:
    return picture if picture.ndim == 2 else np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY))


def for_channels(values: Array, like: Array) -> Array:
    """One value a pixel, repeated for each channel of `like`."""
    return values if like.ndim == 2 else np.asarray(cv2.merge([values] * 3))


def mean_colour(picture: Array, mask: Array) -> float | tuple[float, ...]:
    mean = cv2.mean(picture, mask)
    return float(mean[0]) if picture.ndim == 2 else tuple(mean[:3])


def corners_of(left: int, top: int, right: int, bottom: int) -> Array:
    """As OpenCV's perspective transforms take them."""
    return np.array([[(left, top), (right, top), (right, bottom), (left, bottom)]], np.float32)


def as_colours(pixels: ArrayLike) -> Array:
    """(n,) grey or (n, 3) BGR values as (n, 3) opponent colours."""
    values = np.asarray(pixels, np.float32)
    return np.asarray(values @ np.asarray(_OPPONENT[3]).T if values.ndim == 2 else values[:, None] * _GREY)


def quantile(pictures: Sequence[Array], share: float = 0.5) -> Array:
    """Pixel by pixel. Sorting whole strips by minimum and maximum is twenty times as fast as numpy.median."""
    result = np.empty_like(pictures[0])
    for top in range(0, len(result), 16):
        strips = [picture[top : top + 16] for picture in pictures]
        highest = strips[0]
        for _ in range(len(pictures) - int(share * len(pictures))):  # each pass takes out the highest that is left
            highest = strips.pop()
            for i, strip in enumerate(strips):
                highest, strips[i] = cv2.max(highest, strip), cv2.min(highest, strip)
        result[top : top + 16] = highest
    return result


def spread_over(picture: Array, known: Array, sides: Sequence[int]) -> Array:
    """A smooth float32 field through the `known` pixels, by normalised convolution with boxes of falling sides."""
    weights = for_channels((known > 0).astype(np.float32), picture)
    values = picture * weights
    field = values.sum((0, 1)) / max(1.0, float(np.count_nonzero(known)))
    for side in sides:
        field = (cv2.blur(values, (side, side)) + 0.02 * field) / (cv2.blur(weights, (side, side)) + 0.02)
    return np.asarray(field)
