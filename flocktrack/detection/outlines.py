"""From blobs of the working picture to detections in pixels of the calibrated view."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.detection.blobs import Blob
from flocktrack.detection.pictures import as_colours
from flocktrack.detection.segmenter import Segmenter
from flocktrack.detection.stabilising import AT_REST
from flocktrack.records.arrays import Array, as_complex, as_pairs
from flocktrack.records.detections import Detections, Interior, Status, Survey, Sway
from flocktrack.records.polygons import Polygons

POINTS_PER_WIDTH = 5  # along an outline; more do not change the flock's
INTERIOR_PER_WIDTH = 5


def detections_of(
    blobs: Sequence[Blob],
    segmenter: Segmenter,
    pose: Array,
    offset: complex = 0j,
    status: Status = Status.SEEN,
    survey: Survey | None = None,
) -> Detections:
    """`offset` leads from the background's view to the calibrated one."""
    scale, (height, width) = segmenter.scale, segmenter.view.arena.shape
    sway = _sway(pose, offset, complex(width - 1, height - 1) / 2)
    if not blobs:
        return Detections((), status, sway=sway, survey=survey)
    width_px, shift = segmenter.width_px(blobs[0].box), (scale - 1) / 2 * (1 + 1j)
    stride = max(1, round(width_px / POINTS_PER_WIDTH))
    rings = [blob.contour[:: stride if len(blob.contour) > 12 * stride else 1] for blob in blobs]
    points = as_complex(np.concatenate(rings, dtype=np.float32)[:, 0]) * scale + shift
    outlines = Polygons(points + offset, np.cumsum([0, *map(len, rings)]))
    weights = [
        blob.solidity * (1 if segmenter.view.calibrated else blob.area / blob.pixels / scale**2) for blob in blobs
    ]

    def interior(body: int) -> Interior:
        inside = blobs[body].interior(max(1, int(width_px / INTERIOR_PER_WIDTH)))
        return inside._replace(points=inside.points * scale + (shift + offset), area=inside.area * scale**2)

    return Detections(
        outlines,
        status,
        colours=as_colours([blob.colour() for blob in blobs]),
        at_edge=outlines.total(_at_edge(points, pose, segmenter, (stride + 0.5) * scale).view(np.uint8)) > 0,
        weights=np.array(weights),
        sway=sway,
        interior=interior,
        survey=survey,
    )


def _at_edge(points: Array, pose: Array, segmenter: Segmenter, margin: float) -> Array:
    """Which points are at the edge of the background's view, of the frame, or of a caption."""
    height, width = segmenter.view.arena.shape
    pairs, most = as_pairs(points), np.array([width, height], np.float32) - 1 - segmenter.scale
    views = [pairs] if pose is AT_REST else [pairs, cv2.perspectiveTransform(pairs[None], pose)[0]]
    cut = np.zeros(len(points), bool)
    for places in views:
        cut |= ((places < segmenter.scale) | (places > most)).any(1)
    for box in segmenter.view.captions:
        cut |= ((pairs > np.array(box[:2]) - margin) & (pairs < np.array(box[2:]) + margin)).all(1)
    return cut


def _sway(pose: Array, offset: complex, middle: complex) -> Sway:
    if pose is AT_REST:
        return Sway(-offset.real + 0.0, -offset.imag + 0.0)
    spokes = middle.imag * np.array([1, 1j, -1, -1j])
    seen = as_complex(cv2.perspectiveTransform(as_pairs(middle + spokes - offset)[None], pose)[0])
    shift, turn = complex(seen.mean()) - middle, complex((seen / spokes).mean())
    return Sway(shift.real, shift.imag, math.atan2(turn.imag, turn.real), abs(turn))
