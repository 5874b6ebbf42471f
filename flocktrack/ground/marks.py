"""Reading a table of marks on the ground."""

import re

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.ground.plane import MAX_MARKS
from flocktrack.settings.calibration import Mark
from flocktrack.storage.files import StrPath
from flocktrack.storage.tables import Table

COLUMNS = ("image_x", "image_y", "world_x", "world_y")
_SPELLINGS = {
    "image_x": "u px x_px px_x pixel_x x_pixel img_x x_image imagex",
    "image_y": "v py y_px px_y pixel_y y_pixel img_y y_image imagey",
    "world_x": "x easting ground_x x_ground x_world worldx",
    "world_y": "y northing ground_y y_ground y_world worldy",
    "name": "mark label id point",
}
_ALIASES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()}


def read_marks(path: StrPath, size: tuple[int, int]) -> tuple[tuple[Mark, ...], str | None]:
    """The marks in a table, for a picture of `size`; and their unit, if the header gives one as in "world_x (cm)"."""
    table = Table(path, COLUMNS, _ALIASES)
    block = table.read(MAX_MARKS)
    if table.cut:
        raise FlocktrackError(f"{path}: the last line stops short. Complete it or remove it.")
    if len(block) < 4:
        raise FlocktrackError(f"{path}: holds {len(block)} marks. Give four or more, spread over the arena.")
    names = block.text("name") if "name" in table.columns else [""] * len(block)
    marks = []
    for line, name, numbers in zip(block.lines, names, block.numbers(COLUMNS), strict=True):
        if np.isnan(numbers).any():
            empty = COLUMNS[np.isnan(numbers).argmax()]
            raise FlocktrackError(f"{path}, line {line}: `{empty}` has no number. Give one, or remove the line.")
        u, v, x, y = numbers.tolist()
        if not (-1 <= u <= size[0] and -1 <= v <= size[1]):
            raise FlocktrackError(
                f"{path}, line {line}: ({u:g}, {v:g}) is outside the picture of {size[0]} x {size[1]} pixels. "
                "Take the positions from a frame of this size."
            )
        marks.append(Mark(image=(u, v), world=(x, y), name=name or None))
    headings = " ".join(table.header[place] for place in table.places(COLUMNS[2:]))
    units = {unit.lower() for unit in re.findall(r"[(\[]\s*([^\W\d]+)\s*[)\]]", headings)}
    if len(units) > 1:
        raise FlocktrackError(f"{path}: world_x and world_y are in different units. Give both in one.")
    return tuple(marks), units.pop() if units else None
