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
        while other := next((other for other in found if _better_joined(box, other)), None):
            found.remove(other)
            box = _union(box, other)
        found.append(box)
    return found


def _union(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def _better_joined(a: Box, b: Box) -> bool:
    if a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]:
        return True
    both = _union(a, b)
    apart = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return (both[2] - both[0]) * (both[3] - both[1]) < apart + WINDOW_COST
