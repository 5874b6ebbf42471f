"""The ground without animals, and how much each of its pixels varies."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from flocktrack.detection.differences import distance
from flocktrack.detection.morphology import SQUARE, gradient
from flocktrack.detection.pictures import Box, brightness, quantile, spread_over, within
from flocktrack.records.arrays import Array
from flocktrack.records.frame import halved

MEDIAN, GUSTS = (0.5, 0.67), (0.85, 1.44)  # quantiles of a distance, and how many standard deviations each is
EDGE_SLACK = 0.06  # of the step to a neighbouring pixel: what compression and a trace of sway do to an edge
LEAST_SPREAD = 1.0  # grey levels
_FINE = 4  # distances are sorted as bytes, in quarters of a grey level


class Background(NamedTuple):
    ground: Array  # uint8, grey or BGR
    spread: Array  # float32, one value a pixel, in grey levels

    @classmethod
    def of(cls, ground: Array, halves: Sequence[Array], bodies: Sequence[Array] | None = None) -> Self:
        """With the spread of some half-size pictures about `ground`, leaving out what the masks `bodies` mark in each.

        Without those it is taken from the median, which passing animals do not reach, nor the odd gust in the weeds.
        """
        small = halved(ground)
        distances = [distance(half, small, _FINE) for half in halves]
        for unlike, mask in zip(distances, bodies or (), strict=False):
            cv2.subtract(unlike, mask, unlike)
        share, deviations = GUSTS if bodies else MEDIAN
        spread = cv2.blur(np.float32(quantile(distances, share)), (3, 3)) / (deviations * _FINE)
        del distances
        if bodies:  # weeds sway further now and then
            spread = cv2.max(spread, 0.8 * cv2.dilate(spread, np.ones((5, 5), np.uint8)))
        spread = cv2.resize(np.maximum(spread, np.median(spread[::4, ::4])), ground.shape[1::-1])
        return cls(ground, np.maximum(spread, _least_spread(ground), out=spread))

    @property
    def noise(self) -> float:
        """The spread of ordinary ground."""
        return float(np.median(self.spread[::8, ::8]))

    def blend(self, seen: Array, box: Box, mask: Array, share: float) -> None:
        """Move the masked pixels of a window that share of the way towards `seen`."""
        ground = self.ground[within(box)]
        np.copyto(ground, cv2.copyTo(cv2.addWeighted(ground, 1 - share, seen, share, 0), mask, ground.copy()))
        if share == 1:  # what was there before says nothing of the spread
            np.copyto(self.spread[within(box)], np.maximum(_least_spread(ground), self.noise), where=mask > 0)


def surroundings(ground: Array, hidden: Array, width_px: float) -> Array:
    """A window of the ground, with what the mask `hidden` marks painted over from round about."""
    return spread_over(ground, ~hidden, (2 * max(ground.shape) + 1, 2 * round(width_px) + 5)).astype(np.uint8)


def _least_spread(ground: Array) -> Array:
    edges = gradient(brightness(ground), SQUARE)
    return np.asarray(cv2.LUT(edges, np.maximum(np.arange(256, dtype=np.float32) * EDGE_SLACK, LEAST_SPREAD)))
