"""Cast shadows: whether there are any, and taking them out.

Darkness alone cannot tell a shadow from a dark animal. But shadows are copies of the other bodies, all displaced
the same way, and that way hardly changes from one moment to the next.
"""

import cmath
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.segmentation.background import SQUARE, Patch

BINS = 50
BAND = 0.06  # how far a shadow's ratio to the ground strays from its usual value
LIKENESS = 0.3
PAIRED = 0.7
SAME_WAY = 0.6  # radians
MAX_SIDE = 120  # larger patches are shrunk for the comparison


class Shade(NamedTuple):
    ratio: float  # of a shadow's brightness to that of the ground
    offset: complex  # from a body to its shadow, in pixels
    coat: float | None  # the grey level of dark bodies, if there are any that are clearly darker than shadows

    def remove(self, patch: Patch, dark: Array, light: Array | None) -> Array:
        """What is left of the mask of dark pixels without the shadows. `light` is that of the light bodies."""
        if self.coat is not None:
            limit = cv2.convertScaleAbs(patch.lower, alpha=0.6 * self.ratio, beta=0.4 * self.coat)
            limit = cv2.min(limit, cv2.convertScaleAbs(patch.lower, alpha=0.93 * self.ratio))
            core = cv2.medianBlur(cv2.compare(patch.seen, limit, cv2.CMP_LT), 3)
            bodies = dark & cv2.dilate(core, SQUARE)  # a body's soft edge is lighter than shade
            return bodies | self._uncast(dark, bodies if light is None else bodies | light) if self.offset else bodies
        # A dark patch that no light body casts is a body as dark as shade, and its own shadow.
        if light is not None:
            light = cv2.erode(light, SQUARE)  # specks cast nothing
            cast = cv2.dilate(_shifted(light, self.offset) | _shifted(light, self.offset / 2), SQUARE, iterations=3)
            count, labels = cv2.connectedComponents(dark)
            free = np.full(count, 255, np.uint8)
            free[0] = free[labels[cast > 0]] = 0
            if not free.any():
                return np.zeros_like(dark)
            dark = free.take(labels)
        return dark & _shifted(dark, -self.offset)

    def _uncast(self, dark: Array, bodies: Array) -> Array:
        """A paler animal among dark ones is in no known body's shadow, and casts one of its own."""
        cast = bodies | _shifted(bodies, self.offset / 2)
        cast = cv2.dilate(cast | _shifted(cast, self.offset * 0.8), SQUARE)
        rest = cv2.subtract(dark & _shifted(dark, -self.offset), cast)
        return cv2.morphologyEx(rest, cv2.MORPH_OPEN, SQUARE, iterations=2)


def find_shade(patches: Sequence[Patch], weak: float, reach_px: float) -> Shade | None:
    """`patches` hold bodies, one from each moment in order; shadows are looked for within `reach_px` of them."""
    ratios = [cv2.divide(p.seen, cv2.max(p.ground, 1), dtype=cv2.CV_32F) for p in patches]
    dark = [_cores(cv2.subtract(p.lower, p.seen) > weak) for p in patches]
    light = [_solid(cv2.subtract(p.seen, p.upper) > weak) for p in patches]
    peaks = _usual_ratios(np.concatenate([r[d] for r, d in zip(ratios, dark, strict=True)]))
    for ratio in peaks:
        darker = [_solid(r < ratio - BAND) for r in ratios]
        mostly_dark = sum(map(np.count_nonzero, darker)) > sum(map(np.count_nonzero, light))
        if mostly_dark and ratio == peaks[-1]:
            break  # what is darker has no tone of its own: it is the darker parts of the same bodies
        bodies = [lit | deep for lit, deep in zip(light, darker, strict=True)]
        shadows = [_solid(np.abs(r - ratio) < BAND) for r in ratios]
        if (offset := _steady_offset(bodies, shadows, reach_px)) is None:
            continue
        coats = np.concatenate([p.seen[_cores(deep)] for p, deep in zip(patches, darker, strict=True)])
        dim_ground = np.quantile([cv2.mean(patch.ground)[0] for patch in patches], 0.1)
        clear = len(coats) > 5 * len(patches) and (mostly_dark or np.median(coats) < 0.83 * ratio * dim_ground)
        return Shade(ratio, offset, float(np.median(coats)) if clear else None)
    return None


