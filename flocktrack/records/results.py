"""What is measured in a frame, and the columns in which it is stored.

Lengths are in the calibration's unit, or pixels without one. Angles are radians from +x towards +y. An unknown
number is NaN.
"""

from dataclasses import dataclass, field, fields
from math import isnan, nan
from operator import attrgetter
from typing import Any

import numpy as np

from flocktrack.records.arrays import Array, as_pairs, ellipse_axes
from flocktrack.records.flags import Flag
from flocktrack.records.view import Sway

Row = dict[str, Any]  # one CSV line by column name; None for an empty cell
DEFAULT_MODES = 8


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
    polarisation: float
    neighbour_distance: float
    h2: float
    h3: float
    h4: float
    barycentre_x: float
    barycentre_y: float
    groups: int
    furthest_x: float
    furthest_y: float
    landmarks: Array = field(repr=False)  # (n, 2)


@dataclass(frozen=True, slots=True)
class Robot:
    """A herder in one frame; `distance`, `bearing` and `clearance` are relative to the flock."""

    x: float
    y: float
    vx: float
    vy: float
    distance: float = nan
    bearing: float = nan
    clearance: float = nan
    heading: float = nan  # where it faces


@dataclass(frozen=True, slots=True, eq=False)
class Individuals:
    """Every animal of one frame. `ids` and each property have one entry an animal, worked out when asked for."""

    ids: Array
    _origin: complex
    _places: Array
    _velocities: Array
    _outline: Array  # which one each is in; the next two have one entry an outline
    _moments: Array
    _labels: Array  # equal within a group, and -1 in the flock

    @property
    def places(self) -> Array:
        """(n, 2) x and y. Among animals that share an outline, they are estimates."""
        return as_pairs(self._places + np.complex128(self._origin))

    @property
    def velocities(self) -> Array:
        """(n, 2) means over the last 0.4 s; NaN for an animal that was not there then."""
        return as_pairs(self._velocities)

    @property
    def groups(self) -> Array:
        """1 for the flock, and then the other groups from the largest down."""
        labels, group, sizes = np.unique(self._labels[self._outline], return_inverse=True, return_counts=True)
        return np.asarray(np.lexsort((-sizes, labels >= 0)).argsort()[group] + 1)

    @property
    def ellipses(self) -> Array:
        """(n, 3) length, width and the angle of the long axis; NaN for animals that share an outline."""
        each = np.column_stack([ellipse_axes(self._moments), np.angle(self._moments[:, 1]) / 2])
        each[np.bincount(self._outline) > 1] = nan
        return each[self._outline]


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


@dataclass(frozen=True, slots=True)
class Forecast:
    """Where the flock's centre will be, the radius that holds it 9 times in 10, and the shape's parameters."""

    x: float
    y: float
    radius: float
    b: Array


_FLOCK = [item.name for item in fields(Flock)][:-1]
_ROBOT = [item.name for item in fields(Robot)]
_flock_numbers, _robot_numbers = attrgetter(*_FLOCK), attrgetter(*_ROBOT)
MEASURE_COLUMNS = (
    *(name if name.startswith(("barycentre", "groups", "furthest")) else f"flock_{name}" for name in _FLOCK),
    "animals",
    *(f"{herder}_{name}" for herder in ("robot", "robot2") for name in _ROBOT),
    *(f"sway_{name}" for name in Sway._fields),
    "unix_time_s",
)


def fit_columns(modes: int, extended: int = 0, forecast: int = 0) -> list[str]:
    """What a model adds to a row. The counts are of its b values, its e values, and the b values that it forecasts."""
    b, e = (f"b{i}" for i in range(1, modes + 1)), (f"e{i}" for i in range(1, extended + 1))
    ahead = ["x", "y", "radius", *(f"b{i}" for i in range(1, forecast + 1))] if forecast else []
    own = ["pose_x", "pose_y", "pose_scale", "pose_angle", *b, "fit_rms", "mahalanobis", *e]
    return own + [f"forecast_{name}" for name in ahead]


def landmark_columns(landmarks: int) -> list[str]:
    return [f"{axis}{i}" for axis in "xy" for i in range(1, landmarks + 1)]


def columns(landmarks: int, modes: int, extended: int = 0, forecast: int = 0) -> list[str]:
    """The header of a track CSV."""
    fitted = fit_columns(modes, extended, forecast)
    return ["frame", "time_s", "flags", *MEASURE_COLUMNS, *fitted, *landmark_columns(landmarks)]


@dataclass(frozen=True, slots=True)
class Result:
    """All that is known about one frame. A part that was not found is None."""

    index: int
    time_s: float
    flags: tuple[Flag, ...] = ()
    flock: Flock | None = None
    herders: tuple[Robot | None, ...] = ()  # each keeps its place in the order for the whole run
    shape: ShapeFit | None = None
    view: Sway = Sway(nan, nan, nan, nan)  # noqa: RUF009
    animals: int | None = None  # in the arena, all groups together
    individuals: Individuals | None = field(default=None, repr=False, compare=False)
    forecast: Forecast | None = None
    unix_time_s: float = field(default=nan, compare=False)  # when a live frame arrived

    @property
    def robot(self) -> Robot | None:
        """The herder that keeps nearest the flock."""
        return self.herders[0] if self.herders else None

    @property
    def sway(self) -> tuple[float, float]:
        """Pixels by which the middle of the picture is displaced from the calibrated view."""
        return self.view.x, self.view.y

    def numbers(self, landmarks: int, modes: int, extended: int = 0, forecast: int = 0) -> list[float]:
        """The values of `columns(landmarks, modes, extended, forecast)` that follow `flags`."""
        flock, fit, (first, second) = self.flock, self.shape, (*self.herders, None, None)[:2]
        values = [
            *(_flock_numbers(flock) if flock else [nan] * len(_FLOCK)),
            nan if self.animals is None else self.animals,
            *(_robot_numbers(first) if first else [nan] * len(_ROBOT)),
            *(_robot_numbers(second) if second else [nan] * len(_ROBOT)),
            *self.view,
            self.unix_time_s,
        ]
        if fit:
            b = fit.b.tolist() + [nan] * (modes - len(fit.b))
            values += map(float, (fit.x, fit.y, fit.scale, fit.angle, *b, fit.rms, fit.mahalanobis))
        else:
            values += [nan] * (modes + 6)
        if extended:
            values += fit.e.tolist() if fit and fit.e is not None else [nan] * extended
        if forecast:
            ahead = self.forecast
            values += [ahead.x, ahead.y, ahead.radius, *ahead.b.tolist()] if ahead else [nan] * (3 + forecast)
        return values + (flock.landmarks.T.ravel().tolist() if flock else [nan] * (2 * landmarks))

    def row(self, landmarks: int = 20, modes: int = DEFAULT_MODES, extended: int = 0, forecast: int = 0) -> Row:
        """This frame as a CSV line. The counts matter only where there is no flock or no fit to show them."""
        landmarks = len(self.flock.landmarks) if self.flock else landmarks
        modes = max(modes, len(self.shape.b)) if self.shape else modes
        extended = len(self.shape.e) if self.shape and self.shape.e is not None else extended
        counts = landmarks, modes, extended, len(self.forecast.b) if self.forecast else forecast
        numbers = [None if isnan(value) else value for value in self.numbers(*counts)]
        cells = [self.index, self.time_s, " ".join(self.flags), *numbers]
        return dict(zip(columns(*counts), cells, strict=True))
