"""Small drawings of shapes, as the coordinates that the page's `sketch` macro puts into SVG."""

from dataclasses import dataclass

import numpy as np

from flocktrack.records import Array
from flocktrack.shape.model import ShapeModel
from flocktrack.shape.procrustes import as_complex

DEVIATIONS = (-3, -2, -1, 0, 1, 2, 3)
_REACH = 44  # of a picture that spans -50 to 50

Spot = tuple[float, float]


@dataclass(frozen=True)
class Sketch:
    caption: str
    points: list[Spot]
    ghost: list[Spot]  # what to compare the shape with
    closed: bool  # an outline, not loose landmarks
    robot: Spot | None
    arrow: Spot | None  # from the centre


@dataclass(frozen=True)
class Paper:
    """One scale and orientation for a set of sketches. Points are complex numbers."""

    reach: float
    y_down: bool
    closed: bool = True
    angle: float = 0.0

    def spots(self, points: Array) -> list[Spot]:
        placed = np.atleast_1d(points) * np.exp(1j * self.angle) * _REACH / self.reach
        placed = (placed if self.y_down else placed.conj()).round(1)
        return list(zip(placed.real.tolist(), placed.imag.tolist(), strict=True))

    def sketch(
        self, caption: str, shape: Array, ghost: Array | None = None, robot: complex = np.nan, arrow: complex = np.nan
    ) -> Sketch:
        marks = [self.spots(np.array(mark))[0] if abs(mark) > 1e-9 * self.reach else None for mark in (robot, arrow)]
        return Sketch(caption, self.spots(shape), [] if ghost is None else self.spots(ghost), self.closed, *marks)


def _paper(model: ShapeModel, *contents: Array) -> Paper:
    reach = max(float(np.nan_to_num(abs(content)).max()) for content in contents)
    if model.convention:
        return Paper(reach, model.convention.handedness == "left")
    from_pictures = any(name.lower().endswith(".pts") for name in model.trained_on)
    ahead, behind = as_complex(model.mean), np.roll(as_complex(model.mean), 1)
    steps = abs(ahead - behind)
    if model.landmarks > 8 and steps.max() < 1.5 * steps.min():  # evenly spaced round an outline, as a flock's are
        return Paper(reach, from_pictures)
    return Paper(reach, from_pictures, closed=False, angle=model.usual_angle)


def _caption(deviations: int) -> str:
    return f"{deviations:+} sd".replace("-", "\N{MINUS SIGN}") if deviations else "mean"


def mean_shape(model: ShapeModel) -> Sketch:
    mean = as_complex(model.mean)
    return _paper(model, mean).sketch("", mean)


def modes(model: ShapeModel, count: int) -> list[list[Sketch]]:
    """A row for each of the leading modes."""
    steps = np.diag(np.sqrt(model.variances))[:count, None] * np.array(DEVIATIONS)[:, None]
    shapes, mean = as_complex(model.instance(steps, None)), as_complex(model.mean)
    paper = _paper(model, shapes)
    return [
        [paper.sketch(_caption(d), shape, mean) for d, shape in zip(DEVIATIONS, row, strict=True)] for row in shapes
    ]


def extended_modes(model: ShapeModel, count: int) -> list[list[Sketch]]:
    """A row for each of the leading extended modes, with the robot to scale and the velocity as an arrow."""
    if not (extension := model.extension):
        return []
    instances = [[extension.instance(mode, d) for d in DEVIATIONS] for mode in range(len(extension.modes[:count]))]
    shapes = as_complex(model.mean + np.array([[change for change, _ in row] for row in instances]))
    velocities, robots = np.array([[vectors for _, vectors in row] for row in instances]).transpose(2, 0, 1)
    robots = robots / extension.size
    paper = _paper(model, shapes, robots)
    arrows = velocities * 0.9 * paper.reach / max(np.nan_to_num(abs(velocities)).max(), 1e-12)
    return [
        [paper.sketch(_caption(d), shape, None, *marks) for d, shape, *marks in zip(DEVIATIONS, *row, strict=True)]
        for row in zip(shapes, robots, arrows, strict=True)
    ]


def strip(captions: list[str], outlines: Array, fitted: Array | None, y_down: bool) -> list[Sketch]:
    """(N, n, 2) outlines as they lay, at one scale, each with the model's fit behind it."""
    centres = as_complex(outlines).mean(1, keepdims=True)
    shapes = as_complex(outlines) - centres
    ghosts = [None] * len(shapes) if fitted is None else as_complex(fitted) - centres
    paper = Paper(float(abs(shapes).max()), y_down)
    return [paper.sketch(*parts) for parts in zip(captions, shapes, ghosts, strict=True)]
