"""Folders of images, and TIFF stacks."""

import re
from collections import Counter
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from math import ceil
from pathlib import Path
from statistics import mode

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.records.flags import Flag
from flocktrack.records.frame import Frame, split_colour
from flocktrack.sources.levels import FULL, Window
from flocktrack.sources.recording import Sampler
from flocktrack.sources.stills import TiffStack, UnreadableImage, read_image
from flocktrack.storage.files import reading

MAX_STRAYS_ALIKE = 3


class Images:
    """Picture number n, counted from 0 in natural order, is at n / fps."""

    def __init__(
        self, path: Path, fps: float | None, suffixes: Collection[str], levels: tuple[int, int] | None = None
    ) -> None:
        self.path = path
        self.files = _list_images(path, suffixes) if path.is_dir() else [path]
        self.parts = {path: self.files}
        if not fps:
            raise FlocktrackError(f"{path}: images carry no times. Give their rate a second, as in --set fps=25.")
        self.fps = fps
        self.loss: str | None = None
        self._stack = None if path.is_dir() else TiffStack(path)
        self._count = self._stack.count if self._stack else len(self.files)
        self._after_gap = _after_gaps(self.files)
        self.duration_s: float | None = self._count / fps
        first = next(self._readable(range(self._count)), None)
        if first is None:
            raise FlocktrackError(f"{path}: no image in it can be read. Check that they open in a viewer.")
        self.size = first[1].shape[1], first[1].shape[0]
        self._deep, self.levels = first[1].dtype != np.uint8, FULL
        if self._deep and isinstance(levels, Window):
            self.levels = levels
        elif self._deep:
            spread = {first[0], *np.linspace(0, self._count - 1, 8).round().astype(int).tolist()}
            self.levels = Window.measure(picture for _, picture in self._readable(sorted(spread)))

    def frames(self, start: float, end: float, sample: Sampler) -> Generator[Frame]:
        chosen = range(max(0, ceil(start * self.fps)), ceil(min(end * self.fps, self._count)))
        unread, self.loss = chosen.start, None
        lost: list[int] = []
        for index, picture in self._readable(chosen):
            lost += range(unread, index)
            yield self._frame(index, picture, sample, index > unread or index in self._after_gap)
            unread = index + 1
        faults = []
        if lost := [*lost, *range(unread, chosen.stop)]:
            faults.append(f"{len(lost)} of {len(chosen)} images cannot be read; the first is {self._name(lost[0])}.")
        if self._stack and self._stack.cut and chosen.stop == self._count:
            faults.append(f"The file is cut short after page {self._count}, with no record of its full length.")
        self.loss = " ".join(faults) or None

    def count(self) -> int:
        return self._count

    def last_time(self) -> float:
        return (self._count - 1) / self.fps

    def frames_near(self, times: Sequence[float]) -> list[Frame]:
        pictures = self._readable(sorted({round(time_s * self.fps) for time_s in times}))
        return [self._frame(index, picture) for index, picture in pictures if picture.shape[1::-1] == self.size]

    def frame_at(self, time_s: float) -> Frame:
        index = min(max(0, round(time_s * self.fps)), self._count - 1)
        return self._frame(index, self._read(index))

    def close(self) -> None:
        if self._stack:
            self._stack.close()

    def _frame(self, index: int, picture: Array, sample: Sampler | None = None, after_gap: bool = False) -> Frame:
        if picture.shape[1::-1] != self.size:
            raise FlocktrackError(
                f"{self.path}: {self._name(index)} is {picture.shape[1]} x {picture.shape[0]} pixels, but the first "
                f"image is {self.size[0]} x {self.size[1]}. Move out the images that do not belong."
            )
        if (picture.dtype != np.uint8) != self._deep:
            raise FlocktrackError(
                f"{self.path}: {self._name(index)} has another bit depth than the first image. Save them all alike."
            )
        grey, chroma = split_colour(self.levels.apply(picture) if isinstance(self.levels, Window) else picture)
        return Frame(index, index / self.fps, grey, (Flag.AFTER_GAP,) * after_gap, self.levels, None, sample, chroma)

    def _name(self, index: int) -> str:
        return f"page {index + 1}" if self._stack else self.files[index].name

    def _readable(self, indexes: Sequence[int]) -> Iterator[tuple[int, Array]]:
        for index in indexes:
            with suppress(UnreadableImage):
                yield index, self._read(index)

    def _read(self, index: int) -> Array:
        return self._stack.read(index) if self._stack else read_image(self.files[index])


def _list_images(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The sequence in natural order. A stray such as background.png is known by a name unlike all the others."""
    with reading(folder):
        images = [p for p in folder.iterdir() if p.suffix.lower() in suffixes and p.name[0] != "." and not p.is_dir()]
    if not images:
        raise FlocktrackError(f"{folder}: no images in this folder. Give a video, or use `flocktrack batch` for many.")
    alike = Counter(map(name_pattern, images))
    few = min(MAX_STRAYS_ALIKE, max(alike.values()) // 4)
    sequence = [path for path in images if alike[name_pattern(path)] > max(few, 1)]
    images = sequence if len(sequence) > len(images) / 2 else images
    return sorted(images, key=natural_order)


def name_pattern(path: Path) -> str:
    return re.sub(r"\d+", "0", path.stem.casefold())


def natural_order(path: Path) -> tuple[list[str | int], str]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.stem.casefold()))], path.name


def _after_gaps(files: Sequence[Path]) -> set[int]:
    """Where a counter in the names, which otherwise goes up by one, skips."""
    numbers = [int(["0", *re.findall(r"\d+", path.stem)][-1]) for path in files]
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    return {index for index, step in enumerate(steps, 1) if step > 1} if steps and mode(steps) == 1 else set()
