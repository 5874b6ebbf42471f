"""From the rows of tables to fixes, a block at a time."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
lazy from pyproj import Transformer

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.sources.tracks.layouts import Layout, Points
from flocktrack.sources.tracks.spool import CARRIED, FIX, NOBODY
from flocktrack.sources.tracks.times import Dates
from flocktrack.storage.cells import MAX_NUMBER, not_a_number, to_number, with_decimal_points
from flocktrack.storage.files import reading

BLOCK_CELLS = 150_000
LIKELY = 0.6  # DeepLabCut's own default cut-off for a keypoint
SLIMMEST = 0.2  # of its length: keypoints along a spine say nothing of a body's width
EPOCH_S, EPOCH_MS = 1e8, 1e11  # larger times count from 1970, in seconds or milliseconds


class Reader:
    """Reads tables whose animals, clock and map are the same."""

    def __init__(self, layouts: Sequence[Layout], fps: float | None, degrees: bool) -> None:
        self._layouts, self._fps, self._degrees = layouts, fps, degrees
        self.ids: dict[str, int] = {}
        self.roles: dict[str, str] = {}
        self.left_out: Counter[str] = Counter()
        self.crs: str | None = None
        self.from_1970 = False
        self.dates = Dates(lambda: (_time_texts(each, rows) for each in layouts for rows in _blocks(each)))

    def __iter__(self) -> Iterator[Array]:
        for layout in self._layouts:
            for rows in _blocks(layout):
                yield self._fixes(layout, rows)

    def _fixes(self, layout: Layout, rows: pd.DataFrame) -> Array:
        fixes: Array = np.zeros((len(layout.animals), len(rows)), FIX)
        frames = np.nan if layout.frame is None else _numbers(layout, rows, [layout.frame])[:, 0] - layout.first_frame
        fixes["frame"] = frames
        if self._fps and layout.frame is not None and layout.kind != "bodies":
            fixes["time"] = frames / np.float64(self._fps)
        else:
            fixes["time"] = self._times(layout, rows)
        for own, points in zip(fixes, layout.animals, strict=True):
            own["id"] = self._ids(layout, rows, points)
            own["place"], own["along"], own["across"] = self._bodies(layout, rows, points)
        if (column := layout.others.get("flags")) is not None and layout.kind == "bodies":
            fixes["flags"] = sum(rows[column].str.contains(f, na=False).to_numpy() << k for k, f in enumerate(CARRIED))
        if (column := layout.others.get("visible")) is not None:
            self._leave_out(fixes, rows[column].str.lower().eq("false").to_numpy(bool), "marked as outliers")
        fixes = fixes.ravel()
        self._leave_out(fixes, np.isnan(fixes["time"]), "with an impossible time")
        self._leave_out(fixes, fixes["id"] == NOBODY, "without an id")
        if self._degrees:
            self._project(fixes)
        fixes["id"][np.isnan(fixes["place"])] = NOBODY
        return fixes[~np.isnan(fixes["time"])]

    def _leave_out(self, fixes: Array, faulty: Array, cause: str) -> None:
        faulty = faulty & ~np.isnan(fixes["place"])
        self.left_out[cause] += int(faulty.sum())
        fixes["place"][faulty] = np.nan

    def _times(self, layout: Layout, rows: pd.DataFrame) -> Array:
        assert layout.time is not None
        written = rows[layout.time].dropna()[:20]
        if sum(np.isinf(to_number(str(cell).replace(",", "."))) for cell in written) > len(written) / 2:
            self.from_1970 = True
            return self.dates.seconds(_time_texts(layout, rows), str(layout.path))
        times = _numbers(layout, rows, [layout.time])[:, 0] * layout.seconds
        usual = np.nanmedian(times) if np.isfinite(times).any() else 0
        self.from_1970 |= bool(usual > EPOCH_S)
        return times / 1000 if usual > EPOCH_MS else times

    def _ids(self, layout: Layout, rows: pd.DataFrame, points: Points) -> Array | int:
        if layout.id is None:
            return self._number(points.name or layout.path.stem)
        codes, names = pd.factorize(rows[layout.id])
        if (column := layout.others.get("role")) is not None:
            pairs = rows[[layout.id, column]].dropna().drop_duplicates().to_numpy()
            self.roles |= {id_name(name): role.strip().lower() for name, role in pairs}
        return np.array([*map(self._number, names), NOBODY])[codes]

    def _number(self, name: str) -> int:
        return self.ids.setdefault(id_name(name), len(self.ids)) if name.strip() else NOBODY

    def _bodies(self, layout: Layout, rows: pd.DataFrame, points: Points) -> tuple[Array, Array | float, Array | float]:
        """Each row's place, and the two half axes of its ellipse."""
        places = _numbers(layout, rows, points.x) + 1j * _numbers(layout, rows, points.y)
        if points.likelihood:
            doubtful = _numbers(layout, rows, points.likelihood) < LIKELY
            self.left_out["with no likely keypoint"] += int((doubtful.all(1) & np.isfinite(places).any(1)).sum())
            places[doubtful] = np.nan
        if len(points.x) > 1:
            return _round_keypoints(places)
        place = places[:, 0]
        if layout.box:
            sides = _numbers(layout, rows, layout.box) @ (1, 1j) - (place if layout.cornered else 0)
            half = np.where((sides.real > 0) & (sides.imag > 0), sides / 2, np.nan)
            return place + sides / 2, half.real, 1j * half.imag
        if layout.ellipse:
            length, width, angle = _numbers(layout, rows, layout.ellipse).T
            if layout.kind == "FastTrack":  # it gives half axes, and angles with y up
                length, width, angle = 2 * length, 2 * width, -angle
            half = np.where((length > 0) & (width > 0), np.exp(1j * angle) / 2, np.nan)
            return place, half * length, 1j * half * width
        return place, np.nan, np.nan

    def _project(self, fixes: Array) -> None:
        """From degrees to metres, in the UTM zone in which the animals begin."""
        places = fixes["place"]
        off_globe = (abs(places.real) > 360) | (abs(places.imag) > 90) | (places == 0)  # 0, 0 is a collar without a fix
        self._leave_out(fixes, off_globe, "off the globe")
        if not (known := np.isfinite(places)).any():
            return
        if self.crs is None:
            east, north = (np.quantile(part, 0.5, method="lower") for part in (places[known].real, places[known].imag))
            self.crs = f"EPSG:{(32601 if north >= 0 else 32701) + int((east + 180) % 360 // 6)}"
            self._transformer = Transformer.from_crs("EPSG:4326", self.crs, always_xy=True)
        places.real[known], places.imag[known] = self._transformer.transform(places.real[known], places.imag[known])
        self._leave_out(fixes, np.isinf(places), "off the globe")


