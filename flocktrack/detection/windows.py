"""From marked cells to the windows in which fine work is done."""

from collections.abc import Sequence
from itertools import compress

import cv2
import numpy as np

from flocktrack.detection.pictures import Box
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import IntRows, compiled

WINDOW_COST = 9_000  # handling one more window takes as long as this many pixels


def boxes_round(marked: Array, cell: int) -> list[Box]:
    """In pixels, round each cluster of marked cells."""
    rectangles = map(cv2.boundingRect, cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    return [(x * cell, y * cell, (x + width) * cell, (y + height) * cell) for x, y, width, height in rectangles]


def windows(boxes: Sequence[Box], margin: int, size: tuple[int, int]) -> list[Box]:
    """Boxes that do not overlap, and hold the given ones with `margin` pixels to spare, in a picture of `size`."""
    return [*map(tuple, _merge(_rows(boxes), margin, *size).tolist())]


def overlapping(boxes: Sequence[Box], others: Sequence[Box]) -> list[Box]:
    """Those of the `boxes` that overlap one of the others."""
    return [*compress(boxes, _meet(_rows(boxes), _rows(others)).tolist())]


def _rows(boxes: Sequence[Box]) -> Array:
    return np.array(boxes, np.int32).reshape(-1, 4)


@compiled
def _meet(ours: IntRows, theirs: IntRows) -> Array:
    met = np.zeros(len(ours), np.bool_)
    for i in range(len(ours)):
        for k in range(len(theirs)):
            across = (ours[i, 0] < theirs[k, 2]) & (theirs[k, 0] < ours[i, 2])
            met[i] |= across & (ours[i, 1] < theirs[k, 3]) & (theirs[k, 1] < ours[i, 3])
    return met


@compiled
def _merge(boxes: IntRows, margin: int, width: int, height: int) -> Array:
    """Two become one if they overlap, or are so near that one window round both costs less than two."""
    found, count = np.empty(boxes.shape, np.int64), 0
    for box in range(len(boxes)):
        left, top = max(boxes[box, 0] - margin, 0), max(boxes[box, 1] - margin, 0)
        right, bottom = min(boxes[box, 2] + margin, width), min(boxes[box, 3] + margin, height)
        other = 0
        while other < count:
            a, b, c, d = found[other, 0], found[other, 1], found[other, 2], found[other, 3]
            both = (max(right, c) - min(left, a)) * (max(bottom, d) - min(top, b))
            cheaper = both < (right - left) * (bottom - top) + (c - a) * (d - b) + WINDOW_COST
            if cheaper or (left < c and a < right and top < d and b < bottom):
                left, top, right, bottom, count = min(left, a), min(top, b), max(right, c), max(bottom, d), count - 1
                for side in range(4):
                    found[other, side] = found[count, side]
                other = -1
            other += 1
        found[count, 0], found[count, 1], found[count, 2], found[count, 3], count = left, top, right, bottom, count + 1
    return found[:count]
