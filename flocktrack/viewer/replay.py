"""A finished run, on the page that showed it live."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Self

from starlette.requests import Request

from flocktrack.errors import FlocktrackError
from flocktrack.ground.plane import Ground
from flocktrack.records.results import Row
from flocktrack.settings.calibration import Calibration
from flocktrack.settings.config import Config
from flocktrack.shape.model import own_model
from flocktrack.sources import Recording, open_source
from flocktrack.sources.tracks import UNKNOWN_UNIT
from flocktrack.sources.tracks.layouts import PIXELS
from flocktrack.storage.files import StrPath, reading
from flocktrack.storage.runfile import FootageIdentity, RunFile, load_run_file, run_file_of
from flocktrack.viewer import messages
from flocktrack.viewer.messages import Message
from flocktrack.viewer.review import Review
from flocktrack.viewer.server import Handler, Server, number
from flocktrack.viewer.track_file import TrackFile

MAP_SIZE = (800, 600)


class Replay:
    """Shows the track in `table` at `url`, while it is entered. `video` names footage that has moved, or that
    a table of tracks was made from.

    Without footage there are outlines but no pictures, and `note` says why. If the track is replaced meanwhile, the
    page starts again with the new one.
    """

    def __init__(
        self, table: StrPath, video: StrPath | Sequence[StrPath] | None = None, host: str = "127.0.0.1", port: int = 0
    ) -> None:
        self._table = Path(table)
        self._given = [*map(Path, [video] if isinstance(video, str | PathLike) else video or [])]
        self._shown = _Shown(self._table, self._given)
        get = {"setup": _Shown.send_setup, "frame": _Shown.send_frame, "points": _Shown.send_points}
        answers = {name: self._handler(send) for name, send in get.items()}
        answers["review"] = self._handler(lambda shown, request: shown.review.search(request))
        answers["excluded"] = self._handler(lambda shown, request: shown.review.send_excluded(request))
        exclude = self._handler(lambda shown, request: shown.review.exclude(request))
        self._server = Server("viewer.html", host, port, answers, {"exclude": exclude})
        self.url = self._server.url

    @property
    def note(self) -> str | None:
        return self._shown.note

    def __enter__(self) -> Self:
        self._server.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.__exit__()
        self._shown.close()

    def _handler(self, answer: Callable[[_Shown, Request], Awaitable[Any]]) -> Handler:
        """A page names its `run`, and is told to load again once that is no longer the one in the file."""

        async def handle(request: Request) -> Any:
            if self._shown.is_outdated():
                old, self._shown = self._shown, _Shown(self._table, self._given)
                old.close()
            if request.query_params.get("run", self._shown.id) != self._shown.id:
                return {"outdated": True}
            return await answer(self._shown, request)

        return handle


class _Shown:
    """One version of a track, with its footage."""

    def __init__(self, table: Path, given: list[Path]) -> None:
        run = load_run_file(table)
        self._track = track = TrackFile(table, bool(run and not run.finished))
        if run is None:
            raise FlocktrackError(
                f"{run_file_of(table)}: not found, but it says which footage and calibration {table} was made from. "
                "Keep the two files together, under one name."
            )
        self._table, self._run, self._stamp = table, run, _stamp(table)
        if run.image_size:
            self._ground = Ground(run.calibration, run.image_size, run.settings.body_height, str(run_file_of(table)))
            self._footage, self.note = _find_footage(run, table.parent, given)
        elif given:
            self._footage, self.note = _open(given, run), None
            self._ground = _ground_under(self._footage, run)
        else:
            self._ground, self._footage = _map_of(run), None
            self.note = "This run is from a table of tracks. To see it over footage, name that with --video FILE."
        if self._footage and (run.live or run.tracks) and track.rounding > 1.01 * track.interval:
            self.note = f"The times are rounded to {track.rounding:g} s, too coarsely to say which picture is whose."
        self._setup = messages.setup("replay", table.name, self._ground, run.settings, track.interval)
        self._setup |= {"start": track.start, "end": track.end, "note": self.note, "modes": _modes(table, run)}
        self._setup["warnings"] = [*filter(None, (run.loss, *run.warnings))]
        self.id = self._setup["id"]
        self.review = Review(table, track, run, self.id)

    def close(self) -> None:
        if self._footage:
            self._footage.close()

    def is_outdated(self) -> bool:
        """A run that is still going only adds rows, and those that are on show stay true."""
        if (stamp := _stamp(self._table)) == self._stamp:
            return False
        run = load_run_file(self._table)
        if self._run.finished or not run or run.finished or run.started != self._run.started:
            return True
        self._stamp = stamp
        return False

    async def send_setup(self, _: Request) -> Message:
        return self._setup

    async def send_frame(self, request: Request) -> Message:
        """The row at `time`; or that of `frame`, or a `step` from it. `next` is the time of the row after."""
        track = self._track
        if "frame" in request.query_params:
            row = track.row_of(number(request, "frame"), max(-1, min(1, int(number(request, "step")))))
        else:
            row = track.row_at(number(request, "time"))
        picture = self._picture(row, number(request, "width", 1280))
        moment = messages.moment(row, self._ground, self._run.settings, picture)
        return moment | {"next": track.row_of(row["frame"], 1)["time_s"]}

    def _picture(self, row: Row, width: float) -> bytes | None:
        """None where this very frame cannot be had: an outline on its neighbour would mislead."""
        if self._footage is None:
            return None
        time_s, rounding, fps = row["time_s"], self._track.rounding, self._footage.fps
        if not (self._run.live or self._run.tracks) and abs(row["frame"] / fps - time_s) <= 0.501 * rounding:
            time_s, rounding = row["frame"] / fps, 0  # the frame's number gives back what a spreadsheet rounded off
        if rounding > 1.01 * self._track.interval:
            return None
        try:
            frame = self._footage.frame_at(time_s)
        except FlocktrackError:
            return None
        near = max(self._track.interval / 4, min(0.501 * rounding, 0.49 / fps))
        return messages.jpeg(frame, width) if abs(frame.time_s - time_s) <= near else None

    async def send_points(self, request: Request) -> list[Message]:
        rows = self._track.rows(number(request, "from"), number(request, "to"), messages.PLOTTED)
        return [messages.plot_point(row) for row in islice(rows, 4 * messages.MAX_PLOTTED_ROWS)]


def _stamp(table: Path) -> tuple[int, ...]:
    with reading(table):
        status = table.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _modes(table: StrPath, run: RunFile) -> Message:
    """A replay needs no model, so one that is lost or spoilt only leaves the modes unnamed."""
    try:
        return messages.modes(own_model(Path(table), run))
    except FlocktrackError:
        return {}


def _map_of(run: RunFile) -> Ground:
    """For a table without footage: a view from straight above, of all the ground that its animals cover."""
    assert run.tracks
    (left, low), (right, high) = run.tracks.bounds
    width, height = MAP_SIZE
    scale = 1.1 * max((right - left) / width, (high - low) / height) + run.measured.get("body_length", 1) / height
    down = -scale if run.handedness == "right" else scale
    across, along = (scale, 0.0, (left + right - scale * width) / 2), (0.0, down, (low + high - down * height) / 2)
    return Ground(Calibration(MAP_SIZE, run.unit, homography=(across, along, (0.0, 0.0, 1.0))), MAP_SIZE)


def _ground_under(footage: Recording, run: RunFile) -> Ground:
    """How the positions of a table lie in the pictures of `footage`."""
    if run.unit not in ((run.calibration.unit,) if run.calibration else (PIXELS, UNKNOWN_UNIT)):
        footage.close()
        raise FlocktrackError(
            f"{footage.name}: the tracks are in {run.unit}, and nothing says where that is in the picture. "
            "Track the table again with this camera's `calibration`, or leave out --video."
        )
    return Ground(run.calibration, footage.size, run.settings.body_height, f"The calibration, for {footage.name}")


def _find_footage(run: RunFile, folder: Path, given: list[Path]) -> tuple[Recording | None, str | None]:
    """The footage, where the run file has it or else in the track's `folder`; or why there is none."""
    if given:
        footage = _open(given, run)
        doubt = "This is not the very footage that was tracked. Unless it is a copy, the outlines will not fit."
        return footage, None if _is_same(footage, run.footage) else doubt
    kept = run.recording if run.live else run.source
    if kept is None:
        return None, "This live run kept no footage, so there are no pictures. Next time, pass --record FILE."
    try:
        chapters = [_locate(part.file, [part], run, folder) for part in run.footage]
        paths = chapters or [_locate(kept, [], run, folder)]
        return _open(paths, run), None if chapters or run.live else _doubt_by_date(paths[0], run, folder)
    except FlocktrackError as error:
        return None, f"{error} To see the pictures, name it with --video FILE."


