"""Where frames come from: videos, images and cameras."""

import re
from pathlib import Path

from flocktrack.errors import FlocktrackError
from flocktrack.records.frame import Frame
from flocktrack.settings.config import ConfigLike, load_config
from flocktrack.sources.address import is_live, public_name
from flocktrack.sources.levels import match_levels
from flocktrack.sources.live import LiveSource
from flocktrack.sources.recording import Footage, Recording
from flocktrack.storage.files import StrPath, reading

__all__ = ["IMAGE_SUFFIXES", "LiveSource", "Recording", "Source", "is_live", "is_stills", "open_source", "read_still"]

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".pnm", ".webp"})
_BARE_ADDRESS = re.compile(r"\w:(?!\\).*@")  # typed without its rtsp://

Source = Recording | LiveSource


def open_source(
    source: StrPath | int,
    config: ConfigLike = None,
    *,
    start: float | None = None,
    end: float | None = None,
    threads: int | None = None,
) -> Source:
    """Open a video, a folder of images, a TIFF stack, a camera or a stream, to loop over its frames.

    `start` and `end` choose the frames with start <= time_s < end. `threads` limits the cores used for decoding.
    """
    settings = load_config(config)
    if start is not None and not start >= 0:
        raise FlocktrackError(f"--start {start:g}: not a time in the recording. Give seconds from its beginning.")
    if end is not None and not end > (start or 0):
        raise FlocktrackError(f"--end {end:g}: not after the start at {start or 0:g} s. Give a later time.")
    if is_live(source):
        if start:
            raise FlocktrackError("--start: a camera has no later part to start at. Leave it out.")
        return LiveSource(str(source), settings.camera, end)
    return Recording(_open_footage(Path(str(source)), settings.fps, threads), start, end)


def is_stills(path: StrPath) -> bool:
    """Whether this names an image file or a folder, which carry no times."""
    return Path(path).is_dir() or Path(path).suffix.lower() in IMAGE_SUFFIXES


def read_still(path: StrPath, levels: tuple[int, int] = (0, 255)) -> Frame:
    """An image file as a frame, on the scale of the frames that `levels` was taken from."""
    from flocktrack.sources.stills import read_image

    return match_levels(read_image(Path(path)), levels)


def _open_footage(path: Path, fps: float | None, threads: int | None) -> Footage:
    with reading(public_name(str(path)) if _BARE_ADDRESS.search(str(path)) else path):
        if path.stat().st_size == 0 and path.is_file():
            raise FlocktrackError(f"{path}: the file is empty. Copy it again from the camera.")
    if is_stills(path):
        from flocktrack.sources.images import Images

        return Images(path.absolute(), fps, IMAGE_SUFFIXES)
    from flocktrack.sources.video import Video

    return Video(path.absolute(), fps, threads)
