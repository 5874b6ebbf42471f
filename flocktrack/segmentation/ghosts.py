"""Ghosts: places where the background holds a body that has since moved, so that bare ground looks like a body."""

from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.detections import Blob
from flocktrack.segmentation.background import SQUARE, Patch

NOISY = 4.5  # grey levels; noise above this looks like edges
BLUNT = 0.6  # the sharpness below which a blob's outline belongs to the background


def find_ghosts(patch: Patch, blobs: Sequence[Blob], weak: float, noise: float) -> list[Array]:
    """The contours of the ghosts among `blobs`, and of those that have merged with a body."""
    if not blobs:
        return []
    if noise > NOISY:
        patch = patch._replace(seen=cv2.blur(patch.seen, (3, 3)), ground=cv2.blur(patch.ground, (3, 3)))
        weak /= 2
    seen_edges, ground_edges = (cv2.morphologyEx(p, cv2.MORPH_GRADIENT, SQUARE) for p in (patch.seen, patch.ground))
    stale = cv2.compare(ground_edges, cv2.max(cv2.add(seen_edges, seen_edges), weak), cv2.CMP_GT)
    filled = patch.mask(blobs)
    if cv2.countNonZero(stale & filled) < 6:
        return []
    differs = cv2.threshold(cv2.absdiff(patch.seen, patch.ground), weak, 255, cv2.THRESH_BINARY)[1]
    bare = ~cv2.dilate(differs, SQUARE)
    side = 2 * int(np.sqrt(max(blob.pixels for blob in blobs)) / 2) + 9
    around = cv2.divide(cv2.blur(patch.seen & bare, (side, side)), cv2.blur(bare, (side, side)), scale=255)
    # In a ghost it is the frame, not the background, that looks like the ground round about.
    seen_off = cv2.absdiff(patch.seen, around)
    ghostly = filled & cv2.compare(cv2.absdiff(patch.ground, around), cv2.add(seen_off, seen_off), cv2.CMP_GT)
    ghostly = cv2.morphologyEx(ghostly & differs, cv2.MORPH_OPEN, SQUARE)
    parts = cv2.findContours(ghostly, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(patch.left, patch.top))[0]
    whole = [blob.contour for blob, sharp in zip(blobs, patch.sharpness(blobs), strict=True) if sharp < BLUNT]
    # A stone under an animal or a shadow can pass for a ghost, but it does not border on bare ground.
    open_edge = cv2.dilate(stale, SQUARE) & cv2.dilate(bare, SQUARE, iterations=3)
    return [contour for contour in (*whole, *parts) if patch.along(contour, open_edge).mean() > 0.4 * 255]


def cover(patch: Patch, ghosts: Sequence[Array], weak: float) -> Array:
    """The pixels to take into the background: the ghosts and their soft rims, but no body beside them."""
    inner = patch.fill(ghosts)
    rim = cv2.dilate(inner, SQUARE, iterations=3)
    level = cv2.divide(cv2.blur(patch.seen & inner, (11, 11)), cv2.blur(inner, (11, 11)), scale=255)
    alike = cv2.compare(cv2.absdiff(patch.seen, level), cv2.max(cv2.absdiff(patch.ground, level), weak), cv2.CMP_LT)
    return inner | (rim & alike)


def healed_by_mistake(patch: Patch, blobs: Sequence[Blob], before: Array, weak: float) -> list[Array]:
    """The contours of blobs that the background `before` any healing showed too: stones that were taken for ghosts."""
    healed = cv2.threshold(cv2.absdiff(patch.ground, before[patch.window]), weak, 255, cv2.THRESH_BINARY)[1]
    suspects = (blob.contour for blob in blobs if cv2.hasNonZero(patch.under(blob, healed)))
    return [contour for contour in suspects if looks_the_same(patch, contour, before, weak)]


def looks_the_same(patch: Patch, contour: Array, picture: Array, weak: float) -> bool:
    """Whether, inside a contour, a whole picture shows what the patch does."""
    x, y, width, height = cv2.boundingRect(contour)
    part = patch.crop(x, y, x + width, y + height)
    apart = cv2.absdiff(part.seen, picture[part.window])
    return cv2.mean(apart, part.fill([contour]))[0] < weak
