"""Folders of images, and TIFF stacks."""

import re
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from math import ceil
from pathlib import Path
from statistics import mode
from threading import Lock

import cv2
import numpy as np
from PIL import Image, ImageOps

from flocktrack.config import MAX_PICTURE_SIDE
from flocktrack.errors import FlocktrackError
from flocktrack.files import reading
from flocktrack.records import Array, Flag, Frame
from flocktrack.sources.levels import FULL, Window
from flocktrack.sources.pictures import check_size
from flocktrack.sources.recording import Sampler

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "PPM", "WEBP")


class UnreadableImage(FlocktrackError):
    pass


class Images:
    """Picture number n, counted from 0 in natural order, is at n / fps."""

    def __init__(self, path: Path, fps: float | None, suffixes: Collection[str]) -> None:
        self.path = path
        self.files = _list_images(path, suffixes) if path.is_dir() else [path]
        if not fps:
            raise FlocktrackError(f"{path}: images carry no times. Give their rate a second, as in --set fps=25.")
        self.fps = fps
        self.loss: str | None = None
        self._stack: Image.Image | None = None
        self._lock = Lock()
        self._count, self._cut = (len(self.files), False) if path.is_dir() else self._count_pages()
        self._after_gap = _after_gaps(self.files)
        self.duration_s: float | None = self._count / fps
        first = next(self._readable(range(self._count)), None)
        if first is None:
            raise FlocktrackError(f"{path}: no image in it can be read. Check that they open in a viewer.")
        self.size = first[1].shape[1], first[1].shape[0]
        self._deep, self._levels = first[1].dtype != np.uint8, FULL
        if self._deep:
            spread = {first[0], *np.linspace(0, self._count - 1, 8).round().astype(int).tolist()}
            self._levels = Window.measure(picture for _, picture in self._readable(sorted(spread)))

    def frames(self, start: float, end: float, sample: Sampler) -> Generator[Frame, None, None]:
        chosen = range(max(0, ceil(start * self.fps)), ceil(min(end * self.fps, self._count)))
        unread, self.loss = chosen.start, None
        lost: list[int] = []
        for index, picture in self._readable(chosen):
            lost += range(unread, index)
            yield self._frame(index, picture, sample, index > unread or index in self._after_gap)
            unread = index + 1
        if lost := [*lost, *range(unread, chosen.stop)]:
            self.loss = f"{len(lost)} of {len(chosen)} images cannot be read; the first is {self._name(lost[0])}."
        elif self._cut and chosen.stop == self._count:
            self.loss = f"The file is cut short after page {self._count}, and does not say how long it was."

    def last_time(self) -> float:
        return (self._count - 1) / self.fps

    def frames_near(self, times: Sequence[float]) -> list[Frame]:
        pictures = self._readable(sorted({round(time_s * self.fps) for time_s in times}))
        return [self._frame(index, picture) for index, picture in pictures if picture.shape[::-1] == self.size]

    def frame_at(self, time_s: float) -> Frame:
        index = min(max(0, round(time_s * self.fps)), self._count - 1)
        return self._frame(index, self._read(index))

    def close(self) -> None:
        with self._lock:
            if self._stack:
                self._stack.close()
            self._stack = None

    def _frame(self, index: int, picture: Array, sample: Sampler | None = None, after_gap: bool = False) -> Frame:
        if picture.shape[::-1] != self.size:
            raise FlocktrackError(
                f"{self.path}: {self._name(index)} is {picture.shape[1]} x {picture.shape[0]} pixels, but the first "
                f"image is {self.size[0]} x {self.size[1]}. Move out the images that do not belong."
            )
        if (picture.dtype != np.uint8) != self._deep:
            raise FlocktrackError(
                f"{self.path}: {self._name(index)} has another bit depth than the first image. Save them all alike."
            )
        grey = self._levels.apply(picture) if isinstance(self._levels, Window) else picture
        return Frame(index, index / self.fps, grey, (Flag.AFTER_GAP,) * after_gap, self._levels, None, sample)

    def _name(self, index: int) -> str:
        return f"page {index + 1}" if self.files[0] == self.path else self.files[index].name

    def _readable(self, indexes: Sequence[int]) -> Iterator[tuple[int, Array]]:
        for index in indexes:
            with suppress(UnreadableImage):
                yield index, self._read(index)

    def _read(self, index: int) -> Array:
        if self.files[0] != self.path:
            return read_page(self.files[index])
        with self._lock, _decoding(self.path):
            self._stack = self._stack or Image.open(self.path, formats=_FORMATS)  # it remembers where the pages are
            self._stack.seek(index)
            return _grey(self._stack, self.path)

    def _count_pages(self) -> tuple[int, bool]:
        """How many pages can be found, and whether the list of them breaks off."""
        with _decoding(self.path), Image.open(self.path, formats=_FORMATS) as stack:
            count = 1
            try:
                while True:
                    stack.seek(count)
                    count += 1
            except Exception as error:
                return count, not isinstance(error, EOFError)


