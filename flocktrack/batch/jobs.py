"""The work on one recording. A job may be killed at any point and run again, in any process."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from flocktrack.errors import OUT_OF_MEMORY, FlocktrackError, is_out_of_memory
from flocktrack.flock.tables import TableTracker
from flocktrack.outputs.fitted import write_fitted
from flocktrack.run import Run
from flocktrack.settings.config import Config
from flocktrack.shape.model import ShapeModel
from flocktrack.sources import open_source
from flocktrack.sources.tracks import open_input
from flocktrack.storage.runfile import ModelIdentity, load_run_file
from flocktrack.storage.staging import claimed, together
from flocktrack.storage.tables import Table
from flocktrack.tracker import tracking

AVERAGED = (
    *("flock_area", "flock_speed", "flock_spread", "flock_axis_ratio", "flock_polarisation"),
    *("flock_neighbour_distance", "groups", "robot_distance"),
)


def attempt(job: Callable[..., Any], *arguments: Any) -> Any:
    """The result of `job(*arguments)`, or the FlocktrackError for its bad input, which a cluster would log."""
    try:
        return job(*arguments)
    except FlocktrackError as error:
        return FlocktrackError(str(error))
    except Exception as error:
        if is_out_of_memory(error):
            return FlocktrackError(OUT_OF_MEMORY)
        raise


def picture_size(source: str, config: Config) -> tuple[int, int]:
    with open_source(source, config, threads=1) as frames:
        return frames.size


def measure_gap(source: str, config: Config, threads: int) -> tuple[float | None, float | None]:
    """The gap that this recording would get by itself, or None; and the body length, if it would have to assume one."""
    with open_input(source, config, threads=threads) as opened:
        tracker, results = tracking(opened, config)
        while tracker.gap is None and next(results, None):
            pass
    return tracker.gap, tracker.assumed_length if isinstance(tracker, TableTracker) else None


def track_one(source: str, table: Path, config: Config, threads: int) -> dict[str, float | None]:
    """Write a CSV with empty b cells, and return its duration and the means of its main measures."""
    with open_input(source, config, threads=threads) as frames:
        Run(frames, table, config, overwrite=True, train=False).execute()
    sums, counts, last_s = np.zeros(len(AVERAGED)), np.zeros(len(AVERAGED)), 0.0
    for block in Table(table, ["time_s"]).blocks():
        values = block.numbers(["time_s", *AVERAGED])
        sums, counts = sums + np.nansum(values[:, 1:], axis=0), counts + np.isfinite(values[:, 1:]).sum(axis=0)
        last_s = float(values[-1, 0])
    means = {name: float(total / n) if n else None for name, total, n in zip(AVERAGED, sums, counts, strict=True)}
    return {"time_s": last_s, **means}


def fit_one(table: Path, model_file: Path) -> None:
    """Fill in the model's cells, in place."""
    with claimed(table), together(table) as new:
        model, run = ShapeModel.load(model_file), load_run_file(table)
        assert run
        run.refitted(ModelIdentity(model.id, str(model_file)), write_fitted([table], model, new)).save(table, new)
