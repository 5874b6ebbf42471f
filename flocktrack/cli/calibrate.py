"""`flocktrack calibrate ground` and `flocktrack calibrate lens`."""

import re
import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from click import BadParameter, argument, group, option
lazy from msgspec.structs import replace

from flocktrack.cli import options
from flocktrack.cli.browser import serve_until_interrupted
from flocktrack.errors import FlocktrackError
lazy from flocktrack.detection.detector import SURVEY_FRAMES
lazy from flocktrack.detection.registering import in_view_of
lazy from flocktrack.ground.chessboard import measure_lens
lazy from flocktrack.ground.lens import rescaling
lazy from flocktrack.ground.mark_checks import MarkChecks
lazy from flocktrack.ground.marks import read_marks
lazy from flocktrack.records.arrays import Array
lazy from flocktrack.records.frame import Frame
lazy from flocktrack.records.timer import Every
lazy from flocktrack.settings.calibration import Calibration, load_lens
lazy from flocktrack.settings.config import Config, load_config
lazy from flocktrack.settings.yamlfile import write_yaml
lazy from flocktrack.sources import is_stills, open_source
lazy from flocktrack.sources.recording import Recording
lazy from flocktrack.storage.files import check_outputs
lazy from flocktrack.viewer.calibrate import CalibrationPage, checked_plane
lazy from flocktrack.viewer.pointing import Parts, changes_for
lazy from flocktrack.viewer.preview import Preview
lazy from flocktrack.viewer.setup_files import SetupFiles

BOARD_PICTURES = 60  # taken from each video
WATCH_S = 4.0
GOOD_ERROR = 1.0  # pixels
GOOD_REACH = 0.6


@group()
def calibrate() -> None:
    """Tell flocktrack how the picture lies on the ground."""


@calibrate.command()
@argument("source")
@options.output(default="calibration.yaml", show_default=True, help="File, or its folder.")
@options.path("--config", "-c", help="Config to add to; config.yaml beside it by default.")
@options.path("--points", help="Use no browser, but a CSV: image_x, image_y, world_x, world_y.")
@options.path("--lens", help="From `calibrate lens`, or OpenCV's own.")
@option("--unit", metavar="UNIT", help="Of the marks' positions; m by default.")
@option("--at", type=float, metavar="S", help="Show the frame at this time, not the first.")
@options.overrides
@options.host
@options.port
@options.overwrite
def ground(
    source: str,
    out: Path,
    config: Path | None,
    points: Path | None,
    lens: Path | None,
    unit: str | None,
    at: float | None,
    overrides: tuple[str, ...],
    host: str,
    port: int,
    overwrite: bool,
) -> None:
    """Click marks whose positions you know, draw the arena, and check what is seen.

    SOURCE is a video, images, a camera index or a stream URL.
    """
    out = out / "calibration.yaml" if out.is_dir() or not out.suffix else out
    files = SetupFiles(out, config or out.with_name("config.yaml"), [source, points, lens], overwrite)
    earlier = files.earlier()
    optics = load_lens(lens) if lens else None
    if earlier and earlier.lens and not optics:
        optics = replace(earlier.lens, image_size=earlier.lens.image_size or earlier.image_size)
        print("Keeping the lens of the earlier calibration.")
    name, frame, samples = _look_at(source, load_config(files.settings(), overrides), at, all_over=points is None)
    size = frame.grey.shape[1], frame.grey.shape[0]
    if optics and optics.image_size:
        rescaling(optics.image_size, size, f"{lens or out}: the lens")
    if points is None:
        page = CalibrationPage(Preview(frame, samples), name, files, optics, unit, on_save=_say, host=host, port=port)
        with page.server:
            serve_until_interrupted(page.server.url, "Set up")
        return
    marks, stated = read_marks(points, size)
    if unit and stated and unit != stated:
        raise FlocktrackError(f"{points}: its header says {stated}, but --unit says {unit}. Correct one.")
    calibration = Calibration(image_size=size, unit=unit or stated or "m", points=marks, lens=optics)
    try:
        plane = checked_plane(calibration, size, {})
    except FlocktrackError as error:
        raise FlocktrackError(f"{points}: {error}") from None
    changes, notes = changes_for(Parts(), files.settings(), earlier, plane, files.is_locked)
    saved = files.save(calibration, changes)
    _print_errors(calibration)
    print(saved, *notes, sep="\n")


