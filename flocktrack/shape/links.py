"""The time-shift test: does shape go with a quantity more closely than with the same quantity at the wrong times?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flocktrack.records import Array
from flocktrack.shape.quantities import QUANTITIES, circular_means, lengths_and_arcs, relative_vectors

SHIFTS = 200  # evenly spread over each run, the first being no shift
SIGNIFICANCE = 0.01  # for each quantity, so under 5% for all four together
MAX_FRAMES = 10_000  # longer data is thinned to this by the caller; neighbouring frames add little


@dataclass(frozen=True)
class Link:
    p: float  # the share of shifts that do at least as well as the true timing
    share: float  # of the variance in b that a straight line in the quantity explains
    mode: int  # the b, from 1, that moves most with the quantity
    correlation: float  # with that b

    @property
    def passes(self) -> bool:
        return self.p <= SIGNIFICANCE

    def __str__(self) -> str:
        if not self.passes:
            return "no link shown"
        return (
            f"linked with {self.share:.0%} of the variance in b, most with b{self.mode} (r = {self.correlation:+.2f})"
        )


def find_links(b: Array, points: Array, motion: Array, runs: Sequence[int]) -> dict[str, Link]:
    """Test each quantity that is known throughout. Rows are in time order, and `runs` gives the rows in each run."""
    lengths = np.array([length for length in runs if length])
    starts = np.cumsum(lengths) - lengths
    start, length = np.repeat(starts, lengths), np.repeat(lengths, lengths)
    place = np.arange(len(b)) - start
    ramp = place - (length - 1) / 2

    def detrended(values: Array) -> Array:
        # Two slow drifts always line up best unshifted, so neither they nor differences between runs are evidence.
        means = np.add.reduceat(values, starts) / lengths[:, None]
        slopes = np.add.reduceat(values * ramp[:, None], starts) / np.maximum((lengths**3 - lengths) / 12, 0.5)[:, None]
        return values - means.repeat(lengths, 0) - slopes.repeat(lengths, 0) * ramp[:, None]

    def explained(values: Array) -> Array:
        return ((values.T @ b) ** 2).sum(1) / np.maximum((values * values).sum(0) * (b * b).sum(), 1e-300)

    def quantities(motion: Array) -> Array:
        vectors = relative_vectors(points, motion)
        return detrended(lengths_and_arcs(vectors, circular_means(vectors)))

    b, true = detrended(b), quantities(motion)
    shifts = [start + (place + length * shift // SHIFTS) % length for shift in range(SHIFTS)]
    scores = [[explained(true[rows]) for rows in shifts]]
    if np.isfinite(true[:, 2:]).all():
        # The robot's terms also hold the flock's own place and direction. A flock that flattens along the fence is
        # then linked to its distance from any robot, so the robot's track is shifted as well.
        scores.append([explained(quantities(np.c_[motion[:, :4], motion[rows, 4:]])) for rows in shifts])
    shares = scores[0][0]
    p = (np.array(scores) >= shares * (1 - 1e-9)).mean(1)
    p = np.r_[p[0, :2], p.max(0)[2:]]
    links = {}
    for i in np.flatnonzero(np.isfinite(shares)):
        products = true[:, i] @ b
        mode = int(abs(products).argmax())
        spread = float(np.linalg.norm(true[:, i]) * np.linalg.norm(b[:, mode]))
        links[QUANTITIES[i]] = Link(float(p[i]), float(shares[i]), mode + 1, float(products[mode]) / (spread or 1))
    return links
