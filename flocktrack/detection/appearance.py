"""Measuring the animals' contrast, size and shadows, and setting the thresholds from them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.detection.blobs import Blob, ownership
from flocktrack.detection.foreground import Region, Thresholds
from flocktrack.detection.pictures import distance, within
from flocktrack.detection.segmenter import Segmenter, by_region
from flocktrack.detection.sunlight import Patch, learn_shade
from flocktrack.detection.windows import boxes_round, windows
from flocktrack.records.arrays import Array, as_complex
from flocktrack.records.polygons import Polygons
from flocktrack.records.sizes import BodySize, usual_size, weighted_quantile
from flocktrack.settings.config import ThresholdSettings

FAINTEST = Thresholds(weak=6.0, strong=12.0)  # nothing fainter is a body, however clean the footage
WEAK, STRONG = 0.25, 0.5  # of the animals' contrast
SPECK = 0.07  # of an animal's area
LEAST_PIXELS = 8
SOLID = 0.7  # the ownership of its outline from which a blob is surely a body


class Appearance(NamedTuple):
    size: BodySize  # in the view's unit
    contrast: float  # a body's mean distance from the ground, in grey levels
    bodies: float  # of that size, in a usual frame; one alone may be a whole flock, or a herder
    length_px: float
    width_px: float  # of the smaller animals in the picture, in pixels of the frame


def chosen_over(measured: Thresholds, chosen: ThresholdSettings) -> Thresholds:
    weak = chosen.weak or min(measured.weak, chosen.strong or np.inf)
    return measured._replace(weak=weak, strong=chosen.strong or max(measured.strong, weak))


def blobs_of(segmenter: Segmenter, sample: Region) -> list[Blob]:
    """The blobs of a whole picture that is in the background's light."""
    step = max(2, int(segmenter.width_px(segmenter.arena_box) / 3))
    grid = np.s_[::step, ::step]
    unlike = distance(np.ascontiguousarray(sample.seen[grid]), np.ascontiguousarray(segmenter.background.ground[grid]))
    limit = np.maximum(5 * segmenter.background.spread[grid], segmenter.thresholds.strong)
    marked = cv2.compare(cv2.blur(unlike, (2, 2)), limit, cv2.CMP_GT) & segmenter.arena[grid]
    margin = 2 + round(max(2 * segmenter.width_px(segmenter.arena_box), 8) / step)
    boxes = boxes_round(cv2.dilate(marked, np.ones((2 * margin + 1,) * 2, np.uint8)), step)
    crops = (
        Region(box, sample.seen[within(box)], sample.noise, None if sample.doubt is None else sample.doubt[within(box)])
        for box in windows(boxes, 0, segmenter.size)
    )
    return [blob for crop in crops for blob in segmenter.blobs_in(crop) if blob.pixels >= LEAST_PIXELS]


def solid(segmenter: Segmenter, blobs: Sequence[Blob]) -> list[Blob]:
    """Without ghosts, and patches of light or weed that have no edge of their own."""
    groups = ((each, ownership(each, segmenter.background.ground)) for each in by_region(blobs))
    return [blob for each, values in groups for blob, value in zip(each, values, strict=True) if value > SOLID]


def learn_appearance(
    segmenter: Segmenter, found: Sequence[Sequence[Blob]], chosen: ThresholdSettings, known: Appearance | None = None
) -> tuple[Segmenter, Appearance] | None:
    """A segmenter that suits the bodies which this one `found` in several frames; None if those are too few."""
    samples = [bodies for blobs in found if (bodies := solid(segmenter, blobs))]
    if len(samples) < min(2, len(found)) or not samples:
        return None
    outlines = [_outlines(segmenter, blobs) for blobs in samples]
    contrasts = [np.array([blob.contrast() for blob in blobs]) for blobs in samples]
    size = known.size if known else usual_size(outlines, [each.areas for each in outlines], contrasts)
    assert size
    areas, levels = np.concatenate([each.areas for each in outlines]), np.concatenate(contrasts)
    weights = np.minimum(areas, 2 * size.area) * (areas > size.area / 3) * levels + 1e-12
    contrast = weighted_quantile(levels, weights, 0.3)
    lengths = np.array([segmenter.pixel_length(blob.box) for blobs in samples for blob in blobs])
    width_px = size.width / weighted_quantile(lengths, weights, 0.8) * segmenter.scale
    bodies = float(np.quantile([np.sum(np.abs(np.log(each.areas / size.area)) < 0.5) for each in outlines], 0.8))
    trust = (
        1 if known or max(each.areas.sum() for each in outlines) > 3 * size.area else 0.4
    )  # leave room for animals that are smaller than the one body in view
    thresholds = segmenter.thresholds._replace(
        weak=max(WEAK * contrast, FAINTEST.weak),
        strong=max(STRONG * contrast, FAINTEST.strong),
        width=trust * size.width,
        least_area=SPECK * trust**2 * size.area,
    )
    return replace(segmenter, thresholds=chosen_over(thresholds, chosen)), Appearance(
        size, contrast, bodies, width_px * size.length / max(size.width, 1e-9), width_px
    )


def with_shade(segmenter: Segmenter, found: Sequence[Sequence[Blob]]) -> Segmenter:
    """The segmenter, with the shadows that the busiest window of each frame shows."""
    patches = []
    for blobs in filter(None, found):
        blob = max(by_region(blobs), key=lambda each: sum(blob.area for blob in each))[0]
        ground, width = segmenter.background.ground[within(blob.region.box)], segmenter.width_px(blob.region.box)
        patches.append(Patch(blob.region.seen, ground, blob.foreground.changed, width))
    shade = learn_shade(patches, segmenter.background.noise) if patches else None
    return replace(segmenter, thresholds=segmenter.thresholds._replace(shade=shade))


def _outlines(segmenter: Segmenter, blobs: Sequence[Blob]) -> Polygons:
    """In the view's unit, so that near and far bodies compare."""
    rings: list[Array] = [as_complex(np.float32(blob.contour[:, 0] - blob.box[:2])) for blob in blobs]
    return Polygons.of([ring * segmenter.pixel_length(blob.box) for ring, blob in zip(rings, blobs, strict=True)])
