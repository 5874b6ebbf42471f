"""Do treatments differ? Frames are near copies of their neighbours, so each trial counts once, by its means."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.stats import false_discovery_control

from flocktrack.analysis.permutation import Effect, Significance, effect, permutation_test
from flocktrack.analysis.trials import MAX_TREATMENTS, TrialRow, read_trials
from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.shape.landmarks import Paths, ShapeFile, as_paths
from flocktrack.shape.model import ShapeModel
from flocktrack.shape.training import TrainingSet, train
from flocktrack.storage.files import StrPath

LEVEL = 0.05
# The usual measures with their units, in which {} is that of length. Those that the runs hold are tested.
MEASURES = {
    "flock_area": "{}²",
    "flock_perimeter": "{}",
    "flock_spread": "{}",
    "flock_neighbour_distance": "{}",
    "flock_speed": "{}/s",
    "flock_polarisation": "",
    "flock_axis_ratio": "",
    "flock_elongation": "",
    "flock_h2": "",
    "flock_h3": "",
    "flock_h4": "",
    "groups": "",
    "robot_distance": "{}",
}
Design = Literal["independent", "paired", "nested"]


@dataclass(frozen=True)
class Trial:
    run: str
    treatment: str
    flock: str | None
    frames: int  # the sound ones, over which the means are taken
    means: dict[str, float | None]  # of each b, each odd b's size (abs_b2) and each measure


@dataclass(frozen=True, kw_only=True)
class Contrast(Effect):
    """`treatment` less `against`."""

    treatment: str
    against: str


@dataclass(frozen=True)
class MeasureTest:
    p: float
    p_adjusted: float  # by Benjamini and Hochberg's rule, among the modes or among the measures
    share: float
    units: int  # that have this measure
    means: dict[str, float]  # by treatment
    contrasts: list[Contrast]


@dataclass(frozen=True)
class ShapeTest:
    p: float
    least_p: float  # the smallest that so many units can give
    share: float  # of the variance in mean shape among units that the treatments explain
    modes: dict[str, MeasureTest]


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns: the tests of shape and of each measure, and each trial's means.

    The unit is the trial; or in a nested `design`, where each flock had just one treatment, the flock.
    """

    by: str
    design: Design
    treatments: dict[str, int]  # how many units had each
    shape: ShapeTest
    measures: dict[str, MeasureTest]
    trials: list[Trial]
    unit: str | None  # of length
    left_out: dict[str, int]  # frames, by cause
    warnings: list[str]
    losses: tuple[str, ...]
    model: ShapeModel = field(repr=False)


def compare(
    runs: Paths, trials: StrPath, by: str, *, flock: str | None = None, model: ShapeModel | StrPath | None = None
) -> Comparison:
    """Test whether mean shape and the usual measures depend on the column `by` of the table `trials`.

    `flock` is the column that names each run's flock; one called `flock` is found unasked. All runs are measured by
    `model`, or else by one that is trained on them all.
    """
    paths = [path for path in as_paths(runs) if path.resolve() != Path(trials).resolve()]
    entries, absent = read_trials(trials, as_paths(paths), by, flock)
    try:
        units = Units([entry.treatment for entry in entries], [entry.flock for entry in entries])
    except FlocktrackError as error:
        raise FlocktrackError(f"{trials}, column `{by}`: {error}") from None
    data = TrainingSet(entry.path for entry in entries)
    if model is None:
        model = train(entry.path for entry in entries).model
    model = model if isinstance(model, ShapeModel) else ShapeModel.load(model)
    done = [_summarise(entry, file, data, model) for entry, file in zip(entries, data.files, strict=True)]
    table = {name: np.array([trial.means[name] for trial in done], float) for name in done[0].means}
    shape = units.test_shape({name: values for name, values in table.items() if name not in MEASURES})
    known = [name for name, values in table.items() if np.isfinite(values).any()]
    return Comparison(
        by=by,
        design=units.design,
        treatments=units.counts,
        shape=shape,
        measures=units.test_each({name: table[name] for name in MEASURES}),
        trials=[replace(trial, means={name: trial.means[name] for name in known}) for trial in done],
        unit=data.convention.unit if data.convention else None,
        left_out=dict(data.left_out),
        warnings=[*data.unchecked(), *_doubts(shape, units, model, data, absent)],
        losses=data.losses,
        model=model,
    )


