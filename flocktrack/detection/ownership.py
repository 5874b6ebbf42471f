"""Whether a blob's outline is in the frame, as a body's is, or in the background, as a ghost's is."""

import math
from collections.abc import Sequence

import numpy as np

from flocktrack.detection.blobs import Blob, by_region
from flocktrack.detection.pictures import OPPONENT, channels_of, rows_of
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, Doubles, FloatRows, IntRows, Ints, compiled

INSIDE, OUTSIDE = -1.5, 2.0  # pixels from the contour, between which the step is taken
STEEP = 0.33  # of its contrast: a body's edge has such a step, even where motion blurs it
EDGED = 0.35  # of its outline; the rest may run across its own ghost, or ground of its own colour
FINE, COARSE = 64, 20  # the most points that are tried along a contour: for ownership, and for crispness


def ownership(blobs: Sequence[Blob], ground: Array) -> Array:
    """For each blob of one region, the share of the step across its outline that is in the frame.

    A body has about 1. A ghost, where the background holds a body that has gone, has about 0.
    """
    return _of_region(blobs, ground, FINE, 0.0)[0]


def crisp(blobs: Sequence[Blob], ground: Array, enough: float) -> list[Blob]:
    """Those that have an edge in the frame along much of their outline.

    The others end only where some threshold cuts them: the core of a shadow, or ground in a light that was misjudged.
    A step of `enough` grey levels is an edge, whatever the contrast.
    """
    groups = ((each, _of_region(each, ground, COARSE, enough)[1].tolist()) for each in by_region(blobs))
    return [blob for each, shares in groups for blob, share in zip(each, shares, strict=True) if share > EDGED]


def _of_region(blobs: Sequence[Blob], ground: Array, most: int, enough: float) -> tuple[Array, Array]:
    seen, (left, top, _, _) = blobs[0].region.seen, blobs[0].region.box
    contours, sizes = np.concatenate([blob.contour for blob in blobs]), np.array([len(blob.contour) for blob in blobs])
    least = np.array([min(STEEP * blob.contrast, enough) for blob in blobs])
    pictures = rows_of(seen), rows_of(ground), channels_of(ground)
    return _steps(contours, sizes, least, *pictures, left, top, most, OPPONENT)


@compiled
def _steps(
    contours: IntRows,
    sizes: Ints,
    least: Doubles,
    seen: Bytes,
    ground: Bytes,
    channels: int,
    left: int,
    top: int,
    most: int,
    opponent: FloatRows,
) -> tuple[Array, Array]:
    """Each blob's ownership, and the share of its outline across which the frame has a step of its `least`."""
    owns, steeps, first = np.empty(len(sizes)), np.empty(len(sizes)), 0
    last_x, last_y = seen.shape[1] // channels - 1, len(seen) - 1
    for blob, size in enumerate(sizes):
        ring, first, owned, total, steep, tried = contours[first : first + size], first + size, 0.0, 1.0, 1, 1
        for i in range(0, size, 1 + size // most):
            ahead, behind = (i + 2) % size, (i - 2) % size
            across, down = ring[behind, 1] - ring[ahead, 1], ring[ahead, 0] - ring[behind, 0]  # outwards
            unit, x, y = 1 / (math.sqrt(across**2 + down**2) + 1e-9), ring[i, 0] - left, ring[i, 1] - top
            a, b = round(x + INSIDE * unit * across), round(y + INSIDE * unit * down)
            c, d = round(x + OUTSIDE * unit * across), round(y + OUTSIDE * unit * down)
            if min(a, b, c, d, last_x - max(a, c), last_y - max(b, d)) < 0:
                continue
            step = 0.0
            for colour in range(3 if channels == 3 else 1):
                ours = theirs = 0.0
                for k in range(channels):
                    weight = opponent[colour, k] if channels == 3 else 1.0
                    i, j, skip = a * channels + k, c * channels + k, left * channels
                    ours += weight * (float(seen[b, i]) - seen[d, j])
                    theirs += weight * (float(ground[top + b, skip + i]) - ground[top + d, skip + j])
                owned, total, step = owned + ours * (ours - theirs), total + (ours - theirs) ** 2, step + ours**2
            steep, tried = steep + (step > least[blob] ** 2), tried + 1
        owns[blob], steeps[blob] = owned / total, steep / tried
    return owns, steeps