def id_name(typed: str) -> str:
    """One spelling for 7 and 7.0, and a name without the mark that keeps a spreadsheet from running it."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", typed.strip().removeprefix("'"))


def _blocks(layout: Layout) -> Iterator[pd.DataFrame]:
    """The rows, without empty ones, comments or the header again. Each is labelled with its line, less `skip`."""
    width = len(layout.header)
    texts = dict.fromkeys({layout.id, *layout.others.values(), layout.date} - {None}, str)
    options: dict[str, object] = {
        "header": None,
        "names": range(width + 1),
        "index_col": False,
        "skip_blank_lines": False,
    }
    options |= {"sep": layout.delimiter, "skiprows": layout.skip, "skipinitialspace": True, "low_memory": False}
    remedy = "With decimal commas, separate the cells by semicolons."
    try:
        with (
            reading(layout.path),
            pd.read_csv(layout.path, dtype=texts, chunksize=BLOCK_CELLS // width + 1, **options) as blocks,
        ):
            while True:
                with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
                    if (rows := next(blocks, None)) is None:
                        return
                if not pd.api.types.is_numeric_dtype(first := rows[0]):
                    first = first.astype(str).str.strip()
                    rows = rows[~(first.str.startswith("# ", na=False) | first.eq(layout.header[0]))]
                if len(long := rows.index[rows[width].notna()]):
                    line = long[0] + layout.skip + 1
                    raise FlocktrackError(f"{layout.path}, line {line}: more cells than the header has. {remedy}")
                if len(rows := rows.dropna(how="all")):
                    yield rows
    except pd.errors.EmptyDataError:
        return
    except pd.errors.ParserError as error:
        cause = str(error).strip().split("error: ")[-1]
        raise FlocktrackError(f"{layout.path}: the rows do not fit the header ({cause}). {remedy}") from None


def _time_texts(layout: Layout, rows: pd.DataFrame) -> pd.Series:
    texts = rows[layout.time].astype(str)
    if layout.date is None:
        return texts
    return texts.where(~texts.str.match(r"\s*\d{1,2}:", na=False), rows[layout.date].str.strip() + " " + texts)


def _numbers(layout: Layout, rows: pd.DataFrame, columns: Sequence[int]) -> Array:
    """(rows, columns) floats, with NaN for what is unknown. Some trackers write that as infinity."""
    numbers = np.empty((len(rows), len(columns)))
    for place, column in enumerate(columns):
        if pd.api.types.is_numeric_dtype(rows[column]):
            numbers[:, place] = rows[column]
            if layout.delimiter == ";":
                _refuse_thousands(layout, rows[column].dropna())
            continue
        typed = rows[column].fillna("").astype(str).tolist()
        (cells,) = with_decimal_points([typed], layout.delimiter == ";")
        numbers[:, place] = [*map(to_number, cells)]
        for row in np.flatnonzero(np.isinf(numbers[:, place])):
            if cells[row].lower().lstrip("+-") != "inf":
                raise not_a_number(_cell(layout, rows.index[row], column), typed[row])
    numbers[abs(numbers) > MAX_NUMBER] = np.nan
    return numbers


def _refuse_thousands(layout: Layout, values: pd.Series) -> None:
    """Where cells are parted by semicolons, 864 and 1.922 in one column may both be whole numbers."""
    dotted = values[values % 1 > 0]
    if len(dotted) and dotted.abs().between(1, 100).all() and values.abs().max() >= 100:
        raise not_a_number(_cell(layout, dotted.index[0], values.name), f"{dotted.iloc[0]:.3f}")


def _cell(layout: Layout, row: int, column: int) -> str:
    return f"{layout.path}, line {row + layout.skip + 1}, column `{layout.header[column]}`"


def _round_keypoints(points: Array) -> tuple[Array, Array, Array]:
    """The mean of each row of keypoints, and half their extent along and across their principal axis."""
    seen = np.isfinite(points)
    with np.errstate(invalid="ignore"):
        centres = np.where(seen, points, 0).sum(1) / seen.sum(1)
    offsets = np.where(seen, points - centres[:, None], 0)
    axis = np.exp(0.5j * np.angle((offsets**2).sum(1)))
    turned = offsets / axis[:, None]
    length, width = np.ptp(turned.real, axis=1), np.ptp(turned.imag, axis=1)
    half = np.where(length > 0, axis / 2, np.nan)
    return centres, half * length, 1j * half * np.maximum(width, SLIMMEST * length)
