"""The set-up page: marks are clicked, the arena is drawn, and what the tracker then sees is shown and put right."""

import asyncio
import hashlib
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from starlette.requests import Request

from flocktrack.errors import FlocktrackError
from flocktrack.ground.arena import view_of
from flocktrack.ground.mark_checks import MarkChecks
from flocktrack.ground.plane import MAX_MARKS
from flocktrack.settings.calibration import Calibration, Lens, Mark
from flocktrack.settings.checking import validate
from flocktrack.settings.config import Config, Point
from flocktrack.viewer import drawing, messages
from flocktrack.viewer.messages import Message
from flocktrack.viewer.pointing import KEYS, Parts, Plane, changes_for, marks_for
from flocktrack.viewer.server import Server, body_of, number
from flocktrack.viewer.setup_files import Changes, SetupFiles
lazy from flocktrack.viewer.preview import Preview


class TypedMark(msgspec.Struct):
    image: Point
    world: tuple[str, str]
    name: str | None = None


class Draft(msgspec.Struct):
    """What the user has done so far."""

    source: str  # a tab left open from another calibration may find this one on its port
    marks: list[TypedMark]
    unit: str
    parts: Parts


class Solution(NamedTuple):
    calibration: Calibration | None
    changes: Changes
    config: Config  # with those changes


class CalibrationPage:
    """Shows the frames of `preview` at `server.url`, and calls `on_save` with what the user was told at each save."""

    def __init__(
        self,
        preview: Preview,
        name: str,
        files: SetupFiles,
        lens: Lens | None,
        unit: str | None,
        *,
        on_save: Callable[[str], object],
        host: str = "127.0.0.1",
        port: int = 0,
    ) -> None:
        self._preview, self._files, self._lens, self._unit, self._on_save = preview, files, lens, unit, on_save
        height, width = preview.frames[0].grey.shape
        self._size, self._source = (width, height), f"{name} ({width} x {height})"
        get = {"setup": self._send_setup, "picture": self._send_picture}
        posts = {"check": self._check, "see": self._see, "save": self._save}
        self.server = Server("calibrate.html", host, port, get, posts)

    async def _send_setup(self, _: Request | None = None) -> Message:
        """A draft of what the files hold now. `version` tells the page whether its unsaved draft began from these."""
        files, frames = self._files, self._preview.frames
        earlier = files.earlier()
        marks = [
            TypedMark(mark.image, (f"{mark.world[0]:.15g}", f"{mark.world[1]:.15g}"), mark.name)
            for mark in marks_for(earlier, self._size)
        ]
        locked = {
            part: f"Pass --overwrite to change the config's {key}."
            for part, key in KEYS.items()
            if files.is_locked(key)
        }
        if frames[0].index:
            locked["herders"] = "A herder is pointed out on the first frame: leave out --at."
        note = None
        if earlier and earlier.points and not marks:
            note = "The earlier marks are for pictures of {} x {}, another shape. Click them anew.".format(
                *earlier.image_size
            )
        stored = msgspec.json.encode([str(files.config.resolve()), earlier])
        return {
            "draft": Draft(self._source, marks, self._unit or (earlier.unit if earlier else "m"), Parts()),
            "version": hashlib.sha256(stored).hexdigest(),
            "times": [frame.time_s for frame in frames],
            "locked": locked,
            "note": note,
        }

    async def _send_picture(self, request: Request) -> bytes:
        frames = self._preview.frames
        return messages.jpeg(frames[int(number(request, "frame")) % len(frames)], self._size[0], quality=92)

    async def _check(self, request: Request) -> Message:
        """All that can be drawn of the draft, and the `problem` that keeps it from being saved, if there is one."""
        found: Message = {}
        draft = await body_of(request, Draft)
        try:
            self._solve(draft, found)
        except FlocktrackError as error:
            found["problem"] = str(error)
        return found

    async def _see(self, request: Request) -> Message:
        solution = self._solve(await body_of(request, Draft), {})
        return await asyncio.to_thread(self._preview.see, solution.config, solution.calibration)

    async def _save(self, request: Request) -> Message:
        found: Message = {}
        calibration, changes, _ = self._solve(await body_of(request, Draft), found)
        message = " ".join([self._files.save(calibration, changes), *found["notes"]])
        self._on_save(message)
        self._unit = None
        return await self._send_setup() | {"message": message}

    def _solve(self, draft: Draft, found: Message) -> Solution:
        """Each step leaves its drawing in `found`, so that the page can show how far a faulty draft got."""
        files = self._files
        stored, earlier = files.settings(), files.earlier()
        plane = checked_plane(calibration := self._calibration(draft, earlier), self._size, found)
        found |= {"unit": plane.floor.unit, "scale": plane.scale, "calibrated": calibration is not None}
        if calibration:
            found["step"], found["grid"] = drawing.grid(plane.floor, plane.floor.to_world(plane.pixels))
        # What is stored, and then what is whole, is shown even if a part that the user is still drawing is refused.
        for parts in (Parts(), draft.parts.whole(), draft.parts):
            changes, found["notes"] = changes_for(parts, stored, earlier, plane, files.is_locked)
            config = files.edited(changes)
            raised = plane.raised(config.body_height)
            found |= {"parts": plane.parts_of(config), "arena": config.arena}
            found["rim"] = messages.borders(config, plane.floor, {})["arena"]
            found["ignored"] = messages.borders(config, raised, {})["ignored"]
        view_of(raised, config)  # which refuses what `track` would
        if not calibration and stored.calibration and not (earlier and marks_for(earlier, self._size)):
            raise FlocktrackError(f"{files.config} names a calibration. Click four or more marks to make it.")
        return Solution(calibration, changes, config)

    def _calibration(self, draft: Draft, earlier: Calibration | None) -> Calibration | None:
        if draft.source != self._source:
            raise FlocktrackError("This page belongs to another source than the one now open. Load it again.")
        if not draft.marks:
            return earlier if earlier and earlier.homography else None
        if not 4 <= len(draft.marks) <= MAX_MARKS:
            raise FlocktrackError(f"A calibration takes 4 to {MAX_MARKS} marks. With none, lengths are in pixels.")
        if not draft.unit.strip():
            raise FlocktrackError("Give the unit of the positions, such as m.")
        points = [
            Mark(image=mark.image, world=_position(mark, mark.name or str(i)), name=mark.name)
            for i, mark in enumerate(draft.marks, 1)
        ]
        return Calibration(image_size=self._size, unit=draft.unit.strip(), points=tuple(points), lens=self._lens)


def checked_plane(calibration: Calibration | None, size: tuple[int, int], found: Message) -> Plane:
    """The calibration's plane. Its marks' `errors`, and any `doubt`, go into `found`, also if they are refused."""
    checks = MarkChecks(calibration) if calibration and calibration.points else None
    if checks:
        found["errors"] = checks.errors()
    try:
        plane = Plane(calibration, size)
    except FlocktrackError as error:
        if checks and "the marks disagree" in str(error) and (doubt := checks.suspects()):
            found["doubt"] = doubt._asdict() | {"wrong": True}
            raise FlocktrackError(doubt.words) from None
        raise FlocktrackError(str(error).removeprefix("calibration: ")) from None
    if checks and (doubt := checks.unchecked()):
        found["doubt"] = doubt._asdict()
    return plane


def _position(mark: TypedMark, name: str) -> Point:
    """Typed numbers are read as they are in a settings file, decimal commas included."""
    try:
        x, y = validate(list(mark.world), tuple[float, float], name)
    except FlocktrackError:
        raise FlocktrackError(f"Type the x and y of mark {name} as numbers, such as -2.5.") from None
    return x, y
