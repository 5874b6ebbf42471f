"""Small drawings of shapes, as the coordinates that the page's `sketch` macro puts into SVG."""

from dataclasses import dataclass

import numpy as np

from flocktrack.records.arrays import Array, as_complex
from flocktrack.shape.model import ShapeModel

DEVIATIONS = (-3, -2, -1, 0, 1, 2, 3)
MAX_NUMBERED = 30  # landmarks; more would have no room for their numbers
_SIDE, _MARGIN = 84, 8  # in the units that page.css gives line widths in

Spot = tuple[float, float]


@dataclass(frozen=True)
class Sketch:
    caption: str
    box: str  # the SVG viewBox
    points: list[Spot]
    ghost: list[Spot]  # what to compare the shape with
    closed: bool  # an outline, not loose landmarks
    robot: Spot | None
    arrow: Spot | None  # from the centre


class Paper:
    """One scale, orientation and frame for a set of sketches, which holds all `contents`. Points are complex."""

    def __init__(self, contents: list[Array], y_down: bool, closed: bool = True, angle: float = 0.0) -> None:
        self._y_down, self._closed, self._pose = y_down, closed, np.exp(1j * angle)
        points = np.concatenate([content[np.isfinite(content)] for content in contents]) * self._pose
        self._pose *= _SIDE / max(np.ptp(points.real), np.ptp(points.imag))
        spots = np.array([*self._spots(content[np.isfinite(content)]) for content in contents])
        (x, y), (width, height) = spots.min(0) - _MARGIN, np.ptp(spots, axis=0) + 2 * _MARGIN
        self._box = f"{x - max(height - width, 0) / 2:.1f} {y:.1f} {max(width, height):.1f} {height:.1f}"

    def _spots(self, points: Array) -> list[Spot]:
        placed = (points * self._pose if self._y_down else (points * self._pose).conj()).round(1)
        return list(zip(placed.real.tolist(), placed.imag.tolist(), strict=True))

    def sketch(
        self, caption: str, shape: Array, ghost: Array | None = None, robot: complex = np.nan, arrow: complex = np.nan
    ) -> Sketch:
        marks = [self._spots(np.array([mark]))[0] if abs(mark) > 1e-9 else None for mark in (robot, arrow)]
        ghost_spots = [] if ghost is None else self._spots(ghost)
        return Sketch(caption, self._box, self._spots(shape), ghost_spots, self._closed, *marks)


def _paper(model: ShapeModel, *contents: Array) -> Paper:
    if model.convention:
        return Paper([*contents], model.convention.handedness == "left")
    from_pictures = any(name.lower().endswith(".pts") for name in model.trained_on)
    steps = abs(as_complex(model.mean - np.roll(model.mean, 1, 0)))
    if model.landmarks > 8 and steps.max() < 1.5 * steps.min():  # evenly spaced round an outline, as a flock's are
        return Paper([*contents], from_pictures)
    return Paper([*contents], from_pictures, closed=False, angle=model.usual_angle)


def _value(name: str, value: float, decimals: int = 2) -> str:
    return f"{name} = {f'{value:+.{decimals}f}' if value else 0}".replace("-", "\N{MINUS SIGN}")


def _captions(name: str, variance: float) -> list[str]:
    """For each of DEVIATIONS along a mode, that number and the parameter's value."""
    decimals = max(2, 1 - int(np.floor(np.log10(variance) / 2)))
    steps = (f"{d:+} sd".replace("-", "\N{MINUS SIGN}") if d else "mean" for d in DEVIATIONS)
    return [f"{step}\n{_value(name, d * variance**0.5, decimals)}" for step, d in zip(steps, DEVIATIONS, strict=True)]


def mean_shape(model: ShapeModel) -> Sketch:
    mean = as_complex(model.mean)
    return _paper(model, mean).sketch("", mean)


def modes(model: ShapeModel, count: int) -> list[list[Sketch]]:
    """A row for each of the leading modes."""
    steps = np.diag(np.sqrt(model.variances))[:count, None] * np.array(DEVIATIONS)[:, None]
    shapes, mean = as_complex(model.instance(steps, None)), as_complex(model.mean)
    paper = _paper(model, shapes)
    return [
        [paper.sketch(*each, mean) for each in zip(_captions(f"b{i + 1}", model.variances[i]), row, strict=True)]
        for i, row in enumerate(shapes)
    ]


def extended_modes(model: ShapeModel, count: int) -> list[list[Sketch]]:
    """A row for each of the leading extended modes, with the robot to scale and the velocity as an arrow."""
    if not (extension := model.extension):
        return []
    instances = [[extension.instance(mode, d) for d in DEVIATIONS] for mode in range(len(extension.modes[:count]))]
    shapes = as_complex(model.mean + np.array([[change for change, _ in row] for row in instances]))
    velocities, robots = np.array([[vectors for _, vectors in row] for row in instances]).transpose(2, 0, 1)
    robots = robots / extension.size
    arrows = velocities * 1.5 * abs(shapes).max() / max(np.nan_to_num(abs(velocities)).max(), 1e-12)
    paper = _paper(model, shapes, robots, arrows)
    captions = [_captions(f"e{i}", variance) for i, variance in enumerate(extension.variances[:count], 1)]
    return [
        [paper.sketch(caption, shape, None, *marks) for caption, shape, *marks in zip(*row, strict=True)]
        for row in zip(captions, shapes, robots, arrows, strict=True)
    ]


def strip(captions: list[str], outlines: Array, model: ShapeModel | None, y_down: bool) -> list[Sketch]:
    """(N, n, 2) outlines as they lay, at one scale, each with the model's fit behind it and its leading b below."""
    centres = as_complex(outlines).mean(1, keepdims=True)
    shapes = as_complex(outlines) - centres
    ghosts: Array | list[None] = [None] * len(shapes)
    if model:
        fit = model.fit(outlines)
        ghosts = as_complex(model.reconstruct(fit)) - centres
        values = ("\n".join(_value(f"b{i}", value) for i, value in enumerate(b[:2], 1)) for b in fit.b)
        captions = [*map("\n".join, zip(captions, values, strict=True))]
    paper = Paper([shapes], y_down)
    return [paper.sketch(*parts) for parts in zip(captions, shapes, ghosts, strict=True)]
