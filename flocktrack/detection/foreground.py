"""From a window of a frame to a mask of its bodies: one score a pixel, hysteresis thresholds, and morphology."""

from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.detection.background import Background
from flocktrack.detection.morphology import smooth, square
from flocktrack.detection.pictures import Box, brightness, norm, smoothed_difference, within
from flocktrack.detection.shadows import Shade
from flocktrack.records.arrays import Array

WEAK_SPREADS, STRONG_SPREADS = 3.0, 5.5  # the least thresholds, in each pixel's own spread
# A body's true edge is at half its contrast, but a contour runs half a pixel inside the pixels that it encloses.
EDGE = 0.3
VIVID = 1.6  # times the strong threshold; or half the ground's own level, as a black body can differ by no more
HALO = 1.3  # times the strong threshold: glow and soft shade beside a vivid body stay below this
SHARP = 0.7  # times the strong threshold: a body's edge rises by this in two pixels, and a patch of light's does not
REACH = 3.0  # in widths: the side of the square round a seed in which weak pixels count
CLEAR = 4.5  # the weak threshold over the noise, from which a picture needs no blurring
_NEAR = np.ones((5, 5), np.uint8)


class Thresholds(NamedTuple):
    """What a body must show. Levels are distances from the ground, in grey levels."""

    weak: float
    strong: float
    width: float = 0.0  # of an animal, in the square root of the view's unit of area; 0 while it is unknown
    least_area: float = 0.0  # in that unit
    shade: Shade | None = None


class Region(NamedTuple):
    """A window of a frame in the background's light, and what is known of that light."""

    box: Box
    seen: Array
    noise: float = 0.0  # the least spread; undoing a dim light magnifies the sensor's noise
    doubt: Array | None = None  # the share by which the light may be off at each pixel

    def crop(self, box: Box) -> "Region":
        """A part of a region that is the whole picture."""
        return Region(box, self.seen[within(box)], self.noise, None if self.doubt is None else self.doubt[within(box)])


class Foreground(NamedTuple):
    mask: Array  # of bodies, 0 or 255
    seeds: Array  # the mask of pixels above the strong threshold; a body needs some
    vivid: Array  # those with an animal's full contrast; a small body needs some
    contrast: Array  # each pixel's distance from the ground
    changed: Array  # the mask of pixels above the weak threshold, shadows and specks included


def find_foreground(region: Region, background: Background, thresholds: Thresholds, width_px: float) -> Foreground:
    """`width_px` is an animal's width in this part of the picture."""
    ground, spread = background.ground[within(region.box)], background.spread[within(region.box)]
    difference = smoothed_difference(region.seen, ground, thresholds.weak < CLEAR * region.noise)
    contrast = cv2.convertScaleAbs(norm(difference))  # bytes are several times as quick from here on
    if region.doubt is not None:
        spread = cv2.max(spread, region.doubt * brightness(ground) * (0.8 / WEAK_SPREADS))
    mask = changed = _above(contrast, spread, WEAK_SPREADS, max(thresholds.weak, WEAK_SPREADS * region.noise))
    seeds = _above(contrast, spread, STRONG_SPREADS, max(thresholds.strong, STRONG_SPREADS * region.noise))
    seeds &= cv2.compare(contrast - cv2.erode(contrast, _NEAR), SHARP * thresholds.strong, cv2.CMP_GT)
    if not cv2.hasNonZero(seeds):
        return Foreground(seeds, seeds, seeds, contrast, changed)
    if thresholds.shade:
        mask = thresholds.shade.remove(difference, ground, changed, width_px)
    peaks = cv2.dilate(contrast, _NEAR)
    around = cv2.min(cv2.dilate(peaks, square(width_px)), HALO * thresholds.strong / EDGE)
    mask = mask & cv2.compare(contrast, cv2.convertScaleAbs(cv2.max(peaks, around), alpha=EDGE), cv2.CMP_GT)
    full = cv2.compare(contrast, min(VIVID * thresholds.strong, max(cv2.mean(ground[::4])) / 2), cv2.CMP_GT)
    if width_px:  # a faint pixel is of a body only near a sharp edge, which a patch of light does not have
        mask &= full | cv2.dilate(seeds, square(REACH * width_px))
    vivid = seeds & mask & full
    mask = smooth(mask, vivid, width_px)
    return Foreground(mask, seeds & mask, vivid, contrast, changed)


def _above(contrast: Array, spread: Array, spreads: float, least: float) -> Array:
    return np.asarray(cv2.compare(contrast, cv2.max(cv2.convertScaleAbs(spread, alpha=spreads), least), cv2.CMP_GT))
