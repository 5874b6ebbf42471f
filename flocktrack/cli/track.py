"""`flocktrack track`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from flocktrack.cli.browser import Host, Port, View, viewer_for
from flocktrack.cli.options import EXIT_INCOMPLETE, ConfigFile, Overrides, Overwrite
from flocktrack.errors import FlocktrackError

if TYPE_CHECKING:
    from flocktrack.run import Listener, Run
    from flocktrack.runfile import RunFile


def track(
    source: Annotated[str, Argument(help="A video, a folder of images, a camera index or a stream URL.")],
    config: ConfigFile = None,
    overrides: Overrides = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Shape model; without it, one is trained.")] = None,
    out: Annotated[Path | None, Option("--output", "-o", metavar="OUT.csv", help="Default: the source's name.")] = None,
    overwrite: Overwrite = False,
    start: Annotated[float | None, Option(metavar="S", help="Begin at this time, in seconds.")] = None,
    end: Annotated[float | None, Option(metavar="S", help="Stop at this time, also when live.")] = None,
    overlay: Annotated[Path | None, Option(metavar="OUT.mp4", help="Write a video with the track drawn on.")] = None,
    record: Annotated[Path | None, Option(metavar="FILE", help="Keep a live camera's footage (.mkv or .mp4).")] = None,
    udp: Annotated[str | None, Option(metavar="HOST:PORT", help="Send each row as a JSON datagram.")] = None,
    view: View = False,
    host: Host = "127.0.0.1",
    port: Port = 0,
) -> None:
    """Measure the flock in every frame and write a CSV."""
    from flocktrack.config import load_config
    from flocktrack.files import check_outputs
    from flocktrack.sources import open_source

    began, settings = monotonic(), load_config(config, overrides or ())
    with open_source(source, settings, start=start, end=end) as frames:
        from flocktrack.run import Run  # while the first frames decode

        name = f"live-{datetime.now():%Y%m%d-%H%M%S}" if frames.live else Path(frames.name).stem
        table = out or Path(f"{name}.csv")
        run = Run(frames, table, settings, model, overwrite=overwrite, overlay=overlay, recording=record)
        check_outputs(run.outputs, [config], overwrite)
        listeners: list[Listener] = []
        if udp:
            from flocktrack.outputs.udp import UdpSender

            listeners.append(UdpSender(udp, settings.outline.landmarks, run.modes, run.extended))
        if record:
            from flocktrack.outputs.recording import Recorder

            listeners.append(Recorder(record, frames))
        if view:
            listeners.append(viewer_for(run, host, port))
        done = execute(run, listeners)
    summarise(run, done, monotonic() - began)
    if done.loss:
        raise Exit(EXIT_INCOMPLETE)


def execute(run: "Run", listeners: "list[Listener]") -> "RunFile":
    from flocktrack.cli.progress import progress_bars

    try:
        with _stopping(run):
            return run.execute([*listeners, *progress_bars(run.source)])
    except KeyboardInterrupt:
        kept = f" The rows so far are in {run.table}." if run.began_writing else ""
        if run.began_writing and not run.table.exists():
            kept = f" {run.out} is complete, but no overlay was written."
        raise FlocktrackError(f"interrupted.{kept}") from None


@contextmanager
def _stopping(run: "Run") -> Iterator[None]:
    """Ctrl-C or SIGTERM is how a live run ends; it interrupts a recording."""
    stop = getattr(run.source, "stop", None) if run.source.live else None
    handler = (lambda *_: stop()) if stop else signal.default_int_handler
    before = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def summarise(run: "Run", done: "RunFile", seconds: float) -> None:
    counts = done.counts
    dropped = f", {counts.dropped} dropped" if counts.dropped else ""
    print(f"Tracked {counts.frames} frames in {seconds:.1f} s ({counts.frames / seconds:.0f} frames/s){dropped}.")
    robot = f"a robot in {_share(counts.with_robot, counts.frames)}" if counts.with_robot else "no robot"
    print(f"Found a flock in {_share(counts.with_flock, counts.frames)} of frames, and {robot}.")
    units = done.unit if done.calibration else "pixels (px; x right, y down), as there is no calibration"
    gap = f" The flock's gap is {done.settings.flock.gap:g} {done.unit}." if done.settings.flock.gap else ""
    print(f"Lengths are in {units}.{gap}")
    if flagged := [f"{count} {flag}" for flag, count in counts.flags.items() if count]:
        print(f"Flagged: {', '.join(flagged)}.")
    if done.model:
        print(f"b values compare across runs only under one model; this is model {done.model.id}.")
    print("Wrote " + ", ".join(str(path) for path in run.outputs if path and path.exists()))
    for warning in filter(None, (done.loss, *done.warnings)):
        print(f"warning: {warning}")


def _share(part: int, whole: int) -> str:
    """Never rounded up to all, or down to none."""
    return f"{part / whole if part in (0, whole) else min(max(part / whole, 0.001), 0.999):.1%}"
