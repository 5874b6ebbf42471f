"""The time-shift test: does shape go with a quantity more closely than with the same quantity at the wrong times?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flocktrack.records.arrays import Array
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
    ramp = place / np.maximum(length - 1, 1)

    def centred(values: Array) -> Array:
        return values - (np.add.reduceat(values, starts) / lengths[:, None]).repeat(lengths, 0)

    def levelled(values: Array) -> Array:
        # A shift joins each run's end to its start. A step at that join would handicap every shift, and so make
        # chance look like a link.
        return centred(values - (values[starts + lengths - 1] - values[starts]).repeat(lengths, 0) * ramp[:, None])

    def quantities(motion: Array) -> Array:
        vectors = relative_vectors(points, motion)
        return lengths_and_arcs(vectors, circular_means(vectors))

    def p_values(candidates: Iterable[Array]) -> Array:
        scores = np.array([_explained(values, level_b) for values in candidates])
        return (scores >= scores[0] * (1 - 1e-9)).mean(0)

    def shifted(values: Array) -> Iterator[Array]:
        return (values[start + (place + length * shift // SHIFTS) % length] for shift in range(SHIFTS))

    true, level_b = quantities(motion), levelled(b)
    p = p_values(shifted(levelled(true)))
    if np.isfinite(true[:, 2:]).all():
        # The robot's terms also hold the flock's own place and direction. A flock that flattens along the fence is
        # then linked to its distance from any robot, so the robot's track is shifted as well.
        others = (levelled(quantities(np.c_[motion[:, :4], robot])) for robot in shifted(motion[:, 4:]))
        p[2:] = np.maximum(p, p_values(others))[2:]
    return {
        name: _describe(float(p[i]), values, centred(b))
        for i, (name, values) in enumerate(zip(QUANTITIES, centred(true).T, strict=True))
        if np.isfinite(values).all()
    }


def _explained(values: Array, b: Array) -> Array:
    """The share of the variance in b that a straight line in each column of `values` explains. Both are centred."""
    return ((values.T @ b) ** 2).sum(1) / np.maximum(np.vecdot(values.T, values.T) * np.vdot(b, b), 1e-300)


def _describe(p: float, values: Array, b: Array) -> Link:
    mode = int(abs(values @ b).argmax())
    spread = float(np.linalg.norm(values) * np.linalg.norm(b[:, mode]))
    return Link(p, float(_explained(values[:, None], b)[0]), mode + 1, float(values @ b[:, mode]) / (spread or 1))