@calibrate.command()
@argument("sources", nargs=-1, required=True, type=Path)
@option("--board", default="9x6", metavar="9x6", help="The chessboard's inner corners, across and down.")
@options.output(default="lens.yaml", show_default=True, help="Lens file to write.")
@options.overwrite
def lens(sources: tuple[Path, ...], board: str, out: Path, overwrite: bool) -> None:
    """Measure the lens from pictures of a chessboard.

    SOURCES are images, a folder of them, or a video.
    """
    counts = re.fullmatch(r"\s*(\d{1,2})\s*[xX,*\u00d7]\s*(\d{1,2})\s*", board)
    if not counts or min(map(int, counts.groups())) < 3:
        raise BadParameter("count the inner corners each way, 3 to 99, as in 9x6.", param_hint="--board")
    check_outputs([out], sources, overwrite)
    fit = measure_lens(_board_pictures(sources), (int(counts[1]), int(counts[2])))
    write_yaml(out, fit.lens)
    (fx, _, cx), (_, fy, cy), _ = fit.lens.camera_matrix
    print(
        f"Used the board in {fit.views} of {fit.pictures} pictures; a {fit.lens.model} fits it to {fit.error:.2f} px."
    )
    print(f"Focal length {(fx + fy) / 2:.1f} px (standard error {fit.doubt:.1%}), centre ({cx:.1f}, {cy:.1f}).")
    print(f"Saved {out}. Next: flocktrack calibrate ground SOURCE --lens {out}")
    if fit.error > GOOD_ERROR:
        print("warning: the fit is poor. Use a flat, stiff board, hold it still, and fix the focus.", file=sys.stderr)
    if fit.reach < GOOD_REACH:
        print("warning: the board never came near the picture's corners. Add pictures with it there.", file=sys.stderr)


def _look_at(source: str, settings: Config, at: float | None, all_over: bool) -> tuple[str, Frame, list[Frame]]:
    """The source's name and first sound frame; and frames from `all_over` it, or from a camera's next seconds."""
    if not settings.fps and is_stills(source):
        settings = replace(settings, fps=1.0)  # no time is taken from it
    with open_source(source, settings, start=at) as frames:
        sound = (frame for frame in frames if not frame.flags)
        if (first := next(sound, None)) is None:
            raise FlocktrackError(f"{frames.name}: gave no sound frame. Check that it plays.")
        first, samples = first.copy(), []
        if at and isinstance(frames, Recording):  # marks are for the view in which a recording opens
            first = in_view_of(frames.opening(), first)
        if all_over and first.sample:
            samples = [*first.sample(SURVEY_FRAMES)]
        elif all_over:
            _say(f"Watching the camera for {WATCH_S:g} s, to see what moves.")
            due, end = Every(WATCH_S / 12, first.time_s), first.time_s + WATCH_S
            samples = [each.copy() for each in takewhile(lambda f: f.time_s < end, sound) if due.take(each.time_s)]
        return frames.name if frames.live else Path(frames.name).name, first, samples


def _board_pictures(sources: tuple[Path, ...]) -> Iterator[Array]:
    for path in sources:
        stills = is_stills(path)
        with open_source(path.absolute(), Config(fps=1.0 if stills else None)) as frames:
            every = 0 if stills else (frames.duration_s or BOARD_PICTURES) / BOARD_PICTURES
            due = 0.0
            for frame in frames:
                if frame.time_s >= due:
                    due += every
                    yield frame.grey


def _print_errors(calibration: Calibration) -> None:
    checks = MarkChecks(calibration)
    doubt = checks.unchecked()
    if len(calibration.points) > 4:
        print(f"{'mark':<12}{'error, px':>10}{f'error, {calibration.unit}':>12}")
        for i, (mark, (pixels, length)) in enumerate(zip(calibration.points, checks.errors(), strict=True)):
            print(
                f"{mark.name or i + 1!s:<12}{pixels:>10.2f}{length:>12.4f}",
                *["unchecked"] * bool(doubt and i in doubt.marks),
            )
    if doubt:
        print(doubt.words)


def _say(text: str) -> None:
    print(text, flush=True)
