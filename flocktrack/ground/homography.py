"""The plane-to-plane map that marks on the ground define."""

from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array

MARK_TOLERANCE = 0.006  # of the picture's diagonal: 9 pixels at 720p, far more than a careful click is off
FLATNESS = 0.01  # marks whose width is under this share of their length are in a line


class Fit(NamedTuple):
    matrix: Array  # from the picture to the ground
    misfit: float  # the worst mark's error in pixels; infinite if the horizon would run between the marks

    def agrees(self, diagonal: float) -> bool:
        """Whether the marks agree as well as clicks can, in a picture with this diagonal."""
        return self.misfit <= MARK_TOLERANCE * diagonal


def transform(matrix: Array, points: Array) -> Array:
    """Apply a 3 x 3 homography to (n, 2) points."""
    return cv2.perspectiveTransform(points[None], matrix)[0] if len(points) else points


def fit_homography(image: Array, world: Array, names: list[str], diagonal: float, slopes: Array | None = None) -> Array:
    """The map from `image` to `world` points, each (n, 2) and not far from its origin. Bad marks are refused.

    Undistorting a fisheye magnifies a click's error many times. `slopes`, (n, 2, 2), take each back to its true size.
    """
    _refuse_lines(world, names, "on the ground")
    _refuse_lines(image, names, "in the picture")
    if (whole := _fit(image, world, slopes)).agrees(diagonal):
        return whole.matrix
    if len(image) == 4:
        raise FlocktrackError(
            f"marks {', '.join(names)} go round in another order on the ground than in the picture. "
            "Check whether two are swapped; a fifth mark would show which."
        )
    fits = fits_without_each(image, world, slopes)
    if len(suspects := suspects_among(fits, diagonal)) > 1:
        raise FlocktrackError(f"the marks disagree. {one_is_wrong(names, suspects)} Check these, or add a mark.")
    # A wrong mark drags the fit towards itself, so the culprit is the one without which the others agree best.
    misfits = np.round([fit.misfit for fit in fits], 1)
    worst = int(np.lexsort((-pixel_errors(whole.matrix, image, world, slopes), misfits))[0])
    raise FlocktrackError(
        f"the marks disagree, worst of all mark {names[worst]}, which is "
        f"{pixel_errors(fits[worst].matrix, image, world, slopes)[worst]:.0f} pixels from where the others put it. "
        "Check both of its positions; with a wide-angle lens, add a `lens`."
    )


def fits_without_each(image: Array, world: Array, slopes: Array | None) -> list[Fit]:
    """For each of five or more marks, the best fit to all the others."""
    others = ~np.eye(len(image), dtype=bool)
    return [_fit(image[kept], world[kept], None if slopes is None else slopes[kept]) for kept in others]


def suspects_among(fits: list[Fit], diagonal: float) -> list[int]:
    """From `fits_without_each` of marks that disagree, the places of those without which the rest agree."""
    return [i for i, fit in enumerate(fits) if fit.agrees(diagonal)]


def one_is_wrong(names: list[str], suspects: list[int]) -> str:
    return f"One of {listed(names, suspects)} is wrong, and the others cannot tell which."


def listed(names: list[str], chosen: list[int]) -> str:
    """The chosen marks in words, such as "marks 1, 2 and 5"."""
    *first, last = (names[i] for i in chosen)
    return f"marks {', '.join(first)} and {last}" if first else f"mark {last}"


def least_squares(image: Array, world: Array, slopes: Array | None = None) -> Array:
    """The best map for any marks. It is fitted towards the picture, where the errors of clicking are."""
    matrix = cv2.findHomography(world, image)[0]
    if matrix is None:
        return np.eye(3)
    if slopes is not None:  # the direct linear transform again, weighted by the fit so far
        rays, rows = np.c_[world, np.ones(len(world))], np.zeros((len(world), 2, 9))
        rows[:, 0, :3], rows[:, 1, 3:6], rows[:, :, 6:] = rays, rays, -image[:, :, None] * rays[:, None]
        for _ in range(3):
            weighted = (slopes @ rows / np.maximum(abs(rays @ matrix[2]), 1e-6)[:, None, None]).reshape(-1, 9)
            matrix = np.append(np.linalg.lstsq(weighted[:, :8], -weighted[:, 8])[0], 1).reshape(3, 3)
    return np.linalg.pinv(matrix)


def pixel_errors(matrix: Array, image: Array, world: Array, slopes: Array | None = None) -> Array:
    """How far each mark is in the picture from where `matrix` puts it."""
    errors = transform(np.linalg.pinv(matrix), world) - image
    return np.linalg.norm(errors if slopes is None else np.einsum("nij,nj->ni", slopes, errors), axis=1)


def _fit(image: Array, world: Array, slopes: Array | None) -> Fit:
    matrix = least_squares(image, world, slopes)
    depths = image @ matrix[2, :2] + matrix[2, 2]
    folded = depths.min() * depths.max() <= 0
    return Fit(matrix, np.inf if folded else float(pixel_errors(matrix, image, world, slopes).max()))


def _refuse_lines(points: Array, names: list[str], where: str) -> None:
    """A homography needs four marks with no three in a line, which fails if all, or all but one, are in one."""
    span = float(np.ptp(points, axis=0).max())
    for first, second in combinations(range(len(points)), 2):
        if np.abs(points[first] - points[second]).max() <= 1e-6 * span:
            raise FlocktrackError(f"marks {names[first]} and {names[second]} are at one place {where}. Correct one.")
    for left_out in range(-1, len(points)):
        kept = np.flatnonzero(np.arange(len(points)) != left_out)
        centred = points[kept] - points[kept].mean(0)
        length, width = np.linalg.svd(centred, compute_uv=False)
        if width <= FLATNESS * length:
            middle = names[kept[np.linalg.norm(centred, axis=1).argmin()]]
            raise FlocktrackError(
                f"marks {', '.join(names[i] for i in kept)} are collinear (in one line) {where}. "
                f"Replace mark {middle} with one well off that line."
            )
