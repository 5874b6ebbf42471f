"""Pictures as detection sees them: steadied, at a working scale, from black at 0, and grey or BGR."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, PaddedBytes, compiled, f32, i32, index, subroutine, u8
from flocktrack.records.frame import NEUTRAL, Frame, halved, split_colour

CHROMA_WEIGHT = 2.0  # a step in Cb or Cr counts as this many grey levels: light and shade hardly change them
LEAST_CHROMA = 3  # levels; footage that varies less than this in Cb and Cr is grey

Box = tuple[int, int, int, int]  # left, top, right, bottom

_TO_YCC = np.array([[0.114, 0.587, 0.299], [0.5, -0.331264, -0.168736], [-0.081312, -0.418688, 0.5]])
_TO_BGR = np.linalg.inv(_TO_YCC).astype(np.float32)
OPPONENT = (_TO_YCC * [[1], [CHROMA_WEIGHT], [CHROMA_WEIGHT]]).astype(np.float32)  # from BGR
_AS_COLOURS = {1: np.array([[1, 0, 0]], np.float32), 3: OPPONENT.T.copy()}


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
        self.size = -(-grey.shape[1] // form.scale), -(-grey.shape[0] // form.scale)
        for _ in range(form.scale.bit_length() - 2):  # reading between four pixels makes the last halving
            grey = _evenly_halved(grey)
        for _ in range(form.scale.bit_length() - 3):
            chroma = [*map(_evenly_halved, chroma)]
        self._grey, self._chroma, self._form, self._black = grey, chroma, form, frame.levels[0]
        self._pose = None if pose is None else enlargement(1 / form.scale) @ pose @ enlargement(form.scale)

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
        grey, chroma, halves = self._grey, self._chroma, self._form.scale == 1
        if self._pose is not None or not halves:
            matrix = np.array(((step, 0, left), (0, step, top), (0, 0, 1.0)))
            matrix = matrix if self._pose is None else self._pose @ matrix
            grey = _warp(grey, matrix if halves else _DOUBLING @ matrix, size)
            to_chroma = {1: _HALVING, 2: _SAME}.get(self._form.scale, _DOUBLING)
            chroma = [_warp(plane, to_chroma @ matrix, size) for plane in chroma]
            left, top, step, halves = 0, 0, 1, False
        grey = _from_black(grey[top : top + size[1] * step : step, left : left + size[0] * step : step], self._black)
        if not self._form.colour:
            return grey
        blue, red = chroma or [np.full((1, 1), NEUTRAL, np.uint8)] * 2
        return _coloured(grey, blue, red, left, top, step, halves)


@subroutine
def opponent(blue: float, green: float, red: float) -> tuple[float, float, float]:
    """One pixel's opponent colours."""
    weights = OPPONENT
    return (
        weights[0, 0] * blue + weights[0, 1] * green + weights[0, 2] * red,
        weights[1, 0] * blue + weights[1, 1] * green + weights[1, 2] * red,
        weights[2, 0] * blue + weights[2, 1] * green + weights[2, 2] * red,
    )


@compiled
def _from_black(grey: PaddedBytes, black: int) -> Array:
    result, floor = np.empty(grey.shape, np.uint8), u8(black)
    for y in range(len(grey)):
        row, out = np.ascontiguousarray(grey[y]), result[y]
        for x in range(len(out)):
            out[x] = max(row[x], floor) - floor
    return result


