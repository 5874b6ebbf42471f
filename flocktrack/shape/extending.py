"""Training the extended model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.shape.components import mean_and_covariance, modes_to_keep, principal_components
from flocktrack.shape.extension import Extension, Quantity
from flocktrack.shape.links import MAX_FRAMES, ShiftTest, find_links
from flocktrack.shape.model import ShapeModel
from flocktrack.shape.procrustes import Stack, centroid_size, in_blocks, tangent
from flocktrack.shape.quantities import QUANTITIES, lengths_and_arcs, relative_vectors

MIN_FRAMES = 20
ROBOT_SHARE = 0.1  # a robot seen in fewer frames than this is not part of the experiment
_COUPLED_MODES = 40  # in the search for scales, smaller modes of shape are taken to be independent of the quantities


def extend(
    model: ShapeModel,
    outlines: Stack,
    motion: Stack,
    times: Stack,
    runs: Sequence[int],
    modes: int | None = None,
    variance: float | None = None,
) -> ShapeModel:
    """`model` with an extension, learnt from (N, n, 2) outlines and their (N, 6) values of MOTION_COLUMNS.

    Rows are in time order, `runs` gives the number in each run, and `times` their seconds. Rows beyond those are mirror
    images: they count in the modes, but not in the time-shift test.
    """
    moving, herded = sum(np.isfinite(block).cumprod(1)[:, [3, 5]].sum(0) for block in in_blocks(motion)) + np.zeros(2)
    if moving < MIN_FRAMES:
        raise FlocktrackError(
            f"The extended model needs the flock's velocity in at least {MIN_FRAMES} frames, and it is known in "
            f"{moving:.0f}. Train on track CSVs, or without --extended."
        )
    with_robot = herded >= max(MIN_FRAMES, ROBOT_SHARE * moving)
    needed, frames = (6, int(herded)) if with_robot else (4, int(moving))

    def known() -> Iterator[tuple[Array, Array]]:
        for points, moves in zip(in_blocks(outlines), in_blocks(motion), strict=True):
            keep = np.isfinite(moves[:, :needed]).all(1)
            yield points[keep], np.nan_to_num(relative_vectors(points[keep], moves[keep]))

    origins: Any = np.angle(sum(np.sign(vectors).sum(0) for _, vectors in known()))
    totals = sum(np.c_[lengths_and_arcs(v, origins), centroid_size(points)].sum(0) for points, v in known())
    *means, size = np.asarray(totals) / frames
    centre, matrix = mean_and_covariance(
        np.c_[tangent(points, model.mean), lengths_and_arcs(v, origins) - means] for points, v in known()
    )

    width = 2 * model.landmarks
    varying = [i for i in range(needed - 2) if matrix[width + i, width + i] > (1e-6 * means[i - i % 2]) ** 2]
    if not varying or not len(principal_components(matrix[:width, :width])[0]):
        raise FlocktrackError("Shape and motion do not both vary, so no link can be learnt. Train without --extended.")
    kept = [*range(width), *(width + i for i in varying)]
    matrix = matrix[np.ix_(kept, kept)]
    scales, curves = entropy_scales(matrix, len(varying))
    factors = np.r_[np.ones(width), scales]
    variances, vectors = principal_components(matrix * np.outer(factors, factors))
    keep = modes_to_keep(variances, modes, variance)

    links = _links(model, outlines, motion, times, runs, needed)
    names: list[Any] = [QUANTITIES[i] for i in varying]
    quantities = tuple(
        Quantity(name, float(means[i]), float(scale), links[name], tuple(map(tuple, curve.tolist())))
        for name, i, scale, curve in zip(names, varying, scales, curves, strict=True)
    )
    extension = Extension(
        quantities,
        origins,
        float(size),
        frames,
        float(variances.sum()),
        variances[:keep],
        vectors[:keep],
        centre[:width],
    )
    return replace(model, extension=extension)


def entropy_scales(matrix: Array, count: int) -> tuple[Array, list[Array]]:
    """The factors for a covariance matrix's last `count` variables at which its eigenvalues have the most entropy.

    Also gives a curve for each, as rows of (factor, bits).
    """
    variances, vectors = principal_components(matrix[:-count, :-count])
    cross = vectors[:_COUPLED_MODES] @ matrix[:-count, -count:]
    small = np.block([[np.diag(variances[:_COUPLED_MODES]), cross], [cross.T, matrix[-count:, -count:]]])
    scales = np.sqrt(variances[0] / matrix.diagonal()[-count:])

    def curve(which: int, decades: float, steps: int) -> Array:
        factors = np.tile(np.r_[np.ones(len(cross)), scales], (steps, 1))
        factors[:, which - count] *= np.logspace(-decades, decades, steps)
        values = np.linalg.eigvalsh(small * factors[:, None] * factors[:, :, None]).clip(1e-300)
        values = np.c_[values, np.tile(variances[_COUPLED_MODES:], (steps, 1))]
        shares = values / values.sum(1, keepdims=True)
        return np.c_[factors[:, which - count], -(shares * np.log2(shares)).sum(1)]

    for decades in np.geomspace(1, 0.002, 12):  # each peak depends on the other scales, so close in on all in turn
        for which in range(count):
            scales[which] = max(curve(which, decades, 11).tolist(), key=lambda point: point[1])[0]
    return scales, [curve(which, 2, 41) for which in range(count)]


def _links(
    model: ShapeModel, outlines: Stack, motion: Stack, times: Stack, runs: Sequence[int], needed: int
) -> dict[str, ShiftTest]:
    usable = np.concatenate([np.isfinite(block[:, :needed]).all(1) for block in in_blocks(motion)])
    rows = np.flatnonzero(usable[: sum(runs)])
    rows = rows[:: -(-len(rows) // MAX_FRAMES)]
    points, moves, seconds = (
        np.concatenate([each[row : row + 1] for row in rows]) for each in (outlines, motion, times)
    )
    lengths = np.diff(np.searchsorted(rows, np.cumsum([0, *runs]))).tolist()
    return find_links(model.fit(points).b, points, moves, seconds, lengths)
