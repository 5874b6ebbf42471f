"""Which columns of a table of tracks hold what, from its first lines."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from typing import NamedTuple

from flocktrack.errors import FlocktrackError
from flocktrack.settings.config import TrackColumns
from flocktrack.storage.cells import column_name, to_number
from flocktrack.storage.files import reading
from flocktrack.storage.tables import MAX_LINE, MAX_TITLE_LINES

DEGREES, PIXELS = "degrees", "px"
# The names that each thing goes by. An earlier string wins over a later one; two names from one string are ambiguous.
NAMES = {
    "time": (
        "time_s",
        "time t t_s seconds sec secs time_sec time_seconds time_ms t_ms timestamp datetime date_time time_utc utc",
    ),
    "frame": ("frame frames frame_idx frame_id frame_index frame_number frame_no imagenumber",),
    "id": (
        "individual_local_identifier",
        "id track track_id tracker_id animal animal_id individual individual_id identity particle",
        "tag_local_identifier",
        "name tag tag_id collar collar_id",
    ),
    "x": ("x#wcentroid xbody", "x pos_x position_x x_pos cx center_x centre_x x_center x_centre x_m x_cm x_mm x_px"),
    "y": ("y#wcentroid ybody", "y pos_y position_y y_pos cy center_y centre_y y_center y_centre y_m y_cm y_mm y_px"),
    "longitude": ("location_long longitude lon long lng",),
    "latitude": ("location_lat latitude lat",),
}
_SIDES = ("bb_left bb_top bb_width bb_height", "left top width height", "left top w h")
_CORNERS = ("xmin ymin xmax ymax", "x_min y_min x_max y_max", "left top right bottom", "x1 y1 x2 y2")
_ELLIPSES = ("length width angle", "bodymajoraxislength bodyminoraxislength tbody")
_AXES = (("x", "y"), ("lon", "lat"), ("longitude", "latitude"))
_OWN_PARTS = ("flock", "pose")
_UNIT = re.compile(r"[(\[_ ](m|cm|mm|km|ft|px|pixels?|ms|min|h)[)\]]?$", re.IGNORECASE)
_SECONDS = {"ms": 1e-3, "min": 60.0, "h": 3600.0}


class NotTracks(FlocktrackError):
    """A file that holds no positions at all."""


class Points(NamedTuple):
    """The columns of one animal's position, or of its keypoints."""

    name: str | None  # None if the row, or else the file, says which animal it is
    x: list[int]
    y: list[int]
    likelihood: Sequence[int] = ()


@dataclass
class Layout:
    """Which columns of a table hold what. Columns are given by their place in the row."""

    path: Path
    kind: str
    delimiter: str
    header: list[str]
    skip: int  # lines before the first row
    animals: list[Points] = field(default_factory=list)
    time: int | None = None
    date: int | None = None
    frame: int | None = None
    id: int | None = None
    first_frame: int = 0
    seconds: float = 1.0  # in the unit of `time`
    unit: str | None = None
    handedness: str | None = None
    box: Sequence[int] = ()  # the width and height, or if `cornered` the far corner; the position is the near corner
    cornered: bool = False
    ellipse: Sequence[int] = ()  # length, width and angle
    others: dict[str, int] = field(default_factory=dict)  # visible, role and flags

    @property
    def one_animal(self) -> bool:
        return self.id is None and self.animals[0].name is None


