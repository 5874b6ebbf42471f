"""Procrustes alignment. A shape is a vector of complex numbers x + iy, so that one product rotates and scales it."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from flocktrack.records.arrays import Array, as_complex

MAX_POINTS = 1000  # in one shape
_BLOCK = 4096


class Stack(Protocol):
    """An array, or anything that gives arrays when sliced along its first axis."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> Array: ...


def in_blocks(stack: Stack) -> Iterator[Array]:
    return (stack[start : start + _BLOCK] for start in range(0, len(stack), _BLOCK))


def centred(points: Array) -> Array:
    shapes = as_complex(np.asarray(points, float))
    return shapes - shapes.mean(-1, keepdims=True)


def centroid_size(points: Array) -> Array:
    """For (..., n, 2) shapes, the root of the summed squared distances from the landmarks to their mean."""
    shapes = centred(points)
    return np.sqrt(np.vecdot(shapes, shapes).real)


def mean_shape(shapes: Stack, within: Array | None = None) -> Array:
    """The (n, 2) full Procrustes mean of (N, n, 2) shapes: centred, of unit norm, with landmark 1 on the +x axis.

    Aligning all shapes to the mean and averaging them multiplies the mean by their scatter matrix. Repeating that
    until it settles therefore ends at the matrix's leading eigenvector (Kent 1994), which takes one pass.
    `within` is a (2n, 2n) projector onto the shapes that the mean may have.
    """
    scatter = sum((z.T / np.vecdot(z, z).real) @ z.conj() for z in map(centred, in_blocks(shapes)))
    if within is None:
        mean = np.linalg.eigh(scatter).eigenvectors[:, -1]
    else:
        real = np.kron(np.real(scatter), np.eye(2)) + np.kron(np.imag(scatter), [[0, -1], [1, 0]])
        mean = np.linalg.eigh(within @ real @ within).eigenvectors[:, -1].reshape(-1, 2) @ [1, 1j]
    pointer = mean[np.argmax(abs(mean) > 0.05 * abs(mean).max())]  # a landmark at the centre points nowhere
    mean = mean * abs(pointer) / pointer
    return np.c_[mean.real, mean.imag]


def tangent(points: Array, mean: Array) -> Array:
    """(..., n, 2) shapes, aligned and projected into the tangent plane, less the mean: (..., 2n) as x1, y1, x2..."""
    shapes, pole = centred(points), as_complex(mean)
    return (shapes * (1 / (shapes @ pole.conj()))[..., None] - pole).view(float)


def likeness(points: Array, mean: Array) -> Array:
    """A complex number for each shape: its modulus is 1 for the mean's shape, and its angle is the shape's rotation."""
    return centred(points) @ as_complex(mean).conj() / centroid_size(points)


def mirrored(points: Array) -> Array:
    """Closed outlines seen in a mirror, renumbered so that they keep landmark 1 and their winding."""
    return np.roll(points[..., ::-1, :], 1, axis=-2) * (1, -1)
