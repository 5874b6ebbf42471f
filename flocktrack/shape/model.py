"""The point distribution model of Cootes and Taylor: shape = mean + modes . b, under a pose."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array, as_complex
from flocktrack.records.results import ShapeFit
from flocktrack.shape import modelfile
from flocktrack.shape.components import (
    check_choice,
    mean_and_covariance,
    modes_to_keep,
    one_blas_thread,
    principal_components,
)
from flocktrack.shape.convention import Convention, check_landmarks
from flocktrack.shape.extension import Extension
from flocktrack.shape.forecast import Forecaster
from flocktrack.shape.procrustes import MAX_POINTS, Stack, centroid_size, in_blocks, likeness, mean_shape, tangent
from flocktrack.shape.symmetry import Meaning, projector, symmetric_components
from flocktrack.storage.files import StrPath
from flocktrack.storage.runfile import RunFile, model_file_of

LIMIT = 3.0  # standard deviations within which a shape is plausible
MIN_SHAPES = 3


class TooFewShapes(FlocktrackError):
    """There are not enough different shapes to learn from."""


@dataclass(frozen=True, eq=False)
class ShapeModel:
    mean: Array = field(repr=False)  # (n, 2): centred, of unit norm, with landmark 1 on the +x axis
    modes: Array = field(repr=False)  # (k, n, 2), orthonormal
    variances: Array  # (k,)
    total_variance: float
    convention: Convention | None = None
    trained_on: tuple[str, ...] = ()
    shapes: int = 0  # how many it learnt from
    usual_angle: float = 0.0  # the rotation that draws the mean as the first of those lay
    extension: Extension | None = field(default=None, repr=False)
    meanings: tuple[Meaning, ...] = field(default=(), repr=False)  # of each mode, if it was trained symmetrically
    forecast: Forecaster | None = field(default=None, repr=False)

    @classmethod
    @one_blas_thread()
    def train(
        cls,
        shapes: Stack,
        modes: int | None = None,
        variance: float | None = None,
        *,
        convention: Convention | None = None,
        trained_on: Iterable[StrPath] = (),
        symmetric: bool | None = None,
    ) -> ShapeModel:
        """Learn from (N, n, 2) landmarks in any poses.

        Keeps `modes` modes (8 by default), or enough to hold the share `variance`; fewer if the shapes have fewer.
        A `symmetric` model, which is the default for outlines with a `convention`, also learns from their mirror
        images and their copies numbered from the other end.
        """
        check_choice(modes, variance)
        _check_training_set(shapes)
        symmetric = convention is not None if symmetric is None else symmetric
        mean = mean_shape(shapes, projector(np.shape(shapes[:1])[1]) if symmetric else None)
        with np.errstate(all="ignore"):
            centre, matrix = mean_and_covariance(tangent(block, mean) for block in in_blocks(shapes))
        if not np.isfinite(matrix).all():
            raise FlocktrackError("Some shapes have nothing in common with the rest. Number all the same way round.")
        variances, vectors = principal_components(matrix)
        if not len(variances):
            raise TooFewShapes(f"All {len(shapes)} shapes are the same. A model needs shapes that vary.")
        meanings: list[Meaning] = []
        if symmetric:
            variances, vectors, meanings = symmetric_components(mean, centre, matrix)
        keep = modes_to_keep(variances, modes, variance)
        return cls(
            mean=mean,
            modes=vectors[:keep].reshape(keep, -1, 2),
            variances=variances[:keep],
            total_variance=float(variances.sum()),
            convention=convention,
            trained_on=tuple(map(str, trained_on)),
            shapes=len(shapes),
            usual_angle=float(np.angle(likeness(shapes[:100], mean).sum())),
            meanings=tuple(meanings[:keep]),
        )

    @property
    def landmarks(self) -> int:
        return len(self.mean)

    @property
    def shares(self) -> Array:
        """Each mode's share of all the variance in the training shapes."""
        return self.variances / self.total_variance

    @cached_property
    def id(self) -> str:
        """A digest of the model's numbers, to the last bit. Run files store it, so its recipe must not change."""
        parts = [self.mean, self.modes, self.variances, *([self.extension.modes] if self.extension else [])]
        parts += [self.forecast.motion, self.forecast.radius, self.forecast.shape] if self.forecast else []
        return sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:12]

    @property
    def extended_modes(self) -> int:
        return len(self.extension.modes) if self.extension else 0

    @property
    def forecast_modes(self) -> int:
        return len(self.modes) if self.forecast else 0

    @cached_property
    def _basis(self) -> Array:
        return as_complex(np.concatenate([self.mean[None], self.modes]))

    def fit(self, points: Array, limit: float | None = None, motion: Any = None) -> ShapeFit:
        """The pose and b that best lay the model on one (n, 2) shape, or on each of a stack of them.

        b is a measurement and is not clipped, unless `limit` gives the standard deviations allowed. A shape with a
        missing point, or with no extent, gets NaN and is not plausible. An extended model also gives e, if `motion`
        holds each shape's flock_x, flock_y, flock_vx, flock_vy, robot_x and robot_y.
        """
        points = np.asarray(points, float)
        if points.shape[-2:] != self.mean.shape:
            raise FlocktrackError(f"The model fits arrays of shape (..., {self.landmarks}, 2), not {points.shape}.")
        shapes = as_complex(points)
        centre = shapes.sum(-1) / self.landmarks
        shapes = shapes - centre[..., None]
        products = shapes @ self._basis.conj().T
        with np.errstate(all="ignore"):
            # Solving for pose and b in turn settles at the rotation that leaves most of the shape in the real span
            # of the basis. That rotation has a closed form.
            turn = np.sqrt((products * products).sum(-1))
            weights = (products / turn[..., None]).real
            pose, weights = turn * weights[..., 0], weights / weights[..., :1]
            if limit is not None:
                pose, weights = self._fit_within(limit, products, pose)
            residuals = shapes - pose[..., None] * (weights @ self._basis)
            e = None
            if self.extension and motion is not None:
                e = self.extension.project(tangent(points, self.mean), points, motion)
        b = weights[..., 1:]
        squared = b * b / self.variances
        rms = np.sqrt(np.vecdot(residuals, residuals).real / self.landmarks)
        plausible = squared.max(-1) <= LIMIT**2 + 1e-9
        angle = np.arctan2(pose.imag, pose.real)
        return ShapeFit(centre.real, centre.imag, abs(pose), angle, b, rms, np.sqrt(squared.sum(-1)), plausible, e)

    def _fit_within(self, limit: float, products: Array, pose: Array) -> tuple[Array, Array]:
        bounds = np.r_[1, limit * np.sqrt(self.variances)]
        for _ in range(100):
            weights = (products / pose[..., None]).real
            weights = np.clip(weights / weights[..., :1], -bounds, bounds)
            previous, pose = pose, (products * weights).sum(-1) / (weights * weights).sum(-1)
            if not (abs(pose / previous - 1) > 1e-12).any():
                break
        return pose, weights

    def instance(self, b: Any = (), limit: float | None = LIMIT) -> Array:
        """The (..., n, 2) shape for the leading parameters `b`, each clipped to `limit` standard deviations."""
        b = np.asarray(b, float)
        if not b.ndim or b.shape[-1] > len(self.modes):
            raise FlocktrackError(f"`b` must be a list of at most {len(self.modes)} numbers, one for each mode.")
        if limit is not None:
            bounds = limit * np.sqrt(self.variances[: b.shape[-1]])
            b = np.clip(b, -bounds, bounds)
        return self.mean + np.tensordot(b, self.modes[: b.shape[-1]], 1)

    def reconstruct(self, fit: ShapeFit) -> Array:
        """The fitted shape, where it was found."""
        pose, centre = np.asarray(fit.scale * np.exp(1j * fit.angle)), np.asarray(fit.x + 1j * fit.y)
        shapes = as_complex(self.instance(fit.b, None)) * pose[..., None] + centre[..., None]
        return np.stack([shapes.real, shapes.imag], -1)

    def check(self, landmarks: int, convention: Convention | None, name: str) -> None:
        """Refuse the outlines of `name` if they were made by other rules than those that the model learnt from."""
        check_landmarks(landmarks, name, self.landmarks, "the model")
        if self.convention and convention:
            self.convention.check(convention, name, "the model")

    def save(self, path: StrPath) -> None:
        modelfile.write(path, self)

    @classmethod
    def load(cls, path: StrPath) -> ShapeModel:
        return cls(**modelfile.read(path))


