"""Going through a finished run: where its flags are, which stretches are suspect, and which are excluded."""

import time
from pathlib import Path

import msgspec
from starlette.requests import Request

from flocktrack.analysis.suspects import SuspectFinder
from flocktrack.errors import FlocktrackError
from flocktrack.storage.exclusions import MAX_REASON, Exclusion, load_exclusions, save_exclusions
from flocktrack.storage.runfile import RunFile
from flocktrack.viewer.messages import Message
from flocktrack.viewer.server import body_of
from flocktrack.viewer.track_file import TrackFile

TURN_S = 0.05  # of searching in one request, so that a seek never waits long behind one
TIMELINE_STEPS = 2000  # flags that are closer than this share of the run merge into one mark
MOST_LANES = 16  # people may type any words among the flags


class Change(msgspec.Struct):
    run: str  # the id of the page's run
    stretch: Exclusion
    undo: bool = False


class Review:
    def __init__(self, table: Path, track: TrackFile, run: RunFile, page_id: str) -> None:
        self._table, self._track, self._run, self._id = table, track, run, page_id
        self._finder, self._searched = SuspectFinder(), 0
        self._lanes: dict[str, list[list[float]]] = {}
        load_exclusions(table, run)  # a faulty file is named at once

    async def search(self, _: Request) -> Message:
        """Search on. Each flag's stretches so far, as [from, until, first frame]; and at last the suspects."""
        track, deadline = self._track, time.monotonic() + TURN_S
        while self._searched < track.pages and time.monotonic() < deadline:
            frames, times, block = track.page(self._searched)
            self._finder.add(block)
            for frame, time_s, cell in zip(frames.tolist(), times.tolist(), block.text("flags"), strict=True):
                for flag in cell.lower().split():
                    self._mark(flag, time_s, frame)
            self._searched += 1
        suspects = self._finder.worst() if self._searched == track.pages else None
        return {"lanes": [*self._lanes.items()], "share": self._searched / track.pages, "suspects": suspects}

    async def send_excluded(self, _: Request) -> list[Message]:
        def time_of(frame: int) -> float:
            return self._track.row_of(frame)["time_s"]

        return [
            {"stretch": each, "start_s": time_of(each.first_frame), "end_s": time_of(each.last_frame)}
            for each in load_exclusions(self._table, self._run)
        ]

    async def exclude(self, request: Request) -> list[Message]:
        """The file is read each time, since another tab or an editor may have changed it."""
        change = await body_of(request, Change)
        if change.run != self._id:
            raise FlocktrackError("This page shows another run than the one now open. Load it again.")
        if not change.undo and not 0 < len(change.stretch.reason.strip()) <= MAX_REASON:
            raise FlocktrackError(f"Give a reason, in at most {MAX_REASON} characters.")
        others = [each for each in load_exclusions(self._table, self._run) if each != change.stretch]
        save_exclusions(self._table, self._run, others if change.undo else [*others, change.stretch])
        return await self.send_excluded(request)

    def _mark(self, flag: str, time_s: float, frame: float) -> None:
        if flag not in self._lanes and len(self._lanes) == MOST_LANES:
            return
        track, marks = self._track, self._lanes.setdefault(flag, [])
        if not marks or time_s - marks[-1][1] > max((track.end - track.start) / TIMELINE_STEPS, 1.5 * track.interval):
            marks.append([time_s, time_s, frame])
        marks[-1][1] = time_s
