"""A finished run, on the page that showed it live."""

from collections.abc import Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Self

from starlette.requests import Request

from flocktrack.errors import FlocktrackError
from flocktrack.ground.plane import Ground
from flocktrack.settings.calibration import Calibration
from flocktrack.settings.config import Config
from flocktrack.shape.model import own_model
from flocktrack.sources import Recording, open_source
from flocktrack.sources.tracks import UNKNOWN_UNIT
from flocktrack.sources.tracks.layouts import PIXELS
from flocktrack.storage.files import StrPath
from flocktrack.storage.runfile import FootageIdentity, RunFile, load_run_file, run_file_of
from flocktrack.viewer import messages
from flocktrack.viewer.messages import Message
from flocktrack.viewer.server import Server, number
from flocktrack.viewer.track_file import TrackFile

FLAG_PAGES = 48  # of the track are searched for flags in one request, so that a seek never waits long behind one
MAP_SIZE = (800, 600)
TIMELINE_STEPS = 2000  # flags that are closer than this share of the run merge into one mark


class Replay:
    """Shows the track in `table` at `url`, while it is entered. `video` names footage that has moved, or that
    a table of tracks was made from.

    Without footage there are outlines but no pictures, and `note` says why.
    """

    def __init__(
        self, table: StrPath, video: StrPath | Sequence[StrPath] | None = None, host: str = "127.0.0.1", port: int = 0
    ) -> None:
        self._track = track = TrackFile(table)
        run = load_run_file(table)
        if run is None:
            raise FlocktrackError(
                f"{run_file_of(table)}: not found, but it says which footage and calibration {table} was made from. "
                "Keep the two files together, under one name."
            )
        given = [*map(Path, [video] if isinstance(video, str | PathLike) else video or [])]
        if run.image_size:
            self._ground = Ground(run.calibration, run.image_size, run.settings.body_height, str(run_file_of(table)))
            self._footage, self.note = _find_footage(run, Path(table).parent, given)
        elif given:
            self._footage, self.note = _open(given, run), None
            self._ground = _ground_under(self._footage, run)
        else:
            self._ground, self._footage = _map_of(run), None
            self.note = "This run is from a table of tracks. To see it over footage, name that with --video FILE."
        self._setup = messages.setup("replay", Path(table).name, self._ground, run.settings.arena, track.interval)
        self._setup |= {"start": track.start, "end": track.end, "note": self.note, "modes": _modes(table, run)}
        answers = {"setup": self._send_setup, "frame": self._send_frame, "points": self._send_points}
        self._server = Server("viewer.html", host, port, answers | {"flags": self._send_flags})
        self.url = self._server.url

    def __enter__(self) -> Self:
        self._server.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.__exit__()
        if self._footage:
            self._footage.close()

    async def _send_setup(self, _: Request) -> Message:
        return self._setup

    async def _send_frame(self, request: Request) -> Message:
        row = self._track.row_at(number(request, "time"), max(-1, min(1, int(number(request, "step")))))
        picture = self._picture(row["time_s"], number(request, "width", 1280))
        return messages.moment(row, self._ground, picture) | {"id": self._setup["id"]}

    def _picture(self, time_s: float, width: float) -> bytes | None:
        """None where the footage lacks this very frame: an outline on its neighbour would mislead."""
        try:
            frame = self._footage.frame_at(time_s) if self._footage else None
        except FlocktrackError:
            return None
        if frame is None or abs(frame.time_s - time_s) > self._track.interval / 4:
            return None
        return messages.jpeg(frame, width)

    async def _send_points(self, request: Request) -> list[Message]:
        rows = self._track.rows(number(request, "from"), number(request, "to"), messages.PLOTTED)
        return [messages.plot_point(row) for row in islice(rows, 4 * messages.MAX_PLOTTED_ROWS)]

    async def _send_flags(self, request: Request) -> Message:
        """The flagged stretches in one part of the track, as [from, until, flag], and the number of the next part."""
        track, first = self._track, max(int(number(request, "part")), 0)
        pages = range(first, min(first + FLAG_PAGES, track.pages))
        near = max((track.end - track.start) / TIMELINE_STEPS, 1.5 * track.interval)
        stretches: dict[str, list[list[float]]] = {}
        for time_s, flag in track.flagged(pages):
            found = stretches.setdefault(flag, [])
            if not found or time_s - found[-1][1] > near:
                found.append([time_s, time_s])
            found[-1][1] = time_s
        marks = [[*stretch, flag] for flag, found in stretches.items() for stretch in found]
        return {"marks": marks, "next": pages.stop if pages.stop < track.pages else None}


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
        return _open(chapters or [_locate(kept, [], run, folder)], run), None
    except FlocktrackError as error:
        return None, f"{error} To see the pictures, name it with --video FILE."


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
    yield from filter(Path.exists, (Path(kept), folder / name))
    for part in known:  # or it has been renamed
        yield from (path for path in folder.iterdir() if path.is_file() and path.stat().st_size == part.bytes)


def _is_same(footage: Recording, known: Sequence[FootageIdentity]) -> bool:
    """True also if the run file does not say what it was."""
    found = [FootageIdentity.of(*part) for part in footage.parts.items()]
    return not known or (len(found) == len(known) and all(map(FootageIdentity.matches, found, known)))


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
