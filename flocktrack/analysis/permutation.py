"""Permutation tests and effect sizes for independent units, each of which had one treatment.

Units lie in blocks, such as the trials of one flock, and are compared within their block alone. Without pairing, all
are in one block. Treatments and blocks are given as an integer for each unit.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import factorial, isfinite, prod

import numpy as np
from scipy import special, stats

from flocktrack.records.arrays import Array

RELABELLINGS = 10_000  # if there are no more than this, all are tried
CONFIDENCE = 0.95
_TAILS = np.array([1 + CONFIDENCE, 1 - CONFIDENCE]) / 2
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Significance:
    p: float
    least_p: float  # the smallest that any data could give with these units
    share: float  # of the variance among units, within blocks, that the treatments explain


@dataclass(frozen=True)
class Effect:
    """One treatment less another. What too few units cannot give is None."""

    difference: float
    interval: tuple[float, float] | None = None
    g: float | None = None  # Hedges' g: the difference in standard deviations of units that were treated alike
    g_interval: tuple[float, float] | None = None


def permutation_test(values: Array, treatments: Array, blocks: Array) -> Significance | None:
    """Whether (units, measures) `values` depend on the treatment; None if no block holds two treatments.

    The measures must share a unit. The statistic is the mean of their -log(1 - share explained), weighted by their
    variances. For small effects that is Goodall's F, and for one measure the F ratio. The logarithm lets a small
    mode that parts the treatments cleanly be heard above the noise in a large one.
    """
    order = np.lexsort((treatments, blocks))
    values, treatments, blocks = values[order], treatments[order], blocks[order]
    labels = _relabellings(tuple(tuple(treatments[blocks == block].tolist()) for block in np.unique(blocks)))
    if len(labels) == 1:
        return None
    kinds, centred = np.unique(treatments), _within(values, blocks)
    centred = centred[:, centred.std(0) > _ROUNDING * abs(values).max(0)]
    design = _within((treatments[:, None] == kinds).astype(float), blocks)
    weights = np.linalg.pinv(design.T @ design, _ROUNDING, hermitian=True)  # the same under every relabelling

    def explained(columns: Array) -> tuple[Array, Array]:
        sums = np.stack([(labels == kind) @ columns for kind in kinds], 1)
        return (sums * (weights @ sums)).sum(1), (columns * columns).sum(0)

    def p_value(between: Array, total: Array) -> float:
        scores = -np.log(np.maximum(1 - between / total, _ROUNDING)) @ (total / total.sum())
        return float(np.mean(scores >= scores[0] - 1e-6))

    between, total = explained(centred)
    ideal = design @ np.sqrt(2 + np.arange(len(kinds)))[:, None]  # a measure that is nothing but the treatment
    return Significance(
        p_value(between, total), p_value(*explained(ideal)), float(between[0].sum() / (total.sum() or 1))
    )


def effect(values: Array, treated: Array, blocks: Array) -> Effect | None:
    """The mean of `values` where `treated`, less that of the rest, within blocks; None if no block holds both.

    The interval is Welch's for one block, and otherwise that of a linear model with a term for each block, which for
    pairs is the paired t interval. That of g inverts the noncentral t distribution.
    """
    contrast, centred = _within(np.c_[treated, values], blocks).T
    if (weight := float(contrast @ contrast)) < _ROUNDING:
        return None
    difference, freedom = float(contrast @ centred) / weight, len(values) - len(set(blocks)) - 1
    spread = float(np.linalg.norm(centred - difference * contrast)) / max(freedom, 1) ** 0.5
    if freedom < 2 or spread <= _ROUNDING * abs(values).max():
        return Effect(difference)
    error = spread / weight**0.5
    low, high = stats.t.interval(CONFIDENCE, freedom, difference, error)
    groups = values[treated], values[~treated]
    if len(set(blocks)) == 1 and min(map(len, groups)) > 1:
        squares = np.array([group.var(ddof=1) / len(group) for group in groups])
        welch = squares.sum() ** 2 / (squares**2 / [len(group) - 1 for group in groups]).sum()
        low, high = stats.t.interval(CONFIDENCE, welch, difference, squares.sum() ** 0.5)
    least, most = (special.nctdtrinc(freedom, _TAILS, difference / error) / weight**0.5).tolist()
    g = difference / spread * (1 - 3 / (4 * freedom - 1))
    return Effect(difference, (float(low), float(high)), g, (least, most) if isfinite(least + most) else None)


def _within(values: Array, blocks: Array) -> Array:
    """(units, measures) values less the mean of their block."""
    members = blocks == np.unique(blocks)[:, None]
    return values - members.T @ (members @ values / members.sum(1, keepdims=True))


@lru_cache(maxsize=4)
def _relabellings(blocks: tuple[tuple[int, ...], ...]) -> Array:
    """Rows of treatments, shuffled within each block's sorted ones. The first row is the truth."""
    count = prod(factorial(len(block)) // prod(map(factorial, Counter(block).values())) for block in blocks)
    if count <= RELABELLINGS:
        return np.array([sum(parts, ()) for parts in product(*map(_arrangements, blocks))], np.int8)
    rng = np.random.default_rng(0)  # so that the same data always gives the same p
    rows = np.hstack([rng.permuted(np.tile(block, (RELABELLINGS, 1)), axis=1).astype(np.int8) for block in blocks])
    rows[0] = sum(blocks, ())
    return rows


def _arrangements(labels: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Each distinct order of sorted `labels`, that one first."""
    if len(set(labels)) == 1:
        yield labels
        return
    for label in dict.fromkeys(labels):
        place = labels.index(label)
        yield from ((label, *rest) for rest in _arrangements(labels[:place] + labels[place + 1 :]))
