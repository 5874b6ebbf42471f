"""A model's fit to stored outlines, as a CSV."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import starmap
from pathlib import Path

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.flags import Flag
from flocktrack.records.results import DEFAULT_MODES, MEASURE_COLUMNS, fit_columns, landmark_columns
from flocktrack.shape.forecast import Past
from flocktrack.shape.forecasting import past_of
from flocktrack.shape.landmarks import Paths, ShapeFile, Shapes, as_paths, input_files
from flocktrack.shape.model import ShapeModel
from flocktrack.shape.quantities import MOTION_COLUMNS
from flocktrack.storage.cells import format_numbers, text_cell
from flocktrack.storage.files import StrPath, check_outputs
from flocktrack.storage.runfile import ModelIdentity, run_file_of
from flocktrack.storage.staging import claimed, together
from flocktrack.storage.tables import Block

_FIT_COLUMN = re.compile(r"pose_(x|y|scale|angle)|[be]\d+|fit_rms|mahalanobis|forecast_(x|y|radius|b\d+)")


@dataclass(frozen=True)
class Fitted:
    rows: int
    fitted: int
    implausible: int
    losses: tuple[str, ...]


def fit_to_csv(paths: Paths, model: ShapeModel | StrPath, out: StrPath, *, overwrite: bool = False) -> Fitted:
    """Write each record with its fit under `model`. A single run also gets a run file that names the model.

    A CSV's other cells are copied. With several files, a first column, `file`, says where each row is from.
    """
    paths = as_paths(paths)
    model_file = None if isinstance(model, ShapeModel) else str(Path(model).absolute())
    inputs = [*input_files(paths), model_file]
    check_outputs([out], inputs, overwrite)  # first, since a folder has no run file
    check_outputs([run_file_of(out)], inputs, overwrite)
    model = model if isinstance(model, ShapeModel) else ShapeModel.load(model)
    files = [ShapeFile(path) for path in paths]
    with claimed(Path(out)), together(Path(out), outdated=[run_file_of(out)]) as new:
        done = _write(files, model, new)
        if len(files) == 1 and (run := files[0].run):
            run.refitted(ModelIdentity(model.id, model_file), done.implausible).save(out, new)
    return done


def write_fitted(paths: Paths, model: ShapeModel, out: Path) -> int:
    """Write the table of `fit_to_csv` alone, to a stand-in's name, and return how many shapes are implausible."""
    return _write([ShapeFile(path) for path in as_paths(paths)], model, out).implausible


def _write(files: list[ShapeFile], model: ShapeModel, out: Path) -> Fitted:
    for file in files:
        model.check(file.landmarks, file.convention, str(file.path))
    modes, marks = max(DEFAULT_MODES, len(model.modes)), landmark_columns(model.landmarks)
    copied = list(dict.fromkeys(*_copied_columns(file) for file in files))
    head = [name for name in ("file",) * (len(files) > 1) + ("name", "frame", "time_s") if name in (*copied, "file")]
    rest = [name for name in copied if name not in head]
    titles = {name: title for file in files for name, title in _users_titles(file)}
    made = [*fit_columns(modes, model.extended_modes, model.forecast_modes), *marks]
    rows = fitted = implausible = 0
    with out.open("w", encoding="utf-8", newline="\n") as table:
        table.write(
            ",".join(map(text_cell, [*head, "flags", *(titles.get(name, name) for name in rest), *made])) + "\n"
        )
        for file in files:
            history = model.forecast.history() if model.forecast else None
            for shapes in file:
                numbers, odd = _fit(model, shapes, modes, history)
                parts = [
                    *(_own_cells(file, shapes, name) for name in head),
                    map(_flags, shapes.flags, odd.tolist(), strict=True),
                    *([_copy(shapes.block, rest, len(odd))] if rest else []),
                    format_numbers(numbers).split("\n"),
                    _landmark_cells(file, shapes),
                ]
                table.write("\n".join(map(",".join, zip(*parts, strict=True))) + "\n")
                rows, fitted = rows + len(odd), fitted + int(np.isfinite(numbers[:, 0]).sum())
                implausible += int(odd.sum())
    return Fitted(rows, fitted, implausible, tuple(file.loss for file in files if file.loss))


def _copied_columns(file: ShapeFile) -> list[str]:
    if not file.table:
        return ["name"]
    made = {"", "flags", *file.point_columns}
    return [name for name in file.table.columns if name not in made and not _FIT_COLUMN.fullmatch(name)]


def _users_titles(file: ShapeFile) -> Iterator[tuple[str, str]]:
    """The columns that are not ours, by name and as they were typed."""
    pairs = zip(file.table.columns, file.table.header, strict=True) if file.table else ()
    return (pair for pair in pairs if pair[0] not in MEASURE_COLUMNS)


def _fit(model: ShapeModel, shapes: Shapes, modes: int, history: Past | None) -> tuple[Array, Array]:
    """The cells under `fit_columns`, and which shapes are implausible."""
    fit = model.fit(shapes.points, motion=shapes.numbers(MOTION_COLUMNS) if model.extension else None)
    unused = np.full((len(fit.b), modes - len(model.modes)), np.nan)
    extras = [] if fit.e is None else [fit.e]
    if model.forecast and history:
        extras.append(model.forecast.cells(history, *past_of(shapes, fit.b)))
    numbers = np.column_stack([fit.x, fit.y, fit.scale, fit.angle, fit.b, unused, fit.rms, fit.mahalanobis, *extras])
    found = np.isfinite(fit.mahalanobis)
    numbers[~found] = np.nan
    return numbers, found & ~fit.plausible


@lru_cache(maxsize=256)
def refitted_flags(cell: str, implausible: bool) -> str:
    """A row's flags under another model."""
    kept = [word for word in cell.lower().split() if word not in (Flag.IMPLAUSIBLE, Flag.LEARNING_MODEL)]
    return " ".join([*kept, Flag.IMPLAUSIBLE] if implausible else kept)


@lru_cache(maxsize=256)
def _flags(cell: str, implausible: bool) -> str:
    return text_cell(refitted_flags(cell, implausible))


def _own_cells(file: ShapeFile, shapes: Shapes, name: str) -> Iterator[str]:
    if name == "file" and not (file.table and name in file.table.columns):
        return iter([text_cell(str(file.path))] * len(shapes))
    if name == "name" and not file.table:
        return map(text_cell, shapes.names)
    return _copy(shapes.block, [name], len(shapes))


def _landmark_cells(file: ShapeFile, shapes: Shapes) -> Iterator[str]:
    if shapes.block:
        return _copy(shapes.block, file.point_columns[::2] + file.point_columns[1::2], len(shapes))
    return iter(format_numbers(shapes.points.transpose(0, 2, 1).reshape(len(shapes), -1)).split("\n"))


def _copy(block: Block | None, names: list[str], count: int) -> Iterator[str]:
    """For each row, the named cells as they stand, joined by commas. A column that the file lacks is empty."""
    held = [name for name in names if block and name in block.table.columns]
    if not (block and held):
        return iter(["," * (len(names) - 1)] * count)
    cells: Iterator[Iterable[str]] = (
        block.cells(held) if block.plain else (map(text_cell, row) for row in block.cells(held))
    )
    if held == names:
        return map(",".join, cells)
    return starmap(",".join("{}" if name in held else "" for name in names).format, cells)
