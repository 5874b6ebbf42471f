"""From a window of a frame to a mask of its bodies: one score a pixel, hysteresis thresholds, and morphology."""

from typing import NamedTuple

import numpy as np

from flocktrack.detection.background import Background
from flocktrack.detection.differences import contrast_of, difference_of
from flocktrack.detection.glow import without_glow
from flocktrack.detection.morphology import dilated, eroded, square
from flocktrack.detection.pictures import Box, brightness, channels_of, rows_of, within
from flocktrack.detection.shadows import Shade
from flocktrack.detection.smoothing import smooth
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, FloatRows, compiled, f32, u8

WEAK_SPREADS, STRONG_SPREADS = 3.0, 5.5  # the least thresholds, in each pixel's own spread
# A body's true edge is at half its contrast, but a contour runs half a pixel inside the pixels that it encloses.
EDGE = 0.3
VIVID = 1.6  # times the strong threshold; or half the ground's own level, as a black body can differ by no more
HALO = 1.3  # times the strong threshold: glow and soft shade beside a vivid body stay below this
SHARP = 0.7  # times the strong threshold: a body's edge rises by this in two pixels, and a patch of light's does not
FAINT_EDGE = 0.85  # times the weak threshold: so does the edge of a faint body
REACH = 3.0  # in widths, as a robot is: the side of the square round an edge in which weak pixels count
CLEAR = 4.5  # the weak threshold over the noise, from which a picture needs no blurring
NEAR = 5.0  # pixels; the side of the square in which an edge must rise


class Thresholds(NamedTuple):
    """What a body must show. Levels are distances from the ground, in grey levels."""

    weak: float
    strong: float
    width: float = 0.0  # of an animal, in the square root of the view's unit of area; 0 while it is unknown
    least_area: float = 0.0  # in that unit
    shade: Shade | None = None
    glow: complex = 0j  # the hue of a lamp that lights the ground


class Region(NamedTuple):
    """A window of a frame in the background's light, and what is known of that light."""

    box: Box
    seen: Array
    noise: float = 0.0  # the least spread; undoing a dim light magnifies the sensor's noise
    doubt: Array | None = None  # the share by which the light may be off at each pixel


class Foreground(NamedTuple):
    mask: Array  # of bodies, 0 or 255
    seeds: Array  # the mask of pixels above the strong threshold; a body needs some
    edges: Array  # and of those on a sharp edge; a large body that has them all round needs no seeds
    vivid: Array  # those with an animal's full contrast; a small body needs some
    contrast: Array  # each pixel's distance from the ground
    changed: Array  # the mask of pixels above the weak threshold, shadows and specks included


def find_foreground(region: Region, background: Background, thresholds: Thresholds, width_px: float) -> Foreground:
    """`width_px` is an animal's width in this part of the picture."""
    (left, top, _, _), ground, channels = region.box, background.ground, channels_of(region.seen)
    difference = difference_of(region.seen, ground, left, top, thresholds.weak < CLEAR * region.noise)
    difference = without_glow(difference, thresholds.glow) if thresholds.glow and channels == 3 else difference
    contrast, spread, corner = contrast_of(difference, channels), background.spread, (left, top)
    if region.doubt is not None:
        doubt = region.doubt * brightness(ground[within(region.box)]) * (0.8 / WEAK_SPREADS)
        spread, corner = np.maximum(spread[within(region.box)], doubt), (0, 0)
    levels = thresholds.weak, thresholds.strong
    changed, edges, seeds = _threshold(contrast, spread, *corner, *levels, region.noise)
    if not np.count_nonzero(seeds) and np.count_nonzero(edges) <= 6 * width_px:
        return Foreground(seeds, seeds, seeds, seeds, contrast, changed)
    mask = thresholds.shade.remove(difference, ground, left, top, changed, width_px) if thresholds.shade else changed
    full = min(VIVID * thresholds.strong, _brightest(rows_of(ground), channels, *region.box) / 2)
    mask, vivid = _trim(mask, contrast, seeds, edges if width_px else changed, width_px, thresholds.strong, full)
    mask = smooth(mask, vivid, width_px)
    return Foreground(mask, seeds, edges, vivid, contrast, changed)


@compiled
def _threshold(
    contrast: Bytes, spread: FloatRows, left: int, top: int, weak: float, strong: float, noise: float
) -> tuple[Array, Array, Array]:
    """The masks of changed pixels, of sharp edges and of seeds."""
    lowest = eroded(contrast, square(NEAR))
    changed, edges, seeds = np.empty_like(contrast), np.empty_like(contrast), np.empty_like(contrast)
    low, high, floor = f32(weak), f32(strong), f32(noise)
    for y in range(len(contrast)):
        levels, lows, spreads = contrast[y], lowest[y], spread[top + y, left:]
        above_weak, on_edge, above_strong = changed[y], edges[y], seeds[y]
        for x in range(len(levels)):
            level, unit = f32(levels[x]), max(spreads[x], floor)
            rise, sure = level - f32(lows[x]), level > f32(STRONG_SPREADS) * unit
            above_weak[x] = 255 * (level > max(low, f32(WEAK_SPREADS) * unit))
            on_edge[x] = 255 * (sure & (rise > min(f32(FAINT_EDGE) * low, f32(SHARP) * high)))
            above_strong[x] = 255 * (sure & (level > high) & (rise > f32(SHARP) * high))
    return changed, edges, seeds


@compiled
def _trim(
    mask: Bytes, contrast: Bytes, seeds: Bytes, edges: Bytes, width_px: float, strong: float, full: float
) -> tuple[Array, Array]:
    """The mask without the fringes of its bodies, and its vivid pixels.

    A fringe is faint beside the peaks of contrast near it or around it. And a faint pixel is of a body only within
    reach of the sharp `edges`, which a patch of light does not have.
    """
    peaks = dilated(contrast, square(NEAR))
    around, seeded = dilated(peaks, square(width_px)), dilated(edges, square(REACH * width_px))
    kept, vivid = np.empty(mask.size, np.uint8), np.empty(mask.size, np.uint8)
    marks, levels, near, far, sharp = mask.ravel(), contrast.ravel(), peaks.ravel(), around.ravel(), seeds.ravel()
    reached, halo, bold = seeded.ravel(), f32(HALO * strong / EDGE), f32(full)
    for i in range(len(kept)):
        level, peak = f32(levels[i]), max(f32(near[i]), min(f32(far[i]), halo))
        solid = u8(255 * (level > bold))
        kept[i] = marks[i] & (solid | reached[i]) & u8(255 * (level > f32(EDGE) * peak + f32(0.5)))
        vivid[i] = kept[i] & sharp[i] & solid
    return kept.reshape(mask.shape), vivid.reshape(mask.shape)


@compiled
def _brightest(ground: Bytes, channels: int, left: int, top: int, right: int, bottom: int) -> float:
    """The mean of a window's brightest channel, from a few of its pixels."""
    step, most = 1 + (right - left + bottom - top) // 32, 0.0
    for channel in range(channels):
        total = count = 0
        for y in range(top, bottom, step):
            for x in range(left, right, step):
                total, count = total + ground[y, x * channels + channel], count + 1
        most = max(most, total / count)
    return most
