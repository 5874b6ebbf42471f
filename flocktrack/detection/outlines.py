"""From blobs of the working picture to detections in pixels of the calibrated view."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.detection.blobs import Blob
from flocktrack.detection.foliage import without_foliage
from flocktrack.detection.foreground import SHARP
from flocktrack.detection.ownership import is_crisp
from flocktrack.detection.segmenter import Segmenter
from flocktrack.detection.stabilising import AT_REST
from flocktrack.records.arrays import Array, as_complex, as_pairs
from flocktrack.records.compiled import IntRows, Ints, Matrix, Points, compiled
from flocktrack.records.detections import Detections, Interior, Status, Survey
from flocktrack.records.polygons import Polygons
from flocktrack.records.view import Sway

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
    levels = segmenter.thresholds
    if not (levels.shade and levels.shade.offset):  # on grey ground a dark body has no edge towards its own shadow
        blobs = [blob for blob in blobs if is_crisp(blob, segmenter.background.ground, SHARP * levels.strong)]
    if levels.shade and levels.shade.on_green:
        blobs = without_foliage(blobs, segmenter.background.ground, levels.width)
    if not blobs:
        return Detections((), status, sway=sway, survey=survey)
    width_px, shift = segmenter.width_px(blobs[0].box), (scale - 1) / 2 * (1 + 1j)
    stride = max(1, round(width_px / POINTS_PER_WIDTH))
    contours, sizes = np.concatenate([blob.contour for blob in blobs]), np.array([len(blob.contour) for blob in blobs])
    points, starts = _thin(contours, sizes, stride, scale)
    captions = np.array(segmenter.view.captions, np.int32).reshape(-1, 4)
    at_edge = _at_edge(points, starts, pose, width, height, scale, captions, (stride + 0.5) * scale)
    weights = [
        blob.solidity * (1 if segmenter.view.calibrated else blob.area / blob.pixels / scale**2) for blob in blobs
    ]

    def interior(body: int) -> Interior:
        inside = blobs[body].interior(max(1, int(width_px / INTERIOR_PER_WIDTH)))
        return inside._replace(points=inside.points * scale + (shift + offset), area=inside.area * scale**2)

    return Detections(
        Polygons(points + offset, starts),
        status,
        colours=np.array([blob.colour for blob in blobs], np.float32),
        at_edge=at_edge,
        weights=np.array(weights, np.float32),
        sway=sway,
        interior=interior,
        survey=survey,
    )


@compiled
def _thin(contours: IntRows, sizes: Ints, stride: int, scale: int) -> tuple[Array, Array]:
    """Every `stride`th point of the contours, in the frame's pixels, and where each starts."""
    points, starts = np.empty(len(contours), np.complex64), np.zeros(len(sizes) + 1, np.int64)
    first, count, shift = 0, 0, (scale - 1) / 2
    for number, size in enumerate(sizes):
        for i in range(first, first + size, stride if size > 12 * stride else 1):
            points[count], count = complex(contours[i, 0] * scale + shift, contours[i, 1] * scale + shift), count + 1
        first, starts[number + 1] = first + size, count
    return points[:count], starts


@compiled
def _at_edge(
    points: Points, starts: Ints, pose: Matrix, width: int, height: int, scale: int, captions: IntRows, margin: float
) -> Array:
    """Which outlines are at the edge of the background's view or of the frame, or within `margin` of a caption."""
    cut = np.zeros(len(starts) - 1, np.bool_)
    for body in range(len(cut)):
        for i in range(starts[body], starts[body + 1]):
            x, y = points[i].real, points[i].imag
            w = pose[2, 0] * x + pose[2, 1] * y + pose[2, 2]
            u = (pose[0, 0] * x + pose[0, 1] * y + pose[0, 2]) / w
            v = (pose[1, 0] * x + pose[1, 1] * y + pose[1, 2]) / w
            cut[body] |= min(x, y, u, v, width - 1 - max(x, u), height - 1 - max(y, v)) < scale
            for k in range(len(captions)):
                cut[body] |= (
                    max(captions[k, 0] - x, captions[k, 1] - y, x - captions[k, 2], y - captions[k, 3]) < margin
                )
    return cut


def _sway(pose: Array, offset: complex, middle: complex) -> Sway:
    if pose is AT_REST:
        return Sway(-offset.real + 0.0, -offset.imag + 0.0)
    spokes = middle.imag * np.array([1, 1j, -1, -1j])
    seen = as_complex(cv2.perspectiveTransform(as_pairs(middle + spokes - offset)[None], pose)[0])
    shift, turn = complex(seen.mean()) - middle, complex((seen / spokes).mean())
    return Sway(shift.real, shift.imag, math.atan2(turn.imag, turn.real), abs(turn))