@subroutine
def _read_row(row: Array, left: int, step: int, halves: bool, out: Array) -> None:
    last = len(row) - 1
    if halves and step == 1 and (left + len(out) - 1) // 2 <= last:  # each value twice, which is quicker in pairs
        out[0], out[-1] = row[left // 2], row[(left + len(out) - 1) // 2]
        values, pairs = row[(left + 1) // 2 :], out[left & 1 :]
        for x in range(len(pairs) // 2):
            pairs[2 * x] = pairs[2 * x + 1] = values[x]
    else:
        for x in range(len(out)):
            out[x] = row[index(min((left + x * step) >> halves, last))]


@compiled
def _coloured(grey: Bytes, blue: PaddedBytes, red: PaddedBytes, left: int, top: int, step: int, halves: bool) -> Array:
    """BGR, from `grey` and the nearest of the chroma planes' pixels. With `halves` those are half as wide and high."""
    height, width = grey.shape
    cb, cr = np.empty(grey.size, np.uint8), np.empty(grey.size, np.uint8)
    for plane, out in (blue, cb), (red, cr):
        for y in range(height):
            _read_row(
                plane[min((top + y * step) >> halves, len(plane) - 1)], left, step, halves, out[y * width :][:width]
            )
    result, luma, low, high = np.empty(3 * grey.size, np.uint8), grey.ravel(), f32(0), f32(255)
    to_blue, blue_green, red_green, to_red = _TO_BGR[0, 1], _TO_BGR[1, 1], _TO_BGR[1, 2], _TO_BGR[2, 2]
    for i in range(len(luma)):
        level = f32(luma[i]) + f32(0.5)
        u, v = f32(cb[i]) - f32(NEUTRAL), f32(cr[i]) - f32(NEUTRAL)
        result[3 * i] = i32(min(max(level + to_blue * u, low), high))
        result[3 * i + 1] = i32(min(max(level + blue_green * u + red_green * v, low), high))
        result[3 * i + 2] = i32(min(max(level + to_red * v, low), high))
    return result.reshape(height, width, 3)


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


_HALVING, _SAME, _DOUBLING = map(enlargement, (0.5, 1, 2))


def _evenly_halved(plane: Array) -> Array:
    return halved(plane[: len(plane) & ~1, : plane.shape[1] & ~1])


def _warp(plane: Array, matrix: Array, size: tuple[int, int]) -> Array:
    warp, matrix = (
        (cv2.warpPerspective, matrix) if matrix[2, 0] or matrix[2, 1] else (cv2.warpAffine, matrix[:2] / matrix[2, 2])
    )
    return np.asarray(warp(plane, matrix, size, None, cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR, cv2.BORDER_REPLICATE))


def grid_of(picture: Array, cell: int, x: int = 0, y: int = 0) -> Array:
    """What `Picture.grid` takes, from an array."""
    height, width = picture.shape[0] // cell, picture.shape[1] // cell
    if picture.ndim == 2:
        return picture[y : height * cell : cell, x : width * cell : cell].copy()
    return _every(rows_of(picture), cell, x, y, width, height).reshape(height, width, 3)


@compiled
def _every(rows: Bytes, cell: int, left: int, top: int, width: int, height: int) -> Array:
    grid = np.empty((height, 3 * width), np.uint8)
    for y in range(height):
        source, target = rows[top + y * cell, 3 * left :], grid[y]
        for x in range(width):
            for channel in range(3):
                target[3 * x + channel] = source[index(3 * x * cell + channel)]
    return grid


def channels_of(picture: Array) -> int:
    return 3 if picture.ndim == 3 else 1


def rows_of(picture: Array) -> Array:
    """With each pixel's channels side by side in its row, as compiled loops take it."""
    return picture.reshape(len(picture), -1)


def within(box: Box) -> tuple[slice, slice]:
    return np.s_[box[1] : box[3], box[0] : box[2]]


def has_colour(frames: Sequence[Frame]) -> bool:
    planes = (plane[::2, ::2] for frame in frames for plane in frame.chroma or ())
    return any(np.count_nonzero(cv2.absdiff(plane, NEUTRAL) > LEAST_CHROMA) > plane.size / 5000 for plane in planes)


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
    values = values if values.ndim == 2 else values[:, None]
    return np.asarray(values.dot(_AS_COLOURS[values.shape[1]]))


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


def correlation(first: Array, second: Array) -> float:
    """Of two flat arrays of fine detail, whose mean is 0; and 0 if either has none."""
    return float(first @ second / np.sqrt((first @ first + 1) * (second @ second + 1)))


def spread_over(picture: Array, known: Array, sides: Sequence[int]) -> Array:
    """A smooth float32 field through the `known` pixels, by normalised convolution with boxes of falling sides."""
    weights = for_channels((known > 0).astype(np.float32), picture)
    values = picture * weights
    field = values.sum((0, 1)) / max(1.0, float(np.count_nonzero(known)))
    for side in sides:
        field = (cv2.blur(values, (side, side)) + 0.02 * field) / (cv2.blur(weights, (side, side)) + 0.02)
    return np.asarray(field)
