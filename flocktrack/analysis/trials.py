"""TRIALS.csv: the treatment of each run, and its flock."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.storage.cells import column_name, is_unknown
from flocktrack.storage.files import StrPath
from flocktrack.storage.tables import Block, Table

MAX_TRIALS = 2000
MAX_TREATMENTS = 20
FLOCK_COLUMNS = ("flock", "flock_id", "flock_name", "herd", "shoal")


@dataclass(frozen=True)
class TrialRow:
    path: Path
    treatment: str
    flock: str | None


def read_trials(path: StrPath, runs: Sequence[Path], by: str, flock: str | None) -> tuple[list[TrialRow], list[str]]:
    """An entry for each of `runs`, in the table's order, and the runs that only the table names.

    `by` and `flock` are columns. Without `flock`, one of FLOCK_COLUMNS is taken if there is one.
    """
    table, by = Table(path, needs=("run",)), column_name(by)
    flock = column_name(flock) if flock else next((c for c in FLOCK_COLUMNS if c in table.columns and c != by), None)
    for column in filter(None, (by or "?", flock)):
        if column not in table.columns:
            held = ", ".join(filter(None, table.header))
            raise FlocktrackError(f"{path}: there is no column `{column}`. Choose one of {held}.")
    rows, waiting = table.read(MAX_TRIALS), _by_name(runs)
    lines: dict[str, int] = {}
    found, absent = {}, []
    for row, (cell, line) in enumerate(zip(rows.text("run"), rows.lines, strict=True)):
        if (name := _name(cell)) in lines:
            raise FlocktrackError(f"{path}, lines {lines[name]} and {line}: both are about run {cell!r}. Keep one.")
        if name in waiting:
            lines[name], found[row] = line, waiting.pop(name)
        elif cell:
            absent.append(cell)
    if waiting:
        run = next(iter(waiting.values()))
        raise FlocktrackError(
            f"{path}: no row has {run.stem!r} in the column `run`. Add one, or leave {run} out of the comparison."
        )
    rows = rows.take(np.array([*found], int))
    flocks: Sequence[str | None] = _labels(rows, flock) if flock else [None] * len(rows)
    return [TrialRow(*each) for each in zip(found.values(), _labels(rows, by), flocks, strict=True)], absent


def _plain(text: str) -> str:
    return normalize("NFKC", text).casefold().rstrip(".")


def _name(text: str) -> str:
    """One spelling for a run, as a file has it and as a spreadsheet does, which turns 007 into 7."""
    name = _plain(text).removesuffix(".csv")
    return name.lstrip("0") if name.isdigit() and name.strip("0") else name


def _by_name(runs: Sequence[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for run in runs:
        if (name := _name(run.stem)) in named:
            raise FlocktrackError(
                f"{named[name]} and {run}: a table of trials cannot tell these names apart. Give each run once, "
                "under its own name."
            )
        named[name] = run
    return named


def _labels(rows: Block, column: str) -> list[str]:
    """A column's cells. Those that differ only in capitals, spaces or a full stop take the first one's spelling."""
    spellings: dict[str, str] = {}
    labels = [" ".join(cell.split()) for cell in rows.text(column)]
    for label, line in zip(labels, rows.lines, strict=True):
        if is_unknown(label) and label.lower() != "none":  # which is a fair name for a control
            raise FlocktrackError(
                f"{rows.table.path}, line {line}: `{column}` is not filled in. Fill it in, or leave that run out."
            )
    return [spellings.setdefault(_plain(label), label) for label in labels]
