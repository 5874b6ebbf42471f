"""Cross-validation: how well does a model fit shapes that it has not seen?"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from flocktrack.analysis.forecasts import ForecastErrors, cross_validate
from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array, as_complex
from flocktrack.shape.components import check_choice
from flocktrack.shape.forecasting import check_seconds, examples_in
from flocktrack.shape.landmarks import Paths
from flocktrack.shape.model import MIN_SHAPES, ShapeModel
from flocktrack.shape.procrustes import Stack, centroid_size, in_blocks
from flocktrack.shape.spool import Spool
from flocktrack.shape.training import TrainingSet

THRESHOLD = 0.1
WORST_SHARE = 0.01
DEFAULT_FOLDS = 10
MAX_WORK = 100_000_000  # folds times shapes
SHORT_STRETCH = 50  # frames
_NAMED = 5


@dataclass(frozen=True)
class Errors:
    mean_error: float
    max_error: float


@dataclass(frozen=True)
class Misfit:
    file: str
    shape: str  # a frame of a track, or a record's name
    error: float


@dataclass(frozen=True)
class Validation:
    """What `validate` returns: the errors of fits to shapes that were left out of training.

    Errors are shares of a shape's centroid size. A landmark's is over the root mean square radius instead.
    """

    shapes: int
    left_out: dict[str, int]
    folds: int
    fold_kind: str
    modes: int
    mean_error: float
    max_error: float
    worst_error: float  # the mean over the worst hundredth of the shapes
    worst_error_seen: float  # the same, under a model trained on all shapes
    threshold: float
    needs_more_data: bool
    verdict: str
    per_modes: dict[int, Errors]
    per_landmark: dict[int, Errors]
    worst_shapes: list[Misfit]
    warnings: list[str]
    losses: tuple[str, ...]
    forecast: ForecastErrors | None = None


def validate(
    paths: Paths,
    *,
    modes: int | None = None,
    folds: int | None = None,
    threshold: float = THRESHOLD,
    forecast: float | None = None,
) -> Validation:
    """Leave out each fold in turn, train on the rest and fit the fold.

    Folds are whole files where there are enough, and otherwise contiguous stretches: neighbouring frames are near
    copies, so shuffling them would test the model on its own training set. With `forecast`, a forecast of so
    many seconds is tried as well.
    """
    check_choice(modes, None)
    check_seconds(forecast)
    if not 0 < threshold < np.inf:
        raise FlocktrackError(f"`threshold` must be above 0, such as {THRESHOLD}, not {threshold:g}.")
    data = TrainingSet(paths)
    outlines, names, ends = Spool((float, (data.landmarks, 2))), Spool("S64"), []
    for file in data.files:
        for shapes, keep in data.read(file):
            outlines.append(shapes.points[keep])
            names.append(np.array([name.encode() for name in shapes.names], "S64")[keep])
        ends.append(len(outlines))
    try:
        whole = ShapeModel.train(outlines, modes, symmetric=data.all_tracks)
        edges, kind = _fold_edges(sorted({0, *ends}), folds)
        errors, per_modes, per_landmark = _cross_validate(outlines, edges, len(whole.modes), data.all_tracks)
        ahead = None
        if forecast:
            examples = examples_in(data.files, whole, forecast)
            ahead = cross_validate(examples, forecast, min(folds or DEFAULT_FOLDS, DEFAULT_FOLDS))
    except FlocktrackError as error:
        raise data.explain(error) from None

    def misfit(row: int) -> Misfit:
        file, name = data.files[np.searchsorted(ends, row, "right")], names[row : row + 1][0].decode(errors="ignore")
        return Misfit(str(file.path), f"frame {name}" if file.is_track else name, float(errors[row]))

    tracks = any(file.is_track for file in data.files)
    seen = _worst(np.concatenate([_shape_errors(_distances(whole, block)) for block in in_blocks(outlines)]))
    worst, warnings = _worst(errors), []
    if tracks and kind != "whole files" and len(outlines) / (len(edges) - 1) < SHORT_STRETCH:
        warnings.append("The folds are so short that their near copies are trained on, and the errors are too small.")
    return Validation(
        shapes=len(outlines),
        left_out=dict(data.left_out),
        folds=len(edges) - 1,
        fold_kind=kind,
        modes=len(whole.modes),
        mean_error=float(errors.mean()),
        max_error=float(errors.max()),
        worst_error=worst,
        worst_error_seen=seen,
        threshold=threshold,
        needs_more_data=worst > threshold,
        verdict=_verdict(worst, seen, threshold),
        per_modes=per_modes,
        per_landmark=per_landmark,
        worst_shapes=[misfit(row) for row in _peaks(errors, SHORT_STRETCH // 2 if tracks else 0)],
        warnings=warnings,
        losses=data.losses,
        forecast=ahead,
    )


def _fold_edges(file_edges: list[int], folds: int | None) -> tuple[list[int], str]:
    files, shapes = len(file_edges) - 1, file_edges[-1]
    folds = min(DEFAULT_FOLDS, files if files > 2 else shapes) if folds is None else folds
    if not 2 <= folds <= shapes:
        raise FlocktrackError(f"`folds` must be from 2 to the number of shapes, {shapes}, not {folds}.")
    if folds * shapes > MAX_WORK:
        raise FlocktrackError(f"The limit for {shapes} shapes is {MAX_WORK // shapes} folds. Ask for fewer.")
    if folds <= files:
        edges, kind = [file_edges[files * i // folds] for i in range(folds + 1)], "whole files"
    else:
        edges = [shapes * i // folds for i in range(folds + 1)]
        kind = "single shapes" if folds == shapes else "contiguous stretches"
    if shapes - max(np.diff(edges)) < MIN_SHAPES:
        raise FlocktrackError(f"A fold leaves fewer than {MIN_SHAPES} shapes to train on. Use more shapes or folds.")
    return edges, kind


@dataclass(frozen=True)
class _Ranges:
    """Some ranges of a stack's rows, joined without copying them all."""

    stack: Stack
    ranges: list[range]

    def __len__(self) -> int:
        return sum(map(len, self.ranges))

    def __getitem__(self, rows: slice, /) -> Array:
        start, stop, _ = rows.indices(len(self))
        parts = []
        for whole in self.ranges:
            part = whole[max(start, 0) : max(stop, 0)]
            parts.append(self.stack[part.start : part.stop])
            start, stop = start - len(whole), stop - len(whole)
        return np.concatenate(parts)


