"""A clock that the camera burns into the picture is no animal.

It is known as a line of writing, since a clock that shows only minutes may not change during the survey.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from flocktrack.detection.pictures import Box
from flocktrack.records.arrays import Array
from flocktrack.records.view import View

BORDER = 0.15  # the share of the picture's height, at its top and bottom, in which captions are looked for
FAINTEST = 50  # grey levels between a stroke and what is round it
SHORTEST = 7  # pixels
FEWEST = 4  # characters close together, as in 12:00
WIDEST_GAP = 8  # character heights: a word may merge with a line on the ground
MOST_MARKS = 500  # bounds the work where the ground itself is all strokes


def without_captions(view: View, pictures: Sequence[Array]) -> View:
    """The view, less any line of writing near its top or bottom that stays in place."""
    height = len(view.arena)
    band, stroke = round(BORDER * height), 2 * round(height / 150) + 3
    middle = pictures[len(pictures) // 2]
    for rows in slice(0, band), slice(height - band, height):
        if not view.arena[rows].any():
            continue
        for left, top, right, bottom in _lines(middle[rows], stroke):
            tall = bottom - top
            top, bottom = (max(0, rows.start + y) for y in (top - tall // 3, bottom + tall // 3))
            left, right = max(0, left - 3 * tall), right + 3 * tall  # digits at the ends may have been missed
            others = [picture[top:bottom, left:right] for picture in pictures[:: 1 + len(pictures) // 5]]
            if sum(any(_lines(other, stroke)) for other in others) > len(others) / 2:
                view = _without(view, (left, top, right, bottom))
    return view


def _lines(picture: Array, stroke: int) -> Iterator[Box]:
    """Runs of characters side by side, with their tops level and their feet level."""
    for tone in cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT:
        marks = _characters(cv2.morphologyEx(picture, tone, np.ones((stroke, stroke), np.uint8)))
        while len(marks) >= FEWEST:
            tall = marks[0, 3] - marks[0, 1]
            level = np.flatnonzero(np.abs(marks[:, 1::2] - marks[0, 1::2]).max(1) <= 1 + tall // 16)
            gaps = marks[level[1:], 0] - marks[level[:-1], 2]
            count = 1 + np.argmax([*(gaps > WIDEST_GAP * tall), True])
            if written := np.sum(gaps[: count - 1] < tall) >= FEWEST - 1:
                yield marks[0, 0], marks[0, 1], marks[level[count - 1], 2], marks[0, 3]
            marks = np.delete(marks, level[: count if written else 1], axis=0)


def _characters(strokes: Array) -> Array:
    """The boxes of the marks that could be characters, from left to right."""
    ink = cv2.threshold(strokes, max(FAINTEST, int(strokes.max()) // 2), 1, cv2.THRESH_BINARY)[1]
    x, y, width, tall, area = cv2.connectedComponentsWithStats(ink)[2][1:].T
    sized = (tall >= SHORTEST) & (tall < 0.8 * len(ink)) & (width >= tall / 4) & (width < 3 * tall)
    boxes = np.column_stack([x, y, x + width, y + tall])[sized & (area < 0.8 * width * tall)]  # a post is a solid bar
    return boxes[np.argsort(boxes[:, 0])] if len(boxes) < MOST_MARKS else boxes[:0]


def _without(view: View, box: Box) -> View:
    left, top, right, bottom = box
    arena, areas, cell = view.arena.copy(), view.pixel_areas.copy(), view.cell
    arena[top:bottom, left:right] = areas[top // cell : bottom // cell + 1, left // cell : right // cell + 1] = 0
    return view._replace(arena=arena, pixel_areas=areas, captions=(*view.captions, box))
