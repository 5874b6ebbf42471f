"""Telling whether bodies cast shadows, and how dark those are.

Darkness alone cannot tell a shadow from a dark animal. But shadows are copies of the other bodies, all displaced
the same way, and that way hardly changes from one moment to the next.
"""

import cmath
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from flocktrack.records import Array
from flocktrack.segmentation.background import SQUARE, Patch
from flocktrack.segmentation.sway import Pose
from flocktrack.segmentation.threshold import Shade

BINS = 50
BAND = 0.07  # how far a shadow's ratio to the ground strays from its usual value
LIKENESS = 0.3
PAIRED = 0.7
SAME_WAY = 0.6  # radians
MAX_SIDE = 120  # larger patches are shrunk for the comparison


def find_shade(patches: Sequence[Patch], weak: float, reach_px: float) -> Shade | None:
    """`patches` hold bodies, one from each moment in order; shadows are looked for within `reach_px` of them."""
    ratios = [cv2.divide(p.seen, cv2.max(p.ground, 1), dtype=cv2.CV_32F) for p in patches]  # type: ignore[call-overload]
    dark = [_cores(cv2.subtract(p.lower, p.seen) > weak) for p in patches]
    light = [_solid(cv2.subtract(p.seen, p.upper) > weak) for p in patches]
    for ratio in _usual_ratios(np.concatenate([r[d] for r, d in zip(ratios, dark, strict=True)])):
        darker = [_solid(r < ratio - BAND) for r in ratios]
        offsets = [
            _displacement(lit | deep, _solid(np.abs(r - ratio) < BAND), reach_px)
            for r, lit, deep in zip(ratios, light, darker, strict=True)
        ]
        steady = sum(bool(a and b) and abs(cmath.phase(a / b)) < SAME_WAY for a, b in pairwise(offsets))
        if steady >= max(2, len(patches) / 4):
            coats = np.concatenate([p.seen[_cores(deep)] for p, deep in zip(patches, darker, strict=True)])
            return Shade(ratio, float(np.median(coats)) if len(coats) > 10 * len(patches) else None)
    return None


def _cores(mask: Array) -> Array:
    return cv2.erode(mask.view(np.uint8), SQUARE).view(bool)


def _solid(mask: Array) -> Array:
    """Without the thin rims where a soft edge passes through every tone."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, SQUARE).view(bool)


def _usual_ratios(ratios: Array) -> list[float]:
    """The peaks of the histogram, lightest first."""
    counts = np.convolve(np.histogram(ratios, BINS, (0, 1))[0], (1, 2, 1), "same")
    peaks = (i for i in range(BINS - 3, 8, -1) if counts[i] == counts[i - 2 : i + 3].max() > counts.max() / 6)
    return [float(np.median(ratios[np.abs(ratios - (i + 0.5) / BINS) < 2 / BINS])) for i in peaks][:3]


def _displacement(bodies: Array, shadows: Array, reach_px: float) -> complex:
    """The shift that lays the bodies on the shadows, or 0 if none does much better than its opposite."""
    body_area, shadow_area = np.count_nonzero(bodies), np.count_nonzero(shadows)
    if not 0.12 * body_area < shadow_area < 5 * body_area:
        return 0j
    scale = min(1.0, max(MAX_SIDE / max(bodies.shape), 10 / reach_px))
    first, second = (
        cv2.resize(mask.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for mask in (bodies, shadows)
    )
    reach = max(1, round(reach_px * scale))
    overlap = cv2.matchTemplate(np.pad(second, reach), first, cv2.TM_CCORR)
    _, best, _, (x, y) = cv2.minMaxLoc(overlap - overlap[::-1, ::-1])
    if best < LIKENESS * scale**2 * np.sqrt(body_area * shadow_area):
        return 0j
    shift = complex(x - reach, y - reach)
    return shift if _paired(first > 0.5, second > 0.5, shift) else 0j


def _paired(bodies: Array, shadows: Array, shift: complex) -> bool:
    """Whether most bodies have a shadow, and most shadows a body."""

    def share(these: Array, those: Array, offset: complex) -> float:
        count, labels = cv2.connectedComponents(these.view(np.uint8))
        met = Pose(1, offset).sample(those.view(np.uint8), 0j, these.shape[::-1]) > 0
        sizes, overlaps = np.bincount(labels.ravel(), minlength=count)[1:], np.bincount(labels[met], minlength=count)[1:]
        return float(sizes[overlaps > 0.08 * sizes].sum() / max(1, sizes.sum()))

    return min(share(bodies, shadows, shift), share(shadows, bodies, -shift)) > PAIRED
