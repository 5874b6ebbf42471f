"""Hysteresis thresholding and morphological smoothing: from a patch to blobs."""

from typing import NamedTuple

import cv2

from flocktrack.records.arrays import Array
from flocktrack.records.detections import Blob, View
from flocktrack.segmentation.background import SQUARE, Patch
from flocktrack.segmentation.shadows import Shade

# As shares of the bodies' contrast. A body's true edge is at a half, but a contour runs half a pixel inside the
# pixels that it encloses, and the lower threshold gives that back.
WEAK, STRONG = 0.3, 0.45


class Levels(NamedTuple):
    weak: float
    strong: float


class Thresholds(NamedTuple):
    light: Levels
    dark: Levels
    shade: Shade | None = None
    blur: bool = False  # for noisy footage
    mend: int = 0  # cracks up to twice this many pixels wide are closed
    least_area: float = 0.0  # on the ground; smaller blobs are specks
    signs: tuple[int, ...] = (1, -1)  # the kinds of blob to look for, light first

    @property
    def bare(self) -> float:
        """The difference up to which a pixel is taken for bare ground."""
        return 0.8 * min(self.light.weak, self.dark.weak)

    def above(self, noise: float) -> "Thresholds":
        """Raised clear of the noise, which undoing a failing light magnifies."""
        if min(self.light.weak, self.dark.weak) >= 2 * noise:
            return self
        light, dark = (Levels(max(weak, 2 * noise), max(strong, 4 * noise)) for weak, strong in (self.light, self.dark))
        return self._replace(light=light, dark=dark, blur=True)

    def levels(self, sign: int) -> Levels:
        return self.light if sign > 0 else self.dark


def find_blobs(patch: Patch, thresholds: Thresholds, view: View) -> list[Blob]:
    if thresholds.blur:
        patch = patch._replace(seen=cv2.GaussianBlur(patch.seen, (3, 3), 0))
    blobs: list[Blob] = []
    light = None
    for sign in thresholds.signs:
        difference = difference_of(patch, sign)
        weak, strong = thresholds.levels(sign)
        if sign > 0 and patch.white < 255:  # light coats clip in glare, which takes from their contrast
            headroom = max(0.3, (patch.white - cv2.mean(patch.ground)[0]) * STRONG / strong)
            weak, strong = weak * min(1, headroom), strong * min(1, headroom)
        if cv2.minMaxLoc(difference)[1] < strong:
            continue
        mask = cv2.threshold(difference, weak, 255, cv2.THRESH_BINARY)[1]
        if sign > 0:
            light = mask
        elif thresholds.shade:
            mask = thresholds.shade.remove(patch, mask, light)
        if thresholds.mend:
            mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, SQUARE, iterations=thresholds.mend)
        blobs += trace(patch, mask, difference, sign, strong, thresholds.least_area, view)
    return blobs


def difference_of(patch: Patch, sign: int) -> Array:
    return cv2.subtract(patch.seen, patch.upper) if sign > 0 else cv2.subtract(patch.lower, patch.seen)


def trace(
    patch: Patch, mask: Array, difference: Array, sign: int, strong: float, least: float, view: View
) -> list[Blob]:
    """The parts of `mask` that reach the strong threshold, cover `least` of ground and centre in the arena."""
    blobs, left, top, cell = [], patch.left, patch.top, view.cell
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(left, top))[0]:
        if len(contour) < 4:
            continue
        x, y, width, height = box = cv2.boundingRect(contour)
        pixels = cv2.contourArea(contour) + len(contour) / 2 + 1
        area = pixels * view.pixel_areas.item((y + height // 2) // cell, (x + width // 2) // cell)
        if area <= least:
            continue
        x, y = x - left, y - top
        _, contrast, _, (i, j) = cv2.minMaxLoc(difference[y : y + height, x : x + width])
        if contrast >= strong:
            blobs.append(Blob(contour, box, sign, contrast, patch.seen.item(y + j, x + i), pixels, area))
    return blobs
