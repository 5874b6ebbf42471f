"""Ghosts: places where the background holds a body that has since gone, so that bare ground looks like a body."""

from collections.abc import Iterator, Sequence
from itertools import compress

import cv2
import numpy as np

from flocktrack.detection.background import surroundings
from flocktrack.detection.blobs import Blob, by_region, fill
from flocktrack.detection.differences import distance
from flocktrack.detection.foreground import Region
from flocktrack.detection.morphology import dilated, disc, gradient, opened
from flocktrack.detection.ownership import ownership
from flocktrack.detection.pictures import Box, within
from flocktrack.detection.segmenter import Segmenter
from flocktrack.detection.windows import overlapping, windows
from flocktrack.records.arrays import Array

GHOSTLY, MIXED = 0.25, 0.7  # the ownership of its outline below which a blob is a ghost, and partly one
AROUND = 8  # widths round a ghost from which its ground is guessed


def heal_ghosts(segmenter: Segmenter, blobs: Sequence[Blob]) -> list[Blob]:
    """Where the background holds a body that has gone, take the frame's pixels for it. Returns the other blobs."""
    bodies = []
    for together in by_region(blobs):
        owned = ownership(together, segmenter.background.ground)
        others = [*compress(together, owned >= GHOSTLY)]
        # Below that, it is a line under a cloud, which keeps a part of the background's step.
        for window, ghosts in _neighbourhoods(segmenter, [*compress(together, abs(owned) < GHOSTLY)]):
            _, rim, seen, held = _against_surroundings(segmenter, window, ghosts)
            # A line that a cloud has dimmed is nearer its surroundings too, so away from a trunk it must be quite gone.
            width = segmenter.width_px(window.box)
            trunks = dilated(opened(cv2.compare(held, segmenter.thresholds.weak, cv2.CMP_GT), width), disc(5 + width))
            barer = cv2.compare(seen, held, cv2.CMP_LT) & trunks | cv2.compare(seen, held // 3, cv2.CMP_LE)
            bare = rim & barer & ~dilated(fill(_in(window.box, others), window.box), disc(5))
            segmenter.background.blend(window.seen, window.box, bare, 1)
        bodies += others
    return bodies


def heal_mixed(segmenter: Segmenter, blobs: Sequence[Blob]) -> None:
    """A flock that has only half left its resting place is one blob with its ghost. Take what is plainly bare there."""
    weak, strong = segmenter.thresholds[:2]
    for together in by_region(blobs):
        window, owned = together[0].region, ownership(together, segmenter.background.ground)
        if partly := [*compress(together, (owned > 0) & (owned < MIXED))]:
            mixed, _, seen, held = _against_surroundings(segmenter, window, partly)
            flat = gradient(seen, disc(5)) < strong
            bare = dilated(mixed & (held > strong) & (seen < weak) & flat, disc(5)) & (seen < held) & (seen < strong)
            segmenter.background.blend(window.seen, window.box, bare * 255, 1)


def _neighbourhoods(segmenter: Segmenter, blobs: Sequence[Blob]) -> Iterator[tuple[Region, list[Blob]]]:
    """Parts of their one region that hold these blobs with ground to spare. A crowd's region is the whole picture."""
    if not blobs:
        return
    (x, y, u, v), seen = blobs[0].region.box, blobs[0].region.seen
    margin = round(AROUND * segmenter.width_px((x, y, u, v)))
    for left, top, right, bottom in windows([blob.box for blob in blobs], margin, (u, v)):
        box = max(left, x), max(top, y), right, bottom
        yield Region(box, seen[box[1] - y : bottom - y, box[0] - x : right - x].copy()), _in(box, blobs)


def _in(box: Box, blobs: Sequence[Blob]) -> list[Blob]:
    near = set(overlapping([blob.box for blob in blobs], [box]))
    return [blob for blob in blobs if blob.box in near]


def _against_surroundings(
    segmenter: Segmenter, window: Region, blobs: Sequence[Blob]
) -> tuple[Array, Array, Array, Array]:
    """For blobs in a window: their mask; that with their legs and soft edges; and how far the frame and the
    background are from a guess at the ground under it."""
    width, ground = segmenter.width_px(window.box), segmenter.background.ground[within(window.box)]
    rim = dilated(mask := fill(blobs, window.box), disc(5 + width))
    around = surroundings(ground, rim, width)
    return mask, rim, distance(window.seen, around), distance(ground, around)


def undo_mistakes(segmenter: Segmenter, blobs: Sequence[Blob], original: Array, spared: float) -> list[Blob]:
    """A shaded stone can pass for a ghost. Put back the blobs that the `original` ground shows; return the rest.

    One with about the `spared` area is kept: it is an animal that has come to where a recording's samples saw it rest.
    """
    background, weak, bodies = segmenter.background, segmenter.thresholds.weak, []
    for blob in blobs:
        was = original[place := within(blob.box)]
        healed = (
            not spared / 2 < blob.area < 2 * spared and cv2.norm(was, background.ground[place], cv2.NORM_INF) > weak
        )
        if healed and _is_mostly(blob, distance(blob.crop(blob.region.seen), was) < 0.7 * weak):
            background.blend(was, blob.box, dilated(blob.mask(), disc(3)), 1)
        else:
            bodies.append(blob)
    return bodies


def _is_mostly(blob: Blob, marked: Array) -> bool:
    """Whether most of its pixels are `marked`, within its box."""
    return bool(2 * np.count_nonzero((mask := blob.mask()) & marked) > np.count_nonzero(mask))
