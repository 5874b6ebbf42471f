"""The page on which marks are clicked, the arena is drawn and the robot is pointed out."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np
from starlette.requests import Request

from flocktrack.errors import FlocktrackError
from flocktrack.ground.marks import mark_errors
from flocktrack.ground.plane import MAX_MARKS, Ground
from flocktrack.records.arrays import Array
from flocktrack.records.frame import Frame
from flocktrack.settings.calibration import Calibration, Lens, Mark
from flocktrack.settings.checking import validate
from flocktrack.settings.config import Arena, Point
from flocktrack.settings.yamlfile import MAX_CHARACTERS
from flocktrack.viewer import drawing, messages
from flocktrack.viewer.messages import Message
from flocktrack.viewer.server import Server
from flocktrack.viewer.setup_files import SetupFiles


class TypedMark(msgspec.Struct):
    image: Point
    world: tuple[str, str]
    name: str | None = None


class Draft(msgspec.Struct):
    """What the user has done so far; all places but the marks' `world` are pixels."""

    source: str  # a tab left open from another calibration may find this one on its port
    marks: list[TypedMark]
    unit: str
    arena: list[Point]
    round: bool
    robot: Point | None


class Solution(NamedTuple):
    calibration: Calibration
    arena: Arena | None
    robot: Point | None


class CalibrationPage:
    """Shows `frame` at `server.url`, and calls `on_save` with what the user was told each time the files are saved."""

    def __init__(
        self,
        frame: Frame,
        name: str,
        files: SetupFiles,
        lens: Lens | None,
        unit: str,
        *,
        on_save: Callable[[str], object],
        host: str = "127.0.0.1",
        port: int = 0,
    ) -> None:
        self._files, self._lens, self._on_save = files, lens, on_save
        self._size = frame.grey.shape[1], frame.grey.shape[0]
        earlier, settings = files.earlier(), files.settings
        self._locked = {
            "arena": "Pass --overwrite to replace the config's arena." if settings.arena else None,
            "robot": "Pass --overwrite to change the config's robot."
            if settings.robot.start or settings.robot.present == "false"
            else None,
        }
        if files.overwrite:
            self._locked = dict.fromkeys(self._locked)
        if frame.index:
            self._locked["robot"] = "The robot is pointed out on the first frame: leave out --at."
        self._setup = {
            "source": f"{name} ({self._size[0]} x {self._size[1]})",
            "picture": messages.jpeg(frame, self._size[0], quality=92),
            "unit": unit,
            "marks": earlier.points if earlier and earlier.image_size == self._size else (),
            "locked": self._locked,
        }
        posts = {"check": self._check, "save": self._save}
        self.server = Server("calibrate.html", host, port, {"setup": self._send_setup}, posts)

    async def _send_setup(self, _: Request) -> Message:
        return self._setup

    async def _check(self, request: Request) -> Message:
        """All that can be drawn of the draft, and the `problem` that keeps it from being saved, if there is one."""
        found: Message = {}
        draft = await _draft(request)
        try:
            self._solve(draft, found)
        except FlocktrackError as error:
            found["problem"] = str(error).removeprefix("calibration: ")
        return found

    async def _save(self, request: Request) -> Message:
        advice = self._files.save(*self._solve(await _draft(request), {}))
        message = " ".join([f"Saved {self._files.calibration} and {self._files.config}.", *advice])
        self._on_save(message)
        return {"message": message}

    def _solve(self, draft: Draft, found: Message) -> Solution:
        """Each step leaves its drawing in `found`, so that the page can show how far a faulty draft got."""
        calibration = self._calibration(draft)
        found["errors"] = mark_errors(calibration)
        ground = Ground(calibration, self._size)
        arena = self._files.settings.arena if self._files.settings.calibration else None
        around = np.array([mark.world for mark in calibration.points])
        found["step"], found["grid"] = drawing.grid(ground, around)
        for part, used in (("arena", draft.arena), ("robot", draft.robot)):
            if used and (reason := self._locked[part]):
                raise FlocktrackError(reason)
        if 0 < len(draft.arena) < 3:
            raise FlocktrackError("The arena needs three points or more. Add some, or clear it.")
        if draft.arena:
            arena = drawing.arena_through(_on_ground(ground, draft.arena, "A point of the arena"), draft.round)
        if arena:
            corners = messages.arena_rim(arena)  # a lens bends the sides, so each is drawn in pieces
            sides = np.linspace(corners, np.roll(corners, -1, 0), 16 if arena.polygon else 2, axis=1)
            found["arena"], found["rim"] = arena, ground.to_image(sides.reshape(-1, 2)).round(2)
        robot = None
        if draft.robot:
            raised = Ground(calibration, self._size, self._files.settings.body_height)
            found["robot"] = robot = tuple(_on_ground(raised, [draft.robot], "The robot")[0].round(4).tolist())
        return Solution(calibration, arena if draft.arena else None, robot)

    def _calibration(self, draft: Draft) -> Calibration:
        if draft.source != self._setup["source"]:
            raise FlocktrackError("This page belongs to another source than the one now open. Load it again.")
        if not 4 <= len(draft.marks) <= MAX_MARKS:
            raise FlocktrackError(f"A calibration takes 4 to {MAX_MARKS} marks, spread over the arena.")
        if not draft.unit.strip():
            raise FlocktrackError("Give the unit of the positions, such as m.")
        points = [
            Mark(image=mark.image, world=_position(mark, mark.name or str(i)), name=mark.name)
            for i, mark in enumerate(draft.marks, 1)
        ]
        return Calibration(image_size=self._size, unit=draft.unit.strip(), points=tuple(points), lens=self._lens)


def _position(mark: TypedMark, name: str) -> Point:
    """Typed numbers are read as they are in a settings file, decimal commas included."""
    try:
        x, y = validate(list(mark.world), tuple[float, float], name)
    except FlocktrackError:
        raise FlocktrackError(f"Type the x and y of mark {name} as numbers, such as -2.5.") from None
    return x, y


def _on_ground(ground: Ground, pixels: list[Point], what: str) -> Array:
    if not ground.below_horizon(np.array(pixels, float)).all():
        raise FlocktrackError(f"{what} is above the horizon. Move it onto the ground.")
    return ground.to_world(np.array(pixels))


async def _draft(request: Request) -> Draft:
    try:
        if not 0 < int(request.headers.get("content-length", 0)) <= MAX_CHARACTERS:
            raise ValueError("empty or too large")
        return msgspec.json.decode(await request.body(), type=Draft)
    except (ValueError, msgspec.DecodeError) as error:
        raise FlocktrackError(f"The page sent something unreadable ({error}). Load it again.") from None
