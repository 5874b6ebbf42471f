"""Finding the blobs of one picture, by looking closely only where something may be."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from flocktrack.detection.background import Background
from flocktrack.detection.blobs import Blob, find_blobs
from flocktrack.detection.differences import distance
from flocktrack.detection.foreground import Region, Thresholds, find_foreground
from flocktrack.detection.illumination import cell_size
from flocktrack.detection.levelled import Levelled
from flocktrack.detection.morphology import dilated, square
from flocktrack.detection.pictures import Box, grid_of
from flocktrack.detection.windows import boxes_round, windows
from flocktrack.records.arrays import Array
from flocktrack.records.frame import halved
from flocktrack.records.view import View

LEAST_PIXELS = 8
MARGIN = 0.8  # round the known bodies, in an animal's widths


@dataclass(frozen=True)
class Segmenter:
    """Everything is in pixels of the working picture, each of which is `scale` of the frame's a side."""

    background: Background
    thresholds: Thresholds
    view: View
    scale: int

    @cached_property
    def size(self) -> tuple[int, int]:
        return self.background.spread.shape[::-1]

    @cached_property
    def cell(self) -> int:
        return cell_size(self.size)

    @cached_property
    def pixel_areas(self) -> Array:
        """One value for each of the view's cells, with a spare row and column."""
        return np.pad(self.view.pixel_areas * self.scale**2, (0, 2)).astype(np.float32)

    @cached_property
    def arena(self) -> Array:
        return np.asarray(cv2.resize(self.view.arena, self.size, interpolation=cv2.INTER_NEAREST))

    @cached_property
    def arena_box(self) -> Box:
        left, top, width, height = cv2.boundingRect(self.arena)
        return windows([(left, top, left + width, top + height)], 2 * self.cell, self.size)[0]

    @cached_property
    def _pixel_lengths(self) -> Array:
        """Things shrink with distance, and the ground that a pixel covers grows with its cube."""
        areas = self.pixel_areas
        usual = float(np.median(areas[areas > 0])) if areas.any() else 1.0
        return np.asarray(np.cbrt(np.where(areas > 0, areas / usual, 1)) * math.sqrt(usual))

    def pixel_length(self, box: Box) -> float:
        """In the middle of `box`, in the view's unit."""
        cells = self.scale / self.view.cell / 2
        return float(self._pixel_lengths.item(int((box[1] + box[3]) * cells), int((box[0] + box[2]) * cells)))

    def width_px(self, box: Box) -> float:
        """Of an animal in the middle of `box`."""
        return self.thresholds.width / self.pixel_length(box)

    def ground_grid(self, x: int, y: int) -> Array:
        return grid_of(self.background.ground, self.cell, x, y)

    def spread_grid(self, x: int, y: int) -> Array:
        return grid_of(self.background.spread, self.cell, x, y)

    def marked(self, cells: Array) -> list[Box]:
        """Round those of the marked cells that are in the arena."""
        return boxes_round(cells & self._arena_cells, self.cell)

    @cached_property
    def _arena_cells(self) -> Array:
        return np.asarray(dilated(grid_of(self.arena, self.cell, self.cell // 2, self.cell // 2), square(3)))

    def segment(self, picture: Levelled, near: Iterable[Box], tries: int = 4) -> list[Blob]:
        """The blobs in and about the boxes. A window that turns out to cut one is made larger, so many times."""
        blobs: list[Blob] = []
        near, done = list(near), dict[Box, list[Blob]]()
        margin = 3 + round(MARGIN * self.width_px(near[0])) if near else 0
        boxes = windows(near, margin, self.size)
        for attempt in range(tries):
            done = {box: done[box] if box in done else self.blobs_in(picture.region(box)) for box in boxes}
            blobs = [*found for found in done.values()]
            if not (cut := [blob.box for blob in blobs if self._is_cut(blob)]):
                break
            boxes = windows(boxes + windows(cut, (margin + self.cell) * 2 ** (attempt + 1), self.size), 0, self.size)
        return blobs

    def search(self, pictures: Iterable[Levelled]) -> Iterator[list[Blob]]:
        """The blobs of each whole picture, wherever they are."""
        width = self.width_px(self.arena_box)
        step = max(1, int(width / 6))  # in pictures of half the size
        around = square(5 + 2 * round(max(width, 4) / step))
        ground, spread, arena = (grid_of(halved(each), step) for each in (*self.background, self.arena))
        limits = cv2.max(cv2.convertScaleAbs(spread, alpha=6), self.thresholds.strong)
        for picture in pictures:
            marked = cv2.compare(distance(grid_of(picture.half, step), ground), limits, cv2.CMP_GT) & arena
            boxes = windows(boxes_round(dilated(marked, around), 2 * step), 0, self.size)
            yield [blob for box in boxes for blob in self.blobs_in(picture.region(box)) if blob.pixels >= LEAST_PIXELS]

    def blobs_in(self, window: Region) -> list[Blob]:
        foreground = find_foreground(window, self.background, self.thresholds, self.width_px(window.box))
        return find_blobs(window, foreground, self.thresholds.least_area, self.pixel_areas, self.view.cell / self.scale)

    def _is_cut(self, blob: Blob) -> bool:
        """Whether it reaches its window's edge where the picture goes on."""
        (left, top, right, bottom), (a, b, c, d) = blob.box, blob.region.box
        return 0 < a == left or 0 < b == top or right == c < self.size[0] or bottom == d < self.size[1]
