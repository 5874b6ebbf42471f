"""A model's fit to stored outlines, as a CSV."""

import re
from collections.abc import Iterator
from functools import lru_cache
from operator import itemgetter

import numpy as np

from flocktrack.files import StrPath, replacing
from flocktrack.records import DEFAULT_MODES, Array, Flag, fit_columns, landmark_columns
from flocktrack.shape.landmarks import Paths, ShapeFile, Shapes, as_paths
from flocktrack.shape.model import ShapeModel
from flocktrack.tables import Block, format_numbers, text_cell

_FIT_COLUMN = re.compile(r"pose_(x|y|scale|angle)|[be]\d+|fit_rms|mahalanobis")


def write_fitted(paths: Paths, model: ShapeModel, out: StrPath) -> int:
    """Write each record with its fit under `model`, and return how many are implausible.

    A CSV's other cells are copied. With several files, a first column, `file`, says where each row is from.
    """
    return fit_files([ShapeFile(path) for path in as_paths(paths)], model, out)[1]


def fit_files(files: list[ShapeFile], model: ShapeModel, out: StrPath) -> tuple[int, int]:
    """As `write_fitted`, returning the counts of fitted and of implausible shapes."""
    for file in files:
        model.check(file.landmarks, file.convention, str(file.path))
    modes, marks = max(DEFAULT_MODES, len(model.modes)), landmark_columns(model.landmarks)
    copied = list(dict.fromkeys(name for file in files for name in _copied_columns(file)))
    head = [name for name in ("file",) * (len(files) > 1) + ("name", "frame", "time_s") if name in (*copied, "file")]
    rest = [name for name in copied if name not in head]
    fitted = implausible = 0
    with replacing(out) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as table:
        table.write(",".join(map(text_cell, [*head, "flags", *rest, *fit_columns(modes), *marks])) + "\n")
        for file in files:
            for shapes in file:
                numbers, odd = _fit(model, shapes, modes)
                parts = [
                    *(_own_cells(file, shapes, name) for name in head),
                    map(_flags, shapes.flags, odd.tolist()),
                    *([_copy(shapes.block, rest, len(odd))] if rest else []),
                    format_numbers(numbers).split("\n"),
                    _landmark_cells(file, shapes),
                ]
                table.write("\n".join(map(",".join, zip(*parts, strict=True))) + "\n")
                fitted += int(np.isfinite(numbers[:, -1]).sum())
                implausible += int(odd.sum())
    return fitted, implausible


def _copied_columns(file: ShapeFile) -> list[str]:
    if not file.table:
        return ["name"]
    made = {"", "flags", *file.point_columns}
    return [name for name in file.table.columns if name not in made and not _FIT_COLUMN.fullmatch(name)]


def _fit(model: ShapeModel, shapes: Shapes, modes: int) -> tuple[Array, Array]:
    """The cells under `fit_columns`, and which shapes are implausible."""
    fit = model.fit(shapes.points)
    unused = np.full((len(fit.b), modes - len(model.modes)), np.nan)
    numbers = np.column_stack([fit.x, fit.y, fit.scale, fit.angle, fit.b, unused, fit.rms, fit.mahalanobis])
    found = np.isfinite(fit.mahalanobis)
    numbers[~found] = np.nan
    return numbers, found & ~fit.plausible


@lru_cache(maxsize=256)
def _flags(cell: str, implausible: bool) -> str:
    kept = [word for word in cell.lower().split() if word not in (Flag.IMPLAUSIBLE, Flag.LEARNING_MODEL)]
    return text_cell(" ".join([*kept, Flag.IMPLAUSIBLE] if implausible else kept))


def _own_cells(file: ShapeFile, shapes: Shapes, name: str) -> Iterator[str]:
    if name == "file" and not (file.table and name in file.table.columns):
        return iter([text_cell(str(file.path))] * len(shapes.names))
    if name == "name" and not file.table:
        return map(text_cell, shapes.names)
    return _copy(shapes.block, [name], len(shapes.names))


def _landmark_cells(file: ShapeFile, shapes: Shapes) -> Iterator[str]:
    if shapes.block:
        return _copy(shapes.block, file.point_columns[::2] + file.point_columns[1::2], len(shapes.names))
    return iter(format_numbers(shapes.points.transpose(0, 2, 1).reshape(len(shapes.names), -1)).split("\n"))


def _copy(block: Block | None, names: list[str], count: int) -> Iterator[str]:
    """For each row, the named cells as they stand, joined by commas. A column that the file lacks is empty."""
    if block is None:
        return iter(["," * (len(names) - 1)] * count)
    table, rows = block.table, block.rows
    if not set(names) <= set(table.columns):
        rows = [[*row, ""] for row in rows]
    places = [table.places([name])[0] if name in table.columns else -1 for name in names]
    cells = map(itemgetter(*places), rows) if len(names) > 1 else ((row[places[0]],) for row in rows)
    return map(",".join, cells if block.plain else (map(text_cell, row) for row in cells))
