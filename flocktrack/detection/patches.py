"""The loops behind `Stabiliser`: how far each patch of ground has shifted, and the homography that explains that."""

import math

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import (
    FloatRows,
    Floats,
    IntRows,
    Ints,
    Matrix,
    PaddedBytes,
    compiled,
    index,
    subroutine,
)

SIDE = 12  # samples along a patch
AGREEMENT = 0.6  # samples
_DAMPING = (0.0, 0.0, 0.05, 0.05, 2.0, 2.0, 2.0, 2.0)  # shear and tilt are held back, as a few patches cannot fix them


@compiled
def read_patches(grey: PaddedBytes, centres: IntRows, step: int, pose: Matrix) -> Array:
    """(n, SIDE squared) samples, `step` pixels apart, round each of the `centres` as `pose` moves it."""
    patches, (height, width) = np.zeros((len(centres), SIDE * SIDE), np.float32), grey.shape
    for patch in range(len(centres)):
        x, y = centres[patch, 0], centres[patch, 1]
        w = pose[2, 0] * x + pose[2, 1] * y + pose[2, 2]
        u, v = (pose[0, 0] * x + pose[0, 1] * y + pose[0, 2]) / w, (pose[1, 0] * x + pose[1, 1] * y + pose[1, 2]) / w
        for row in range(SIDE):
            for column in range(SIDE):
                across, down = (column - SIDE // 2) * step, (row - SIDE // 2) * step
                x, y = u + pose[0, 0] * across + pose[0, 1] * down, v + pose[1, 0] * across + pose[1, 1] * down
                if 0 <= x < width - 1 and 0 <= y < height - 1:
                    left, top, one = index(x), index(y), index(1)
                    upper = grey[top, left] * (1 + left - x) + grey[top, left + one] * (x - left)
                    lower = grey[top + one, left] * (1 + left - x) + grey[top + one, left + one] * (x - left)
                    patches[patch, row * SIDE + column] = upper + (lower - upper) * (y - top)
    return patches


@compiled
def shifts_of(patches: FloatRows, solver: FloatRows, variances: Floats, likeness: float) -> tuple[Array, Array, Array]:
    """The numbers of the patches that still resemble their templates, their (n, 2) shifts in samples, and the lengths
    of those. Three rows of `solver` give each patch's shift times its gain, and its gain."""
    found, shifts, count = np.empty(len(patches), np.int64), np.empty((len(patches), 2)), 0
    lengths = np.empty(len(patches))
    for patch in range(len(patches)):
        x = y = gain = total = squares = 0.0
        for i in range(SIDE * SIDE):
            value = patches[patch, i]
            x, y = x + solver[3 * patch, i] * value, y + solver[3 * patch + 1, i] * value
            gain, total, squares = gain + solver[3 * patch + 2, i] * value, total + value, squares + value * value
        variance = squares / SIDE**2 - (total / SIDE**2) ** 2
        if gain > 0.05 and gain**2 * variances[patch] > likeness**2 * max(variance, 0.1):
            found[count], shifts[count, 0], shifts[count, 1] = patch, x / gain, y / gain
            lengths[count], count = math.hypot(x, y) / gain, count + 1
    return found[:count], shifts[:count], lengths[:count]


@subroutine
def _median(values: Array) -> float:
    """Of a few."""
    for value in values:
        below = equal = 0
        for other in values:
            below, equal = below + (other < value), equal + (other == value)
        if below <= len(values) // 2 < below + equal:
            return value
    return math.nan


@compiled
def fit_terms(jacobian: Matrix, found: Ints, shifts: Matrix) -> tuple[Array, float]:
    """The eight terms that explain most `shifts`, and the median of what they leave.

    Two rows of `jacobian` say how each patch moves with the terms.
    """
    strays, terms = np.empty(len(found)), np.empty(8)
    across, down = _median(shifts[:, 0]), _median(shifts[:, 1])
    for i in range(len(found)):
        strays[i] = math.hypot(shifts[i, 0] - across, shifts[i, 1] - down)
    for _ in range(2):
        system, allowed = np.zeros((8, 9)), max(AGREEMENT / 2, 2 * _median(strays))
        for i in range(len(found)):
            for axis in range(2 if strays[i] <= allowed else 0):
                slopes = jacobian[2 * found[i] + axis]
                for row in range(8):
                    for column in range(9):
                        system[row, column] += slopes[row] * (slopes[column] if column < 8 else shifts[i, axis])
        for pivot in range(8):  # Gauss-Jordan
            system[pivot, pivot] += _DAMPING[pivot]
            for row in range(8):
                share = system[row, pivot] / system[pivot, pivot] if row != pivot else 0.0
                for column in range(9):
                    system[row, column] -= share * system[pivot, column]
        for row in range(8):
            terms[row] = system[row, 8] / system[row, row]
        for i in range(len(found)):
            across, down = shifts[i, 0], shifts[i, 1]
            for row in range(8):
                across -= jacobian[2 * found[i], row] * terms[row]
                down -= jacobian[2 * found[i] + 1, row] * terms[row]
            strays[i] = math.hypot(across, down)
    return terms, _median(strays)
