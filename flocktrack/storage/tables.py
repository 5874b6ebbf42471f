"""Reading CSV tables by column name as spreadsheets save them, a block at a time."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import repeat
from math import isnan
from operator import iadd, itemgetter
from pathlib import Path
from typing import NamedTuple, TextIO

import msgspec
import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.records.results import Row
from flocktrack.storage.cells import MAX_NUMBER, column_name, not_a_number, to_number, with_decimal_points
from flocktrack.storage.files import StrPath, reading
from flocktrack.storage.staging import recover

MAX_LINE = 1_000_000  # characters
MAX_TITLE_LINES = 50
_BLOCK = 200_000  # characters: few enough for a block's cells to stay in the processor's cache
_APART = "\n"  # between the cells of a row that had quotation marks or another delimiter


class Place(NamedTuple):
    offset: int
    line: int  # from 1


class Table:
    """A CSV file whose header is the first line to hold all the columns in `needs`.

    Names are compared as `column_name` spells them; `aliases` maps further spellings to the caller's own.
    """

    def __init__(self, path: StrPath, needs: Sequence[str], aliases: Mapping[str, str] | None = None) -> None:
        self.path = Path(path)
        recover(self.path)
        self.cut = False  # set once a last line that stops short has been passed over
        with reading(path), self.path.open(encoding="utf-8-sig") as file:
            for self._header_line in range(1, MAX_TITLE_LINES + 2):
                line = self._line(file)
                for self._delimiter in ",;\t":
                    self.header = [cell.strip() for cell in next(self._parse([line.rstrip("\n")]))[1]]
                    self.columns = [(aliases or {}).get(name, name) for name in map(column_name, self.header)]
                    if set(needs) <= set(self.columns):
                        self._counts = Counter(self.columns)
                        self._places = {name: place for place, name in enumerate(self.columns)}
                        return
        raise FlocktrackError(
            f"{path}: no header line with the columns {', '.join(needs)}. Add one, or check that it is the right file."
        )

    def places(self, names: Iterable[str]) -> list[int]:
        """Where the named columns are."""
        places = []
        for name in names:
            if not self._counts[name]:
                raise FlocktrackError(f"{self.path}: there is no column `{name}`. Add it, or check the header.")
            if self._counts[name] > 1:
                raise FlocktrackError(f"{self.path}: two columns are named `{name}`. Keep one.")
            places.append(self._places[name])
        return places

    def blocks(self, unfinished: bool = False, typed: bool = False) -> Iterator[Block]:
        """The rows that are not empty.

        A last line without a line end counts as cut if the file is `unfinished`, or if it is short and was not `typed`.
        """
        for place, text in self.pieces():
            if block := self.block_of(place, text, unfinished, typed):
                yield block

    def pieces(self, first: Place | None = None) -> Iterator[tuple[Place, str]]:
        """The text under the header in runs of whole rows, each with the place from which it can be read again."""
        with reading(self.path), self.path.open(encoding="utf-8-sig") as file:
            for _ in range(self._header_line):
                file.readline()
            place = first or Place(file.tell(), self._header_line + 1)
            file.seek(place.offset)
            while text := file.read(_BLOCK) + self._line(file):
                while '"' in text and text.count('"') % 2 and len(text) < MAX_LINE and (more := self._line(file)):
                    text += more  # a quoted cell runs over several lines
                yield place, text
                place = Place(file.tell(), place.line + text.count("\n"))

    def block_of(self, place: Place, text: str, unfinished: bool = False, typed: bool = False) -> Block:
        """The rows in one of the `pieces`."""
        lines = text.split("\n")
        if lines[-1].strip() and (unfinished or (not typed and self._stops_short(lines[-1]))):
            self.cut = True
            lines.pop()
        return self._block(lines, place.line, plain=self._delimiter == "," and '"' not in text)

    def read(self, limit: int) -> Block:
        """A whole small table, of at most `limit` rows."""
        whole = Block(self, [], [], plain=False)
        for block in self.blocks(typed=True):
            whole.rows.extend(row.replace(",", _APART) if block.plain else row for row in block.rows)
            whole.lines.extend(block.lines)
            if len(whole) > limit:
                raise FlocktrackError(f"{self.path}: more than the limit of {limit} rows. Is it the right file?")
        return whole

    def _line(self, file: TextIO) -> str:
        line = file.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            raise FlocktrackError(f"{self.path}: a line is past the limit of {MAX_LINE} characters. Is it a CSV file?")
        return line

    def _stops_short(self, line: str) -> bool:
        is_row = line.isdigit() or (self._delimiter in line and not line.startswith("#"))
        return is_row and line.count(self._delimiter) < len(self.columns) - 1

    def _parse(self, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader((line + " " for line in lines), delimiter=self._delimiter, skipinitialspace=True)
        try:
            yield from ((reader.line_num - 1, row) for row in reader)
        except csv.Error:
            raise FlocktrackError(f"{self.path}: not a CSV table, or a quotation mark is never closed.") from None

    def _block(self, lines: list[str], start: int, plain: bool) -> Block:
        block, commas = Block(self, [], [], plain), len(self.columns) - 1
        if plain:
            for number, line in enumerate(lines, start):
                regular = line[:1].isdigit() and line.count(",") == commas
                if regular or (line := ",".join(self._tidy(line.split(","), number))):
                    block.rows.append(line)
                    block.lines.append(number)
        else:
            *parsed, (_, last) = self._parse([*lines, ""])
            if last != [""]:  # it has run on over the end
                line_number = start + (parsed[-1][0] + 1 if parsed else 0)
                raise FlocktrackError(f"{self.path}, line {line_number}: a quotation mark is never closed. Remove it.")
            rows = {start + i: cells for i, row in parsed if (cells := self._tidy(row, start + i))}
            block.rows.extend(map(_APART.join, with_decimal_points([*rows.values()], self._delimiter == ";")))
            block.lines.extend(rows)
        return block

    def _tidy(self, row: list[str], line: int) -> list[str]:
        """A row at the header's width; or nothing, for an empty row, a comment or the header again."""
        first, width = row[0].strip() if row else "", len(self.columns)
        again = first == self.header[0] and [cell.strip() for cell in row] == self.header
        if again or first.startswith("# ") or not (first or "".join(row).strip()):
            return []
        if "".join(row[width:]).strip():
            raise FlocktrackError(
                f"{self.path}, line {line}: {len(row)} cells under a header of {width}. "
                "Remove the extra ones; with decimal commas, separate the cells by semicolons."
            )
        return row[:width] + [""] * (width - len(row))


