"""Cast shadows: whether there are any, and taking them out.

Shade moves a pixel along a line from the lit ground towards a darker, bluer copy of it, and may stop anywhere on the
way. A dark coat can do the same. So a tone is shade only if the ground's texture survives in it, or if its patches
are copies of the bodies, all displaced one way.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.detection.morphology import disc, opened
from flocktrack.detection.pictures import (
    SQUARE,
    as_colours,
    brightness,
    dot,
    for_channels,
    norm,
    opponent,
    smoothed_difference,
)
from flocktrack.records.arrays import Array

BINS = 40
MAGENTA = 0.12  # the most by which shade changes red and blue together against green
OFF_LINE = 14.0  # the most by which shade varies in hue, in opponent levels
USUAL_SHADE = (0.66, 0.62, 0.58)  # blue, green and red
DEEPEST = 1.5  # times as deep as usual shade
TEXTURED = 0.3  # the correlation with the ground's texture from which a tone is shade
DISPLACED = 0.25  # the share of the bodies and shadows that one displacement must pair
HALO = 0.45  # a tone with less than this share of the bodies' contrast is the soft shade round them
COLOURFUL = 15.0  # the chroma from which ground is not grey, in opponent levels
DEBUG = False


class Shade(NamedTuple):
    ratio: tuple[float, ...]  # of usual shade to the lit ground, by channel
    depth: float  # how much deeper than usual the deepest shade is, as a multiple
    green_depth: float  # the same on green ground, where no animal can be taken for it
    tolerance: float  # how far off the line a shaded pixel may be, in opponent levels
    offset: complex = 0j  # from a body to its shadow, in an animal's widths; 0 where colour alone tells shade

    def residual(self, difference: Array, ground: Array) -> tuple[Array, Array]:
        """Each pixel's distance from the line of shade, and how far along that line it is: 1 for usual shade."""
        line = opponent(cv2.multiply(ground, tuple(ratio - 1 for ratio in self.ratio), dtype=cv2.CV_32F))
        along = dot(difference, line) / (dot(line, line) + 1)
        shaded = along.clip(0, self.depth)
        if self.green_depth:  # a patch of sun, too
            shaded = cv2.copyTo(along.clip(-self.green_depth, self.green_depth), _is_green(ground), shaded)
        return norm(difference - line * for_channels(shaded, line)), shaded

    def remove(self, difference: Array, ground: Array, changed: Array, width_px: float) -> Array:
        """The mask `changed`, less what shade explains."""
        residual, along = self.residual(difference, ground)
        bodies = changed & cv2.compare(residual, self.tolerance, cv2.CMP_GT)
        if self.offset:
            bodies |= self._uncast(changed & ~bodies & cv2.compare(along, 0.5, cv2.CMP_GT), bodies, width_px)
        return np.asarray(bodies)

    def _uncast(self, dark: Array, bodies: Array, width_px: float) -> Array:
        """On grey ground, a dark patch that no body casts is a body as dark as shade, together with its own shadow."""
        offset, bodies = self.offset * width_px, opened(bodies, width_px)
        cast = cv2.dilate(_shifted(bodies, offset) | _shifted(bodies, offset / 2), SQUARE, iterations=3)
        count, labels = cv2.connectedComponents(dark)
        free = np.full(count, 255, np.uint8)
        free[0] = free[labels[cast > 0]] = 0
        dark = free.take(labels)
        return dark & _shifted(dark, -offset)


class Patch(NamedTuple):
    """A window with bodies in it."""

    seen: Array
    ground: Array
    changed: Array  # a mask
    width_px: float  # of an animal


