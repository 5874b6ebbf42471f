"""Dilation and erosion of byte pictures, by discs and rectangles. What lies outside a picture plays no part.

These give OpenCV's results in about half its time on windows as small as ours, by treating one as a single long row.
"""

import math

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, Ints, compiled, i64, index, subroutine, u8

OPENING = 0.5  # the diameter of the disc that must fit in a trunk, in an animal's widths


@subroutine
def _greatest(first: int, second: int, third: int, flip: int) -> int:
    """With a `flip` of 255 it is the least."""
    return max(u8(first ^ flip), u8(second ^ flip), u8(third ^ flip)) ^ flip


@subroutine
def _joined(middle: Array, sides: Array, step: int, flip: int) -> Array:
    """The greatest of each of `middle`, and of the `sides` that are `step` before and after it."""
    result, count = np.empty(len(middle), np.uint8), len(middle)
    early, late = min(step, count - step), max(step, count - step)
    for start, end in (0, early), (early, late), (late, count):
        before = sides[start - step :] if start >= step else middle[start:]
        after = sides[start + step :] if end + step <= count else middle[start:]
        here, out = middle[start:], result[start:end]
        for i in range(len(out)):
            out[i] = _greatest(here[i], before[i], after[i], flip)
    return result


@subroutine
def _widened(rows: Array, width: int, step: int, flip: int) -> Array:
    result = _joined(rows, rows, step, flip)
    for first in range(0, len(rows), width):  # the ends of a row must not see the next row
        for x in range(step):
            inwards = min(x + step, width - 1)
            left, right = index(first + x), index(first + width - 1 - x)
            result[left] = _greatest(rows[left], rows[left], rows[index(first + inwards)], flip)
            result[right] = _greatest(rows[right], rows[right], rows[index(first + width - 1 - inwards)], flip)
    return result


@compiled
def _dilate(picture: Bytes, element: Ints, erode: bool) -> Array:
    """Each widening doubles the reach, and so does each step down the element's widest rows."""
    (height, width), flip, across, down = picture.shape, u8(255 * erode), 0, 0
    rows = result = picture.ravel().copy()
    for rise in range(min(len(element), height) - 1, -1, -1):
        while across < min(element[rise], width - 1):
            step = min(across + 1, element[rise] - across, width // 2)
            rows, across = _widened(rows, width, step, flip), across + step
        if element[rise] == element[0]:
            while down < rise:
                step = min(down + 1, rise - down)
                rows, down = _joined(rows, rows, step * width, flip), down + step
            break
        result = _joined(result, rows, rise * width, flip)
    boxy = element[min(len(element), height) - 1] == element[0]
    return (rows if boxy else _joined(result, rows, i64(0), flip)).reshape(height, width)


@subroutine
def dilated(picture: Array, element: Array) -> Array:
    return _dilate(np.ascontiguousarray(picture), element, False)


@subroutine
def eroded(picture: Array, element: Array) -> Array:
    return _dilate(np.ascontiguousarray(picture), element, True)


@subroutine
def rectangle(across: int, down: int) -> Array:
    """A structuring element: how far each of its rows reaches sideways, from the middle row outwards."""
    element = np.empty(down + 1, np.int64)
    for rise in range(len(element)):
        element[rise] = across
    return element


@subroutine
def square(side: float) -> Array:
    return rectangle(int(side) // 2, int(side) // 2)


@subroutine
def disc(diameter: float) -> Array:
    radius = int(diameter / 2)
    element = np.empty(radius + 1, np.int64)
    for rise in range(len(element)):
        element[rise] = int(math.sqrt(radius * (radius + 0.8) - rise**2))
    return element


@subroutine
def closed(mask: Array, element: Array) -> Array:
    return eroded(dilated(mask, element), element)


@subroutine
def opened(mask: Array, width_px: float) -> Array:
    """Without what is too thin for the trunk of an animal of that width."""
    element = disc(OPENING * width_px)
    return dilated(eroded(mask, element), element)


def gradient(picture: Array, element: Array) -> Array:
    return np.asarray(dilated(picture, element) - eroded(picture, element))


SQUARE, CROSS = square(3), disc(3)
