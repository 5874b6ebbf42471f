"""As much of a run as a page can show, however long the run is."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from flocktrack.analysis.suspects import Suspect, SuspectFinder
from flocktrack.errors import FlocktrackError
from flocktrack.outputs.fitted import refitted_flags
from flocktrack.records.arrays import Array
from flocktrack.records.flags import Flag
from flocktrack.shape.landmarks import LEFT_OUT, ShapeFile
from flocktrack.shape.links import MAX_FRAMES
from flocktrack.shape.model import ShapeModel
from flocktrack.shape.procrustes import centroid_size
from flocktrack.shape.quantities import MOTION_COLUMNS
from flocktrack.storage.exclusions import EXCLUDED

_MAX_POINTS = 1_000_000


@dataclass(frozen=True)
class RunSample:
    """Every `stride`-th row of a file, with counts over all its rows."""

    file: ShapeFile
    rows: int
    flags: Counter[str]
    flagged: int  # rows with any flag
    stride: int
    time: Array
    motion: Array  # MOTION_COLUMNS
    points: Array
    sound: Array  # has an outline that a model may learn from
    jumps: Array  # how many gaps in the footage there have been so far
    switches: Array  # the same, with the changes of landmark 1 from end to end
    excluded: Array  # such rows have NaN for their motion and points
    suspects: list[Suspect]  # among the rows that are not excluded


def sample_run(file: ShapeFile, model: ShapeModel | None = None) -> RunSample:
    """Read a whole file once, and keep evenly spaced rows of it.

    With a `model`, the flags that depend on one are those that it gives, and not the file's.
    """
    most = min(MAX_FRAMES, _MAX_POINTS // file.landmarks)
    cells: Counter[str] = Counter()
    stride, counts = 1, np.array([[-1, 0, 0]])  # for each row: its index, jumps and switches
    kept: list[tuple[Array, ...]] = []
    finder = SuspectFinder()
    for shapes in file:
        if file.is_track and shapes.block:
            finder.add(shapes.block, shapes.flagged(EXCLUDED))
        if model:
            fit = model.fit(shapes.points)
            cells.update(
                map(refitted_flags, shapes.flags, (np.isfinite(fit.mahalanobis) & ~fit.plausible).tolist(), strict=True)
            )
        else:
            cells.update(shapes.flags)
        jumps, switches = shapes.flagged(Flag.AFTER_GAP), shapes.flagged(Flag.AFTER_GAP, Flag.REFERENCE_SWITCHED)
        counts = counts[-1] + np.c_[np.ones(len(shapes), int), jumps, switches].cumsum(0)
        while counts[-1, 0] >= most * stride:
            stride *= 2
            kept = [tuple(np.concatenate(parts)[::2] for parts in zip(*kept, strict=True))] if kept else []
        if len(chosen := np.flatnonzero(counts[:, 0] % stride == 0)):
            few = shapes.take(chosen)
            sound = (centroid_size(few.points) > 0) & ~few.flagged(*LEFT_OUT)
            numbers = few.numbers(["time_s", *MOTION_COLUMNS])
            kept.append((numbers, few.points, sound, counts[chosen], few.flagged(EXCLUDED)))
    if not kept:
        raise FlocktrackError(f"{file.path}: has no rows to report on. Check that it is the right file.")
    numbers, points, sound, counts, excluded = (np.concatenate(parts) for parts in zip(*kept, strict=True))
    numbers[excluded, 1:] = points[excluded] = np.nan
    if file.is_track and not (np.diff(numbers[:, 0], prepend=-np.inf) >= 0).all():
        raise FlocktrackError(f"{file.path}: `time_s` must be filled in and rise. Report on one run, in time order.")
    flags: Counter[str] = Counter()
    for cell, count in cells.items():
        flags.update(dict.fromkeys(cell.lower().split(), count))
    return RunSample(
        file=file,
        rows=cells.total(),
        flags=flags,
        flagged=cells.total() - cells[""],
        stride=stride,
        time=numbers[:, 0],
        motion=numbers[:, 1:],
        points=points,
        sound=sound,
        jumps=counts[:, 1],
        switches=counts[:, 2],
        excluded=excluded,
        suspects=finder.worst(),
    )
