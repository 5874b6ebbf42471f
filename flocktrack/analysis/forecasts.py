"""How well a forecast does on runs that it has not seen, beside two plain guesses."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.shape.forecast import Forecaster
from flocktrack.shape.forecasting import FEWEST, Examples, learn


@dataclass(frozen=True)
class ForecastErrors:
    """Means over the rows. Those of the centre are lengths, and those of the shape are distances between b vectors."""

    seconds: float
    rows: int
    fold_kind: str
    error: float
    constant_velocity: float
    standing_still: float
    radius: float
    coverage: float  # the share of rows whose radius held the truth
    shape_error: float
    shape_unchanged: float


def cross_validate(examples: Examples, seconds: float, folds: int) -> ForecastErrors:
    """The errors of a forecast that is learnt without each fold in turn, and tried on it.

    Folds are whole runs, or contiguous stretches if there is only one.
    """
    count, starts = len(examples.file), np.flatnonzero(np.diff(examples.file, prepend=-1, append=-1))
    kind, starts = ("whole files", starts) if len(starts) > 2 else ("contiguous stretches", np.arange(count + 1))
    folds, scores = min(folds, len(starts) - 1), []
    for start, stop in pairwise(starts[np.arange(folds + 1) * (len(starts) - 1) // folds]):
        if count - (stop - start) < FEWEST:
            raise FlocktrackError(f"A fold leaves fewer than {FEWEST} rows to learn a forecast from. Give more runs.")
        forecaster = learn(examples.take(np.r_[:start, stop:count]), seconds)
        scores.append(_scores(forecaster, examples.take(slice(start, stop))))
    return ForecastErrors(seconds, count, kind, *np.hstack(scores).mean(1).tolist())


def _scores(forecaster: Forecaster, examples: Examples) -> Array:
    terms, (centre, radius, b) = examples.terms, forecaster.predict(examples.terms)
    onward = terms.centre + np.nan_to_num(terms.velocity) * forecaster.seconds
    errors = abs(examples.centre - np.array([centre, onward, terms.centre]))
    return np.vstack([errors, radius, errors[0] <= radius, np.linalg.norm(examples.b - [b, terms.b], axis=2)])
