"""`flocktrack batch`."""

import signal
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from flocktrack.cli.options import EXIT_INCOMPLETE, ConfigFile, Overrides
from flocktrack.errors import FlocktrackError


def batch(
    sources: Annotated[list[str], Argument(help="Videos, folders of images, or folders that hold them.")],
    out: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where the results go.")],
    config: ConfigFile = None,
    overrides: Overrides = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Shape model; without it, one is trained.")] = None,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Local processes. Default: one a core.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Do everything anew, replacing what is there.")] = False,
) -> None:
    """Track many recordings in parallel, under one gap and one model."""
    from flocktrack.batch import track_batch
    from flocktrack.config import load_config

    def report(line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    settings = load_config(config, overrides or ())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        done = track_batch(
            sources, out, settings, model, jobs=jobs, scheduler=scheduler, overwrite=overwrite, report=report
        )
    except KeyboardInterrupt:
        raise FlocktrackError("interrupted. Run the same command again to go on from here.") from None
    runs = [outcome.run for outcome in done.outcomes if outcome.run]
    if not runs:
        raise FlocktrackError(f"no recording could be tracked; {done.summary} gives the reasons.")
    states, fresh = Counter(outcome.status for outcome in done.outcomes), sum(o.tracked_now for o in done.outcomes)
    print(f"Recordings: {fresh} tracked, {len(runs) - fresh} up to date, {states['failed']} skipped.")
    if done.gap:
        print(f"The gap is {done.gap:g} {runs[0].unit} in all.")
    if done.model:
        print(f"Their b values are under one model, {done.model}.")
    print(f"Wrote {done.summary}")
    losses = [f"{outcome.source}: {outcome.run.loss}" for outcome in done.outcomes if outcome.run and outcome.run.loss]
    for warning in (*losses, *done.warnings):
        print(f"warning: {warning}")
    if states["ok"] < len(done.outcomes):
        raise Exit(EXIT_INCOMPLETE)
