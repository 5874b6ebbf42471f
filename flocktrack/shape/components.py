"""Principal components."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
lazy from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.records.results import DEFAULT_MODES

NO_VARIANCE = 1e-14  # of unit-sized shapes; below this there is only rounding error


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold the BLAS libraries that are loaded to one thread, for a block or a decorated function.

    More threads add up in another order. That changes a model's last bits, and so its id.
    """
    with threadpool_limits(1, "blas"):
        yield


def mean_and_covariance(blocks: Iterable[Array]) -> tuple[Array, Array]:
    """The mean and sample covariance of rows that lie near the origin and come in blocks."""
    count, total, products = 0, np.zeros(()), np.zeros(())
    for rows in blocks:
        count, total, products = count + len(rows), total + rows.sum(0), products + rows.T @ rows
    return total / count, (products - np.outer(total, total) / count) / (count - 1)


def principal_components(matrix: Array) -> tuple[Array, Array]:
    """A covariance matrix's variances, largest first, and its modes as rows. Those with no variance are left out."""
    variances, vectors = np.linalg.eigh(matrix)
    keep = np.flatnonzero(variances > NO_VARIANCE * max(1, variances[-1]))[::-1]
    modes = vectors.T[keep]
    # Signing by the largest entry would be a toss-up in symmetric shapes. These weights favour landmark 1 moving out.
    signs = np.copysign(1, modes @ (1 / np.arange(1, len(matrix) + 1)))
    return variances[keep], modes * signs[:, None]


def check_choice(modes: int | None, variance: float | None) -> None:
    if modes is not None and variance is not None:
        raise FlocktrackError("Both `modes` and `variance` are given. Choose one.")
    if modes is not None and modes < 1:
        raise FlocktrackError(f"`modes` must be 1 or more, not {modes}.")
    if variance is not None and not 0 < variance <= 1:
        raise FlocktrackError(f"`variance` must be a share above 0 and at most 1, such as 0.95, not {variance:g}.")


def modes_to_keep(variances: Array, modes: int | None, variance: float | None) -> int:
    """How many of these descending variances to keep: `modes`, or enough to hold the share `variance`."""
    if variance is not None:
        modes = int(np.searchsorted(np.cumsum(variances), variance * variances.sum())) + 1
    return min(modes or DEFAULT_MODES, len(variances))
