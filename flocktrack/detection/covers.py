"""Something large in front of the camera, which passes for a patch of shade. Shade keeps the ground's texture."""

import cv2
import numpy as np

from flocktrack.detection.morphology import eroded, square
from flocktrack.detection.pictures import correlation
from flocktrack.records.arrays import Array

DIM = 0.88  # of the usual light
LEAST = 0.01  # of the picture
KEPT = 0.3  # of its correlation with the ground's texture that the lit ground has, and that shade at least keeps
TEXTURED = 0.6  # the correlation below which the lit ground is too plain or noisy to tell


def covered_cells(seen: Array, ground: Array, gains: Array) -> Array | None:
    """The mask of a dim patch without the ground's texture, from grey grids of the frame, the ground and the light."""
    few = np.sort(gains[::5, ::5], axis=None)
    dim = cv2.compare(gains, DIM * float(few[len(few) * 3 // 4]), cv2.CMP_LT)
    if cv2.countNonZero(core := eroded(dim, square(7))) < LEAST * dim.size:
        return None
    ours, theirs = (np.clip(each - cv2.blur(each, (5, 5)), -12, 12) for each in (seen / gains, np.float32(ground)))
    lit = correlation(ours[dim == 0], theirs[dim == 0])
    return dim if lit > TEXTURED and correlation(ours[core > 0], theirs[core > 0]) < KEPT * lit else None
