"""What marks can and cannot say about each other: which may be wrong, and which nothing checks."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from flocktrack.ground.homography import MARK_TOLERANCE, least_squares, pixel_errors, transform
from flocktrack.ground.lens import Distortion
from flocktrack.records.arrays import Array
from flocktrack.settings.calibration import Calibration

UNCHECKED = 0.07  # the share of a mistake that shows as an error; under this, a tenth of the arena is a click's worth
STEPS = 13  # across the marks, of the places at which another is tried


class Doubt(NamedTuple):
    marks: list[int]  # numbered from 0
    another: Array | None  # the pixel at which one more mark would help most
    words: str


class MarkChecks:
    def __init__(self, calibration: Calibration) -> None:
        size, marks = calibration.image_size, calibration.points
        self._names = [mark.name or str(i) for i, mark in enumerate(marks, 1)]
        self._tolerance = MARK_TOLERANCE * float(np.hypot(*size))
        clicked, world = (np.array(each, float) for each in zip(*((m.image, m.world) for m in marks), strict=True))
        axes = np.linspace(clicked.min(0), clicked.max(0), STEPS).T
        self._spots = np.dstack(np.meshgrid(*axes)).reshape(-1, 2)
        lens = calibration.lens and Distortion(calibration.lens, size, size)
        if lens:
            self._spots = self._spots[lens.covers(self._spots)]
        self._image, self._ideal_spots = (lens.remove(each) if lens else each for each in (clicked, self._spots))
        self._world, self._slopes = world - world.mean(0), lens.slopes(self._image) if lens else None

    def suspects(self) -> Doubt | None:
        """If the marks disagree and several could be the wrong one: each without which the rest agree."""
        count = len(self._names)
        if count < 5 or self._fit(np.ones(count, bool)) is not None:
            return None
        fits = {i: fit for i in range(count) if (fit := self._fit(np.arange(count) != i)) is not None}
        if len(fits) < 2:
            return None
        # Another mark tells two accounts apart where they put the ground furthest from each other.
        places = [transform(fit, self._ideal_spots) for fit in fits.values()]
        apart = np.min([np.linalg.norm(a - b, axis=1) for a, b in combinations(places, 2)], axis=0)
        spot = self._spots[np.nan_to_num(apart).argmax()]
        words = (
            f"The marks disagree. One of {self._listed([*fits])} is wrong, and the others cannot tell which. "
            f"Check these, or add a mark near pixel ({spot[0]:.0f}, {spot[1]:.0f}) to settle it."
        )
        return Doubt([*fits], spot, words)

    def unchecked(self) -> Doubt | None:
        """The marks that could be far out in some direction, and still fit well."""
        if len(self._names) == 4:
            return Doubt([0, 1, 2, 3], None, "Four marks always fit exactly. Add a fifth to have them checked.")
        loose = np.flatnonzero(_shown_shares(self._image) < UNCHECKED).tolist()
        if not loose:
            return None
        tried = (_shown_shares(np.vstack([self._image, spot]))[loose].prod() for spot in self._ideal_spots)
        spot = self._spots[np.argmax([*tried])]
        words = (
            f"No other mark fully checks {self._listed(loose)}: a wrong number there could still fit. "
            f"Check {'them' if loose[1:] else 'it'} yourself, or add a mark near pixel ({spot[0]:.0f}, {spot[1]:.0f})."
        )
        return Doubt(loose, spot, words)

    def _fit(self, kept: Array) -> Array | None:
        """The map through these marks, if they agree, and lie on one side of its horizon."""
        marks = self._image[kept], self._world[kept], None if self._slopes is None else self._slopes[kept]
        matrix = least_squares(*marks)
        depths = marks[0] @ matrix[2, :2] + matrix[2, 2]
        agree = depths.min() * depths.max() > 0 and pixel_errors(matrix, *marks).max() <= self._tolerance
        return matrix if agree else None

    def _listed(self, marks: list[int]) -> str:
        *names, last = (self._names[i] for i in marks)
        return f"marks {', '.join(names)} and {last}" if names else f"mark {last}"


def _shown_shares(pixels: Array) -> Array:
    """For each mark, the share of a small mistake that the fit cannot absorb, in the direction where that is least."""
    x, y = ((pixels - pixels.mean(0)) / np.ptp(pixels, axis=0).max()).T
    one, none = np.ones(len(x)), np.zeros(len(x))
    # How each mark moves with the eight numbers of a homography.
    moves = np.array([[x, y, one, none, none, none, x * x, x * y], [none, none, none, x, y, one, x * y, y * y]])
    basis = np.linalg.qr(moves.transpose(2, 0, 1).reshape(-1, 8))[0].reshape(-1, 2, 8)
    return np.sqrt((1 - np.linalg.norm(basis, 2, axis=(1, 2)) ** 2).clip(0))
