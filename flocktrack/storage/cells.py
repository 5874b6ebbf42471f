"""The cells of a table: numbers as people type them, and numbers and text as we write them."""

import re
from collections.abc import Sequence
from itertools import chain

import msgspec
import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array

MAX_NUMBER = 1e15
_UNKNOWN = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}


def column_name(typed: str) -> str:
    """One spelling for "Flock X (m)" and "flock_x", or for "X 1" and "x1"."""
    name = re.sub(r"[\s._-]+", "_", re.sub(r"[(\[][^()\[\]]*[)\]]", "", typed).strip().lstrip("# ").lower())
    return re.sub(r"^([a-z])_?0*(?=\d+$)", r"\1", name)


def is_unknown(cell: str) -> bool:
    return cell.strip().lower() in _UNKNOWN


def to_number(cell: str) -> float:
    """A typed cell as a float: NaN for the usual ways to write "unknown", and infinity for what is no number."""
    cell = cell.strip().lstrip("'").replace("\N{MINUS SIGN}", "-")
    try:
        return float("nan" if cell.lower() in _UNKNOWN else cell)
    except ValueError:
        return float("inf")


def not_a_number(where: str, cell: str) -> FlocktrackError:
    if _EITHER.fullmatch(cell):
        return FlocktrackError(f"{where}: {cell!r} could be a decimal or thousands. Write decimals with a point only.")
    return FlocktrackError(f"{where}: {cell[:40]!r} is not a usable number. Correct it, or empty it if it is unknown.")


_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_COMMA = re.compile(r"[-+\u2212]?(\d*|[1-9]\d{0,2}([.'\s]\d{3})+)(,\d+)?([eE][-+]?\d+)?")
_WITH_POINT = re.compile(r"[-+\u2212]?(\d*|[1-9]\d{0,2}([,'\s]\d{3})+)(\.\d*)?([eE][-+]?\d+)?")


def with_decimal_points(rows: list[list[str]], comma_likely: bool) -> list[list[str]]:
    """Rewrite 1.234,5 and 1,234.5 as 1234.5. The other cells decide what 1,234 means, or it stays as it is."""
    rows = [[cell.strip() for cell in row] for row in rows]
    cells = [cell for cell in set(chain.from_iterable(rows)) if not cell.isalnum()]
    by_comma, by_point = set(filter(_WITH_COMMA.fullmatch, cells)), set(filter(_WITH_POINT.fullmatch, cells))
    commas, points = by_comma - by_point, by_point - by_comma
    if points and not commas:
        points = by_point
    elif not points and (commas or (comma_likely and not any("." in cell for cell in by_point))):
        commas = by_comma
    as_comma, as_point = (str.maketrans(mark, ".", f"{other}' \xa0\u202f") for mark, other in (",.", ".,"))
    plain = {cell: cell.translate(as_comma) for cell in commas} | {cell: cell.translate(as_point) for cell in points}
    return [[plain.get(cell, cell) for cell in row] for row in rows]


# Six significant digits, and never fewer than four decimals: survey coordinates keep a tenth of a millimetre.
_DECADES = 10.0 ** np.arange(-16, 2)
_STEPS = np.array([float(10**decimals) for decimals in range(22, 3, -1)])


def format_numbers(values: Sequence[float] | Array) -> str:
    """CSV cells, with NaN as an empty one. A table of values gives one line for each row; there is no last line end."""
    numbers = np.asarray(values, float)
    steps = _STEPS[_DECADES.searchsorted(abs(numbers), "right")]
    text = msgspec.json.encode((np.rint(numbers * steps) / steps + 0.0).tolist()).decode()
    if numbers.ndim == 2:
        text = text[1:-1].replace(".0]", "]").replace("],[", "\n")
    return text[1:-1].removesuffix(".0").replace(".0,", ",").replace("null", "")


def text_cell(text: str) -> str:
    """Somebody's text as a CSV cell that a spreadsheet will not run as a formula."""
    if text.startswith(("=", "+", "-", "@", "\t", "\r")) and not _WITH_POINT.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text
