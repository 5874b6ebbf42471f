"""Finds the blobs of each frame, doing fine work only where there are bodies."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.records import Array, Blob, View
from flocktrack.segmentation.appearance import Appearance
from flocktrack.segmentation.background import ADAPTATION, SQUARE, Background, Box, Patch
from flocktrack.segmentation.ghosts import cover, find_ghosts, looks_the_same
from flocktrack.segmentation.light import Light, cell_size
from flocktrack.segmentation.sway import AT_REST, Pose, Steadier
from flocktrack.segmentation.threshold import Thresholds, find_blobs, windows

HEAL_EVERY_S = 0.3
ADAPT_EVERY_S = 5.0
STEADIER_EVERY_S = 120.0
OVERSIZED = 0.03  # a blob of no animal's sign that covers this much of the picture is a change of light
PLASTIC = 1.324717957  # steps of its inverse powers spread over a square as evenly as any


class Segmenter:
    """A sparse grid of pixels, placed differently in every frame, measures the light and hints at bodies. Windows
    round the hints and the last frame's blobs are then segmented in full."""

    def __init__(self, background: Background, trackable: bool, view: View) -> None:
        self.background, self._view = background, view
        self.pose = AT_REST
        self.displacement = 0j  # of the picture's middle from the background's
        self.patches: list[Patch] = []
        self._size = background.picture.shape[::-1]
        self._steadier = Steadier(background.picture) if trackable else None
        self._light = Light(cell := cell_size(self._size))
        self._grid = (-(-self._size[0] // cell), -(-self._size[1] // cell))
        arena = AT_REST.sample(view.arena, cell // 2 * (1 + 1j), self._grid, cell)
        self._arena_cells = cv2.dilate(arena, SQUARE)
        self._blobs: list[Blob] = []
        self._before: Array | None = None  # the background before anything was healed
        self._frames = 0
        self._healed = -math.inf
        self._adapted = self._steadied = math.nan

    def update(
        self, grey: Array, time_s: float, thresholds: Thresholds, animals: Appearance | None
    ) -> list[Blob] | None:
        """The frame's blobs, or None if the camera has moved too far to say."""
        if self._steadier:
            if (pose := self._steadier.locate(grey, self.pose)) is None:
                self.patches, self._blobs = [], []
                return None
            self.pose, self.displacement = pose, self._steadier.displacement(pose)
        hints = self._hints(grey, time_s, thresholds)
        margin = 1 + math.ceil(0.6 * (animals.size.length_px if animals else 0) / self._light.cell)
        last_pixels = sum(blob.pixels for blob in self._blobs)
        for attempt in range(4):
            for blob in self._blobs:
                self._mark(hints, blob)
            self.patches = [self._patch(grey, box) for box in windows(hints, self._light.cell, margin, self._size)]
            found = [find_blobs(patch, thresholds, self._view) for patch in self.patches]
            self._blobs = [blob for blobs in found for blob in blobs]
            if not attempt and (not self._frames or sum(blob.pixels for blob in self._blobs) < 0.7 * last_pixels):
                hints |= self._arena_cells  # the bodies may be anywhere
            elif not any(map(self._overflows, self.patches, found)):
                break
            margin *= 2
        self._frames += 1

        if time_s - self._healed >= HEAL_EVERY_S:
            self._healed = time_s
            healed = (self._heal(*pair, thresholds, animals) for pair in zip(self.patches, found, strict=True))
            self._blobs = [blob for blobs in healed for blob in blobs]
        if math.isnan(self._adapted):
            self._adapted = self._steadied = time_s
        elif time_s - self._adapted >= ADAPT_EVERY_S:
            self._adapt(grey, time_s, thresholds, margin)
        return self._blobs

    def at_edge(self, blobs: Sequence[Blob]) -> list[int]:
        """Which blobs reach the edge of what the camera sees."""
        sway, (width, height) = self.displacement, self._size
        left, top = max(0, -sway.real) + 0.5, max(0, -sway.imag) + 0.5
        right, bottom = width - max(0, sway.real) - 0.5, height - max(0, sway.imag) - 0.5
        boxes = (blob.box for blob in blobs)
        return [i for i, (x, y, w, h) in enumerate(boxes) if x < left or y < top or x + w > right or y + h > bottom]

    def mask(self) -> Array:
        return self.background.patch(0, 0, self.background.picture).mask(self._blobs)

    def _hints(self, grey: Array, time_s: float, thresholds: Thresholds) -> Array:
        cell = self._light.cell
        corner = complex(*(int((0.5 + self._frames / PLASTIC**power) % 1 * cell) for power in (1, 2)))
        ground = AT_REST.sample(self.background.picture, corner, self._grid, cell)
        seen = self.pose.sample(grey, corner, self._grid, cell)
        difference = self._light.update(seen, ground, _tolerance(thresholds), time_s)
        plain = cv2.inRange(difference, -thresholds.dark.strong, thresholds.light.strong)  # type: ignore[call-overload]
        return cv2.subtract(self._arena_cells, plain)

    def _mark(self, cells: Array, blob: Blob) -> None:
        (x, y, width, height), cell = blob.box, self._light.cell
        cells[y // cell : (y + height - 1) // cell + 1, x // cell : (x + width - 1) // cell + 1] = 255

    def _patch(self, grey: Array, box: Box) -> Patch:
        left, top, right, bottom = box
        window = self.pose.sample(grey, complex(left, top), (right - left, bottom - top))
        seen, gain = self._light.undo(window, left, top)
        return self.background.patch(left, top, seen, 235 / gain if gain > 1.1 else 255)

    def _overflows(self, patch: Patch, blobs: Sequence[Blob]) -> bool:
        """Whether the window cuts a blob where the picture goes on."""
        left, top = patch.left or -1, patch.top or -1
        right, bottom = patch.left + patch.seen.shape[1], patch.top + patch.seen.shape[0]
        right, bottom = right + (right == self._size[0]), bottom + (bottom == self._size[1])
        return any(x == left or y == top or x + w == right or y + h == bottom for x, y, w, h in (b.box for b in blobs))

    def _heal(self, patch: Patch, blobs: list[Blob], thresholds: Thresholds, animals: Appearance | None) -> list[Blob]:
        """Take into the background those blobs that are no bodies, and return the patch's blobs after that."""
        weak = min(thresholds.light.weak, thresholds.dark.weak)
        ghosts = find_ghosts(patch, blobs, weak)
        mistaken = [blob.contour for blob in blobs if self._is_light(blob, animals)]
        if self._before is not None:  # a stone that was healed away by mistake shows again
            mistaken += [blob.contour for blob in blobs if looks_the_same(patch, blob.contour, self._before, weak / 2)]
        if not (ghosts or mistaken):
            return blobs
        if self._before is None:
            self._before = self.background.picture.copy()
        self.background.absorb(patch, cover(patch, ghosts, weak) | cv2.dilate(patch.fill(mistaken), SQUARE))
        return find_blobs(patch, thresholds, self._view)

    def _is_light(self, blob: Blob, animals: Appearance | None) -> bool:
        large = blob.pixels > OVERSIZED * self._size[0] * self._size[1]
        return large and animals is not None and blob.sign not in animals.signs and blob.area > 30 * animals.size.area

    def _adapt(self, grey: Array, time_s: float, thresholds: Thresholds, margin: int) -> None:
        """Blend the frame into the background, except for the bodies and whatever differs near them: their shadows."""
        cell, patch = self._light.cell, self._patch(grey, (0, 0, *self._size))
        bodies = np.zeros(self._grid[::-1], np.uint8)
        for blob in self._blobs:
            self._mark(bodies, blob)
        free = np.full(grey.shape, 255, np.uint8)
        for left, top, right, bottom in windows(bodies, cell, 4 * margin, self._size):
            near = patch.crop(left, top, right, bottom)
            differs = cv2.threshold(cv2.absdiff(near.seen, near.ground), _tolerance(thresholds), 255, cv2.THRESH_BINARY)
            free[top:bottom, left:right] = ~cv2.dilate(differs[1] | near.mask(self._blobs), SQUARE, iterations=3)
        self.background.absorb(patch, free, ADAPTATION)
        self._adapted = time_s
        if self._steadier and time_s - self._steadied >= STEADIER_EVERY_S:
            self._steadier, self._steadied = Steadier(self.background.picture), time_s


def _tolerance(thresholds: Thresholds) -> float:
    """The difference up to which a pixel is taken for bare ground."""
    return 0.8 * min(thresholds.light.weak, thresholds.dark.weak)
