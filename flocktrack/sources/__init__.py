"""Where frames come from: videos, images and cameras."""

import re
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from flocktrack.errors import FlocktrackError
from flocktrack.records.frame import Frame
from flocktrack.settings.config import ConfigLike, load_config
from flocktrack.sources.address import is_live, public_name
from flocktrack.sources.levels import match_levels
from flocktrack.sources.live import LiveSource
from flocktrack.sources.recording import FrameStore, Recording
from flocktrack.storage.files import StrPath, reading
lazy from flocktrack.sources.chapters import Chapters
lazy from flocktrack.sources.images import Images
lazy from flocktrack.sources.stills import read_image
lazy from flocktrack.sources.video import Video

__all__ = ["IMAGE_SUFFIXES", "LiveSource", "Recording", "Source", "is_live", "is_stills", "open_source", "read_still"]

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".pnm", ".webp"})
_BARE_ADDRESS = re.compile(r"\w:(?!\\).*@")  # typed without its rtsp://

Source = Recording | LiveSource
SourceLike = StrPath | int | Sequence[StrPath]


def open_source(
    source: SourceLike,
    config: ConfigLike = None,
    *,
    start: float | None = None,
    end: float | None = None,
    threads: int | None = None,
) -> Source:
    """Open a video, a folder of images, a TIFF stack, a camera or a stream, to loop over its frames.

    A list of files is one recording in chapters.
    `start` and `end` choose the frames with start <= time_s < end. `threads` limits the cores used for decoding.
    """
    settings = load_config(config)
    check_stretch(start, end)
    names = [source] if isinstance(source, str | PathLike | int) else list(source)
    if not names or (names[1:] and any(map(is_live, names))):
        raise FlocktrackError("Give one camera, or one recording as its files in order.")
    if is_live(names[0]):
        if start:
            raise FlocktrackError("--start: a camera has no later part to start at. Leave it out.")
        return LiveSource(str(names[0]), settings.camera, end)
    paths, opener = [Path(str(name)) for name in names], partial(_open_footage, settings.fps, threads)
    if not paths[1:]:
        return Recording(opener(paths[0], None), start, end)
    return Recording(Chapters(paths, opener), start, end)


def check_stretch(start: float | None, end: float | None) -> None:
    if start is not None and not start >= 0:
        raise FlocktrackError(f"--start {start:g}: not a time in the recording. Give seconds from its beginning.")
    if end is not None and not end > (start or 0):
        raise FlocktrackError(f"--end {end:g}: not after the start at {start or 0:g} s. Give a later time.")


def is_stills(path: StrPath) -> bool:
    """Whether this names an image file or a folder, which carry no times."""
    return Path(path).is_dir() or Path(path).suffix.lower() in IMAGE_SUFFIXES


def read_still(path: StrPath, levels: tuple[int, int] = (0, 255)) -> Frame:
    """An image file as a frame, on the scale of the frames that `levels` was taken from."""
    return match_levels(read_image(Path(path)), levels)


def _open_footage(fps: float | None, threads: int | None, path: Path, levels: tuple[int, int] | None) -> FrameStore:
    with reading(public_name(str(path)) if _BARE_ADDRESS.search(str(path)) else path):
        if path.stat().st_size == 0 and path.is_file():
            raise FlocktrackError(f"{path}: the file is empty. Copy it again from the camera.")
    if is_stills(path):
        return Images(path.absolute(), fps, IMAGE_SUFFIXES, levels)
    return Video(path.absolute(), fps, threads, levels)
