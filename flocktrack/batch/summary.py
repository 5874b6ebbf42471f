"""summary.csv: one line for each recording."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import nan
from pathlib import Path

from flocktrack.batch.jobs import AVERAGED
from flocktrack.storage.cells import format_numbers, text_cell
from flocktrack.storage.files import write_text
from flocktrack.storage.runfile import RunFile

COLUMNS = (
    *("source", "csv", "status", "frames", "last_time_s", "flock_share", "robot_share"),
    *(f"mean_{name}" for name in AVERAGED),
    *("gap", "unit", "model", "note"),
)


@dataclass(frozen=True)
class Outcome:
    """What became of one recording. It has either an `error`, or a `table` and a `run`."""

    source: Path
    table: Path | None = None
    run: RunFile | None = None
    error: str | None = None
    tracked_now: bool = False  # rather than kept from an earlier run of the batch
    means: Mapping[str, float | None] = field(default_factory=dict)

    @property
    def status(self) -> str:
        return "failed" if not self.run else "damaged" if self.run.loss else "ok"


def write_summary(path: Path, outcomes: Iterable[Outcome]) -> None:
    text = "".join(",".join(cells) + "\n" for cells in (COLUMNS, *map(_cells, outcomes)))
    write_text(path, text.encode(errors="replace").decode())


def _cells(outcome: Outcome) -> list[str]:
    run, table = outcome.run, outcome.table
    head = [text_cell(str(outcome.source)), text_cell(table.name if table else ""), outcome.status]
    if not run:
        return [*head, *[""] * (len(COLUMNS) - 4), text_cell(outcome.error or "")]
    counts, means = run.counts, outcome.means
    shares = counts.with_flock / counts.frames, counts.with_robot / counts.frames
    numbers = [counts.frames, means.get("time_s"), *shares, *map(means.get, AVERAGED), run.settings.flock.gap]
    words = run.unit, f"id {run.model.id}" if run.model else "", " ".join(filter(None, (run.loss, *run.warnings)))
    return [*head, format_numbers([nan if value is None else value for value in numbers]), *map(text_cell, words)]
