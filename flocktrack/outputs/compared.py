"""A comparison as words, as JSON and as a table with a row for each trial."""

import msgspec
import numpy as np

from flocktrack.analysis.comparison import MEASURES, Comparison, Contrast
from flocktrack.shape.model import ShapeModel
from flocktrack.storage.cells import format_numbers, text_cell
from flocktrack.storage.files import StrPath, write_text

_DESIGNS = {
    "independent": "The unit is the trial, and trials are taken to be independent.",
    "paired": "The unit is the trial, and trials are compared within their flock.",
    "nested": "Each flock had one treatment, so the unit is the flock, by the mean of its trials.",
}


def as_json(done: Comparison) -> str:
    return msgspec.json.format(msgspec.json.encode(vars(done) | {"model": done.model.id})).decode()


def write_trials(done: Comparison, path: StrPath) -> None:
    lines = [",".join(["run", "treatment", "flock", "frames", *done.trials[0].means])]
    for trial in done.trials:
        numbers = format_numbers(np.array([trial.frames, *trial.means.values()], float))
        lines.append(",".join([*map(text_cell, (trial.run, trial.treatment, trial.flock or "")), numbers]))
    write_text(path, "\n".join(lines) + "\n")


def describe_design(done: Comparison) -> str:
    counts = ", ".join(f"{name} ({count})" for name, count in done.treatments.items())
    return f"{len(done.trials)} trials by {done.by}: {counts}. {_DESIGNS[done.design]}"


def describe_shape(done: Comparison) -> str:
    within = ", within flocks" * (done.design == "paired")
    return (
        f"Mean shape: p = {done.shape.p:.2g}. The treatments explain {done.shape.share:.0%} of its variance among "
        f"{'flocks' if done.design == 'nested' else 'trials'}{within}."
    )


def title_of(column: str, model: ShapeModel, unit: str | None) -> str:
    """The heading for a compared column, such as "flock_speed (m/s)" or "|b2| taper"."""
    if column in MEASURES:
        return f"{column} ({MEASURES[column].format(unit)})" if unit and MEASURES[column] else column
    sized, _, number = column.rpartition("b")
    name = f" {model.meanings[int(number) - 1].name}" if model.meanings else ""
    return (f"|b{number}|" if sized else column) + name


def effect_cells(contrast: Contrast) -> tuple[str, str]:
    """The difference and Hedges' g, each with its interval."""

    def cell(value: float | None, interval: tuple[float, float] | None, style: str) -> str:
        bounds = " [{1:{0}}, {2:{0}}]".format(style, *interval) if interval else ""
        return "" if value is None else f"{value:{style}}{bounds}"

    largest = max(map(abs, (contrast.difference, *(contrast.interval or ())))) or 1
    decimals = int(np.clip(2 - np.floor(np.log10(largest)), 0, 6))
    return cell(contrast.difference, contrast.interval, f"+.{decimals}f"), cell(contrast.g, contrast.g_interval, "+.1f")