def read_page(path: Path) -> Array:
    """An image file as an upright grey picture, at its own depth."""
    with _decoding(path), Image.open(path, formats=_FORMATS) as image:
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            raise FlocktrackError(
                f"{path}: this TIFF holds many pages where one picture is expected. Give it by itself."
            )
        return _grey(image, path)


def _grey(image: Image.Image, path: Path) -> Array:
    check_size(path, *image.size)
    if image.mode.startswith("RGB") and any(";16" in str(tile.args) for tile in getattr(image, "tile", ())):
        # Pillow would keep only the upper 8 bits.
        page = image.tell()
        return cv2.imdecodemulti(np.memmap(path, mode="r"), cv2.IMREAD_ANYDEPTH, range=(page, page + 1))[1][0]
    image.draft("L", None)  # a JPEG then skips its colour
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):
        return np.asarray(image).astype(np.uint16, copy=False)
    if image.mode in ("I", "F"):
        return np.nan_to_num(np.asarray(image, np.float32))
    return np.asarray(image if image.mode == "L" else image.convert("L"))


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except FlocktrackError:
        raise
    except Image.DecompressionBombError:
        raise FlocktrackError(
            f"{path}: far past the limit of {MAX_PICTURE_SIDE} pixels a side. Scale it down."
        ) from None
    except Exception as error:  # Pillow raises many kinds on a damaged file
        cause = getattr(error, "strerror", None) or "not an image, or a damaged one"
        raise UnreadableImage(f"{path}: cannot be read ({cause}). Check that it opens in a viewer.") from None


def _list_images(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The sequence in natural order. A stray such as background.png is known by a name unlike all the others."""
    with reading(folder):
        images = [p for p in folder.iterdir() if p.suffix.lower() in suffixes and p.name[0] != "." and not p.is_dir()]
    if not images:
        raise FlocktrackError(f"{folder}: no images in this folder. Give a video, or use `flocktrack batch` for many.")
    usual = mode(map(_pattern, images))
    sequence = [path for path in images if _pattern(path) == usual]
    strays = [path for path in images if _pattern(path) != usual]
    repeated = len({_pattern(path) for path in strays}) < len(strays) / 2
    if len(sequence) > 1 and len(strays) < len(sequence) and not repeated:
        images = sequence
    return sorted(images, key=_natural)


def _pattern(path: Path) -> str:
    return re.sub(r"\d+", "0", path.stem.casefold())


def _natural(path: Path) -> tuple[list[str | int], str]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.stem.casefold()))], path.name


def _after_gaps(files: Sequence[Path]) -> set[int]:
    """Where a counter in the names, which otherwise goes up by one, skips."""
    numbers = [int(["0", *re.findall(r"\d+", path.stem)][-1]) for path in files]
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    return {index for index, step in enumerate(steps, 1) if step > 1} if steps and mode(steps) == 1 else set()