def learn_shade(patches: Sequence[Patch], noise: float) -> Shade | None:
    """From windows of several frames; None if they show no shadows."""
    differences = [smoothed_difference(patch.seen, patch.ground) for patch in patches]
    cores = [cv2.erode(patch.changed, SQUARE) > 0 for patch in patches]
    seen = np.concatenate([cv2.blur(p.seen, (3, 3))[core] for p, core in zip(patches, cores, strict=True)])
    ground = np.concatenate([cv2.blur(p.ground, (3, 3))[core] for p, core in zip(patches, cores, strict=True)])
    stride = 1 + len(seen) // 20_000
    seen, ground = np.float32(seen[::stride]), np.maximum(ground[::stride], 1, dtype=np.float32)
    alike, ratios = _in_daylight(seen, ground), as_colours(seen)[:, 0] / as_colours(ground)[:, 0]
    on_green = _is_green(np.uint8(ground[None]))[0] > 0 if seen.ndim == 2 else np.zeros(len(seen), bool)
    # No animal is green, so on green ground the darkest common green is shade. A usual one serves until the sun shows.
    grassy = alike & on_green & (_is_green(np.uint8(seen[None]))[0] > 0) if on_green.any() else on_green
    tones = [*_dark_tones(seen[grassy], ground[grassy], ratios[grassy], noise, len(seen) / 100)]
    tones = [tone for tone in tones[::-1] if tone[1] > 0.3 * max(count for _, count in tones)]
    green = tones[0][0] if tones else Shade(USUAL_SHADE, 1.1, 0, max(3 * noise, 8.0)) if on_green.any() else None
    elsewhere = alike & ~on_green
    for shade, _ in _dark_tones(seen[elsewhere], ground[elsewhere], ratios[elsewhere], noise, len(seen) / 600):
        shadows, bodies = [], []
        for patch, difference in zip(patches, differences, strict=True):
            residual, along = shade.residual(difference, patch.ground)
            explained = cv2.compare(residual, shade.tolerance, cv2.CMP_LE)
            shadows.append(opened(patch.changed & explained & cv2.compare(along, 0.6, cv2.CMP_GT), 8))
            bodies.append(opened(patch.changed & ~explained, patch.width_px))
        shaded, solid = (sum(map(cv2.countNonZero, masks)) + 1 for masks in (shadows, bodies))
        texture = _texture_kept(patches, shadows)
        offset, paired = _displacement(patches, bodies, shadows)
        faint, bold = (_mean_over([norm(each) for each in differences], masks) for masks in (shadows, bodies))
        halo = faint < HALO * bold and shaded < 2 * solid
        if DEBUG:
            print(
                "   shade",
                np.round(shade.ratio, 2),
                round(shade.depth, 2),
                round(shade.tolerance),
                f"share {shaded / solid:.2f} texture {texture:.2f} paired {paired:.2f} {offset:.1f}",
            )
        if shaded < 6 * solid and (texture > TEXTURED or paired > DISPLACED or halo):
            grey = np.quantile(np.hypot(*as_colours(ground)[:, 1:].T), 0.8) < COLOURFUL
            shade = shade._replace(offset=offset if grey and paired > DISPLACED else 0j)
            if green is None:
                return shade
            deepest = green.depth * (1 - green.ratio[1]) / (1 - shade.ratio[1])
            return shade._replace(green_depth=deepest, tolerance=max(shade.tolerance, green.tolerance))
    # Where a little of the ground is not green, the light on it is taken to be the same.
    return green and green._replace(depth=min(green.depth, 1.0) * bool(tones), green_depth=green.depth)


def _in_daylight(seen: Array, ground: Array) -> Array:
    """Which pixels could be their ground in another light. Sun and sky differ from red to blue, not towards magenta."""
    if seen.ndim == 1:
        return np.ones(len(seen), bool)
    blue, green, red = ((seen + 4) / (ground + 4)).T
    return np.asarray(
        (np.abs((0.35 * blue + 0.65 * red) / green - 1) < MAGENTA) & (0.8 * red < blue) & (blue < 2.2 * red)
    )


