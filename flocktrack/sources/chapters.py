"""One recording that its camera cut into several files."""

import threading
from bisect import bisect_right
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path

from flocktrack.errors import FlocktrackError
from flocktrack.records.flags import Flag
from flocktrack.records.frame import Frame
from flocktrack.sources.images import name_pattern, natural_order
from flocktrack.sources.recording import TIME_TOLERANCE_S, FrameStore, Sampler

HOLE_S = 0.5  # a chapter that declares this much more than its frames last has lost its end

Opener = Callable[[Path, tuple[int, int] | None], FrameStore]  # given the first chapter's levels


@dataclass(frozen=True)
class _Chapter:
    path: Path
    begins_s: float
    last_s: float  # the time of its last frame, from its own beginning
    missing: int  # frames after that


class Chapters:
    """Several files as one recording.

    Each begins one frame after the last of the one before. There may be hundreds, so they open as needed.
    """

    def __init__(self, paths: Sequence[Path], opener: Opener) -> None:
        _check_order(paths)
        self._opener, self._chapters, begins_s = opener, list[_Chapter](), 0.0
        self.parts: dict[Path, list[Path]] = {}
        self.loss: str | None = None
        for path in paths:
            with closing(opener(path, self.levels if self._chapters else None)) as part:
                if not self._chapters:
                    self.path, self.size, self.fps = part.path, part.size, part.fps
                    self.levels: tuple[int, int] = part.levels
                self._check_alike(part)
                last_s = part.last_time()
                hole_s = (part.duration_s or 0) - last_s - 1 / part.fps
                missing = round(hole_s * part.fps) if hole_s > HOLE_S else 0
                self._chapters.append(_Chapter(part.path, begins_s, last_s, missing))
                self.parts |= part.parts
                begins_s += last_s + (1 + missing) / part.fps
        self.duration_s: float | None = begins_s
        self._shown: tuple[_Chapter, FrameStore] | None = None
        self._shown_lock = threading.Lock()

    def frames(self, start: float, end: float, sample: Sampler) -> Generator[Frame]:
        first_index, losses, broken, self.loss = 0, [], False, None
        for chapter in self._chapters:
            if chapter.begins_s >= end:
                break
            with closing(self._open(chapter)) as part:
                count = 0
                if start <= chapter.begins_s + chapter.last_s:
                    for frame in part.frames(start - chapter.begins_s, end - chapter.begins_s, sample):
                        flags = (*frame.flags, Flag.AFTER_GAP) if broken else frame.flags
                        count, broken = frame.index + 1, False
                        yield replace(_placed(frame, chapter, first_index), flags=flags)
                    broken = bool(chapter.missing or part.loss)
                    losses += [f"{chapter.path.name}: {part.loss}"] if part.loss else []
                first_index += (count or part.count()) + chapter.missing
        self.loss = " ".join(losses) or None

    def count(self) -> int:
        return sum(self._open(chapter).count() for chapter in self._chapters)

    def last_time(self) -> float:
        return self._chapters[-1].begins_s + self._chapters[-1].last_s

    def frames_near(self, times: Sequence[float]) -> list[Frame]:
        found = []
        for chapter, within in groupby(times, self._at):
            with closing(self._open(chapter)) as part:
                near = part.frames_near([min(max(t - chapter.begins_s, 0), chapter.last_s) for t in within])
                found += [_placed(frame, chapter, round(chapter.begins_s * self.fps)) for frame in near]
        return found

    def frame_at(self, time_s: float) -> Frame:
        chapter = self._at(time_s + 0.5 / self.fps)
        with self._shown_lock:
            if not self._shown or self._shown[0] is not chapter:
                self._let_go()
                self._shown = chapter, self._open(chapter)
            frame = self._shown[1].frame_at(min(max(time_s - chapter.begins_s, 0), chapter.last_s))
        return _placed(frame, chapter, round(chapter.begins_s * self.fps))

    def close(self) -> None:
        with self._shown_lock:
            self._let_go()

    def _let_go(self) -> None:
        if self._shown:
            self._shown[1].close()
        self._shown = None

    def _open(self, chapter: _Chapter) -> FrameStore:
        return self._opener(chapter.path, self.levels)

    def _at(self, time_s: float) -> _Chapter:
        after = bisect_right(self._chapters, time_s + TIME_TOLERANCE_S, key=lambda chapter: chapter.begins_s)
        return self._chapters[max(0, after - 1)]

    def _check_alike(self, part: FrameStore) -> None:
        if part.size != self.size:
            cause = "its pictures are {} x {}, not {} x {}".format(*part.size, *self.size)
        elif part.levels != self.levels:
            cause = "its grey levels span {} to {}, not {} to {}".format(*part.levels, *self.levels)
        else:
            return
        raise FlocktrackError(
            f"{part.path}: {cause}, so it is no chapter of {self.path.name}. For separate recordings, use `batch`."
        )


def _placed(frame: Frame, chapter: _Chapter, first_index: int) -> Frame:
    return replace(frame, index=first_index + frame.index, time_s=chapter.begins_s + frame.time_s)


def _check_order(paths: Sequence[Path]) -> None:
    resolved = [path.resolve() for path in paths]
    if twice := [path for i, path in enumerate(paths) if resolved[i] in resolved[:i]]:
        raise FlocktrackError(f"{twice[0]}: given twice. Name each chapter once, in order.")
    if len({(path.parent, name_pattern(path)) for path in paths}) == 1:
        for path, following in pairwise(paths):
            # Not every step back in the numbers is a mistake: cameras start again after 9999.
            if natural_order(following) < natural_order(path) and len(following.name) < len(path.name):
                raise FlocktrackError(
                    f"{following}: comes after {path.name}, as * sorts them. Name the chapters in their true order."
                )
