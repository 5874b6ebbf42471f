"""The motion and robot terms that the extended model appends to a shape."""

import numpy as np

from flocktrack.records.arrays import Array, as_complex

MOTION_COLUMNS = ("flock_x", "flock_y", "flock_vx", "flock_vy", "robot_x", "robot_y")
QUANTITIES = ("speed", "direction", "robot_distance", "robot_direction")  # a length and an arc for each vector


def relative_vectors(points: Array, motion: Array) -> Array:
    """The flock's velocity and the robot's place as (..., 2) complex numbers, with landmark 1 in the +x direction.

    `points` are (..., n, 2) landmarks, and `motion` holds the (..., 6) values of MOTION_COLUMNS.
    """
    given = np.ascontiguousarray(motion, float).view(complex)
    centre = given[..., :1]
    ahead = as_complex(points[..., :1, :]) - centre
    return (given[..., 1:] - centre * (0, 1)) * np.exp(-1j * np.angle(ahead))


def circular_means(vectors: Array) -> Array:
    """The mean direction of each column of (N, 2) vectors, passing over unknown ones."""
    return np.angle(np.nansum(np.sign(vectors), axis=0))


def lengths_and_arcs(vectors: Array, origins: Array) -> Array:
    """The (..., 4) QUANTITIES. Arcs count from the angles `origins`, which keeps the usual ones off the cut."""
    lengths = abs(vectors)
    return (lengths + 1j * lengths * np.angle(vectors * np.exp(-1j * origins))).view(float)


def as_vectors(quantities: Array, origins: Array) -> Array:
    """The inverse of `lengths_and_arcs`. A length below zero counts as none."""
    lengths, arcs = np.maximum(quantities[..., ::2], 1e-30), quantities[..., 1::2]
    return lengths * np.exp(1j * (origins + np.clip(arcs / lengths, -np.pi, np.pi)))
