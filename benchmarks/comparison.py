"""How often `compare` finds a difference in shape, among trials of the simulator's true positions.

Each study draws its trials afresh from pools of them, which share one model. A model never sees the treatments.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import ttest_ind

from flocktrack import Bodies, FlockTracker, ShapeModel
from flocktrack.analysis.comparison import LEVEL, Units, shape_columns
from flocktrack.records.arrays import as_pairs
from flocktrack.records.results import Result
from flocktrack.simulation import Scene
from flocktrack.simulation.motion import move

POOL, STUDIES, SECONDS = 60, 1000, 20
TREATMENTS: dict[str, dict[str, Any]] = {
    "no robot": {"robot": "none"},
    "a robot": {},
    "a robot, wariness 0.5": {"wariness": 0.5},
    "a robot, wariness 1": {"wariness": 1.0},
}


def true_results(scene: Scene) -> Iterator[Result]:
    """The scene tracked from its true positions, without a picture."""
    motion, tracker = move(scene), FlockTracker({"flock": {"gap": scene.gap}})
    for time_s, animals, robot in zip(scene.moments().tolist(), motion.animals, motion.robot, strict=True):
        herders = [len(animals)] if np.isfinite(robot) else []
        places = as_pairs(np.append(animals, [robot] * len(herders)))
        yield tracker.update(time_s, Bodies.from_points(places, scene.body_length, herders=herders))


def measure(_: Path) -> Iterator[tuple[str, str]]:
    scene, rng = Scene.pasture(0, duration=SECONDS, animals=8, fps=10), np.random.default_rng(0)
    scenes = [
        replace(scene, seed=POOL * kind + i, **fields)
        for kind, fields in enumerate(TREATMENTS.values())
        for i in range(POOL)
    ]
    outlines = [np.array([result.flock.landmarks for result in true_results(each) if result.flock]) for each in scenes]
    model = ShapeModel.train(np.concatenate(outlines), symmetric=True)
    frames = [shape_columns(model, model.fit(each).b) for each in outlines]
    means = {name: np.array([trial[name].mean() for trial in frames]) for name in frames[0]}

    def draw(kinds: list[int]) -> np.ndarray:
        return POOL * np.array(kinds) + rng.choice(POOL, len(kinds), replace=False)

    def found(groups: list[int], size: int, paired: bool = False) -> str:
        treatments = [str(group) for group in range(len(groups)) for _ in range(size)]
        units = Units(treatments, [str(i % size) if paired else None for i in range(len(treatments))])
        studies = (draw(np.repeat(groups, size).tolist()) for _ in range(STUDIES))
        hits = [units.shape_outcome({name: means[name][rows] for name in means}).p <= LEVEL for rows in studies]
        return f"{np.mean(hits):.1%}"

    by_frame = [
        ttest_ind(*(np.concatenate([frames[row]["b1"] for row in half]) for half in np.split(draw([1] * 8), 2))).pvalue
        for _ in range(STUDIES)
    ]
    yield "no difference, 4 against 4, by a t test of b1 over frames", f"{np.mean(np.array(by_frame) <= LEVEL):.1%}"
    yield "no difference, 4, 6 and 10 trials each", ", ".join(found([1, 1], size) for size in (4, 6, 10))
    yield "no difference, three treatments of 4", found([1, 1, 1], 4)
    yield "no difference, 8 pairs", found([1, 1], 8, paired=True)
    for kind, name in list(enumerate(TREATMENTS))[1:]:
        yield f"no robot against {name}, 4, 6 and 10 trials each", ", ".join(found([0, kind], n) for n in (4, 6, 10))
