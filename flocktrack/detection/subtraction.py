"""Background subtraction from frame to frame, under one scene model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.detection.background import Background
from flocktrack.detection.blobs import Blob, fill
from flocktrack.detection.covers import DIM, covered_cells
from flocktrack.detection.foreground import STRONG_SPREADS, WEAK_SPREADS
from flocktrack.detection.ghosts import heal_ghosts, undo_mistakes
from flocktrack.detection.guesses import Guesses
from flocktrack.detection.illumination import Light
from flocktrack.detection.levelled import Levelled
from flocktrack.detection.morphology import SQUARE, dilated, disc, eroded, square
from flocktrack.detection.pictures import Box, Picture, brightness, channels_of, correlation
from flocktrack.detection.scene import SceneModel
from flocktrack.detection.windows import overlapping
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import FloatRows, compiled, f32
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.records.timer import Every

SCAN_EVERY_S, RESTFUL_S = 0.1, 0.2  # the second is for a steady light
STEADY, COARSE = 0.03, (20, 10)  # from scan to scan, a steady light changes by less in each of so many patches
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
    covers: Sequence[Box] = ()  # where something is in the way


class Subtraction:
    """Keeps the light and its own copy of the ground up to date, and finds each picture's blobs.

    Only windows round the last blobs are looked at closely. Several times a second a sparse grid follows the light and
    finds newcomers. It is placed differently each time, so that small bodies cannot slip through.
    """

    def __init__(self, scene: SceneModel, hasty: bool = False) -> None:
        """A `hasty` scene was learnt from a few seconds, so what it took for a resting animal may be ground."""
        self._learnt, spread = scene.segmenter.background
        self.segmenter = replace(scene.segmenter, background=Background(self._learnt.copy(), spread))
        self._spared = scene.appearance.size.area if scene.appearance and not hasty else 0.0
        self.guesses = Guesses(scene.guessed.copy(), self._spared)
        self.blobs: list[Blob] = []
        self.scan = Scan([], 0.0, False)
        self.corrected = False  # some of the last blobs proved to be ground, and had been there for a while
        self._contrast = scene.appearance.contrast if scene.appearance else math.inf
        self._lost: list[Box] = []
        self._before: list[Box] = []  # of the blobs before the last
        self._lost_s = -math.inf
        self._light: Light | None = None
        self._coarse: Array | None = None  # its gains
        self._scans, self._odd_cells, self._time, self._healed_s = 0, 0, -math.inf, -math.inf
        self._scanning, self._healing = Every(SCAN_EVERY_S), Every(HEAL_EVERY_S)
        self._blending: Every | None = None

    def update(self, picture: Picture, time_s: float) -> list[Blob]:
        segmenter, known, area = self.segmenter, [blob.box for blob in self.blobs] + self._lost, _area(self.blobs)
        lapsed, self._time = time_s - self._time > TIME_LAPSE_S, time_s
        self._light = None if lapsed else self._light
        blobs = None
        if not self._scanning.take(time_s) and self._light and self._light.bands is None and not self.scan.dark:
            blobs = segmenter.segment(Levelled(picture, self._light), known, tries=2)
        if blobs is None or not 0.85 * area <= _area(blobs) <= 1.2 * area:
            levelled = Levelled(picture, self._scan(picture))
            if self.scan.dark:
                self.blobs, self._time = [], -math.inf
                return []
            blobs = [] if lapsed else segmenter.segment(levelled, known + self.scan.boxes)
            if lapsed or _area(blobs) < 0.7 * area:  # they may be anywhere
                near = [blob.box for blob in next(segmenter.search([levelled]))]
                blobs = segmenter.segment(levelled, near)
        # Just after a ghost, every frame is checked: more of it shows as its animal walks off.
        due = self._healing.take(time_s)
        self.corrected = due and self.guesses.put_right(segmenter, blobs)
        if due or time_s - self._healed_s < 2 * HEAL_EVERY_S:
            bodies = heal_ghosts(segmenter, blobs)
            if self._healed_s > -math.inf or len(bodies) < len(blobs):
                bodies = undo_mistakes(segmenter, bodies, self._learnt, self._spared)
            self._healed_s, blobs = time_s if len(bodies) < len(blobs) else self._healed_s, bodies
        if len(blobs) < len(self.blobs):  # a faint body that flickers is looked for where it was, unlike a flake
            self._lost = overlapping(known[: len(self.blobs)], self._before)
            self._lost_s = time_s
        elif time_s - self._lost_s > LOST_S:
            self._lost = []
        self._before = known[: len(self.blobs)]
        self.blobs, self._blending = blobs, self._blending or Every(BLEND_EVERY_S, time_s)
        if self._blending.take(time_s) and self.scan.unlike < 0.05:
            self._blend(picture)
        return blobs

    def is_covered(self) -> bool:
        """Whether something beside the bodies passes for shade, but may hide others."""
        return bool(self.scan.covers and overlapping(self.scan.covers, [blob.region.box for blob in self.blobs]))

    def is_dim(self, picture: Picture) -> bool:
        seen, ground = picture.grid(self.segmenter.cell), self.segmenter.ground_grid(0, 0)
        return bool(seen.mean() < 0.4 * ground.mean())

    def is_in_place(self, picture: Picture) -> bool:
        """Whether the ground between the bodies has the background's fine texture, and has it in the same place."""
        grids = picture.grid(self.segmenter.cell), self.segmenter.ground_grid(0, 0)
        seen, ground = (brightness(grid).astype(np.float32) for grid in grids)
        bare = eroded(cv2.compare(cv2.absdiff(seen, ground), self.segmenter.thresholds.strong, cv2.CMP_LT), SQUARE) > 0
        ours, theirs = ((each - cv2.blur(each, (3, 3)))[bare] for each in (seen, ground))
        return bool(bare.mean() > 1 / 3 and correlation(ours, theirs) > IN_PLACE)

    def _scan(self, picture: Picture) -> Light:
        segmenter, cell = self.segmenter, self.segmenter.cell
        self._scans += 1
        x, y = (int(self._scans / PLASTIC**power % 1 * cell) for power in (1, 2))
        seen, ground, spread = picture.grid(cell, x, y), segmenter.ground_grid(x, y), segmenter.spread_grid(x, y)
        levels = segmenter.thresholds
        tolerance = np.maximum(spread * WEAK_SPREADS, levels.weak)
        for start in self._light, None:
            light, unlike = (start or Light.measure(seen, ground, cell)).followed(seen, ground, tolerance)
            marked, odd = _compare(unlike, tolerance, spread, levels.strong, light.noise, STRONG_SPREADS)
            # Light that has changed too fast to follow looks like a crowd of new bodies, and is measured afresh.
            if not (start and odd > 1.2 * self._odd_cells + unlike.size / 200):
                break
        coarse = cv2.resize(brightness(light.field), COARSE, interpolation=cv2.INTER_AREA)
        steady = self._coarse is not None and cv2.norm(coarse, self._coarse, cv2.NORM_INF) < STEADY
        self._coarse = coarse
        self._scanning.seconds = RESTFUL_S if steady else SCAN_EVERY_S
        self._light, self._odd_cells = light, odd if self._light and not start else min(self._odd_cells + 2, odd)
        ours, theirs = (cv2.mean(grid[::2])[: channels_of(grid)] for grid in (seen, ground))
        dark = _is_black(ours, theirs) or STRONG_SPREADS * light.noise > 1.2 * self._contrast
        faded = _saturation(ours) < 0.15 * _saturation(theirs) - 0.01
        least, most = cv2.minMaxLoc(coarse)[:2]
        cover = covered_cells(*map(brightness, (seen, ground, light.gains))) if least < DIM * most else None
        covers = () if cover is None else segmenter.marked(cover)
        self.scan = Scan(segmenter.marked(marked), odd / unlike.size, dark, faded, covers)
        return light

    def _blend(self, picture: Picture) -> None:
        """Blend the frame into the background, except for bodies, whatever differs round them, and edges of light."""
        assert self._light
        segmenter, box = self.segmenter, (0, 0, *picture.size)
        window, busy = Levelled(picture, self._light).region(box), fill(self.blobs, box)
        for blob in self.blobs:
            left, top, right, bottom = blob.region.box
            busy[top:bottom, left:right] = 255
        free = ~dilated(busy, square(4 * segmenter.width_px(box)))
        for together in {blob.region.box: blob for blob in self.blobs}.values():
            left, top, right, bottom = together.region.box
            free[top:bottom, left:right] = ~dilated(together.foreground.changed, disc(7 + segmenter.width_px(box)))
        if window.doubt is not None:
            free &= cv2.compare(window.doubt, 0.1, cv2.CMP_LT)
        segmenter.background.blend(window.seen, box, free, BLEND)
        self.guesses.mask &= ~free


@compiled
def _compare(
    unlike: FloatRows, tolerance: FloatRows, spread: FloatRows, strong: float, noise: float, spreads: float
) -> tuple[Array, int]:
    """The mask of the cells that may be on a body, and how many are beyond the `tolerance`."""
    distances, tolerances, units = unlike.ravel(), tolerance.ravel(), spread.ravel()
    marked, odd, least = np.empty(unlike.size, np.uint8), 0, f32(max(strong, 1.2 * spreads * noise))
    for i in range(len(marked)):
        odd += distances[i] > max(tolerances[i], f32(4 * noise))
        marked[i] = 255 * (distances[i] > max(least, f32(spreads) * units[i]))
    return marked.reshape(unlike.shape), odd


def _is_black(seen: Sequence[float], ground: Sequence[float]) -> bool:
    return sum(seen) < min(DARKEST * len(seen), sum(ground) / 2)


def _saturation(colour: Sequence[float]) -> float:
    return (max(colour) - min(colour)) / (max(colour) + 1)


def _area(blobs: list[Blob]) -> float:
    return sum([blob.area for blob in blobs])
