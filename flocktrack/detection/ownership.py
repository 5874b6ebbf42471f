"""Whether a blob's outline is in the frame, as a body's is, or in the background, as a ghost's is."""

import math
from collections.abc import Sequence

import numpy as np

from flocktrack.detection.blobs import Blob
from flocktrack.detection.pictures import OPPONENT, channels_of, rows_of
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, FloatRows, IntRows, Ints, compiled

INSIDE, OUTSIDE = -1.5, 2.0  # pixels from the contour, between which the step is taken


def ownership(blobs: Sequence[Blob], ground: Array) -> Array:
    """For each blob of one region, the share of the step across its outline that is in the frame.

    A body has about 1. A ghost, where the background holds a body that has gone, has about 0.
    """
    seen, (left, top, _, _) = blobs[0].region.seen, blobs[0].region.box
    contours, sizes = np.concatenate([blob.contour for blob in blobs]), np.array([len(blob.contour) for blob in blobs])
    return _ownership(contours, sizes, rows_of(seen), rows_of(ground), channels_of(ground), left, top, OPPONENT)


@compiled
def _ownership(
    contours: IntRows, sizes: Ints, seen: Bytes, ground: Bytes, channels: int, left: int, top: int, opponent: FloatRows
) -> Array:
    shares, first, last_x, last_y = np.empty(len(sizes)), 0, seen.shape[1] // channels - 1, len(seen) - 1
    for blob, size in enumerate(sizes):
        ring, first, owned, total = contours[first : first + size], first + size, 0.0, 1.0
        for i in range(size):
            ahead, behind = (i + 2) % size, (i - 2) % size
            across, down = ring[behind, 1] - ring[ahead, 1], ring[ahead, 0] - ring[behind, 0]  # outwards
            length = math.sqrt(across**2 + down**2) + 1e-9
            for colour in range(3):
                ours = theirs = 0.0
                for sign, reach in (1.0, INSIDE / length), (-1.0, OUTSIDE / length):
                    x = min(max(round(ring[i, 0] - left + reach * across), 0), last_x)
                    y = min(max(round(ring[i, 1] - top + reach * down), 0), last_y)
                    for column in range(3):
                        weight, channel = sign * opponent[colour, column], column % channels
                        ours += weight * seen[y, x * channels + channel]
                        theirs += weight * ground[top + y, (left + x) * channels + channel]
                owned, total = owned + ours * (ours - theirs), total + (ours - theirs) ** 2
        shares[blob] = owned / total
    return shares