def recognise(path: Path, given: TrackColumns) -> Layout:
    """The layout of the table in `path`. `given` are the user's own column names."""
    with reading(path), path.open(encoding="utf-8-sig") as file:
        lines = [file.readline(MAX_LINE // 4) for _ in range(MAX_TITLE_LINES + 5)]
    try:
        rows = {mark: [_cells(line, mark) for line in lines] for mark in ",;\t "}
    except csv.Error:
        rows = {}
    for number in range(MAX_TITLE_LINES + 1):
        for mark, table in sorted(rows.items(), key=lambda pair: -len(pair[1][number]) * (pair[0] != " ")):
            if len(table[number]) < 3 or (mark == " " and len(table[number]) != len(table[number + 1])):
                continue
            layout = Layout(path, "", mark, table[number], number + 1)
            if _deeplabcut(layout, table[number:]) or _named(layout, table[number + 1], given):
                return layout
            filled = [cell for cell in table[number] if cell]
            if sum(isfinite(to_number(cell)) for cell in filled) > max(0.7 * len(filled), 2):
                return _mot(layout, table[number:])
    raise NotTracks(
        f"{path}: no header line names positions, such as `x` and `y`, `sheep1_x` and `sheep1_y`, or `longitude` and "
        "`latitude`. Name your columns in the setting `tracks.columns`, or check that it is the right file."
    )


def _cells(line: str, mark: str) -> list[str]:
    cells = [cell.strip() for cell in next(csv.reader([line.rstrip()], delimiter=mark, skipinitialspace=True), [])]
    return cells if any(cells) else []


def _mot(layout: Layout, rows: list[list[str]]) -> Layout:
    """Without a header, only the MOT challenge's order of columns can be known."""
    values = [[*map(to_number, row[:2])] for row in rows if len(row) == len(rows[0])]
    values = [row for row in values if isfinite(sum(row))]
    boxed = 6 <= sum(map(bool, rows[0])) <= 10 and all(value.is_integer() for row in values for value in row)
    if not boxed or not any(len({row[k] for row in values}) < len(values) for k in (0, 1)):
        raise FlocktrackError(
            f"{layout.path}: has no header line, and its rows are not MOT boxes (frame, id, left, top, width, height). "
            "Add a line that names the columns, such as time,id,x,y."
        )
    layout.kind, layout.skip, layout.unit = "MOT", layout.skip - 1, PIXELS
    layout.header = ["frame", "id", "left", "top", "width", "height", *[""] * (len(rows[0]) - 6)]
    layout.frame, layout.id, layout.animals, layout.box = 0, 1, [Points(None, [2], [3])], (4, 5)
    layout.first_frame = int(min(row[0] for row in values) > 0)  # the format counts from 1, but some trackers from 0
    return layout


def _deeplabcut(layout: Layout, rows: list[list[str]]) -> bool:
    rows = [row for row in rows if row]
    if rows[0][0].lower() != "scorer":
        return False
    heads = {row[0].lower(): row for row in rows[1:4] if not isfinite(to_number(row[0]))}
    if "coords" not in heads:
        return False
    coords = [cell.lower() for cell in heads["coords"]]
    owners = dict(enumerate(rows[1] if len(heads) == 3 else ()))
    for name in dict.fromkeys(owners.get(k) for k, axis in enumerate(coords) if axis == "x"):
        if name != "single":  # the points that belong to no animal
            x, y, sure = (
                [k for k, axis in enumerate(coords) if axis == wanted and owners.get(k) == name]
                for wanted in ("x", "y", "likelihood")
            )
            layout.animals += [Points(name, x, y, sure if len(sure) == len(x) else ())] * (len(x) == len(y))
    layout.kind, layout.frame, layout.unit = "DeepLabCut", 0, PIXELS
    layout.header, layout.skip = heads["coords"], layout.skip + len(heads)
    return bool(layout.animals)


def _named(layout: Layout, first_row: list[str], given: TrackColumns) -> bool:
    """Fill in a layout whose header names positions; False if this line does not."""
    path, names = layout.path, [column_name(cell) for cell in layout.header]

    def places(*wanted: str) -> list[int]:
        if twice := [name for name in wanted if names.count(name) > 1]:
            raise FlocktrackError(f"{path}: two columns are named `{twice[0]}`. Keep one.")
        return [names.index(name) for name in wanted] if set(wanted) <= set(names) else []

    def find(key: str) -> int | None:
        own = getattr(given, key)
        for choice in [[column_name(own)]] if own else map(str.split, NAMES[key]):
            if len(found := [name for name in choice if name in names]) > 1:
                raise FlocktrackError(
                    f"{path}: both `{found[0]}` and `{found[1]}` could be the {key}. Set `tracks.columns.{key}`."
                )
            if found:
                return places(found[0])[0]
        if own and layout.animals:
            raise FlocktrackError(f"{path}: there is no column `{own}`. Correct `tracks.columns.{key}`.")
        return None

    def first_of(choices: Sequence[str]) -> list[int]:
        return next(filter(None, (places(*choice.split()) for choice in choices)), [])

    def pair(x: str, y: str) -> list[Points]:
        across, down = find(x), find(y)
        return [] if across is None or down is None else [Points(None, [across], [down])]

    flat = [] if given.longitude else pair("x", "y")
    round_ = [] if given.x else pair("longitude", "latitude")
    box, (parts, parts_in_degrees) = first_of(_SIDES + _CORNERS), _parts(names)
    if not (flat or round_ or box or parts):
        return False
    if any(part.name in _OWN_PARTS for part in parts) and "flags" in names:
        raise NotTracks(
            f"{path}: this is a result of `track`, and holds no animals' positions. "
            "Track the footage with --bodies to get those."
        )
    if flat and round_:
        raise FlocktrackError(
            f"{path}: has both x and y, and longitude and latitude. "
            "Choose with `tracks.columns.x` and `.y`, or `tracks.columns.longitude` and `.latitude`."
        )
    layout.animals = flat or round_ or parts or [Points(None, box[:1], box[1:2])]
    for key in ("x", "y", "longitude", "latitude"):
        if getattr(given, key):
            find(key)  # refuses a name that is not there
    layout.time, layout.frame, layout.id = find("time"), find("frame"), find("id")
    layout.date = next(iter(places("date")), None)
    if layout.time is None or layout.time == layout.date:
        layout.time, layout.date = layout.date, None
    if layout.time is None and layout.frame is None:
        raise FlocktrackError(
            f"{path}: has no column of times or frame numbers. Name it with `tracks.columns.time` or `.frame`."
        )
    layout.kind = "long" if layout.id is not None else "one animal"
    if flat or round_:
        layout.unit, layout.ellipse = DEGREES if round_ else None, first_of(_ELLIPSES)
        if flat and not given.x and not box and first_of(["w h", "width height"]):
            raise FlocktrackError(
                f"{path}: x and y could be a box's corner or its centre. For the corner, rename them `left` and `top`; "
                "for the centre, name them in `tracks.columns`."
            )
    elif box and (not parts or (layout.id is not None and len(parts) == 2)):
        layout.kind, layout.unit, layout.cornered = "boxes", PIXELS, not first_of(_SIDES)
        layout.animals, layout.box = [Points(None, box[:1], box[1:2])], box[2:]
    elif layout.id is None:
        layout.kind, layout.unit = "wide", DEGREES if parts_in_degrees else None
        layout.animals = parts if parts[1:] else [parts[0]._replace(name=None)]
    else:
        layout.kind, layout.unit = "keypoints", DEGREES if parts_in_degrees else None
        if parts_in_degrees and parts[1:]:
            raise FlocktrackError(f"{path}: has several longitudes. Set `tracks.columns.longitude` and `.latitude`.")
        layout.animals = [Points(None, [part.x[0] for part in parts], [part.y[0] for part in parts])]
    _note_origin(layout, names, dict(zip(names, first_row, strict=False)))
    return True


def _parts(names: list[str]) -> tuple[list[Points], bool]:
    """Pairs of columns such as x1 and y1, dog_x and dog_y, or x_dog and y_dog; and whether they are degrees."""
    for x, y in _AXES:
        parts = []
        for place, name in enumerate(names):
            for pattern in (rf"(.+_){x}()", rf"(){x}(_.+|\d+)", rf"(.*\d){x}()"):
                if (found := re.fullmatch(pattern, name)) and (other := y.join(found.groups())) in names:
                    parts.append(Points("".join(found.groups()).strip("_"), [place], [names.index(other)]))
                    break
        if parts:
            return parts, x != "x"
    return [], False


def _note_origin(layout: Layout, names: list[str], first_row: dict[str, str]) -> None:
    """What the header says of units, and of the program that wrote it."""
    if "imagenumber" in names:
        layout.kind, layout.unit = "FastTrack", PIXELS
    elif "frame_idx" in names and layout.kind == "keypoints":
        layout.kind, layout.unit = "SLEAP", PIXELS
    elif "x#wcentroid" in names:
        layout.kind, layout.handedness = "TRex", "left"
    elif "location_long" in names:
        layout.kind = "Movebank"
    elif names[:3] == ["seconds", "x1", "y1"]:
        layout.kind, layout.unit = "idtracker.ai", PIXELS
    if not layout.unit and (stated := _UNIT.search(layout.header[layout.animals[0].x[0]])):
        layout.unit = PIXELS if stated[1].lower().startswith("p") else stated[1].lower()
    if layout.time is not None and (stated := _UNIT.search(layout.header[layout.time])):
        layout.seconds = _SECONDS.get(stated[1].lower(), 1.0)
    if first_row.get("handedness") in ("left", "right"):  # as --bodies writes it
        layout.kind, layout.unit, layout.handedness = "bodies", first_row.get("unit"), first_row["handedness"]
    layout.others = {name: names.index(name) for name in ("visible", "role", "flags") if name in names}
