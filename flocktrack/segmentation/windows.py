"""From marked cells to the windows in which fine work is done."""

from collections.abc import Iterable

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.detections import Blob
from flocktrack.segmentation.background import Box

WINDOW_COST = 12_000  # handling one more window takes as long as this many pixels


def mark(cells: Array, blobs: Iterable[Blob], cell: int) -> Array:
    """Mark the cells that the blobs' boxes reach into."""
    for blob in blobs:
        x, y, width, height = blob.box
        cells[y // cell : (y + height - 1) // cell + 1, x // cell : (x + width - 1) // cell + 1] = 255
    return cells


def windows(hints: Array, cell: int, margin: int, size: tuple[int, int]) -> list[Box]:
    """Boxes that do not overlap, round the marked cells and `margin` cells beyond them."""
    grown = cv2.dilate(hints, np.ones((2 * margin + 1, 2 * margin + 1), np.uint8))
    boxes: list[Box] = []
    for contour in cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        box = x * cell, y * cell, min((x + width) * cell, size[0]), min((y + height) * cell, size[1])
        while other := next((other for other in boxes if _better_joined(box, other)), None):
            boxes.remove(other)
            box = _union(box, other)
        boxes.append(box)
    return boxes


def _union(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def _better_joined(a: Box, b: Box) -> bool:
    overlap = a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
    first, second, both = ((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b, _union(a, b)))
    return overlap or both < first + second + WINDOW_COST