def _cross_validate(
    outlines: Stack, edges: list[int], modes: int, symmetric: bool
) -> tuple[Array, dict[int, Errors], dict[int, Errors]]:
    """Each shape's error with all the modes, and summaries by number of modes and by landmark."""
    errors, totals, peaks = [], np.zeros(()), np.zeros(())
    for start, stop in pairwise(edges):
        rest = _Ranges(outlines, [range(start), range(stop, len(outlines))])
        model = ShapeModel.train(rest, modes, symmetric=symmetric)
        models = [replace(model, modes=model.modes[:k], variances=model.variances[:k]) for k in range(1, modes + 1)]
        for block in in_blocks(_Ranges(outlines, [range(start, stop)])):
            by_modes = []
            for smaller in models:
                distances = _distances(smaller, block)
                by_modes.append(_shape_errors(distances))
            table = np.column_stack([*by_modes, distances])
            totals, peaks = totals + table.sum(0), np.maximum(peaks, table.max(0))
            errors.append(by_modes[-1])
    summary = [Errors(float(total) / len(outlines), float(peak)) for total, peak in zip(totals, peaks, strict=True)]
    return np.concatenate(errors), dict(enumerate(summary[:modes], 1)), dict(enumerate(summary[modes:], 1))


def _distances(model: ShapeModel, points: Array) -> Array:
    """Each landmark's distance from its fitted place, over the shape's root mean square radius."""
    misses = abs(as_complex(model.reconstruct(model.fit(points)) - points))
    return misses * (np.sqrt(model.landmarks) / centroid_size(points))[:, None]


def _shape_errors(distances: Array) -> Array:
    return np.sqrt(np.vecdot(distances, distances) / distances.shape[1])


def _worst(errors: Array) -> float:
    return float(np.sort(errors)[-max(1, round(WORST_SHARE * len(errors))) :].mean())


def _peaks(errors: Array, apart: int) -> list[int]:
    """The rows with the largest errors, passing over each one's neighbours."""
    errors, rows = errors.copy(), list[int]()
    while len(rows) < _NAMED and errors.max() >= 0:
        rows.append(int(errors.argmax()))
        errors[max(0, rows[-1] - apart) : rows[-1] + apart + 1] = -1
    return rows


def _verdict(worst: float, seen: float, threshold: float) -> str:
    figure = f"the worst {WORST_SHARE:.0%} of shapes miss by {worst:.1%} of their size"
    if worst <= threshold:
        return (
            f"There is no sign of a shortage of training data: {figure}, within the threshold of {threshold:.1%}. "
            "Small errors do not prove that every kind of shape is covered."
        )
    verdict = f"More training data is needed: {figure}, above the threshold of {threshold:.1%}."
    if seen > threshold:
        verdict += f" A model that has seen every shape still misses by {seen:.1%}, so try more modes as well."
    return verdict
