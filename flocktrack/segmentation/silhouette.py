"""The robot's shape, to find it by when it has merged with animals."""

import cmath
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records.arrays import Array, as_complex, as_pairs
from flocktrack.records.detections import Blob, View
from flocktrack.segmentation.background import SQUARE

_STEPS = np.array([0, 1, 1j])


class Match(NamedTuple):
    score: float  # 1 where the shape is filled and a band round it is empty; a half where both are filled
    place: complex
    turn: float


class Silhouette:
    """From a blob that is the robot alone. It is kept on the ground, so it holds anywhere in the picture."""

    def __init__(self, blob: Blob, centre: complex, view: View) -> None:
        self._blob, self._centre, self._view = blob, centre, view
        self.turn = 0.0  # since the blob was seen
        self.radius_px = 0.75 * max(blob.box[2:])  # generous

    @cached_property
    def _on_ground(self) -> Array:
        pixels = np.append(as_complex(cv2.convexHull(self._blob.contour)[:, 0].astype(float)), self._centre)
        points = as_complex(self._view.to_ground(as_pairs(pixels)))
        return points[:-1] - points[-1]

    def outline(self, place: complex, turn: float = 0.0) -> Array:
        """Its convex outline in pixels round zero, as it would look at `place`."""
        here, right, below = as_complex(self._view.to_ground(as_pairs(place + _STEPS))).tolist()
        across, down = right - here, below - here
        turned = self._on_ground * cmath.exp(1j * (self.turn + turn))
        # Solve turned = x * across + y * down for the pixel x + iy.
        determinant = (across.conjugate() * down).imag or 1.0
        return (1j * (turned * across.conjugate()).imag - (turned * down.conjugate()).imag) / determinant

    def match(
        self, alike: Array, corner: complex, near: complex, turns: Iterable[float], penalty: Array | float
    ) -> Match:
        """The best place in a window of likenesses from 0 to 1."""
        length, width = sorted(cv2.minAreaRect(as_pairs(self._on_ground.astype(np.complex64)))[1], reverse=True)
        matches = []
        for turn in turns if length > 1.15 * width else (0.0,):
            scores = cv2.filter2D(alike, -1, _kernel(self.outline(near, turn)), borderType=cv2.BORDER_CONSTANT)
            _, score, _, spot = cv2.minMaxLoc(scores - penalty)
            matches.append(Match(score - 0.005 * bool(turn), corner + complex(*spot), turn))
        return max(matches, key=lambda match: match.score)


def _kernel(outline: Array) -> Array:
    radius = int(np.abs(outline).max()) + 4
    inside = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    cv2.fillConvexPoly(inside, np.rint(as_pairs(outline + radius * (1 + 1j))).astype(np.int32), 1)
    band = cv2.dilate(inside, SQUARE, iterations=3) - cv2.dilate(inside, SQUARE)
    return inside / inside.sum() - 0.5 * band / band.sum()
