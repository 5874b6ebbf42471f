"""The geometry of the calibration page: a grid to judge the marks by, and an arena from clicks."""

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import Array
from flocktrack.settings.config import Arena

MAX_GRID_LINES = 60


def grid(ground: Ground, around: Array) -> tuple[float, Array]:
    """A square grid about these world points: its step, 1 if that suits, and its (lines, points, 2) pixels."""
    span = float(np.ptp(around, axis=0).max())
    decade = 10 ** np.floor(np.log10(span / 20))
    step = 1.0 if 4 <= span <= MAX_GRID_LINES else next(decade * k for k in (1, 2, 5, 10) if decade * k >= span / 20)
    low, high = np.floor((around.min(0) - span / 5) / step), np.ceil((around.max(0) + span / 5) / step)
    lines = []
    for axis in (0, 1):
        for place in np.arange(low[axis], high[axis] + 1):
            lines.append(np.linspace(low, high, 40))
            lines[-1][:, axis] = place
    return step, ground.to_image(step * np.vstack(lines)).reshape(len(lines), -1, 2).round(2)


def arena_through(points: Array, round_: bool, what: str = "The arena") -> Arena:
    """The polygon with these world points as corners, or the circle that passes closest to them."""
    middle = points.mean(0)
    length, width = np.linalg.svd(points - middle, compute_uv=False)
    if width <= 0.01 * length:
        raise FlocktrackError(f"{what} has its points in one line. Spread them round its edge.")
    decimals = max(3, 3 - int(np.floor(np.log10(length))))
    if not round_:
        return Arena(polygon=tuple(map(tuple, points.round(decimals).tolist())))
    offsets = points - middle
    centre = np.linalg.lstsq(np.c_[2 * offsets, np.ones(len(points))], (offsets**2).sum(1))[0][:2]
    radius = np.linalg.norm(offsets - centre, axis=1).mean()
    return Arena(centre=tuple((middle + centre).round(decimals).tolist()), radius=round(float(radius), decimals))
