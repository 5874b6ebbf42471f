"""Background subtraction from frame to frame, under one scene model."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.detection.blobs import Blob, fill
from flocktrack.detection.foreground import STRONG_SPREADS
from flocktrack.detection.ghosts import heal_ghosts, undo_mistakes
from flocktrack.detection.illumination import Light
from flocktrack.detection.morphology import disc
from flocktrack.detection.pictures import SQUARE, Box, Picture, brightness
from flocktrack.detection.scene import SceneModel
from flocktrack.detection.segmenter import region
from flocktrack.records.arrays import Array
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.records.timer import Every

SCAN_EVERY_S = 0.1
LOST_S = 0.2
HEAL_EVERY_S = 0.4
BLEND_EVERY_S, BLEND = 10.0, 0.4  # the share of a frame that each turn blends into the background
IN_PLACE = 0.4  # the correlation of two textures from which they are one
DARKEST = 20  # grey levels above black
PLASTIC = 1.324717957  # steps of its inverse powers spread over a square as evenly as any


class Scan(NamedTuple):
    """What a sparse grid of pixels shows of the whole picture."""

    boxes: list[Box]  # where bodies may be
    unlike: float  # the share of the picture that is unlike the ground in any light
    dark: bool
    faded: bool = False  # it has no colour, though the background has


class Subtraction:
    """Keeps the light and its own copy of the background up to date, and finds each picture's blobs.

    Only windows round the last blobs are looked at closely. Ten times a second a sparse grid follows the light and
    finds newcomers. It is placed differently each time, so that small bodies cannot slip through.
    """

    def __init__(self, scene: SceneModel) -> None:
        self.segmenter = replace(scene.segmenter, background=scene.segmenter.background.copy())
        self._original = scene.segmenter.background.ground
        self.blobs: list[Blob] = []
        self.scan = Scan([], 0.0, False)
        self._contrast = scene.appearance.contrast if scene.appearance else math.inf
        self._lost: list[Box] = []
        self._lost_s = -math.inf
        self._light: Light | None = None
        self._scans, self._odd_cells, self._time, self._healed_s = 0, 0, -math.inf, -math.inf
        self._scanning, self._healing = Every(SCAN_EVERY_S), Every(HEAL_EVERY_S)
        self._blending: Every | None = None

    def update(self, picture: Picture, time_s: float) -> list[Blob]:
        segmenter, known, area = self.segmenter, [blob.box for blob in self.blobs] + self._lost, _area(self.blobs)
        lapsed, self._time = time_s - self._time > TIME_LAPSE_S, time_s
        self._light = None if lapsed else self._light
        blobs = None
        if not self._scanning.take(time_s) and self._light and self._light.bands is None and not self.scan.dark:
            blobs = segmenter.segment(picture, self._light, known, grow=False)
        if blobs is None or not 0.85 * area <= _area(blobs) <= 1.2 * area:
            light = self._scan(picture)
            if self.scan.dark:
                self.blobs, self._time = [], -math.inf
                return []
            blobs = [] if lapsed else segmenter.segment(picture, light, known + self.scan.boxes) or []
            if lapsed or _area(blobs) < 0.7 * area:  # they may be anywhere
                near = [blob.box for blob in segmenter.search(region(picture, light, (0, 0, *picture.size)))]
                blobs = segmenter.segment(picture, light, near) or []
        # Just after a ghost, every frame is checked: more of it shows as its animal walks off.
        if self._healing.take(time_s) or time_s - self._healed_s < 2 * HEAL_EVERY_S:
            bodies = undo_mistakes(segmenter, heal_ghosts(segmenter, blobs), self._original)
            self._healed_s, blobs = time_s if len(bodies) < len(blobs) else self._healed_s, bodies
        if len(blobs) < len(self.blobs):  # a faint body that flickers is looked for where it was
            self._lost, self._lost_s = known[: len(self.blobs)], time_s
        elif time_s - self._lost_s > LOST_S:
            self._lost = []
        self.blobs, self._blending = blobs, self._blending or Every(BLEND_EVERY_S, time_s)
        if self._blending.take(time_s) and self.scan.unlike < 0.05:
            self._blend(picture)
        return blobs

    def is_dim(self, picture: Picture) -> bool:
        seen, ground = picture.grid(self.segmenter.cell), self.segmenter.ground_grid(0, 0)
        return bool(seen.mean() < 0.4 * ground.mean())

    def is_in_place(self, picture: Picture) -> bool:
        """Whether the ground between the bodies has the background's fine texture, and has it in the same place."""
        grids = picture.grid(self.segmenter.cell), self.segmenter.ground_grid(0, 0)
        seen, ground = (brightness(grid).astype(np.float32) for grid in grids)
        bare = (
            cv2.erode(cv2.compare(cv2.absdiff(seen, ground), self.segmenter.thresholds.strong, cv2.CMP_LT), SQUARE) > 0
        )
        ours, theirs = ((each - cv2.blur(each, (3, 3)))[bare] for each in (seen, ground))
        return bool(bare.mean() > 1 / 3 and ours @ theirs > IN_PLACE * np.sqrt((ours @ ours) * (theirs @ theirs)))

    def _scan(self, picture: Picture) -> Light:
        segmenter, cell = self.segmenter, self.segmenter.cell
        self._scans += 1
        x, y = (int(self._scans / PLASTIC**power % 1 * cell) for power in (1, 2))
        seen, ground, (weak, strong) = picture.grid(cell, x, y), segmenter.ground_grid(x, y), segmenter.limits(x, y)
        light, unlike = (self._light or Light.measure(seen, ground, cell)).followed(seen, ground, weak)
        odd = cv2.compare(unlike, cv2.max(weak, 4 * light.noise), cv2.CMP_GT)
        # Light that has changed too fast to follow looks like a crowd of new bodies.
        if self._light and cv2.countNonZero(odd) > 1.2 * self._odd_cells + odd.size / 200:
            light, unlike = Light.measure(seen, ground, cell).followed(seen, ground, weak)
            odd, self._odd_cells = cv2.compare(unlike, cv2.max(weak, 4 * light.noise), cv2.CMP_GT), odd.size
        self._light, self._odd_cells = light, min(self._odd_cells + 2, cv2.countNonZero(odd))
        dark = _is_black(seen, ground) or STRONG_SPREADS * light.noise > 1.2 * self._contrast
        marked = cv2.compare(unlike, cv2.max(strong, 1.2 * STRONG_SPREADS * light.noise), cv2.CMP_GT)
        self.scan = Scan(
            segmenter.marked(marked),
            cv2.countNonZero(odd) / odd.size,
            dark,
            _saturation(seen) < 0.15 * _saturation(ground) - 0.01,
        )
        return light

    def _blend(self, picture: Picture) -> None:
        """Blend the frame into the background, except for bodies, whatever differs round them, and edges of light."""
        assert self._light
        segmenter, box = self.segmenter, (0, 0, *picture.size)
        window, busy = region(picture, self._light, box), fill(self.blobs, box)
        for blob in self.blobs:
            left, top, right, bottom = blob.region.box
            busy[top:bottom, left:right] = 255
        free = ~cv2.dilate(busy, np.ones((2 * round(2 * segmenter.width_px(box)) + 1,) * 2, np.uint8))
        for together in {blob.region.box: blob for blob in self.blobs}.values():
            left, top, right, bottom = together.region.box
            free[top:bottom, left:right] = ~cv2.dilate(together.foreground.changed, disc(7 + segmenter.width_px(box)))
        if window.doubt is not None:
            free &= cv2.compare(window.doubt, 0.1, cv2.CMP_LT)
        segmenter.background.blend(window.seen, box, free, BLEND)


def _is_black(seen: Array, ground: Array) -> bool:
    return bool(cv2.mean(brightness(seen))[0] < min(DARKEST, cv2.mean(brightness(ground))[0] / 2))


def _saturation(picture: Array) -> float:
    """Of its mean colour; 0 for grey."""
    channels = cv2.mean(picture)[: 3 if picture.ndim == 3 else 1]
    return float((max(channels) - min(channels)) / (max(channels) + 1))


def _area(blobs: list[Blob]) -> float:
    return sum([blob.area for blob in blobs])
