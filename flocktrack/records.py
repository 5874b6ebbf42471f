"""The records that pass between stages.

Lengths are in the calibration's unit, or pixels without one. Angles are radians from +x towards +y. An unknown
number is NaN.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from math import isnan, nan
from operator import attrgetter
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Row = dict[str, Any]  # one CSV line by column name; None for an empty cell
DEFAULT_MODES = 8


class Flag(StrEnum):
    """The words in the `flags` column, which separates them with spaces."""

    NO_FLOCK = "no_flock"
    ROBOT_TOUCHING = "robot_touching"
    AT_IMAGE_EDGE = "at_image_edge"
    REFERENCE_SWITCHED = "reference_switched"
    IMPLAUSIBLE = "implausible"
    DAMAGED = "damaged"
    AFTER_GAP = "after_gap"
    CAMERA_MOVED = "camera_moved"
    LEARNING_BACKGROUND = "learning_background"
    LEARNING_MODEL = "learning_model"


UNSOUND = frozenset({Flag.DAMAGED, Flag.AT_IMAGE_EDGE, Flag.CAMERA_MOVED})  # outlines that no model should learn from


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture: upright, with square pixels, as (height, width) uint8 that may be a read-only, padded view."""

    index: int
    time_s: float
    grey: Array = field(repr=False)
    flags: tuple[Flag, ...] = ()
    levels: tuple[int, int] = (0, 255)  # black and white; video mostly spans (16, 235)
    arrived: float | None = None  # time.monotonic() when a live frame came in
    # A recording lets the tracker look ahead: called with a count, this gives frames from all over it, in order.
    sample: Callable[[int], Sequence["Frame"]] | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Flock:
    """The flock's measures in one frame; docs/output.md defines them."""

    x: float
    y: float
    vx: float
    vy: float
    speed: float
    heading: float
    area: float
    perimeter: float
    axis_angle: float
    axis_ratio: float
    elongation: float
    spread: float
    groups: int
    furthest_x: float
    furthest_y: float
    landmarks: Array = field(repr=False)  # (n, 2)


@dataclass(frozen=True, slots=True)
class Robot:
    """The herder in one frame; the last three are relative to the flock."""

    x: float
    y: float
    vx: float
    vy: float
    distance: float = nan
    bearing: float = nan
    clearance: float = nan


@dataclass(frozen=True, slots=True)
class ShapeFit:
    """A model's fit to one shape; for a stack of shapes, each field has a leading axis."""

    x: Any
    y: Any
    scale: Any
    angle: Any
    b: Array
    rms: Any
    mahalanobis: Any
    plausible: Any


_FLOCK = [item.name for item in fields(Flock)][:-1]
_ROBOT = [item.name for item in fields(Robot)]
_flock_numbers, _robot_numbers = attrgetter(*_FLOCK), attrgetter(*_ROBOT)
MEASURE_COLUMNS = (
    *(name if name.startswith(("groups", "furthest")) else f"flock_{name}" for name in _FLOCK),
    *(f"robot_{name}" for name in _ROBOT),
    "sway_x",
    "sway_y",
)


def fit_columns(modes: int) -> list[str]:
    b = (f"b{i}" for i in range(1, modes + 1))
    return ["pose_x", "pose_y", "pose_scale", "pose_angle", *b, "fit_rms", "mahalanobis"]


def landmark_columns(landmarks: int) -> list[str]:
    return [f"{axis}{i}" for axis in "xy" for i in range(1, landmarks + 1)]


def columns(landmarks: int, modes: int) -> list[str]:
    """The header of a track CSV."""
    return ["frame", "time_s", "flags", *MEASURE_COLUMNS, *fit_columns(modes), *landmark_columns(landmarks)]


@dataclass(frozen=True, slots=True)
class Result:
    """All that is known about one frame. A part that was not found is None."""

    index: int
    time_s: float
    flags: tuple[Flag, ...] = ()
    flock: Flock | None = None
    robot: Robot | None = None
    shape: ShapeFit | None = None
    sway: tuple[float, float] = (nan, nan)  # pixels by which the picture is displaced from its place at rest

    def numbers(self, landmarks: int, modes: int) -> list[float]:
        """The values of `columns(landmarks, modes)` that follow `flags`."""
        flock, fit = self.flock, self.shape
        values = [
            *(_flock_numbers(flock) if flock else [nan] * len(_FLOCK)),
            *(_robot_numbers(self.robot) if self.robot else [nan] * len(_ROBOT)),
            *self.sway,
        ]
        if fit:
            b = fit.b.tolist() + [nan] * (modes - len(fit.b))
            values += map(float, (fit.x, fit.y, fit.scale, fit.angle, *b, fit.rms, fit.mahalanobis))
        else:
            values += [nan] * (modes + 6)
        return values + (flock.landmarks.T.ravel().tolist() if flock else [nan] * (2 * landmarks))

    def row(self, landmarks: int = 20, modes: int = DEFAULT_MODES) -> Row:
        """This frame as a CSV line. The two counts matter only where there is no flock or no fit to show them."""
        landmarks = len(self.flock.landmarks) if self.flock else landmarks
        modes = max(modes, len(self.shape.b)) if self.shape else modes
        numbers = [None if isnan(value) else value for value in self.numbers(landmarks, modes)]
        cells = [self.index, self.time_s, " ".join(self.flags), *numbers]
        return dict(zip(columns(landmarks, modes), cells, strict=True))
