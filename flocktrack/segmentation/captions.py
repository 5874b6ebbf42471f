"""A clock that the camera burns into the picture is no animal."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from flocktrack.records import Array, View

WHITE, STEP = 210, 50  # grey levels
BORDER = 0.15  # the share of the picture's height, at its top and bottom, in which captions are looked for
TICKING = 0.75  # of the samples


def without_captions(view: View, pictures: Sequence[Array]) -> View:
    """The view, less any line near the edge on which white marks keep changing in one small place."""
    height = len(view.arena)
    band = round(BORDER * height)
    for top in (0, height - band) if len(pictures) > 4 else ():
        if view.arena[top : top + band].any():
            for x, y, width, tall in _ticking_places([picture[top : top + band] for picture in pictures], height):
                # The digits that change more slowly are beside these, on the same line.
                view = _without(view, x - 14 * tall, top + y - tall // 3, x + width + 2 * tall, top + y + 4 * tall // 3)
    return view


def _ticking_places(strips: Sequence[Array], height: int) -> list[Sequence[int]]:
    stroke = np.ones((2 * round(height / 200) + 3,) * 2, np.uint8)
    changes = [(cv2.max(a, b) > WHITE) & (cv2.absdiff(a, b) > STEP) for a, b in pairwise(strips)]
    ticking = sum(cv2.dilate(change.view(np.uint8), stroke) for change in changes) >= TICKING * len(changes)
    if not np.any(ticking):
        return []
    ever = cv2.dilate(np.any(changes, axis=0).view(np.uint8), stroke)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(ever)
    places = (boxes[label, :4].tolist() for label in np.unique(labels[ticking]))
    return [place for place in places if place[3] < 0.6 * len(ever)]  # animals would wander further


def _without(view: View, *box: int) -> View:
    left, top, right, bottom = (max(0, side) for side in box)
    arena, areas, cell = view.arena.copy(), view.pixel_areas.copy(), view.cell
    arena[top:bottom, left:right] = areas[top // cell : bottom // cell + 1, left // cell : right // cell + 1] = 0
    return view._replace(arena=arena, pixel_areas=areas)