@dataclass(frozen=True)
class Block:
    """Neighbouring rows of a table. Splitting them is costly, so it waits until cells are wanted."""

    table: Table
    rows: list[str]  # each has as many cells as the header
    lines: list[int]  # each row's line in the file, from 1
    plain: bool  # no cell needs quotation marks, so commas separate them, and not _APART

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Array | range) -> Block:
        return Block(self.table, [self.rows[row] for row in rows], [self.lines[row] for row in rows], self.plain)

    def cells(self, names: Sequence[str]) -> Iterator[Sequence[str]]:
        """Each row's cells in the named columns."""
        places, width = self.table.places(names), len(self.table.columns)
        separator = repeat("," if self.plain else _APART)
        if max(places) < width - min(places):
            pieces = map(str.split, self.rows, separator, repeat(max(places) + 1))
        else:
            pieces = map(str.rsplit, self.rows, separator, repeat(width - min(places)))
            places = [place - width for place in places]
        return map(itemgetter(*places), pieces) if len(places) > 1 else zip(map(itemgetter(*places), pieces))

    def text(self, name: str) -> list[str]:
        return [cell.strip() for (cell,) in self.cells([name])]

    def numbers(self, names: Sequence[str]) -> Array:
        """The named columns as (rows, names) floats, with NaN for an empty cell."""
        cells = reduce(iadd, self.cells(names), list[str]()) if names else []
        if not all(cells):
            cells = [cell or "nan" for cell in cells]
        try:
            values = msgspec.convert(cells, list[float], strict=False)
        except msgspec.ValidationError:
            values = list(map(to_number, cells))
        numbers = np.fromiter(values, float, len(values)).reshape(len(self), len(names))
        for row, column in np.argwhere(abs(numbers) > MAX_NUMBER)[:1].tolist():
            where = f"{self.table.path}, line {self.lines[row]}, column `{names[column]}`"
            raise not_a_number(where, cells[row * len(names) + column])
        return numbers

    def numbers_or_nan(self, names: Sequence[str]) -> Array:
        """As `numbers`, with NaN for the columns that the table lacks."""
        values = np.full((len(self), len(names)), np.nan)
        held = [i for i, name in enumerate(names) if name in self.table.columns]
        values[:, held] = self.numbers([names[i] for i in held])
        return values

    def tracked(self) -> Block:
        """A track's own rows: those with a whole number for `frame`, and not the means or notes that people add."""
        frames = self.text("frame")
        if all(map(str.isdigit, frames)):
            return self
        return self.take(np.flatnonzero([to_number(cell).is_integer() for cell in frames]))

    def track_rows(self, names: Sequence[str]) -> Iterator[Row]:
        """Each row of a track, as its flags and the named numbers."""
        for flags, values in zip(self.text("flags"), self.numbers(names).tolist(), strict=True):
            yield {"flags": flags} | {n: None if isnan(v) else v for n, v in zip(names, values, strict=True)}
