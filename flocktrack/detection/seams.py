"""In a dense flock hardly an animal stands alone, but thin seams of shade run between their backs."""

from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.detection.blobs import Blob
from flocktrack.detection.segmenter import Segmenter
from flocktrack.records.arrays import Array, as_complex
from flocktrack.records.bodies import PACKING
from flocktrack.records.polygons import Polygons
from flocktrack.records.sizes import BodySize, commonest_size, share_alike

BLURS = (2.0, 4.0, 8.0)  # pixels; one of them is about a quarter of an animal's width
RIDGE = 1.03  # times the contrast round about, from which a pixel is on a back
LEAST_PIXELS = 6
CONVINCING = 0.25  # the share of the backs' area that must be in backs of one size
FEWEST_BACKS, MOST_FRAMES = 12, 5


def size_between_seams(segmenter: Segmenter, found: Sequence[Sequence[Blob]]) -> BodySize | None:
    """An animal's size, from the blobs of several frames; None if they do not part into many like pieces."""
    found = found[:: 1 + len(found) // MOST_FRAMES]
    for blur in BLURS:
        frames = [[*_backs(segmenter, blob, blur) for blob in blobs] for blobs in found]
        if min(map(len, frames)) < FEWEST_BACKS:
            continue
        samples = [*map(Polygons.of, frames)]
        areas = [outlines.areas for outlines in samples]
        if share_alike(np.concatenate(areas), size := commonest_size(samples, areas)) > CONVINCING:
            return size
    return None


def _backs(segmenter: Segmenter, blob: Blob, blur: float) -> list[Array]:
    """The outlines of a blob's ridges, by a difference of Gaussians. They are enlarged to share out its area."""
    contrast = blob.crop(blob.foreground.contrast).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(contrast, (0, 0), sigma) for sigma in (blur / 4, blur))
    ridges = cv2.compare(fine, RIDGE * coarse, cv2.CMP_GT) & blob.mask()
    # At three times the size, with a gap between pixels that meet only at a corner.
    ridges = cv2.erode(cv2.resize(ridges, None, fx=3, fy=3, interpolation=cv2.INTER_NEAREST), np.ones((2, 2), np.uint8))
    contours = cv2.findContours(ridges, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    enlargement = (PACKING * blob.pixels / max(cv2.countNonZero(ridges), 1)) ** 0.5 * segmenter.pixel_length(blob.box)
    backs = (contour[:, 0] for contour in contours if cv2.contourArea(contour) > 9 * LEAST_PIXELS)
    return [as_complex(back.astype(np.float32)) * enlargement for back in backs]