def model_files(table: Path, run: RunFile | None) -> list[Path]:
    """Where a run's model may be. Folders get moved, so the run's own folder is searched too."""
    places = [model_file_of(table)]
    if run and run.model and run.model.file:
        places += [table.parent / name for name in (run.model.file, Path(run.model.file).name)]
    return [place for place in places if place.is_file()]


def own_model(table: Path, run: RunFile | None) -> ShapeModel | None:
    """The model that gave a run its b values, if it can be found."""
    named, models = run and run.model, map(ShapeModel.load, model_files(table, run))
    return next((model for model in models if not named or model.id == named.id), None)


def _check_training_set(shapes: Stack) -> None:
    if len(shapes) < MIN_SHAPES:
        raise TooFewShapes(f"A model needs at least {MIN_SHAPES} shapes, and there are {len(shapes)}. Add more.")
    each = np.shape(shapes[:1])[1:]
    if len(each) != 2 or each[1] != 2 or not 3 <= each[0] <= MAX_POINTS:
        raise FlocktrackError(f"Each shape must be an (n, 2) array of 3 to {MAX_POINTS} landmarks, not {each}.")
    if not all((centroid_size(block) > 0).all() for block in in_blocks(shapes)):
        raise FlocktrackError("Some shapes have missing points, or all their points in one place. Leave those out.")