def _doubt_by_date(path: Path, run: RunFile, folder: Path) -> str | None:
    """For a run file that has no digest. What lies beside the track was copied with it, and so is dated anew."""
    with suppress(ValueError):
        if (
            path.parent.resolve() != folder.resolve()
            and path.stat().st_mtime > datetime.fromisoformat(run.started).timestamp()
        ):
            return f"{path} is newer than this run. Unless it is a copy of what was tracked, the outlines will not fit."
    return None


def _locate(kept: str, known: list[FootageIdentity], run: RunFile, folder: Path) -> Path:
    trouble = f"The footage is no longer at {kept}."
    for path in _places(kept, known, folder):
        try:
            with _open([path], run) as footage:
                if _is_same(footage, known):
                    return path
            trouble = f"{path} is not the footage that was tracked."
        except FlocktrackError as error:
            trouble = str(error)
    raise FlocktrackError(trouble)


def _places(kept: str, known: list[FootageIdentity], folder: Path) -> Iterator[Path]:
    name = kept.replace("\\", "/").rpartition("/")[2]  # the run may have been made on another system
    yield from filter(Path.exists, (folder / name, Path(kept)))  # a folder that was renamed holds its own footage
    for part in known:  # or it has been renamed
        yield from (path for path in folder.iterdir() if path.is_file() and path.stat().st_size == part.bytes)


def _is_same(footage: Recording, known: Sequence[FootageIdentity]) -> bool:
    """True also if the run file does not say what it was."""
    found = [FootageIdentity.of(*part) for part in footage.parts.items()]
    return not known or (len(found) == len(known) and all(map(FootageIdentity.matches, found, known, strict=True)))


def _open(paths: list[Path], run: RunFile) -> Recording:
    for path in paths:
        if not path.exists():
            raise FlocktrackError(f"{path}: there is no such file. Name the footage that was tracked.")
    footage = open_source([path.absolute() for path in paths], Config(fps=None if run.live else run.settings.fps))
    assert isinstance(footage, Recording)
    if run.image_size and tuple(footage.size) != run.image_size:
        footage.close()
        sizes = ["{} x {}".format(*size) for size in (footage.size, run.image_size)]
        raise FlocktrackError(f"{paths[0]}: its pictures are {sizes[0]}, not {sizes[1]}: this is not what was tracked.")
    return footage
