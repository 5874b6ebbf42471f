"""From what the user names to a list of recordings."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from flocktrack.errors import FlocktrackError
from flocktrack.settings.config import TrackColumns
from flocktrack.sources import IMAGE_SUFFIXES
from flocktrack.sources.address import is_url, public_name
from flocktrack.sources.tracks import tables_in
from flocktrack.sources.tracks.layouts import NotTracks, recognise
from flocktrack.storage.files import StrPath, reading

VIDEO_SUFFIXES = frozenset(
    f".{ending}"
    for ending in "264 3gp asf avi dav flv h264 h265 hevc m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts webm wmv".split()  # noqa: SIM905
)


def find_recordings(sources: Iterable[StrPath], out: Path, columns: TrackColumns | None = None) -> list[Path]:
    """Absolute paths, each once, in an order that does not depend on how they were given.

    A folder is searched for tables of tracks only if it holds no footage, as they are then made from that.
    """
    found: dict[Path, Path] = {}
    columns = columns or TrackColumns()
    for source in sources:
        if is_url(str(source)):
            raise FlocktrackError(f"{public_name(str(source))}: a batch takes recordings. Use `track` for a camera.")
        path = Path(source).absolute()
        held = ([*_within(path, out)] or [*_tables_within(path, out, columns)]) if path.is_dir() else []
        for recording in held or [path]:
            found.setdefault(recording.resolve(), recording.parent.resolve() / recording.name)
    if not found:
        raise FlocktrackError("No recordings were given. Name videos or tables of tracks, or folders that hold them.")
    return sorted(found.values())


def _within(folder: Path, out: Path) -> Iterator[Path]:
    """The videos and image sequences at any depth. Beside those, a few images are stills rather than a sequence."""
    with reading(folder):
        children = [child for child in folder.iterdir() if child.name[0] != "." and child != out]
    found = [child for child in children if child.suffix.lower() in VIDEO_SUFFIXES and not child.is_dir()]
    found += [*_within(child, out) for child in children if child.is_dir() and (not child.is_symlink())]
    images = sum(child.suffix.lower() in IMAGE_SUFFIXES for child in children)
    yield from found or [folder] * (images > 1)


def _tables_within(folder: Path, out: Path, columns: TrackColumns) -> Iterator[Path]:
    """The tables of tracks at any depth. A folder with one table an animal is one recording."""
    by_animal = False
    for path in tables_in(folder):
        try:
            one_animal = recognise(path, columns).one_animal
        except NotTracks:  # notes, or a list of trials
            continue
        except FlocktrackError:  # its job will report the fault
            one_animal = False
        by_animal |= one_animal
        yield from [path] * (not one_animal)
    yield from [folder] * by_animal
    for child in folder.iterdir():
        if child.is_dir() and not child.is_symlink() and child.name[0] != "." and child != out:
            yield from _tables_within(child, out, columns)
