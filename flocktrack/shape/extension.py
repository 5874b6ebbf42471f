"""The extended model of Sumpter, Boyle and Tillett: modes of shape, motion and the robot's place together."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.shape.links import ShiftTest
from flocktrack.shape.quantities import QUANTITIES, as_vectors, lengths_and_arcs, relative_vectors


@dataclass(frozen=True)
class Quantity:
    name: Literal["speed", "direction", "robot_distance", "robot_direction"]
    mean: float
    scale: float  # the factor at which the entropy peaks
    link: ShiftTest
    entropy: tuple[tuple[float, float], ...] = field(repr=False)  # (scale, bits), with the other scales as they are


@dataclass(frozen=True, eq=False)
class Extension:
    quantities: tuple[Quantity, ...]
    origins: Array  # the circular means from which the two directions count
    size: float  # the mean centroid size, which puts the robot to scale beside the unit shape
    frames: int
    total_variance: float
    variances: Array
    modes: Array = field(repr=False)  # (k, 2n + quantities): x1, y1, x2, ... and then the scaled quantities
    centre: Array | None = field(default=None, repr=False)  # (2n,): its shapes' mean, less the model's; None for 0

    @property
    def shares(self) -> Array:
        return self.variances / self.total_variance

    @cached_property
    def _terms(self) -> tuple[Array, Array, Array]:
        """Each quantity's place in QUANTITIES, its mean and its scale."""
        places, means, scales = zip(
            *((QUANTITIES.index(q.name), q.mean, q.scale) for q in self.quantities), strict=True
        )
        return np.array(places), np.array(means), np.array(scales)

    def project(self, residuals: Array, points: Array, motion: Array) -> Array:
        """The parameters e, given the shapes' (..., 2n) tangent residuals; NaN where a quantity is unknown."""
        places, means, scales = self._terms
        values = lengths_and_arcs(relative_vectors(points, motion), self.origins)[..., places]
        if self.centre is not None:
            residuals = residuals - self.centre
        return np.concatenate([residuals, (values - means) * scales], -1) @ self.modes.T

    def instance(self, mode: int, deviations: float) -> tuple[Array, Array]:
        """The (n, 2) offset from the model's mean along one mode, and the velocity and robot's place as complex.

        A quantity that failed the time-shift test stays at its mean, since its loading is an artefact of the scaling.
        """
        places, means, scales = self._terms
        change = self.modes[mode] * deviations * np.sqrt(self.variances[mode])
        values = np.array([np.nan, 0, np.nan, 0])
        values[places] = means + change[-len(places) :] / scales * [q.link.passes for q in self.quantities]
        offset = change[: -len(places)] + (0 if self.centre is None else self.centre)
        return offset.reshape(-1, 2), as_vectors(values, self.origins)
