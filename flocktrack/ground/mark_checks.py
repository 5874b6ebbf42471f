"""What marks can and cannot say about each other: which may be wrong, and which nothing checks."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from flocktrack.ground.homography import (
    fits_without_each,
    least_squares,
    listed,
    one_is_wrong,
    pixel_errors,
    suspects_among,
    transform,
)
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
    """Checks on the marks of a calibration, which need not agree."""

    def __init__(self, calibration: Calibration) -> None:
        size, marks = calibration.image_size, calibration.points
        self._names = [mark.name or str(i) for i, mark in enumerate(marks, 1)]
        self._diagonal = float(np.hypot(*size))
        clicked, world = (np.array(each, float) for each in zip(*((m.image, m.world) for m in marks), strict=True))
        axes = np.linspace(clicked.min(0), clicked.max(0), STEPS).T
        self._spots = np.dstack(np.meshgrid(*axes)).reshape(-1, 2)
        lens = calibration.lens and Distortion(calibration.lens, size, size)
        if lens:
            self._spots = self._spots[lens.covers(self._spots)]
        self._image, self._ideal_spots = (lens.remove(each) if lens else each for each in (clicked, self._spots))
        self._world, self._slopes = world - world.mean(0), lens.slopes(self._image) if lens else None

    def errors(self) -> Array:
        """(n, 2): how far each mark is from where the best fit puts it, in pixels and on the ground."""
        marks = self._image, self._world, self._slopes
        matrix = least_squares(*marks)
        return np.c_[pixel_errors(matrix, *marks), np.linalg.norm(transform(matrix, self._image) - self._world, axis=1)]

    def suspects(self) -> Doubt | None:
        """For five or more marks that disagree: those that could be the wrong one. None unless there are several."""
        fits = fits_without_each(self._image, self._world, self._slopes)
        if len(suspects := suspects_among(fits, self._diagonal)) < 2:
            return None
        # Another mark tells two accounts apart where they put the ground furthest from each other.
        places = [transform(fits[i].matrix, self._ideal_spots) for i in suspects]
        apart = np.min([np.linalg.norm(a - b, axis=1) for a, b in combinations(places, 2)], axis=0)
        spot = self._spots[np.nan_to_num(apart).argmax()]
        words = (
            f"The marks disagree. {one_is_wrong(self._names, suspects)} "
            f"Check these, or add a mark near pixel ({spot[0]:.0f}, {spot[1]:.0f}) to settle it."
        )
        return Doubt(suspects, spot, words)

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
            f"No other mark fully checks {listed(self._names, loose)}: a wrong number there could still fit. "
            f"Check {'them' if loose[1:] else 'it'} yourself, or add a mark near pixel ({spot[0]:.0f}, {spot[1]:.0f})."
        )
        return Doubt(loose, spot, words)


def _shown_shares(pixels: Array) -> Array:
    """For each mark, the share of a small mistake that the fit cannot absorb, in the direction where that is least."""
    x, y = ((pixels - pixels.mean(0)) / np.ptp(pixels, axis=0).max()).T
    one, none = np.ones(len(x)), np.zeros(len(x))
    # How each mark moves with the eight numbers of a homography.
    moves = np.array([[x, y, one, none, none, none, x * x, x * y], [none, none, none, x, y, one, x * y, y * y]])
    basis = np.linalg.qr(moves.transpose(2, 0, 1).reshape(-1, 8))[0].reshape(-1, 2, 8)
    return np.sqrt((1 - np.linalg.norm(basis, 2, axis=(1, 2)) ** 2).clip(0))
