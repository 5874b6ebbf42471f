"""Finds the blobs of each frame, doing fine work only where there are bodies."""

import math
from collections.abc import Sequence, Set

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.detections import Blob, View
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.segmentation.appearance import Appearance
from flocktrack.segmentation.background import Box, Patch
from flocktrack.segmentation.captions import meets_caption
from flocktrack.segmentation.light import Correction
from flocktrack.segmentation.lookout import Lookout
from flocktrack.segmentation.survey import Survey
from flocktrack.segmentation.threshold import Thresholds, find_blobs
from flocktrack.segmentation.upkeep import Upkeep
from flocktrack.segmentation.windows import mark, windows

MARGIN = 0.25  # body lengths round what is known of the bodies
SLACK = 0.3  # of the bare ground's tolerance: an error of the light that is not worth undoing
ADAPTATIONS_PER_AIM = 12  # the probes follow the ground's slow change too, but seldom, so that they cannot drift


class Segmenter:
    """Segments windows round the last frame's blobs and the lookout's hints. Windows that turn out to cut a body,
    or to have lost some, are made anew for the same frame."""

    def __init__(self, surveyed: Survey, view: View) -> None:
        self.background, self._view = surveyed.background, view
        self.lookout = Lookout(self.background, view.arena, surveyed.trackable, surveyed.noise)
        self.patches: list[Patch] = []
        self._upkeep = Upkeep(self.background, surveyed.noise, view)
        self._size: tuple[int, int] = self.background.picture.shape[::-1]
        self._windows: list[tuple[Box, Correction]] = []
        self._blobs: list[Blob] = []
        self._pixels = math.inf  # of the last frame's animals
        self._signs: Set[int] = {1, -1}  # theirs
        self._adaptations, self._time, self._noise = 0, -math.inf, surveyed.noise

    def update(
        self, grey: Array, time_s: float, thresholds: Thresholds, animals: Appearance | None
    ) -> list[Blob] | None:
        """The frame's blobs, or None if the camera has moved too far, or is blind."""
        lookout = self.lookout
        if not lookout.steady(grey, time_s):
            self._give_up()
            return None
        if time_s - self._time > TIME_LAPSE_S:
            self._pixels = math.inf
        self._time, thresholds = time_s, thresholds.above(self._noise / lookout.light.exposure)
        margin = 1 + round(MARGIN * (animals.size.length_px if animals else 0) / lookout.light.cell)
        if healing := self._upkeep.healing_is_due(time_s):
            thresholds = thresholds._replace(signs=(1, -1))  # a ghost has the other sign than its animal
        self._signs = animals.signs if animals else {1, -1}
        found = None if lookout.is_due(time_s) else self._segment(grey, thresholds)
        if found is None or self._animal_pixels(found) < 0.9 * self._pixels or self._cuts(found):
            if (hints := lookout.sweep(grey, time_s, thresholds)) is None:
                self._give_up()
                return None
            found = self._search(grey, hints, margin, thresholds)
        if healing:
            found = [self._upkeep.heal(*pair, thresholds, animals) for pair in zip(self.patches, found, strict=True)]
        self._blobs = [blob for blobs in found for blob in blobs]
        self._pixels = self._animal_pixels(found)

        if self._upkeep.adapting_is_due(time_s):
            self._adapt(grey, margin, thresholds)
        return self._blobs

    def at_edge(self, blobs: Sequence[Blob]) -> list[int]:
        """Which blobs reach the edge of what the camera sees, or a caption that hides it."""
        sway, (width, height), view = self.lookout.displacement, self._size, self._view
        left, top = max(0, -sway.real) + 0.5, max(0, -sway.imag) + 0.5
        right, bottom = width - max(0, sway.real) - 0.5, height - max(0, sway.imag) - 0.5
        hidden = [i for i, blob in enumerate(blobs) if meets_caption(blob, view)] if view.captions else []
        if all(a > left and b > top and c < right and d < bottom for (a, b, c, d), _ in self._windows):
            return hidden
        boxes = enumerate(blob.box for blob in blobs)
        return hidden + [i for i, (x, y, w, h) in boxes if x < left or y < top or x + w > right or y + h > bottom]

    def mask(self) -> Array:
        return self.background.patch(0, 0, self.background.picture).mask(self._blobs)

    def _give_up(self) -> None:
        self.patches, self._blobs, self._pixels = [], [], math.inf

    def _adapt(self, grey: Array, margin: int, thresholds: Thresholds) -> None:
        light, whole = self.lookout.light, (0, 0, *self._size)
        bodies = mark(np.zeros_like(self.lookout.arena_cells), self._blobs, light.cell)
        surroundings = windows(bodies, light.cell, 8 * margin, self._size)
        self._upkeep.adapt(self._patch(grey, whole, light.correction(whole, 0)), self._blobs, surroundings, thresholds)
        self._adaptations += 1
        if self._adaptations % ADAPTATIONS_PER_AIM == 0:
            self.lookout.aim()

    def _search(self, grey: Array, hints: Array, margin: int, thresholds: Thresholds) -> list[list[Blob]]:
        light, known = self.lookout.light, self._blobs
        for attempt in range(4):
            boxes = windows(mark(hints, known, light.cell), light.cell, margin * 2**attempt, self._size)
            self._windows = [(box, light.correction(box, SLACK * thresholds.bare / 255)) for box in boxes]
            found = self._segment(grey, thresholds)
            if not attempt and self._animal_pixels(found) < 0.7 * self._pixels:
                hints |= self.lookout.arena_cells  # they may be anywhere
            elif not self._cuts(found):
                break
            known = [blob for blobs in found for blob in blobs]
        return found

    def _segment(self, grey: Array, thresholds: Thresholds) -> list[list[Blob]]:
        self.patches = [self._patch(grey, *window) for window in self._windows]
        return [find_blobs(patch, thresholds, self._view) for patch in self.patches]

    def _patch(self, grey: Array, box: Box, correction: Correction) -> Patch:
        left, top = box[:2]
        return self.background.patch(left, top, correction.apply(self.lookout.pose.crop(grey, box)), correction.white)

    def _animal_pixels(self, found: list[list[Blob]]) -> float:
        return sum([blob.pixels for blobs in found for blob in blobs if blob.sign in self._signs])

    def _cuts(self, found: list[list[Blob]]) -> bool:
        """Whether a window cuts a blob where the picture goes on."""
        for ((left, top, right, bottom), _), blobs in zip(self._windows, found, strict=True):
            left, top = left or -1, top or -1
            right, bottom = right + (right == self._size[0]), bottom + (bottom == self._size[1])
            for blob in blobs:
                x, y, width, height = blob.box
                if x == left or y == top or x + width == right or y + height == bottom:
                    return True
        return False
