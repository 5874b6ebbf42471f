"""The shape commands on a million shapes, and the report and exports of a day-long run."""

from collections.abc import Iterator
from pathlib import Path
from timeit import repeat

import numpy as np

from benchmarks.tools import command
from flocktrack.records.results import columns
from flocktrack.settings.config import Config
from flocktrack.shape.model import ShapeModel
from flocktrack.storage.cells import format_numbers
from flocktrack.storage.runfile import ModelIdentity, RunFile

FPS = 25
DAY = 86_400 * FPS
_PERIOD = 5000  # frames after which the made-up flock repeats itself


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    outlines, rows = _made_up_run()
    model = ShapeModel.train(outlines)
    yield "fit one shape", f"{min(repeat(lambda: model.fit(outlines[0]), number=1000)) * 1000:.0f} us"
    yield "fit shapes in memory", f"{len(outlines) / min(repeat(lambda: model.fit(outlines), number=1)):,.0f} a second"

    for frames, size in ((3000, "3,000 frames"), (1_000_000, "a million frames")):
        _write(folder / "run.csv", rows, frames)
        yield f"train, {size}", _command(folder, "train run.csv -o run.model.json --overwrite")
        yield f"train --extended, {size}", _command(folder, "train run.csv --extended -o extended.json --overwrite")
        yield f"fit, {size}", _command(folder, "fit run.csv --model run.model.json -o out --overwrite")
        yield f"validate, {size}", _command(folder, "validate run.csv")
        for kind in ("dlc", "tps"):
            yield f"export {kind}, {size}", _command(folder, f"export run.csv --format {kind} -o out --overwrite")
        yield f"report, {size}", _command(folder, "report run.csv -o out --overwrite")

    _write(folder / "run.csv", rows, DAY)
    model = ModelIdentity(ShapeModel.load(folder / "run.model.json").id)
    run = RunFile(source="", started="", finished=True, unit="m", handedness="right", settings=Config(), model=model)
    run.save(folder / "run.csv")
    figure = _command(folder, "report run.csv -o out --overwrite")
    yield (
        f"report, a day at {FPS} frames a second",
        f"{figure}, a page of {(folder / 'out').stat().st_size / 1e6:.1f} MB",
    )
    figure = _command(folder, "report run.csv --model extended.json -o out --overwrite")
    yield "the same under another --model, which fits every row again", figure
    (folder / "run.csv").unlink()


def _made_up_run() -> tuple[np.ndarray, list[str]]:
    """Outlines, and the cells that follow `flags`: every one filled, as in a real track."""
    rng, turn = np.random.default_rng(0), np.arange(_PERIOD)[:, None] * 2 * np.pi / _PERIOD
    waves = np.sin(turn * rng.integers(3, 40, 200) + rng.uniform(0, 7, 200))
    cells = waves[:, : len(columns(20, 8)) - 3] * 5
    ring = np.exp(2j * np.pi * np.arange(20) / 20)
    bumps = (waves[:, -12:] + 1j * waves[:, -24:-12]) @ (
        0.1 * 0.7 ** np.arange(12) * ring[:, None] ** np.arange(2, 14)
    ).T
    points = cells[:, :1] + 1j * cells[:, 1:2] + (ring + bumps) * np.exp(5j * turn)
    cells[:, -40:] = np.c_[points.real, points.imag]
    return np.dstack([points.real, points.imag]), format_numbers(cells).split("\n")


def _write(path: Path, rows: list[str], frames: int) -> None:
    with path.open("w") as file:
        file.write(",".join(columns(20, 8)) + "\n")
        file.writelines(f"{i},{i / FPS},{'' if i % 97 else 'implausible'},{rows[i % _PERIOD]}\n" for i in range(frames))


# A child's ru_maxrss starts from its parent's, so the child reads its own peak.
def _command(folder: Path, arguments: str) -> str:
    return str(command(*arguments.split(), folder=folder))