def _dark_tones(
    seen: Array, ground: Array, ratios: Array, noise: float, fewest: float
) -> Iterator[tuple[Shade, float]]:
    """The common `ratios` by which these pixels are darker than their ground, lightest first, and how common each is."""
    counts = np.convolve(np.histogram(ratios, BINS, (0, 1))[0], (1, 2, 3, 2, 1), "same") / 9
    for peak in range(int(0.92 * BINS), 1, -1):
        if not counts[peak] == counts[max(peak - 3, 0) : peak + 4].max() > max(3, fewest / 3):
            continue
        near = np.abs(ratios - (peak + 0.5) / BINS) < 2.5 / BINS
        ratio, usual = np.median(seen[near] / ground[near], axis=0), 1 - float(np.median(ratios[near]))
        depth = (1 - (_foot(counts, peak, 1 / 4) + 0.5) / BINS) / usual
        off_line = np.hypot(*as_colours(seen[near] - ground[near] * ratio)[:, 1:].T)
        tolerance = max(3 * noise, min(2.5 * float(np.median(off_line)), OFF_LINE))
        yield (
            Shade(
                tuple(np.atleast_1d(ratio).tolist()), min(max(depth, 1.0), max(DEEPEST, 0.25 / usual)), 0.0, tolerance
            ),
            counts[peak],
        )


def _foot(counts: Array, peak: int, share: float) -> int:
    """Shade gets deeper for as long as it gets rarer: the bin where that ends, or falls to this share of the peak."""
    foot = peak
    while foot and share * counts[peak] < counts[foot - 1] <= counts[foot]:
        foot -= 1
    return foot


def _is_green(picture: Array) -> Array:
    blue, green, red = cv2.split(picture)
    return np.asarray(
        cv2.compare(green, cv2.max(blue, red), cv2.CMP_GT) & cv2.compare(cv2.subtract(green, blue), 12, cv2.CMP_GT)
    )


def _mean_over(pictures: Sequence[Array], masks: Sequence[Array]) -> float:
    return float(
        np.concatenate([[0], *(picture[mask > 0] for picture, mask in zip(pictures, masks, strict=True))]).mean()
    )


def _texture_kept(patches: Sequence[Patch], shadows: Sequence[Array]) -> float:
    """The correlation between the fine detail of frame and ground, well inside the shadows."""
    details = []
    for patch, shadow in zip(patches, shadows, strict=True):
        inner = cv2.erode(shadow, disc(5)) > 0
        greys = (np.float32(brightness(picture)) for picture in (patch.seen, patch.ground))
        details.append([(cv2.blur(grey, (3, 3)) - cv2.blur(grey, (5, 5)))[inner] for grey in greys])
    seen, ground = np.concatenate(details, axis=1)
    return float(seen @ ground / np.sqrt((seen @ seen + 1) * (ground @ ground + 1))) if len(seen) > 100 else 0.0


def _displacement(patches: Sequence[Patch], bodies: Sequence[Array], shadows: Sequence[Array]) -> tuple[complex, float]:
    """The shift, in widths, that lays the bodies on the shadows far better than its opposite; and the share it pairs."""
    cells, reach = 4, 16  # to a width, and at most
    overlap, areas = np.zeros((2 * reach + 1,) * 2), np.ones(2)
    for patch, *masks in zip(patches, bodies, shadows, strict=True):
        size = np.ceil(np.array(patch.changed.shape[::-1]) * min(1, cells / patch.width_px)).astype(int)
        first, second = (cv2.resize(mask * np.float32(1 / 255), size, interpolation=cv2.INTER_AREA) for mask in masks)
        overlap += cv2.matchTemplate(np.pad(second, reach), first, cv2.TM_CCORR)
        areas += first.sum(), second.sum()
    _, best, _, (x, y) = cv2.minMaxLoc(overlap - overlap[::-1, ::-1])
    return complex(x - reach, y - reach) / cells, float(best / np.sqrt(areas.prod()))


def _shifted(mask: Array, offset: complex) -> Array:
    matrix = np.array(((1, 0, round(offset.real)), (0, 1, round(offset.imag))), float)
    return np.asarray(cv2.warpAffine(mask, matrix, mask.shape[::-1], None, cv2.INTER_NEAREST))
