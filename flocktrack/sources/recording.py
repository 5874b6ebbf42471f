"""A recording as its user sees it, whatever it is stored in."""

import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.frame import Frame
from flocktrack.sources.prefetch import Prefetch

QUEUE_BYTES = 20_000_000
QUEUE_FRAMES = 10  # more would push the decoder's pictures out of the processor's cache
SAMPLE_BYTES = 28_000_000  # big pictures get fewer samples...
FRAMES_PER_SAMPLE = 250  # ...and so do short clips...
FEWEST_SAMPLES = 13  # ...down to this many
TIME_TOLERANCE_S = 1e-6

Sampler = Callable[[int], Sequence[Frame]]


class FrameStore(Protocol):
    """One way of storing frames."""

    path: Path
    parts: dict[Path, list[Path]]  # each video or folder, with the files that hold its frames
    size: tuple[int, int]
    fps: float
    levels: tuple[int, int]
    duration_s: float | None  # as declared
    loss: str | None

    def frames(self, start: float, end: float, sample: Sampler) -> Generator[Frame]: ...
    def count(self) -> int: ...
    def last_time(self) -> float: ...
    def frames_near(self, times: Sequence[float]) -> list[Frame]: ...
    def frame_at(self, time_s: float) -> Frame: ...
    def close(self) -> None: ...


class Recording:
    """The frames of a video or of a set of images. Decoding begins at once, on another thread."""

    live = False

    def __init__(self, footage: FrameStore, start: float | None, end: float | None) -> None:
        self._footage = footage
        self._start, self._end = (start or 0) - TIME_TOLERANCE_S, (end or inf) - TIME_TOLERANCE_S
        self.name, self.parts, self.size, self.fps = str(footage.path), footage.parts, footage.size, footage.fps
        self.files = [*files for files in self.parts.values()]
        self.start, self.end = start or 0.0, end
        whole = footage.duration_s
        if start and (whole is None or start > whole - 1 / self.fps) and self._start > (last := footage.last_time()):
            raise FlocktrackError(
                f"{self.name}: --start {start:g} is after its last frame, at {last:.2f} s. Give an earlier time."
            )
        self.duration_s = None if whole is None else min(whole, end or inf) - (start or 0)
        # The decoding thread must not refer to this object, so that it ends when the user lets go of it.
        self.sample: Sampler = partial(_sample, footage, start or 0, self._end)
        self._ahead: Prefetch[Frame] | None = self._read_ahead()

    @property
    def loss(self) -> str | None:
        """After reading: how much was cut or damaged, if any."""
        return self._footage.loss

    def __iter__(self) -> Iterator[Frame]:
        frames, self._ahead = self._ahead or self._read_ahead(), None
        yield from frames

    def frame_at(self, time_s: float) -> Frame:
        """The frame nearest in time, anywhere in the file. In a video its index assumes a steady rate."""
        return self._footage.frame_at(time_s)

    def opening(self) -> Frame:
        """The file's first frame, as a run over the whole of it would get it."""
        return replace(self.frame_at(0), sample=partial(_sample, self._footage, 0, inf))

    def close(self) -> None:
        self._stop_decoding()
        self._ahead = None
        self._footage.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_ahead(self) -> Prefetch[Frame]:
        frame_bytes = 1.5 * self.size[0] * self.size[1]  # a view of the luma keeps the colour planes alive too
        capacity = max(3, min(QUEUE_FRAMES, int(QUEUE_BYTES / frame_bytes)))
        frames = Prefetch(self._footage.frames(self._start, self._end, self.sample), capacity)
        self._stop_decoding = weakref.finalize(self, frames.close)
        return frames


def _sample(footage: FrameStore, start: float, end: float, count: int) -> list[Frame]:
    """Up to `count` frames from all over the file, in order; at least two thirds are from the chosen stretch."""
    last = footage.last_time()
    affordable = min(SAMPLE_BYTES / (footage.size[0] * footage.size[1]), last * footage.fps / FRAMES_PER_SAMPLE)
    count = min(count, max(FEWEST_SAMPLES, int(affordable)))
    start, end = min(start, last), min(max(start, end - 1 / footage.fps), last)
    rest = last - (end - start)
    outside = min(count // 3, int(np.ceil(count * rest / last))) if rest > 0 else 0
    others = np.linspace(0, rest, outside)
    others[(others >= start) & (end < last)] += end - start
    if start > 0 and outside:
        others[0] = 0
    chosen = footage.frames_near(np.linspace(start, end, count - outside).tolist())
    chosen += footage.frames_near(others[others < start].tolist()) + footage.frames_near(others[others > end].tolist())
    return sorted({frame.time_s: frame for frame in chosen}.values(), key=lambda frame: frame.time_s)
