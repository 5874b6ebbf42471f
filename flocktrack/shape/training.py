"""From files to a model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.shape.components import check_choice, one_blas_thread
from flocktrack.shape.convention import check_landmarks
from flocktrack.shape.extending import extend
from flocktrack.shape.forecasting import check_seconds, with_forecast
from flocktrack.shape.landmarks import LEFT_OUT, Paths, ShapeFile, Shapes, as_paths
from flocktrack.shape.model import ShapeModel
from flocktrack.shape.procrustes import centroid_size, in_blocks, likeness, mirrored
from flocktrack.shape.quantities import MOTION_COLUMNS
from flocktrack.shape.spool import Spool

UNLIKE = 0.5  # the cosine of a shape's angle from the mean, past which the tangent plane is a poor map


class TrainingSet:
    """Files whose outlines were made by the same rules."""

    def __init__(self, paths: Paths) -> None:
        self.files = [ShapeFile(path) for path in as_paths(paths)]
        self.name = str(self.files[0].path) + (f" and {len(self.files) - 1} more" if self.files[1:] else "")
        self.landmarks = self.files[0].landmarks
        self.all_tracks = all(file.is_track for file in self.files)
        self.left_out: Counter[str] = Counter()
        ruled = [(file.convention, str(file.path)) for file in self.files if file.convention]
        ruled.sort(key=lambda pair: pair[0].gap is None)
        self.convention = ruled[0][0] if ruled else None
        for file in self.files:
            check_landmarks(file.landmarks, str(file.path), self.landmarks, str(self.files[0].path))
            if self.convention and file.convention:
                self.convention.check(file.convention, str(file.path), ruled[0][1])

    def read(self, file: ShapeFile) -> Iterator[tuple[Shapes, Array]]:
        """A file's records, with a mask of the sound ones. The others are counted in `left_out`, each once."""
        for shapes in file:
            keep = np.ones(len(shapes.points), bool)
            faults = {"no_flock" if file.is_track else "missing_points": ~(centroid_size(shapes.points) > 0)}
            for cause, faulty in (faults | {flag: shapes.flagged(flag) for flag in LEFT_OUT}).items():
                self.left_out += Counter({cause: int((keep & faulty).sum())})
                keep &= ~faulty
            yield shapes, keep

    @property
    def losses(self) -> tuple[str, ...]:
        return tuple(file.loss for file in self.files if file.loss)

    def unchecked(self) -> Iterator[str]:
        """A warning, if some runs cannot be held to the others' rules."""
        if self.files[1:] and (bare := [str(file.path) for file in self.files if file.is_track and not file.run]):
            yield f"No run file is beside {', '.join(bare)}, so the gap, reference rule and handedness went unchecked."

    def explain(self, error: FlocktrackError) -> FlocktrackError:
        """The same error, naming the files and what was left out of them."""
        return type(error)(f"{self.name}: {error}" + (f" Left out: {causes(self.left_out)}." if self.left_out else ""))


def causes(left_out: dict[str, int]) -> str:
    return ", ".join(f"{count} {cause}" for cause, count in left_out.items())


@dataclass(frozen=True)
class Training:
    model: ShapeModel
    used: int  # records, not counting their mirror images
    left_out: dict[str, int]  # by cause
    losses: tuple[str, ...]  # a sentence for each file that is cut
    warnings: tuple[str, ...]


@one_blas_thread()
def train(
    paths: Paths,
    *,
    modes: int | None = None,
    variance: float | None = None,
    mirror: bool = False,
    extended: bool = False,
    symmetric: bool | None = None,
    forecast: float | None = None,
) -> Training:
    """Train one model on the sound shapes in track CSVs and landmark files.

    It is `symmetric` by default if all are tracks. `mirror` adds mirror images alone, also to the extended model.
    With `forecast`, it also learns where the flock and its shape will be so many seconds later.
    """
    check_choice(modes, variance)
    check_seconds(forecast)
    data = TrainingSet(paths)
    outlines, motion = Spool((float, (data.landmarks, 2))), Spool((float, len(MOTION_COLUMNS)))
    times, runs = Spool(float), list[int]()
    for file in data.files:
        for shapes, keep in data.read(file):
            outlines.append(shapes.points[keep])
            if extended:
                motion.append(shapes.numbers(MOTION_COLUMNS)[keep])
                times.append(shapes.numbers(["time_s"])[keep, 0])
        runs.append(len(outlines) - sum(runs))
    if mirror:
        for block in in_blocks(outlines):
            outlines.append(mirrored(block))
        for block in in_blocks(motion):
            motion.append(block * (1, -1, 1, -1, 1, -1))
    # A partial table takes its final name when the run ends.
    origins = [file.path.absolute().with_stem(file.path.stem.removesuffix(".partial")) for file in data.files]
    symmetric = data.all_tracks if symmetric is None else symmetric
    try:
        model = ShapeModel.train(
            outlines, modes, variance, convention=data.convention, trained_on=origins, symmetric=symmetric
        )
        if extended:
            model = extend(model, outlines, motion, times, runs, modes, variance)
        if forecast:
            model = with_forecast(model, data.files, forecast)
    except FlocktrackError as error:
        raise data.explain(error) from None
    return Training(model, sum(runs), dict(data.left_out), data.losses, tuple(_doubts(data, outlines, model, mirror)))


def _doubts(data: TrainingSet, outlines: Spool, model: ShapeModel, mirror: bool) -> Iterator[str]:
    yield from data.unchecked()
    if data.all_tracks:
        return
    if mirror or model.meanings:
        yield "Mirroring takes the landmarks to run round a closed outline, with the first on the axis of symmetry."
    if unlike := sum(int((abs(likeness(block, model.mean)) < UNLIKE).sum()) for block in in_blocks(outlines)):
        yield (
            f"Shapes that hardly resemble the mean: {unlike}. They may be mirrored or numbered differently, and they "
            "distort the modes; `flocktrack validate` names the worst."
        )
