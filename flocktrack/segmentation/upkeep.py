"""Keeping the background true while a run lasts."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.detections import Blob, View
from flocktrack.segmentation.appearance import Appearance
from flocktrack.segmentation.background import SQUARE, Background, Box, Patch
from flocktrack.segmentation.ghosts import cover, find_ghosts, healed_by_mistake
from flocktrack.segmentation.threshold import Thresholds, find_blobs

HEAL_EVERY_S = 0.4
ADAPT_EVERY_S = 10.0
ADAPTATION = 0.4  # the share of a frame that each turn blends in
OVERSIZED = 0.03  # a blob of no animal's sign that covers this much of the picture is a change of light


class Upkeep:
    def __init__(self, background: Background, noise: float, view: View) -> None:
        self._background, self._noise, self._view = background, noise, view
        self._before: Array | None = None  # the background before anything was healed
        self._now = self._healed = self._changed = -math.inf
        self._adapted = math.inf

    def healing_is_due(self, time_s: float) -> bool:
        """Just after a change, every frame is checked: more of the ghost may show, or it may prove a mistake."""
        self._now = time_s
        due = time_s - self._healed >= HEAL_EVERY_S or time_s - self._changed < 2 * HEAL_EVERY_S
        self._healed = time_s if due else self._healed
        return due

    def adapting_is_due(self, time_s: float) -> bool:
        due = time_s - self._adapted >= ADAPT_EVERY_S
        self._adapted = time_s if due else min(self._adapted, time_s)
        return due

    def heal(self, patch: Patch, blobs: list[Blob], thresholds: Thresholds, animals: Appearance | None) -> list[Blob]:
        """Take into the background those blobs that are no bodies, and return the patch's blobs after that."""
        weak = min(thresholds.light.weak, thresholds.dark.weak)
        ghosts = find_ghosts(patch, blobs, weak, self._noise)
        mistaken = [blob.contour for blob in blobs if animals and self._is_light(blob, animals)]
        if self._before is not None:
            mistaken += healed_by_mistake(patch, blobs, self._before, weak / 2)
        if not (ghosts or mistaken):
            return blobs
        self._changed = self._now
        if self._before is None:
            self._before = self._background.picture.copy()
        self._background.absorb(patch, cover(patch, ghosts, weak) | cv2.dilate(patch.fill(mistaken), SQUARE))
        return find_blobs(patch, thresholds, self._view)

    def adapt(self, whole: Patch, blobs: Sequence[Blob], surroundings: Sequence[Box], thresholds: Thresholds) -> None:
        """Blend a frame into the background, except for the bodies and whatever differs round them: their shadows."""
        free = np.full(whole.seen.shape, 255, np.uint8)
        for left, top, right, bottom in surroundings:
            near = whole.crop(left, top, right, bottom)
            differs = cv2.threshold(cv2.absdiff(near.seen, near.ground), thresholds.bare, 255, cv2.THRESH_BINARY)[1]
            free[top:bottom, left:right] = ~cv2.dilate(differs | near.mask(blobs), SQUARE, iterations=3)
        self._background.absorb(whole, free, ADAPTATION)

    def _is_light(self, blob: Blob, animals: Appearance) -> bool:
        large = blob.pixels > OVERSIZED * self._background.picture.size
        return large and blob.sign not in animals.signs and blob.area > 30 * animals.size.area
