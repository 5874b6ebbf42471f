"""The records that pass between stages.

Lengths are in the calibration's unit, or pixels without one. Angles are radians from +x towards +y. An unknown
number is NaN.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from math import isnan, nan
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

Array = np.ndarray[Any, Any]
Row = dict[str, Any]  # one CSV line by column name; None for an empty cell
DEFAULT_MODES = 8
TIME_LAPSE_S = 0.3  # between frames further apart than this, bodies can go anywhere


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


class View(NamedTuple):
    """What segmentation needs to know of the ground."""

    arena: Array  # a mask of the picture
    pixel_areas: Array  # the ground that a pixel covers, 0 outside the arena; one value a cell
    cell: int  # in pixels
    to_ground: Callable[[Array], Array]
    calibrated: bool


class Blob(Struct, frozen=True, gc=False):  # far quicker to make than a named tuple, and a frame can have hundreds
    """Connected pixels that are all lighter (sign 1) or all darker (sign -1) than the ground."""

    contour: Array  # (n, 1, 2) pixels of the background
    box: tuple[int, int, int, int]  # x, y, width, height
    sign: int
    contrast: float  # its greatest difference from the ground, in grey levels
    tone: int  # its grey level there
    pixels: float
    area: float  # on the ground

    @property
    def middle(self) -> complex:
        """Of its box."""
        x, y, width, height = self.box
        return complex(x + width / 2, y + height / 2)


class AnimalSize(NamedTuple):
    """A typical animal: on the ground, and in pixels."""

    area: float
    length: float
    width: float
    length_px: float  # of the larger ones, near the camera
    width_px: float  # of the smaller ones
    perimeter_px: float


class Sighting(NamedTuple):
    """The bodies of one frame, in pixels."""

    animals: Sequence[Blob]
    size: AnimalSize
    at_edge: Sequence[int] = ()  # the animals that the picture's edge cuts
    robot: complex | None = None
    touching: bool = False
    offset: complex = 0j  # add this to reach the picture of the camera at rest


@dataclass(frozen=True, slots=True)
class Bodies:
    """The animals of one frame on the ground, as complex numbers x + iy. Animals that touch are one body."""

    points: Array  # along the edge of each body in turn
    starts: Array  # where each body's points start, and then their count
    centres: Array
    radii: Array  # from each centre to its furthest point
    areas: Array
    at_edge: Sequence[int]  # the bodies that the picture's edge cuts
    animal_length: float
    animal_width: float

    def edge(self, body: int) -> Array:
        return self.points[self.starts[body] : self.starts[body + 1]]


def as_complex(pairs: Array) -> Array:
    """View contiguous (n, 2) floats as n complex numbers."""
    return pairs.view(np.complex64 if pairs.dtype == np.float32 else np.complex128)[:, 0]


def as_pairs(points: Array) -> Array:
    """The inverse of `as_complex`."""
    return points[:, None].view(points.real.dtype)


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
    e: Array | None = None  # the extended model's parameters


_FLOCK = [item.name for item in fields(Flock)][:-1]
_ROBOT = [item.name for item in fields(Robot)]
_flock_numbers, _robot_numbers = attrgetter(*_FLOCK), attrgetter(*_ROBOT)
MEASURE_COLUMNS = (
    *(name if name.startswith(("groups", "furthest")) else f"flock_{name}" for name in _FLOCK),
    *(f"robot_{name}" for name in _ROBOT),
    "sway_x",
    "sway_y",
)


def fit_columns(modes: int, extended: int = 0) -> list[str]:
    b, e = (f"b{i}" for i in range(1, modes + 1)), (f"e{i}" for i in range(1, extended + 1))
    return ["pose_x", "pose_y", "pose_scale", "pose_angle", *b, "fit_rms", "mahalanobis", *e]


def landmark_columns(landmarks: int) -> list[str]:
    return [f"{axis}{i}" for axis in "xy" for i in range(1, landmarks + 1)]


def columns(landmarks: int, modes: int, extended: int = 0) -> list[str]:
    """The header of a track CSV."""
    return ["frame", "time_s", "flags", *MEASURE_COLUMNS, *fit_columns(modes, extended), *landmark_columns(landmarks)]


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

    def numbers(self, landmarks: int, modes: int, extended: int = 0) -> list[float]:
        """The values of `columns(landmarks, modes, extended)` that follow `flags`."""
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
        if extended:
            values += fit.e.tolist() if fit and fit.e is not None else [nan] * extended
        return values + (flock.landmarks.T.ravel().tolist() if flock else [nan] * (2 * landmarks))

    def row(self, landmarks: int = 20, modes: int = DEFAULT_MODES, extended: int = 0) -> Row:
        """This frame as a CSV line. The counts matter only where there is no flock or no fit to show them."""
        landmarks = len(self.flock.landmarks) if self.flock else landmarks
        modes = max(modes, len(self.shape.b)) if self.shape else modes
        extended = len(self.shape.e) if self.shape and self.shape.e is not None else extended
        numbers = [None if isnan(value) else value for value in self.numbers(landmarks, modes, extended)]
        cells = [self.index, self.time_s, " ".join(self.flags), *numbers]
        return dict(zip(columns(landmarks, modes, extended), cells, strict=True))
