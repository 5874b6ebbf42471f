"""Connected parts of the foreground."""

import math
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from msgspec import Struct

from flocktrack.detection.foreground import Foreground, Region
from flocktrack.detection.parts import find_parts, trace
from flocktrack.detection.pictures import OPPONENT, Box, as_colours, rows_of
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, FloatRows, IntRows, compiled, index, subroutine
from flocktrack.records.detections import Interior

FRAGMENT, BULKY = 5, 25  # times the least area: a smaller part must be vivid, and a larger may be only fenced
SHARP = 0.25  # the share of seeds with which a small part need not be vivid
FENCE = 2.5  # edge pixels over the root of all; a disc has 3.5 along its rim


class Blob(Struct, frozen=True, gc=False):  # far quicker to make than a named tuple, and a frame can have hundreds
    contour: Array  # (n, 2) pixels of the working picture
    box: Box
    pixels: float  # without its holes
    solidity: float  # the share of what the contour encloses that is no hole
    area: float  # in the view's unit
    colour: list[float]  # its mean, in opponent colours
    contrast: float  # its mean distance from the ground
    region: Region
    foreground: Foreground

    def crop(self, picture: Array) -> Array:
        """The part of a picture of its region that is in its box."""
        (left, top, right, bottom), (x, y, _, _) = self.box, self.region.box
        return picture[top - y : bottom - y, left - x : right - x]

    def mask(self) -> Array:
        """Its pixels, within its box."""
        return self.crop(self.foreground.mask) & fill([self], self.box)

    def interior(self, stride: int) -> Interior:
        """Every `stride`th pixel each way, in the working picture."""
        stride = min(stride, 1 + int(self.pixels**0.5 / 5))
        rows, columns = self.mask()[::stride, ::stride].nonzero()
        if not len(rows):  # it is all thin lines, which run between those pixels
            return self.interior(1)
        colours = as_colours(self.crop(self.region.seen)[::stride, ::stride][rows, columns])
        points = (columns + 1j * rows) * stride + complex(*self.box[:2])
        return Interior(points.astype(np.complex64), colours, self.pixels)


def find_blobs(
    region: Region, foreground: Foreground, least_area: float, pixel_areas: Array, cell: float
) -> list[Blob]:
    """The parts that have a seed or a fence of edges, cover `least_area` and centre in the arena.

    `pixel_areas` is the area of a pixel in each square of `cell` pixels a side, and 0 outside the arena.
    """
    mask, seeds, edges, vivid, contrast, _ = foreground
    (left, top, _, _), pictures = region.box, (seeds, vivid, edges, contrast, rows_of(region.seen))
    parts, measures = _bodies(mask, *pictures, left, top, least_area, pixel_areas, cell)
    if not len(parts):
        return []
    points, starts, enclosed = trace(mask, parts, left, top)
    each = zip(pairwise(starts.tolist()), parts.tolist(), enclosed.tolist(), measures.tolist(), strict=True)
    return [
        Blob(points[a:b], (left + x, top + y, left + u, top + v), n, n / whole, area, colour, level, region, foreground)
        for (a, b), (x, y, u, v, n, _), whole, (area, level, *colour) in each
        if whole - (b - a) / 2 >= 3  # its contour encloses something
    ]


@subroutine
def _sums(runs: IntRows, count: int, seeds: Bytes, vivid: Bytes, edges: Bytes, contrast: Bytes, seen: Bytes) -> Array:
    """For each part, the totals of these four, and then of blue, green and red. Grey stands for all of those."""
    sums, step = np.zeros((count, 7)), index(seen.size > seeds.size)
    for run in range(len(runs)):
        y, sharp, bold, edged, level, blue, green, red = index(runs[run, 0]), 0, 0, 0, 0, 0, 0, 0
        for x in range(index(runs[run, 1]), index(runs[run, 2])):
            sharp, bold, edged = sharp + seeds[y, x], bold + vivid[y, x], edged + edges[y, x]
            level, i = level + contrast[y, x], x + (x + x) * step
            blue, green, red = blue + seen[y, i], green + seen[y, i + step], red + seen[y, i + step + step]
        for column, total in enumerate((sharp, bold, edged, level, blue, green, red)):
            sums[runs[run, 3], column] += total
    return sums


@compiled
def _bodies(
    mask: Bytes,
    seeds: Bytes,
    vivid: Bytes,
    edges: Bytes,
    contrast: Bytes,
    seen: Bytes,
    left: int,
    top: int,
    least_area: float,
    pixel_areas: FloatRows,
    cell: float,
) -> tuple[Array, Array]:
    """The parts of the `mask` that count; and for each its area, contrast and colour."""
    runs, parts = find_parts(mask)
    sums = _sums(runs, len(parts), seeds, vivid, edges, contrast, seen)
    kept, measures, count = np.empty(parts.shape, np.int32), np.zeros((len(parts), 5)), 0
    for part in range(len(parts) - 1, -1, -1):
        x, y = left + (parts[part, 0] + parts[part, 2]) // 2, top + (parts[part, 1] + parts[part, 3]) // 2
        area = parts[part, 4] * pixel_areas[int(y / cell), int(x / cell)]
        sharp = area > FRAGMENT * least_area or sums[part, 0] > 255 * SHARP * parts[part, 4]
        seeded = sums[part, 0 if sharp else 1] > 0
        fenced = area > BULKY * least_area > 0 and sums[part, 2] > 255 * FENCE * math.sqrt(parts[part, 4])
        if area > least_area and (fenced or seeded):
            measures[count, 0], measures[count, 1] = area, sums[part, 3] / parts[part, 4]
            for i in range(9):
                measures[count, 2 + i // 3] += OPPONENT[i // 3, i % 3] * sums[part, 4 + i % 3] / parts[part, 4]
            for i in range(parts.shape[1]):
                kept[count, i] = parts[part, i]
            count += 1
    return kept[:count], measures[:count]


def by_region(blobs: Sequence[Blob]) -> list[list[Blob]]:
    groups: dict[Box, list[Blob]] = {}
    for blob in blobs:
        groups.setdefault(blob.region.box, []).append(blob)
    return list(groups.values())


def fill(blobs: Sequence[Blob], box: Box) -> Array:
    """A mask of the window `box`, with what the blobs' contours enclose."""
    mask = np.zeros((box[3] - box[1], box[2] - box[0]), np.uint8)
    for blob in blobs:
        cv2.drawContours(mask, [blob.contour], -1, 255, cv2.FILLED, offset=(-box[0], -box[1]))
    return mask
