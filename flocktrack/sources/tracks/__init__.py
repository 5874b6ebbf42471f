"""Tables of tracks, from collars or other trackers. Telling what one is needs no heavy library; `table` reads it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from flocktrack.errors import FlocktrackError
from flocktrack.settings.config import Config, ConfigLike, load_config
from flocktrack.sources import IMAGE_SUFFIXES, Source, SourceLike, check_stretch, is_live, open_source
from flocktrack.sources.tracks.layouts import PIXELS, Layout, NotTracks, recognise
from flocktrack.storage.files import reading
from flocktrack.storage.runfile import Handedness
lazy from flocktrack.sources.tracks.table import TrackTable

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})
UNKNOWN_UNIT = "units"


def open_input(
    source: SourceLike,
    config: ConfigLike = None,
    *,
    start: float | None = None,
    end: float | None = None,
    threads: int | None = None,
) -> Source | TrackTable:
    """Open tables of tracks, or else footage as `open_source` does."""
    if not (paths := table_paths(source)):
        return open_source(source, config, start=start, end=end, threads=threads)
    check_stretch(start, end)
    return TrackTable(paths, load_config(config), start, end)


def table_paths(source: SourceLike) -> list[Path]:
    """The tables, or folders of them, that `source` names; none if it is footage."""
    names = [source] if isinstance(source, str | PathLike | int) else list(source)
    paths = [Path(str(name)) for name in names if not is_live(name) and _holds_tables(Path(str(name)))]
    if 0 < len(paths) < len(names):
        raise FlocktrackError(
            f"{paths[0]}: a table cannot be tracked together with footage. "
            "Track the table alone, and see it over the footage with `flocktrack replay --video`."
        )
    return paths


def _holds_tables(path: Path) -> bool:
    try:
        suffixes = {child.suffix.lower() for child in path.iterdir()}
    except OSError:
        return path.suffix.lower() in TABLE_SUFFIXES
    return bool(suffixes & TABLE_SUFFIXES) and not suffixes & IMAGE_SUFFIXES


def tables_in(folder: Path) -> list[Path]:
    """The files that may be tables, but for the results of earlier runs."""
    with reading(folder):
        files = sorted(path for path in folder.iterdir() if path.suffix.lower() in TABLE_SUFFIXES)
    return [path for path in files if path.name[0] != "." and not path.with_suffix(".run.yaml").exists()]


def layouts_of(path: Path, config: Config) -> list[Layout]:
    """Of a table, or of each in a folder with one table an animal."""
    if not path.is_dir():
        return [recognise(path, config.tracks.columns)]
    layouts, others = [], []
    for file in tables_in(path):
        try:
            layouts.append(recognise(file, config.tracks.columns))
        except NotTracks as error:
            others.append((file, error))
    # Beside CSV files, a text file is a note. One like the rest may be an animal's, which must not go missing unsaid.
    for file, fault in others:
        if not layouts or file.suffix in {layout.path.suffix for layout in layouts}:
            raise fault
    if not layouts:
        raise FlocktrackError(f"{path}: holds results, but no tables of tracks. Name the footage or the tables.")
    if several := [layout.path.name for layout in layouts[1:] if len(layout.animals) > 1]:
        raise FlocktrackError(
            f"{path}: a folder must hold one table an animal, but {several[0]} has several animals. "
            "For separate recordings, use `flocktrack batch`."
        )
    return layouts


def axes_of(layouts: Sequence[Layout], config: Config) -> tuple[str, Handedness]:
    """The unit and handedness of the tables' own numbers. Where nothing says, a calibration means pixels."""
    first, asked = layouts[0], config.tracks.unit
    for layout in layouts:
        if layout.unit != first.unit:
            raise FlocktrackError(
                f"{layout.path} is in {layout.unit or 'no stated unit'}, but {first.path} is in "
                f"{first.unit or 'no stated unit'}. Track them apart."
            )
    stated = first.unit if first.unit != UNKNOWN_UNIT else None
    if asked and stated and asked != stated and first.kind not in ("idtracker.ai", "boxes"):
        raise FlocktrackError(f"{first.path}: is in {stated}, but `tracks.unit` is {asked}. Remove the setting.")
    unit = asked or first.unit or (PIXELS if config.calibration else UNKNOWN_UNIT)
    return unit, "left" if first.handedness == "left" or PIXELS in (unit, stated) else "right"
