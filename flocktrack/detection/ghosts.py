"""Ghosts: places where the background holds a body that has since gone, so that bare ground looks like a body."""

from collections.abc import Sequence

import cv2

from flocktrack.detection.background import surroundings
from flocktrack.detection.blobs import Blob, fill, ownership
from flocktrack.detection.morphology import disc
from flocktrack.detection.pictures import distance, within
from flocktrack.detection.segmenter import Segmenter, by_region
from flocktrack.records.arrays import Array

GHOSTLY, MIXED = 0.25, 0.7  # the ownership of its outline below which a blob is a ghost, and partly one


def heal_ghosts(segmenter: Segmenter, blobs: Sequence[Blob]) -> list[Blob]:
    """Where the background holds a body that has gone, take the frame's pixels for it. Returns the other blobs."""
    background, bodies = segmenter.background, []
    for together in by_region(blobs):
        window, owned = together[0].region, ownership(together, background.ground)
        blunt, dimmed = owned < GHOSTLY, owned < -GHOSTLY  # a line under a cloud keeps a part of the background's step
        others = [blob for blob, ghost in zip(together, blunt, strict=True) if not ghost]
        if (gone := blunt & ~dimmed).any():
            ghosts = fill([blob for blob, ghost in zip(together, gone, strict=True) if ghost], window.box)
            width, ground = segmenter.width_px(window.box), background.ground[within(window.box)]
            rim = cv2.dilate(ghosts, disc(5 + width))  # with its legs and its soft edge
            around = surroundings(ground, rim, width)
            barer = cv2.compare(distance(window.seen, around), distance(ground, around), cv2.CMP_LT)
            background.blend(window.seen, window.box, rim & barer & ~cv2.dilate(fill(others, window.box), disc(5)), 1)
        bodies += others
    return bodies


def heal_mixed(segmenter: Segmenter, blobs: Sequence[Blob]) -> None:
    """A flock that has only half left its resting place is one blob with its ghost. Take what is plainly bare there."""
    background, (weak, strong) = segmenter.background, segmenter.thresholds[:2]
    for together in by_region(blobs):
        window, owned = together[0].region, ownership(together, background.ground)
        if (partly := (owned > 0) & (owned < MIXED)).any():
            mixed = fill([blob for blob, chosen in zip(together, partly, strict=True) if chosen], window.box)
            width, ground = segmenter.width_px(window.box), background.ground[within(window.box)]
            around = surroundings(ground, cv2.dilate(mixed, disc(5 + width)), width)
            seen, held = distance(window.seen, around), distance(ground, around)
            flat = cv2.morphologyEx(seen, cv2.MORPH_GRADIENT, disc(5)) < strong
            bare = cv2.dilate(mixed & (held > strong) & (seen < weak) & flat, disc(5)) & (seen < held) & (seen < strong)
            background.blend(window.seen, window.box, bare * 255, 1)


def undo_mistakes(segmenter: Segmenter, blobs: Sequence[Blob], original: Array) -> list[Blob]:
    """A shaded stone can pass for a ghost. Put back the blobs that the `original` ground shows; return the rest."""
    background, weak, bodies = segmenter.background, segmenter.thresholds.weak, []
    for blob in blobs:
        was = original[within(blob.box)]
        healed = cv2.norm(was, background.ground[within(blob.box)], cv2.NORM_INF) > weak
        if healed and cv2.mean(distance(blob.crop(blob.region.seen), was), blob.mask())[0] < weak:
            background.blend(was, blob.box, cv2.dilate(blob.mask(), disc(3)), 1)
        else:
            bodies.append(blob)
    return bodies