def _usual_ratios(ratios: Array) -> list[float]:
    """The peaks of the histogram, lightest first."""
    counts = np.convolve(np.histogram(ratios, BINS, (0, 1))[0], (1, 2, 1), "same")
    peaks = (i for i in range(BINS - 3, -1, -1) if counts[i] == counts[max(i - 2, 0) : i + 3].max() > counts.max() / 40)
    return [float(np.median(ratios[np.abs(ratios - (i + 0.5) / BINS) < 2 / BINS])) for i in peaks][:4]


def _steady_offset(bodies: Sequence[Array], shadows: Sequence[Array], reach_px: float) -> complex | None:
    """Where the shadows lie from the bodies, if they are shadows at all."""
    pairs = [pair for pair in zip(bodies, shadows, strict=True) if 0.04 < _area(pair[1]) / _area(pair[0]) < 5]
    enough = max(2, len(bodies) / 4)
    if len(pairs) < enough:
        return None
    offsets = [_displacement(*pair, reach_px) for pair in pairs]
    steady = [a for a, b in pairwise(offsets) if a and b and abs(cmath.phase(a / b)) < SAME_WAY]
    if len(steady) >= enough:
        return complex(np.median(np.real(steady)), np.median(np.imag(steady)))
    # With the sun high or behind the camera, shadows only peep out round the bodies.
    return 0j if sum(_hugs(*pair, reach_px) for pair in pairs) >= 2 * enough else None


def _displacement(bodies: Array, shadows: Array, reach_px: float) -> complex:
    """The shift that lays the bodies on the shadows, or 0 if none does much better than its opposite."""
    scale = min(1.0, max(MAX_SIDE / max(bodies.shape), 10 / reach_px))
    first, second = (
        cv2.resize(mask.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for mask in (bodies, shadows)
    )
    reach = max(1, round(reach_px * scale))
    overlap = cv2.matchTemplate(np.pad(second, reach), first, cv2.TM_CCORR)
    _, best, _, (x, y) = cv2.minMaxLoc(overlap - overlap[::-1, ::-1])
    if best < LIKENESS * scale**2 * np.sqrt(_area(bodies) * _area(shadows)):
        return 0j
    shift, first, second = complex(x - reach, y - reach), first > 0.5, second > 0.5
    paired = min(_share_met(first, _shifted(second, -shift)), _share_met(second, _shifted(first, shift)))
    # Any one patch can be laid on any other, so with so few the shadow must also touch its body.
    few = cv2.connectedComponents(first.view(np.uint8))[0] <= 3
    attached = not few or _share_met(second, cv2.dilate(first.view(np.uint8), SQUARE, iterations=2)) > PAIRED
    return shift / scale if paired > PAIRED and attached else 0j


def _hugs(bodies: Array, shadows: Array, reach_px: float) -> bool:
    near_bodies, near_shadows = (
        cv2.dilate(mask.view(np.uint8), SQUARE, iterations=max(3, round(reach_px / 5))) for mask in (bodies, shadows)
    )
    return _area(shadows & near_bodies) > 0.9 * _area(shadows) and _share_met(bodies, near_shadows) > PAIRED


def _share_met(these: Array, those: Array) -> float:
    """The share of one mask that lies in parts which the other mask overlaps."""
    count, labels = cv2.connectedComponents(these.view(np.uint8))
    sizes, overlaps = (np.bincount(part, minlength=count)[1:] for part in (labels.ravel(), labels[those > 0]))
    weights = np.sqrt(sizes)  # neither specks nor one large robot should decide
    return float(weights[overlaps > 0.08 * sizes].sum() / max(1, weights.sum()))


def _area(mask: Array) -> int:
    return max(1, int(np.count_nonzero(mask)))


def _shifted(mask: Array, offset: complex) -> Array:
    (height, width), x, y = mask.shape, round(offset.real), round(offset.imag)
    padded = cv2.copyMakeBorder(mask.view(np.uint8), max(y, 0), max(-y, 0), max(x, 0), max(-x, 0), cv2.BORDER_CONSTANT)
    return padded[max(-y, 0) :, max(-x, 0) :][:height, :width]


def _cores(mask: Array) -> Array:
    return cv2.erode(mask.view(np.uint8), SQUARE).view(bool)


def _solid(mask: Array) -> Array:
    """Without the thin rims where a soft edge passes through every tone."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, SQUARE).view(bool)
