"""From marked cells to the windows in which fine work is done."""

from collections.abc import Iterable

import cv2

from flocktrack.detection.pictures import Box
from flocktrack.records.arrays import Array

WINDOW_COST = 8_000  # handling one more window takes as long as this many pixels


def boxes_round(marked: Array, cell: int) -> list[Box]:
    """In pixels, round each cluster of marked cells."""
    rectangles = map(cv2.boundingRect, cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    return [(x * cell, y * cell, (x + width) * cell, (y + height) * cell) for x, y, width, height in rectangles]


def windows(boxes: Iterable[Box], margin: int, size: tuple[int, int]) -> list[Box]:
    """Boxes that do not overlap, and hold the given ones with `margin` pixels to spare, in a picture of `size`."""
    found: list[Box] = []
    for left, top, right, bottom in boxes:
        box = max(left - margin, 0), max(top - margin, 0), min(right + margin, size[0]), min(bottom + margin, size[1])
        while other := _partner(box, found):
            found.remove(other)
            box = min(box[0], other[0]), min(box[1], other[1]), max(box[2], other[2]), max(box[3], other[3])
        found.append(box)
    return found


def _partner(box: Box, others: list[Box]) -> Box | None:
    """One of the others that overlaps it, or is so near that one window round both costs less than two."""
    left, top, right, bottom = box
    cost = (right - left) * (bottom - top) + WINDOW_COST
    for other in others:
        a, b, c, d = other
        across = (right if right > c else c) - (left if left < a else a)  # in this loop, min and max are slow
        down = (bottom if bottom > d else d) - (top if top < b else b)
        if across * down < cost + (c - a) * (d - b) or (left < c and a < right and top < d and b < bottom):
            return other
    return None
