"""The time-shift test: does shape go with a quantity more closely than with the same quantity at the wrong times?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.shape.quantities import QUANTITIES, circular_means, lengths_and_arcs, relative_vectors

SHIFTS = 200  # evenly spread over each run, the first being no shift
SIGNIFICANCE = 0.01  # for each quantity, so under 5% for all four together
MAX_FRAMES = 10_000  # longer data is thinned to this by the caller; neighbouring frames add little
MAX_LAG_S, LAG_STEP_S = 5.0, 0.1  # the lags that are tried, either way


@dataclass(frozen=True)
class ShiftTest:
    p: float  # the share of shifts that do at least as well as the true timing
    share: float  # of the variance in b that a straight line in the quantity explains
    mode: int  # the b, from 1, that moves most with the quantity
    correlation: float  # with that b
    lag_s: float | None = None  # the delay at which the share is largest; above 0, shape follows the quantity
    lag_share: float | None = None  # that share

    @property
    def passes(self) -> bool:
        return self.p <= SIGNIFICANCE

    @property
    def size(self) -> str:
        """The effect and its best lag, in words."""
        size = f"{self.share:.1%} of the variance in b, most with b{self.mode} (r = {self.correlation:+.2f})"
        lag = "" if self.lag_share is None else f"; best lag {self.lag_s:+.3g} s ({self.lag_share:.1%})"
        return size + lag

    def __str__(self) -> str:
        return f"linked with {self.size}" if self.passes else f"no link shown: {self.size}"


def find_links(b: Array, points: Array, motion: Array, times: Array, runs: Sequence[int]) -> dict[str, ShiftTest]:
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
    lags = _best_lags(centred(true), centred(b), times, starts)
    return {
        name: _describe(float(p[i]), values, centred(b), *lags[i])
        for i, (name, values) in enumerate(zip(QUANTITIES, centred(true).T, strict=True))
        if np.isfinite(values).all()
    }


def _explained(values: Array, b: Array) -> Array:
    """The share of the variance in b that a straight line in each column of `values` explains. Both are centred."""
    return ((values.T @ b) ** 2).sum(1) / np.maximum(np.vecdot(values.T, values.T) * np.vdot(b, b), 1e-300)


def _best_lags(values: Array, b: Array, times: Array, starts: Array) -> list[tuple[float, ...]]:
    """For each column of `values`, the delay of b at which it explains most, and that share; nothing without times."""
    steps = np.diff(times, prepend=np.nan)
    steps[starts] = np.nan
    if not (steps > 0).any():
        return [()] * values.shape[1]
    usual = float(np.median(steps[steps > 0]))
    clock = np.where(steps >= 0, steps, 2 * (MAX_LAG_S + usual)).cumsum()  # runs lie further apart than any lag
    step = usual * max(1, round(LAG_STEP_S / usual))
    reach = int(MAX_LAG_S / step + 1e-6)
    shares = {}
    for lag in sorted(step * np.arange(-reach, reach + 1), key=abs):
        earlier = np.searchsorted(clock, clock - lag - usual / 2).clip(max=len(clock) - 1)
        paired = abs(clock - lag - clock[earlier]) <= usual / 2
        if not lag or paired.mean() >= 0.5:  # a few pairs would win by chance
            before, after = values[earlier[paired]], b[paired]
            shares[round(float(lag), 3)] = _explained(before - before.mean(0), after - after.mean(0))
    lags, table = list(shares), np.array(list(shares.values()))
    return [(lags[column.argmax()], float(column.max())) for column in table.T]


def _describe(p: float, values: Array, b: Array, *lag: float) -> ShiftTest:
    mode = int(abs(values @ b).argmax())
    spread = float(np.linalg.norm(values) * np.linalg.norm(b[:, mode]))
    return ShiftTest(
        p, float(_explained(values[:, None], b)[0]), mode + 1, float(values @ b[:, mode]) / (spread or 1), *lag
    )
