"""Measuring the animals' contrast and size, and setting the thresholds from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flocktrack.detection.blobs import Blob, by_region
from flocktrack.detection.foreground import Thresholds
from flocktrack.detection.ownership import ownership
from flocktrack.detection.seams import size_between_seams
from flocktrack.detection.segmenter import Segmenter
from flocktrack.records.arrays import as_complex
from flocktrack.records.polygons import Polygons
from flocktrack.records.sizes import ALIKE, SELDOM, BodySize, share_alike, usual_size, weighted_quantile
from flocktrack.settings.config import ThresholdSettings

FAINTEST = Thresholds(weak=6.0, strong=12.0)  # nothing fainter is a body, however clean the footage
WEAK, STRONG = 0.25, 0.5  # of the animals' contrast
SPECK = 0.07  # of an animal's area
SOLID = 0.7  # the ownership of its outline from which a blob is surely a body
LONE = 0.4  # while one body is all that has been seen, room is left for animals this many times its width


class Appearance(NamedTuple):
    size: BodySize  # in the view's unit
    contrast: float  # a body's mean distance from the ground, in grey levels
    bodies: float  # of that size, in a frame that has many; one alone may be a whole flock, or a herder
    flock: bool  # whether some frame holds several bodies' worth
    pixel: float  # the size of one of the frame's pixels where the animals look smallest, in the view's unit

    def thresholds(self, chosen: ThresholdSettings) -> Thresholds:
        weak, strong = max(WEAK * self.contrast, FAINTEST.weak), max(STRONG * self.contrast, FAINTEST.strong)
        trust = 1 if self.flock else LONE
        return chosen_over(Thresholds(weak, strong, trust * self.size.width, SPECK * trust**2 * self.size.area), chosen)


def chosen_over(measured: Thresholds, chosen: ThresholdSettings) -> Thresholds:
    weak = chosen.weak or min(measured.weak, chosen.strong or np.inf)
    return measured._replace(weak=weak, strong=chosen.strong or max(measured.strong, weak))


def solid(segmenter: Segmenter, blobs: Sequence[Blob]) -> list[Blob]:
    """Without ghosts, and patches of light or weed that have no edge of their own."""
    groups = ((each, ownership(each, segmenter.background.ground)) for each in by_region(blobs))
    return [blob for each, values in groups for blob, value in zip(each, values, strict=True) if value > SOLID]


def measure_appearance(
    segmenter: Segmenter, found: Sequence[Sequence[Blob]], size: BodySize | None = None, about: float | None = None
) -> Appearance | None:
    """From the blobs of several frames; None if too few or faint. The `size` may be known, or `about` its area."""
    samples = [bodies for blobs in found if (bodies := solid(segmenter, blobs))]
    if not samples or len(samples) < min(2, len(found)):
        return None
    outlines = [_outlines(segmenter, blobs) for blobs in samples]
    areas, levels = (
        [each.areas for each in outlines],
        [np.array([blob.contrast for blob in each]) for each in samples],
    )
    known, size = size, size or usual_size(outlines, areas, levels, about)
    assert size

    area, level = np.concatenate(areas), np.concatenate(levels)
    if not known and share_alike(area, size) < SELDOM and (backs := size_between_seams(segmenter, samples)):
        size = size if size.agrees_with(backs, ALIKE) else backs  # whole animals show their shape better
    weights = np.minimum(area, 2 * size.area) * (area > size.area / 3) * level + 1e-12
    if (contrast := weighted_quantile(level, weights, 0.3)) < min(FAINTEST.strong, segmenter.thresholds.strong):
        return None  # the flicker of an empty scene
    pixels = np.array([segmenter.pixel_length(blob.box) for blobs in samples for blob in blobs]) / segmenter.scale
    return Appearance(
        size,
        contrast,
        bodies=float(np.quantile([np.sum(np.abs(np.log(each / size.area)) < 0.5) for each in areas], 0.8)),
        flock=bool(known or max(each.sum() for each in areas) > 3 * size.area),
        pixel=weighted_quantile(pixels, weights, 0.8),
    )


def _outlines(segmenter: Segmenter, blobs: Sequence[Blob]) -> Polygons:
    """In the view's unit, so that near and far bodies compare."""
    rings = (as_complex((blob.contour - blob.box[:2]).astype(np.float32)) for blob in blobs)
    return Polygons.of([ring * segmenter.pixel_length(blob.box) for ring, blob in zip(rings, blobs, strict=True)])
