"""Learning whether there are shadows, and how dark they are.

A dark coat changes a pixel just as shade does. So a tone is shade only if it is green, if the ground's texture survives
in it, if its patches are copies of the bodies that are all displaced one way, or if it is a faint halo round them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.detection.differences import contrast_of, difference_of
from flocktrack.detection.illumination import MAGENTA, magenta
from flocktrack.detection.morphology import dilated, disc, eroded, gradient, opened, square
from flocktrack.detection.pictures import as_colours, brightness, channels_of, correlation
from flocktrack.detection.shadows import Shade, Tone, are_green, deeper
from flocktrack.records.arrays import Array

BINS = 40  # of the ratio to the ground
OFF_LINE = 14.0  # the most by which shade varies in hue, in opponent levels
DEEPEST = 1.5  # times as deep as usual shade
SOFT = 0.72  # shade that keeps more of the light than this is not cast by the sun
USUAL_SHADE = (0.58, 0.52, 0.48)  # blue, green and red; on green ground, until the sun has been seen
TEXTURED = 0.3  # the correlation with the ground's texture from which a tone is shade
DISPLACED = 0.25  # the share of the bodies and shadows that one displacement must pair
DISPLACED_ON_GREEN = 0.18  # where dark patches that are no shadows are rarer
HALO = 0.45  # of the bodies' contrast
VIVID = 1.5  # shade whose excess of green is so many times the scatter of its hue can be told from a black coat
COLOURFUL = 15.0  # the chroma from which ground is not grey, in opponent levels


class Patch(NamedTuple):
    """A window with bodies in it."""

    seen: Array
    ground: Array
    changed: Array  # a mask
    width_px: float  # of an animal


class Peak(NamedTuple):
    """A common way in which pixels are darker than their ground."""

    ratio: float
    pixels: float
    tone: Tone
    green: bool


class Evidence(NamedTuple):
    """That what a tone explains behaves as shadows do."""

    enough: bool = False
    paired: float = 0.0  # the share of those patches and of the bodies that one displacement pairs
    offset: complex = 0j  # that displacement, if it pairs enough


def learn_shade(patches: Sequence[Patch], noise: float) -> Shade | None:
    """From windows of several frames; None if they show neither shadows nor green ground."""
    cores = [eroded(patch.changed, square(3)) > 0 for patch in patches]
    seen = np.concatenate([cv2.blur(patch.seen, (3, 3))[core] for patch, core in zip(patches, cores, strict=True)])
    ground = np.concatenate([cv2.blur(patch.ground, (3, 3))[core] for patch, core in zip(patches, cores, strict=True)])
    seen, ground = seen[:: 1 + len(seen) // 20_000], ground[:: 1 + len(seen) // 20_000]
    if not len(seen):
        return None
    lit = _in_daylight(seen, ground)
    green = are_green(ground.copy()) if seen.ndim == 2 else np.zeros(len(seen), bool)
    on_green, sun = None, None
    if green.any():
        peaks = [*_peaks(seen[lit & green], ground[lit & green], noise, len(seen) / 300)]
        common = [peak for peak in peaks if peak.ratio < SOFT and peak.pixels > 0.3 * max(p.pixels for p in peaks)]
        sun = next((peak for peak in common[::-1] if peak.green or weigh(Shade(peak.tone, None), patches).enough), None)
        on_green = sun.tone if sun else Tone(USUAL_SHADE, max(3 * noise, 9.0))

    peaks = [*_peaks(seen[lit & ~green], ground[lit & ~green], noise, len(seen) / 1800)]
    peaks.sort(key=lambda peak: abs(peak.ratio - (sun.ratio if sun else 1)) + (peak.ratio > SOFT))
    for peak in peaks:
        if (evidence := weigh(Shade(on_green, peak.tone), patches)).enough:
            grey = np.quantile(np.hypot(*as_colours(ground)[:, 1:].T), 0.8) < COLOURFUL
            tone = min(peak, sun or peak, key=lambda each: sum(each.tone.ratio)).tone  # one sun shades all ground
            return Shade(on_green, tone, evidence.offset if grey else 0j)
    return Shade(on_green, sun.tone if sun else None) if on_green else None


def _in_daylight(seen: Array, ground: Array) -> Array:
    """Which pixels could be their ground in another light. Sun and sky differ from red to blue, not towards magenta."""
    if seen.ndim == 1:
        return np.ones(len(seen), bool)
    ratio = (seen + 4.0) / (ground + 4.0)
    blueness = ratio[:, 0] / ratio[:, 2]
    return np.asarray((abs(magenta(ratio) - 1) < MAGENTA) & (blueness > 0.8) & (blueness < 2.2))


def _peaks(seen: Array, ground: Array, noise: float, fewest: float) -> Iterator[Peak]:
    """Lightest first."""
    ground = np.maximum(ground, 1, dtype=np.float32)
    ratios = as_colours(seen)[:, 0] / as_colours(ground)[:, 0]
    counts = np.convolve(np.histogram(ratios, BINS, (0, 1))[0], (1, 2, 3, 2, 1), "same") / 9
    for peak in range(int(0.92 * BINS), 1, -1):
        if not counts[peak] == counts[max(peak - 3, 0) : peak + 4].max() > max(3, fewest):
            continue
        foot = peak  # shade gets deeper for as long as it gets rarer
        while foot and counts[peak] / 4 < counts[foot - 1] <= counts[foot]:
            foot -= 1
        near = np.abs(ratios - (peak + 0.5) / BINS) < 2.5 / BINS
        by_channel, usual = np.median(seen[near] / ground[near], axis=0), float(np.median(ratios[near]))
        depth = np.clip((1 - (foot + 1.5) / BINS) / (1 - usual), 1, max(DEEPEST, 0.25 / (1 - usual)))
        off_line = np.hypot(*as_colours(seen[near] - ground[near] * by_channel)[:, 1:].T)
        tolerance = min(max(3 * noise, 2.5 * float(np.median(off_line))), max(OFF_LINE, 2 * noise))
        green = seen.ndim == 2 and bool(are_green(seen[near]).mean() > 0.5)
        stays_green = green and bool(np.median(seen[near] @ (-1.0, 2, -1)) > VIVID * tolerance)
        ratio = tuple(np.atleast_1d(1 + (by_channel - 1) * depth).tolist())
        yield Peak(usual, counts[peak], Tone(ratio, tolerance, stays_green), green)


def weigh(shade: Shade, patches: Sequence[Patch]) -> Evidence:
    shadows, bodies, faint, bold = [], [], [], []
    for patch in patches:
        difference = difference_of(patch.seen, patch.ground)
        light, depth = shade.explains(difference, patch.ground, 0, 0, patch.changed)
        deep, contrast = opened(light & deeper(depth, 0.45), 6), contrast_of(difference, channels_of(patch.seen))
        # What a cloud darkens says nothing of the bodies' shadows. It is broad, and has no edge of its own.
        edges = deeper(gradient(depth, square(5)), 0.5)
        shadows.append(deep & dilated(edges, square(1.5 * patch.width_px)))
        bodies.append(opened(patch.changed & ~light, patch.width_px))
        faint.append(contrast[shadows[-1] > 0])
        bold.append(contrast[bodies[-1] > 0])
    shaded, solid = np.concatenate(faint), np.concatenate(bold)
    if not 0 < len(shaded) < 6 * len(solid):
        return Evidence()
    offset, paired = _displacement(patches, bodies, shadows)
    halo = shaded.mean() < HALO * solid.mean() and len(shaded) < 2 * len(solid)
    enough = DISPLACED if shade.elsewhere else DISPLACED_ON_GREEN
    is_shade = paired > enough or halo or _texture_kept(patches, shadows) > TEXTURED
    return Evidence(is_shade, paired, offset * (paired > DISPLACED))


def _texture_kept(patches: Sequence[Patch], shadows: Sequence[Array]) -> float:
    """The correlation between the fine detail of frame and ground, well inside the shadows."""
    details = []
    for patch, shadow in zip(patches, shadows, strict=True):
        inner = eroded(shadow, disc(5)) > 0
        greys = (np.float32(brightness(picture)) for picture in (patch.seen, patch.ground))
        details.append([(cv2.blur(grey, (3, 3)) - cv2.blur(grey, (5, 5)))[inner] for grey in greys])
    seen, ground = np.concatenate(details, axis=1)
    return correlation(seen, ground) if len(seen) > 100 else 0.0


def _displacement(patches: Sequence[Patch], bodies: Sequence[Array], shadows: Sequence[Array]) -> tuple[complex, float]:
    """The shift, in widths, that lays the bodies on the shadows far better than its opposite; the share paired."""
    cells, reach = 4, 16  # to a width, and at most
    overlap, areas = np.zeros((2 * reach + 1,) * 2), np.ones(2)
    for patch, *masks in zip(patches, bodies, shadows, strict=True):
        size = np.ceil(np.array(patch.changed.shape[::-1]) * min(1, cells / patch.width_px)).astype(int)
        first, second = (cv2.resize(mask * np.float32(1 / 255), size, interpolation=cv2.INTER_AREA) for mask in masks)
        overlap += cv2.matchTemplate(np.pad(second, reach), first, cv2.TM_CCORR)
        areas += first.sum(), second.sum()
    _, best, _, (x, y) = cv2.minMaxLoc(overlap - overlap[::-1, ::-1])
    return complex(x - reach, y - reach) / cells, float(best / np.sqrt(areas.prod()))