class Units:
    """The independent units of a study, given each trial's treatment and flock, and the tests among them."""

    def __init__(self, treatments: Sequence[str], flocks: Sequence[str | None]) -> None:
        self.names, distinct = list(dict.fromkeys(treatments)), list(dict.fromkeys(flocks))
        if not 2 <= len(self.names) <= MAX_TREATMENTS:
            raise FlocktrackError(
                f"a comparison needs 2 to {MAX_TREATMENTS} treatments, and these runs have {len(self.names)}. "
                "Check --by and the runs."
            )
        of_trial = np.array([*map(self.names.index, treatments)]), np.array([*map(distinct.index, flocks)])
        crossed = len(set(zip(treatments, flocks, strict=True))) > len(distinct)
        repeated = 1 < len(distinct) < len(flocks)
        self.design: Design = "independent" if not repeated else "paired" if crossed else "nested"
        unit_of = of_trial[1] if self.design == "nested" else np.arange(len(flocks))
        self._members = unit_of == np.unique(unit_of)[:, None]
        self.treatments = of_trial[0][self._members.argmax(1)]
        self.blocks = of_trial[1] if self.design == "paired" else np.zeros(len(self.treatments), int)
        self.counts = dict(zip(self.names, np.bincount(self.treatments).tolist(), strict=True))
        if lone := [name for name, count in self.counts.items() if count < 2]:
            kind = "flock, whose trials are not independent" if self.design == "nested" else "trial"
            raise FlocktrackError(
                f"{lone[0]!r} has only one {kind}. Each treatment needs at least two: add more, or check the spelling."
            )

    def means(self, values: Array) -> Array:
        """From a value for each trial to one for each unit; NaN if none of its trials has one."""
        with np.errstate(invalid="ignore"):
            return self._members @ np.nan_to_num(values) / (self._members @ np.isfinite(values).astype(float))

    def shape_outcome(self, modes: dict[str, Array]) -> Significance:
        """The one test of all `modes` together, given each one's value in every trial."""
        outcome = permutation_test(np.column_stack([*map(self.means, modes.values())]), self.treatments, self.blocks)
        assert outcome  # every design has a block with two treatments
        return outcome

    def test_shape(self, modes: dict[str, Array]) -> ShapeTest:
        whole = self.shape_outcome(modes)
        mean = self.shape_outcome({name: values for name, values in modes.items() if not name.startswith("abs_")})
        return ShapeTest(whole.p, whole.least_p, mean.share, self.test_each(modes))

    def test_each(self, measures: dict[str, Array]) -> dict[str, MeasureTest]:
        """The measures that can be tested, each among the units that have it."""
        tests = {name: test for name, values in measures.items() if (test := self._test(self.means(values)))}
        adjusted = false_discovery_control([test.p for test in tests.values()]).tolist()
        return {name: replace(test, p_adjusted=p) for (name, test), p in zip(tests.items(), adjusted, strict=True)}

    def _test(self, values: Array) -> MeasureTest | None:
        values, treatments, blocks = (each[np.isfinite(values)] for each in (values, self.treatments, self.blocks))
        if len(set(values)) < 2 or not (outcome := permutation_test(values[:, None], treatments, blocks)):
            return None
        kinds, contrasts = np.unique(treatments), []
        for first, second in combinations(kinds, 2):
            pair = np.isin(treatments, (first, second))
            if size := effect(values[pair], treatments[pair] == second, blocks[pair]):
                contrasts.append(Contrast(**vars(size), treatment=self.names[second], against=self.names[first]))
        means = {self.names[kind]: float(values[treatments == kind].mean()) for kind in kinds}
        return MeasureTest(outcome.p, outcome.p, outcome.share, len(values), means, contrasts)


def shape_columns(model: ShapeModel, b: Array) -> dict[str, Array]:
    """What is averaged of (frames, modes) b. An odd b can average 0 however large it is, so its size counts too."""
    odd = [i for i, meaning in enumerate(model.meanings) if "odd" in (meaning.ends, meaning.mirror)]
    return {f"b{i + 1}": column for i, column in enumerate(b.T)} | {f"abs_b{i + 1}": abs(b[:, i]) for i in odd}


def _summarise(entry: TrialRow, file: ShapeFile, data: TrainingSet, model: ShapeModel) -> Trial:
    model.check(file.landmarks, file.convention, str(file.path))
    sums: dict[str, float] = {}
    counts: Counter[str] = Counter()
    for shapes, keep in data.read(file):
        measures = dict(zip(MEASURES, shapes.numbers(MEASURES)[keep].T, strict=True))
        for name, values in (shape_columns(model, model.fit(shapes.points[keep]).b) | measures).items():
            known = values[np.isfinite(values)]
            sums[name], counts[name] = sums.get(name, 0) + float(known.sum()), counts[name] + len(known)
    if not counts["b1"]:
        raise FlocktrackError(f"{file.path}: no frame has a sound outline. Leave this run out of the comparison.")
    means = {name: total / counts[name] if counts[name] else None for name, total in sums.items()}
    return Trial(file.path.stem, entry.treatment, entry.flock, counts["b1"], means)


def _doubts(shape: ShapeTest, units: Units, model: ShapeModel, data: TrainingSet, absent: list[str]) -> Iterator[str]:
    if shape.least_p > LEVEL:
        yield f"With so few trials or flocks, p cannot fall below {shape.least_p:.2g} whatever the effect. Add more."
    blocks = [set(units.treatments[units.blocks == block]) for block in np.unique(units.blocks)]
    if idle := sum(len(block) == 1 for block in blocks):
        yield f"Flocks that had only one treatment add nothing to a paired test: {idle} of {len(blocks)}."
    if absent:
        more = f" and {len(absent) - 10} more" if absent[10:] else ""
        yield f"In the table of trials, but not among the runs given: {', '.join(absent[:10])}{more}."
    if data.all_tracks and not model.meanings:
        yield "This model is not symmetric, so its mean b depends on which end held landmark 1. Train it again."
    if unfinished := [str(file.path) for file in data.files if file.unfinished]:
        yield f"Interrupted or still going: {', '.join(unfinished)}."
