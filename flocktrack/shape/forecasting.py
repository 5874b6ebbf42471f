"""Learning a forecast from runs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import nnls

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.shape.components import one_blas_thread
from flocktrack.shape.forecast import COLUMNS, EVENTS, OWN_TERMS, TERMS, Forecaster, Past, Terms
from flocktrack.shape.landmarks import LEFT_OUT, ShapeFile, Shapes
from flocktrack.shape.model import ShapeModel

COVERAGE = 0.9
LONGEST_S = 3600.0
FEWEST = 100  # examples
MOST = 50_000  # beyond this many they are thinned evenly, so that memory does not grow with the runs
RIDGE = 1e-4  # as a share of each term's own sum of squares
PARTS = 5  # the radius is set by the errors in each part of the examples, under weights from the others


class Examples(NamedTuple):
    """Rows whose future is known, in order of file and time."""

    terms: Terms
    centre: Array  # what came true
    b: Array
    file: Array

    def take(self, rows: Array | slice) -> Examples:
        return Examples(_take(self.terms, rows), self.centre[rows], self.b[rows], self.file[rows])


def check_seconds(seconds: float | None) -> None:
    if seconds is not None and not 0.01 <= seconds <= LONGEST_S:
        raise FlocktrackError(f"`forecast` must be 0.01 to {LONGEST_S:g} seconds, such as 1, not {seconds:g}.")


def past_of(shapes: Shapes, b: Array) -> tuple[Array, Array, Array]:
    """What `Past.add` takes, from the rows of a track CSV."""
    return shapes.numbers(COLUMNS), b, np.column_stack([shapes.flagged(*flags) for flags in (LEFT_OUT, *EVENTS[1:])])


def examples_in(files: Sequence[ShapeFile], model: ShapeModel, seconds: float) -> Examples:
    """The rows of these tracks whose future `seconds` later is known, thinned evenly to at most MOST."""
    kept: list[Examples] = []
    stride, seen = 1, 0
    for number, file in enumerate(files):
        if not (file.table and set(COLUMNS[:-2]) <= set(file.table.columns)):
            raise FlocktrackError(
                f"a forecast needs the columns {', '.join(COLUMNS[:-2])}, and {file.path} lacks some. "
                "Give CSVs from this version's `flocktrack track`."
            )
        for block in _examples(file, number, model, seconds):
            kept.append(block.take(np.flatnonzero((seen + np.arange(len(block.file))) % stride == 0)))
            seen += len(block.file)
            while seen > MOST * stride:
                kept, stride = [_joined(kept).take(np.arange(0, -(-seen // stride), 2))], 2 * stride
    if seen < FEWEST:
        raise FlocktrackError(
            f"a forecast needs {FEWEST} rows with {seconds:g} s of unbroken flock before and after them, and rows no "
            f"further apart than that. There are {seen}. Give longer runs, or another time ahead."
        )
    return _joined(kept)


def learn(examples: Examples, seconds: float) -> Forecaster:
    """The weights that best forecast `examples`, for a flock alone and for one with a herder."""
    terms, count = examples.terms, len(examples.file)
    travel = examples.centre - terms.centre
    alone = _weights_and_radius(terms.motion[:, :OWN_TERMS], travel, terms.doubts)
    herded = alone
    if terms.herded.sum() >= FEWEST:
        herded = _weights_and_radius(terms.motion[terms.herded], travel[terms.herded], terms.doubts[terms.herded])
    motion = np.array([np.pad(weights, (0, TERMS - len(weights))) for weights, _ in (alone, herded)])
    change = examples.b - terms.b
    shape = np.array([_least_distance(terms.shape[:, mode], change[:, mode]) for mode in range(change.shape[1])])
    return Forecaster(float(seconds), count, motion, np.array([alone[1], herded[1]]), shape)


def with_forecast(model: ShapeModel, files: Sequence[ShapeFile], seconds: float) -> ShapeModel:
    return replace(model, forecast=learn(examples_in(files, model, seconds), seconds))


def _examples(file: ShapeFile, number: int, model: ShapeModel, seconds: float) -> Iterator[Examples]:
    """Each row waits until the one that is `seconds` later has been read."""
    history, waiting = Past(seconds, len(model.modes)), list[Terms]()
    for shapes in file:
        if (new := history.add(*past_of(shapes, model.fit(shapes.points).b))) is None:
            continue
        terms = _stacked([*waiting, new])
        due = terms.time + seconds
        later = terms.time.searchsorted(due - 1e-4)
        known = later < len(due)
        rows = np.flatnonzero(known & terms.ready & (terms.start[np.where(known, later, 0)] == terms.start))
        b = np.column_stack([np.interp(due[rows], terms.time, mode) for mode in terms.b.T])
        yield Examples(_take(terms, rows), np.interp(due[rows], terms.time, terms.centre), b, np.full(len(b), number))
        waiting = [_take(terms, ~known)]


def _weights_and_radius(motion: Array, travel: Array, doubts: Array) -> tuple[Array, Array]:
    errors = np.empty(len(travel))
    for start, stop in pairwise(len(travel) * part // PARTS for part in range(PARTS + 1)):
        rest = np.r_[:start, stop : len(travel)]
        errors[start:stop] = abs(travel[start:stop] - motion[start:stop] @ _least_distance(motion[rest], travel[rest]))
    with one_blas_thread():  # SciPy brings a BLAS of its own, which may only just have been loaded
        usual = nnls(doubts, errors)[0]
    usual[0] += 1e-3 * errors.mean() / doubts[:, 0].mean() + 1e-12  # so that a flock at rest has a radius too
    return _least_distance(motion, travel), usual * np.quantile(errors / (doubts @ usual), COVERAGE)


def _least_distance(terms: Array, targets: Array) -> Array:
    """The real weights with the least mean distance from the targets, by iteratively reweighted least squares."""
    trust = np.ones(len(targets))
    for _ in range(8):
        weighted = terms.conj().T * trust
        normal = (weighted @ terms).real
        weights = np.linalg.lstsq(normal + RIDGE * np.diag(np.diag(normal)), (weighted @ targets).real)[0]
        errors = abs(targets - terms @ weights)
        trust = 1 / np.maximum(errors, 0.1 * errors.mean() + 1e-12)
    return np.asarray(weights)


def _take(terms: Terms, rows: Array | slice) -> Terms:
    return Terms(*(each[rows] for each in terms))


def _stacked(parts: list[Terms]) -> Terms:
    return Terms(*map(np.concatenate, zip(*parts, strict=True)))


def _joined(parts: list[Examples]) -> Examples:
    terms, *rest = zip(*parts, strict=True)
    return Examples(_stacked(list(terms)), *map(np.concatenate, rest))
