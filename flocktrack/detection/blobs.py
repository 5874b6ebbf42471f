"""Connected parts of the foreground."""

from collections.abc import Sequence

import cv2
import numpy as np
from msgspec import Struct

from flocktrack.detection.foreground import Foreground, Region
from flocktrack.detection.pictures import Box, as_colours, mean_colour, within
from flocktrack.records.arrays import Array, as_complex, as_pairs
from flocktrack.records.detections import Interior
from flocktrack.records.polygons import Polygons

FRAGMENT = 5  # times the least area; a smaller part must be vivid


class Blob(Struct, frozen=True, gc=False):  # far quicker to make than a named tuple, and a frame can have hundreds
    contour: Array  # (n, 1, 2) pixels of the working picture
    box: Box
    pixels: float  # without its holes
    solidity: float  # the share of what the contour encloses that is no hole
    area: float  # in the view's unit
    region: Region
    foreground: Foreground

    def crop(self, picture: Array) -> Array:
        """The part of a picture of its region that is in its box."""
        (left, top, right, bottom), (x, y, _, _) = self.box, self.region.box
        return picture[top - y : bottom - y, left - x : right - x]

    def mask(self) -> Array:
        """Its pixels, within its box."""
        return self.crop(self.foreground.mask) & fill([self], self.box)

    def colour(self) -> float | tuple[float, ...]:
        """The mean of its box's foreground, grey or BGR."""
        return mean_colour(self.crop(self.region.seen), self.crop(self.foreground.mask))

    def contrast(self) -> float:
        return float(cv2.mean(self.crop(self.foreground.contrast), self.crop(self.foreground.mask))[0])

    def interior(self, stride: int) -> Interior:
        """Every `stride`th pixel each way, in the working picture."""
        stride = min(stride, 1 + int(self.pixels**0.5 / 5))
        rows, columns = self.mask()[::stride, ::stride].nonzero()
        colours = as_colours(self.crop(self.region.seen)[::stride, ::stride][rows, columns])
        points = (columns + 1j * rows) * stride + complex(*self.box[:2])
        return Interior(points.astype(np.complex64), colours, self.pixels)


def find_blobs(
    region: Region, foreground: Foreground, least_area: float, pixel_areas: Array, cell: float
) -> list[Blob]:
    """The parts that have a seed, cover `least_area` and centre in the arena.

    `pixel_areas` is the area of a pixel in each square of `cell` pixels a side, and 0 outside the arena.
    """
    left, top = region.box[:2]
    contours, family = cv2.findContours(foreground.mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE, offset=(left, top))
    blobs, holes = [], dict.fromkeys(range(len(contours)), 0.0)
    parents = family[0, :, 3].tolist() if contours else []
    for contour, parent in zip(contours, parents, strict=True):
        if parent >= 0:
            holes[parent] += cv2.contourArea(contour)
    for number, (contour, parent) in enumerate(zip(contours, parents, strict=True)):
        if parent >= 0 or (enclosed := cv2.contourArea(contour)) < 2:
            continue
        x, y, width, height = cv2.boundingRect(contour)
        pixels = enclosed - holes[number] + len(contour) / 2
        area = pixels * pixel_areas.item(int((y + height // 2) / cell), int((x + width // 2) / cell))
        needed = foreground.seeds if area > FRAGMENT * least_area else foreground.vivid
        if area > least_area and cv2.hasNonZero(needed[y - top : y - top + height, x - left : x - left + width]):
            solidity = 1 - holes[number] / enclosed
            blobs.append(Blob(contour, (x, y, x + width, y + height), pixels, solidity, area, region, foreground))
    return blobs


def fill(blobs: Sequence[Blob], box: Box) -> Array:
    """A mask of the window `box`, with what the blobs' contours enclose."""
    mask = np.zeros((box[3] - box[1], box[2] - box[0]), np.uint8)
    for blob in blobs:
        cv2.drawContours(mask, [blob.contour], -1, 255, cv2.FILLED, offset=(-box[0], -box[1]))
    return mask


def ownership(blobs: Sequence[Blob], ground: Array) -> Array:
    """For each blob of one region, the share of the step across its outline that is in the frame.

    A body has about 1. A ghost, where the background holds a body that has gone, has about 0.
    """
    region = blobs[0].region
    outlines = Polygons.of([as_complex((blob.contour[:, 0] - region.box[:2]).astype(np.float32)) for blob in blobs])
    across = outlines.normals() * np.array([[-1.5], [2]], np.float32)
    places = as_pairs(np.complex64(outlines.points + across).ravel()).round().astype(int)
    x, y = places.clip(0, np.array(region.seen.shape[1::-1]) - 1).T
    seen, behind = (as_colours(each[y, x]).reshape(2, -1, 3) for each in (region.seen, ground[within(region.box)]))
    ours = seen[0] - seen[1]
    step = ours - (behind[0] - behind[1])
    return np.asarray(outlines.total((ours * step).sum(1)) / (outlines.total((step * step).sum(1)) + 1))
