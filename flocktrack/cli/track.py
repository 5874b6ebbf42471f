"""`flocktrack track`."""

import signal
import sys
from datetime import datetime
from pathlib import Path
from time import monotonic

from click import UsageError, argument, command, option

from flocktrack.cli import options
from flocktrack.cli.browser import viewer_for
from flocktrack.cli.summary import EXIT_INCOMPLETE, summarise
from flocktrack.errors import FlocktrackError
lazy from flocktrack.cli.progress import progress_bars
lazy from flocktrack.outputs.alerts import Alerts
lazy from flocktrack.outputs.recording import Recorder
lazy from flocktrack.outputs.udp import UdpSender
lazy from flocktrack.run import NO_PICTURES, Listener, Run
lazy from flocktrack.settings.config import load_config
lazy from flocktrack.sources import LiveSource
lazy from flocktrack.sources.tracks import open_input, table_paths
lazy from flocktrack.storage.files import check_outputs
lazy from flocktrack.storage.runfile import RunFile
lazy from flocktrack.tracker import Tracker


@command()
@argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@options.config
@options.overrides
@options.model
@options.output(metavar="OUT.csv", help="Default: the source's name.")
@options.overwrite
@option("--start", type=float, metavar="S", help="Begin at this time, in seconds.")
@option("--end", type=float, metavar="S", help="Stop at this time, also when live.")
@options.path("--overlay", metavar="OUT.mp4", help="Write a video with the track drawn on.")
@options.path("--bodies", metavar="FILE.csv", help="Write a row for each animal and herder in each frame.")
@options.path("--record", help="Keep a live camera's footage (.mkv or .mp4).")
@option("--udp", metavar="HOST:PORT", help="Send each row as a JSON datagram; a recording then keeps its own pace.")
@option("--udp-columns", metavar="NAME,PATTERN*", help="Send only these columns, and unix_time_s.")
@options.view
@options.host
@options.port
def track(
    sources: tuple[str, ...],
    config: Path | None,
    overrides: tuple[str, ...],
    model: Path | None,
    out: Path | None,
    overwrite: bool,
    start: float | None,
    end: float | None,
    overlay: Path | None,
    bodies: Path | None,
    record: Path | None,
    udp: str | None,
    udp_columns: str | None,
    view: bool,
    host: str,
    port: int,
) -> None:
    """Measure the flock in every frame and write a CSV.

    SOURCE is a video, a folder of images, a camera index or a stream URL; or a table of tracks, or a folder with one
    table an animal. Several files are the parts of one recording, in order; for separate recordings, use `batch`.
    """
    if udp_columns is not None and not udp:
        raise UsageError("--udp-columns needs --udp HOST:PORT.")
    began, settings = monotonic(), load_config(config, overrides)
    if (view or record) and table_paths(sources):
        raise FlocktrackError(f"{'--view' if view else '--record'}: {NO_PICTURES}")
    with open_input(sources, settings, start=start, end=end) as frames:
        name = f"live-{datetime.now():%Y%m%d-%H%M%S}" if frames.live else Path(frames.name).stem
        table = out or Path(f"{name}.csv")
        if not out and table.resolve() in map(Path.resolve, frames.files):
            table = Path(f"{name}-flock.csv")
        run = Run(frames, table, settings, model, overwrite=overwrite, overlay=overlay, recording=record, bodies=bodies)
        check_outputs(run.outputs, [config], overwrite)
        listeners: list[Listener] = []
        if udp:
            counts = settings.outline.landmarks, run.modes, run.extended, run.forecast
            listeners.append(UdpSender(udp, *counts, chosen=udp_columns, paced=not frames.live))
        if record:
            listeners.append(Recorder(record, frames))
        if view:
            listeners.append(viewer_for(run, host, port))
        done = execute(run, listeners)
    summarise(run, done, monotonic() - began)
    if done.loss:
        sys.exit(EXIT_INCOMPLETE)


def execute(run: Run, listeners: list[Listener]) -> RunFile:
    """Carry out `run` with progress and warnings on the terminal, and return its run file.

    Ctrl-C or SIGTERM is how a live run ends; it interrupts a recording.
    """
    if isinstance(camera := run.source, LiveSource):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: camera.stop())
        assert isinstance(run.tracker, Tracker)
        listeners = [*listeners, Alerts(run.tracker, printed=True)]
    try:
        return run.execute([*listeners, *progress_bars(run.source.duration_s)])
    except KeyboardInterrupt:
        kept = f" The rows so far are in {run.table}." if run.began_writing and run.table.exists() else ""
        raise FlocktrackError(f"interrupted.{kept}") from None
