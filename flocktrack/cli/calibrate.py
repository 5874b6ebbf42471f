"""flocktrack calibrate ground, and flocktrack calibrate lens"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, Typer

from flocktrack.cli.browser import Host, Port, serve_until_interrupted
from flocktrack.cli.options import Overrides, Overwrite
from flocktrack.errors import FlocktrackError

if TYPE_CHECKING:
    from flocktrack.calibration import Calibration
    from flocktrack.config import Config
    from flocktrack.records import Array, Frame

BOARD_PICTURES = 60  # taken from each video
GOOD_ERROR = 1.0  # pixels
GOOD_REACH = 0.6

app = Typer(help="Tell flocktrack how the picture lies on the ground.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def ground(
    source: Annotated[str, Argument(metavar="SOURCE", help="A video, images, a camera index or a stream URL.")],
    out: Annotated[Path, Option("--out", "-o", metavar="FILE", help="File, or its folder.")] = Path("calibration.yaml"),
    config: Annotated[
        Path | None,
        Option("--config", "-c", metavar="FILE", help="Config to add to; config.yaml beside it by default."),
    ] = None,
    points: Annotated[
        Path | None, Option(metavar="FILE", help="Use no browser, but a CSV: image_x, image_y, world_x, world_y.")
    ] = None,
    lens: Annotated[Path | None, Option(metavar="FILE", help="From `calibrate lens`, or OpenCV's own.")] = None,
    unit: Annotated[str | None, Option(help="Of the marks' positions; m by default.")] = None,
    at: Annotated[float | None, Option(metavar="S", help="Show the frame at this time, not the first.")] = None,
    overrides: Overrides = None,
    host: Host = "127.0.0.1",
    port: Port = 0,
    overwrite: Overwrite = False,
) -> None:
    """Click marks whose positions you know, and draw the arena."""
    from msgspec.structs import replace

    from flocktrack.calibration import Calibration, load_lens
    from flocktrack.config import load_config
    from flocktrack.ground.lens import rescaling
    from flocktrack.ground.plane import Ground
    from flocktrack.viewer.calibrate import CalibrationPage
    from flocktrack.viewer.marks import read_marks
    from flocktrack.viewer.setup_files import SetupFiles

    out = out / "calibration.yaml" if out.is_dir() or not out.suffix else out
    files = SetupFiles(out, config or out.with_name("config.yaml"), [source, points, lens], overwrite)
    earlier = files.earlier()
    optics = load_lens(lens) if lens else None
    if earlier and earlier.lens and not optics:
        optics = replace(earlier.lens, image_size=earlier.lens.image_size or earlier.image_size)
        print(f"Keeping the lens that is in {out}.")
    name, frame = _one_frame(source, load_config(files.settings, overrides or ()), at)
    size = frame.grey.shape[1], frame.grey.shape[0]
    if optics and optics.image_size:
        rescaling(optics.image_size, size, f"{lens or out}: the lens")
    if points is None:
        unit = unit or (earlier.unit if earlier else "m")
        page = CalibrationPage(frame, name, files, optics, unit, on_save=_say, host=host, port=port)
        with page.server:
            serve_until_interrupted(page.server.url, "Calibrate")
        return
    marks, stated = read_marks(points, size)
    if unit and stated and unit != stated:
        raise FlocktrackError(f"{points}: its header says {stated}, but --unit says {unit}. Correct one.")
    calibration = Calibration(image_size=size, unit=unit or stated or "m", points=marks, lens=optics)
    Ground(calibration, size, name=str(points))
    advice = files.save(calibration)
    _print_errors(calibration)
    print(f"Saved {files.calibration} and {files.config}.", *advice, sep="\n")


@app.command()
def lens(
    sources: Annotated[list[Path], Argument(metavar="IMAGES|VIDEO", help="Images, a folder of them, or a video.")],
    board: Annotated[str, Option(metavar="9x6", help="The chessboard's inner corners, across and down.")] = "9x6",
    out: Annotated[Path, Option("--out", "-o", metavar="FILE", help="Lens file to write.")] = Path("lens.yaml"),
    overwrite: Overwrite = False,
) -> None:
    """Measure the lens from pictures of a chessboard."""
    from flocktrack.files import check_outputs
    from flocktrack.ground.chessboard import measure_lens
    from flocktrack.settings import write_yaml

    counts = re.fullmatch(r"\s*(\d{1,2})\s*[xX,*\u00d7]\s*(\d{1,2})\s*", board)
    if not counts or min(map(int, counts.groups())) < 3:
        raise BadParameter("count the inner corners each way, 3 to 99, as in 9x6.", param_hint="--board")
    check_outputs([out], sources, overwrite)
    fit = measure_lens(_board_pictures(sources), (int(counts[1]), int(counts[2])))
    write_yaml(out, fit.lens)
    (fx, _, cx), (_, fy, cy), _ = fit.lens.camera_matrix
    print(f"Used the board in {fit.views} of {fit.pictures} pictures; its corners fit to {fit.error:.2f} px.")
    print(f"Focal length {(fx + fy) / 2:.1f} px (standard error {fit.doubt:.1%}), centre ({cx:.1f}, {cy:.1f}).")
    print(f"Saved {out}. Next: flocktrack calibrate ground SOURCE --lens {out}")
    if fit.error > GOOD_ERROR:
        print("warning: the fit is poor. Use a flat, stiff board, hold it still, and fix the focus.", file=sys.stderr)
    if fit.reach < GOOD_REACH:
        print("warning: the board never came near the picture's corners. Add pictures with it there.", file=sys.stderr)


def _one_frame(source: str, settings: "Config", at: float | None) -> tuple[str, "Frame"]:
    from msgspec.structs import replace

    from flocktrack.sources import IMAGE_SUFFIXES, open_source

    if not settings.fps and (Path(source).is_dir() or Path(source).suffix.lower() in IMAGE_SUFFIXES):
        settings = replace(settings, fps=1.0)  # no time is taken from it
    with open_source(source, settings, start=at) as frames:
        for frame in frames:
            if not frame.flags:
                return frames.name if frames.live else Path(frames.name).name, frame
    raise FlocktrackError(f"{frames.name}: gave no sound frame. Check that it plays.")


def _board_pictures(sources: list[Path]) -> Iterator["Array"]:
    from flocktrack.config import Config
    from flocktrack.sources import IMAGE_SUFFIXES, open_source

    for path in sources:
        stills = path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES
        with open_source(path.absolute(), Config(fps=1.0 if stills else None)) as frames:
            every = 0 if stills else (frames.duration_s or BOARD_PICTURES) / BOARD_PICTURES
            due = 0.0
            for frame in frames:
                if frame.time_s >= due:
                    due += every
                    yield frame.grey


def _print_errors(calibration: "Calibration") -> None:
    from flocktrack.viewer.marks import mark_errors

    if len(calibration.points) == 4:
        print("Four marks always fit exactly. Add a fifth to have them checked.")
        return
    print(f"{'mark':<12}{'error, px':>10}{f'error, {calibration.unit}':>12}")
    for i, (mark, (pixels, length)) in enumerate(zip(calibration.points, mark_errors(calibration), strict=True), 1):
        print(f"{mark.name or i!s:<12}{pixels:>10.2f}{length:>12.4f}")


def _say(text: str) -> None:
    print(text, flush=True)
