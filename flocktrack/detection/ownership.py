"""Whether a blob's outline is in the frame, as a body's is, or in the background, as a ghost's is."""

import math
from collections.abc import Sequence

import numpy as np

from flocktrack.detection.blobs import Blob
from flocktrack.detection.pictures import OPPONENT, channels_of, rows_of
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, IntRows, compiled, subroutine

INSIDE, OUTSIDE = -1.5, 2.0  # pixels from the contour, between which the step is taken
STEEP = 0.33  # of its contrast: a body's edge has such a step, even where motion blurs it
EDGED = 0.35  # of its outline; the rest may run across its own ghost, or ground of its own colour
RELIT, PARALLEL = 0.3, 0.85  # a step is the ground's if that has this share of it, at an angle with this cosine
FINE, COARSE = 64, 20  # the most points that are tried along a contour: for ownership, and for crispness

Pixels = tuple[int, int, int, int]


def ownership(blobs: Sequence[Blob], ground: Array) -> Array:
    """For each blob of one region, the share of the step across its outline that is in the frame.

    A body has about 1. A ghost, where the background holds a body that has gone, has about 0.
    """
    seen, (left, top, _, _) = blobs[0].region.seen, blobs[0].region.box
    pictures = rows_of(seen), rows_of(ground), channels_of(ground)
    return np.array([_owned(blob.contour, *pictures, left, top) for blob in blobs])


def is_crisp(blob: Blob, ground: Array, enough: float) -> bool:
    """Whether it has an edge in the frame along much of its outline.

    Others end only where some threshold cuts them: the core of a shadow, or ground in a light that was misjudged.
    A step of `enough` grey levels is an edge, whatever the contrast.
    """
    (left, top, _, _), seen, least = blob.region.box, blob.region.seen, min(STEEP * blob.contrast, enough)
    return _edged(blob.contour, rows_of(seen), rows_of(ground), channels_of(seen), left, top, least) > EDGED


@subroutine
def _across(ring: Array, i: int, left: int, top: int, width: int, height: int) -> tuple[bool, Pixels]:
    """Whether a window holds the pixels inside and outside a point of a contour; and the x and y of each in it."""
    ahead, behind = (i + 2) % len(ring), (i - 2) % len(ring)
    across, down = ring[behind, 1] - ring[ahead, 1], ring[ahead, 0] - ring[behind, 0]  # outwards
    unit, x, y = 1 / (math.sqrt(across**2 + down**2) + 1e-9), ring[i, 0] - left, ring[i, 1] - top
    a, b = round(x + INSIDE * unit * across), round(y + INSIDE * unit * down)
    c, d = round(x + OUTSIDE * unit * across), round(y + OUTSIDE * unit * down)
    return min(a, b, c, d) >= 0 and max(a, c) < width and max(b, d) < height, (a, b, c, d)


@subroutine
def _step(picture: Array, channels: int, pixels: Pixels, weights: Array) -> float:
    """From one pixel to the other, in the opponent colour that has these `weights`."""
    (a, b, c, d), step = pixels, 0.0
    for k in range(channels):
        step += weights[k] * (float(picture[b, a * channels + k]) - picture[d, c * channels + k])
    return step if channels == 3 else step / weights[0]


@compiled
def _owned(ring: IntRows, seen: Bytes, ground: Bytes, channels: int, left: int, top: int) -> float:
    owned, total = 0.0, 1.0
    for i in range(0, len(ring), 1 + len(ring) // FINE):
        shown, (a, b, c, d) = _across(ring, i, left, top, seen.shape[1] // channels, len(seen))
        for colour in range(channels * shown):
            ours = _step(seen, channels, (a, b, c, d), OPPONENT[colour])
            change = ours - _step(ground, channels, (left + a, top + b, left + c, top + d), OPPONENT[colour])
            owned, total = owned + ours * change, total + change**2
    return owned / total


@compiled
def _edged(ring: IntRows, seen: Bytes, ground: Bytes, channels: int, left: int, top: int, least: float) -> float:
    """The share of a contour across which the frame has a step of `least` that is not the ground's own."""
    steep = tried = 1
    for i in range(0, len(ring), 1 + len(ring) // COARSE):
        shown, (a, b, c, d) = _across(ring, i, left, top, seen.shape[1] // channels, len(seen))
        ours = theirs = shared = 0.0
        for colour in range(channels * shown):
            step = _step(seen, channels, (a, b, c, d), OPPONENT[colour])
            under = _step(ground, channels, (left + a, top + b, left + c, top + d), OPPONENT[colour])
            ours, theirs, shared = ours + step**2, theirs + under**2, shared + step * under
        relit = shared > RELIT * ours and shared**2 > PARALLEL**2 * ours * theirs
        steep, tried = steep + (ours > least**2 and not relit), tried + shown
    return steep / tried
