"""`flocktrack batch`."""

import sys
from collections import Counter
from pathlib import Path
lazy import logging

from click import IntRange, argument, command, option

from flocktrack.cli import options
from flocktrack.cli.summary import EXIT_INCOMPLETE
from flocktrack.errors import FlocktrackError
lazy from flocktrack.batch import track_batch


@command()
@argument("sources", nargs=-1, required=True)
@options.output(required=True, metavar="FOLDER", help="Where the results go.")
@options.config
@options.overrides
@options.model
@option("--jobs", type=IntRange(1), metavar="N", help="Local processes. Default: one a core.")
@option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@option("--overwrite", is_flag=True, help="Do everything anew, replacing what is there.")
def batch(
    sources: tuple[str, ...],
    out: Path,
    config: Path | None,
    overrides: tuple[str, ...],
    model: Path | None,
    jobs: int | None,
    scheduler: str | None,
    overwrite: bool,
) -> None:
    """Track many recordings in parallel, under one gap and one model.

    SOURCES are videos, folders of images, tables of tracks, or folders that hold them. A config.yaml beside a
    recording is its own.
    """

    def report(line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    if scheduler:
        logging.disable(logging.ERROR)  # Dask logs tracebacks for a lost scheduler, which gets a message of its own
    try:
        done = track_batch(
            sources,
            out,
            config,
            model,
            overrides=overrides,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
            report=report,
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
        sys.exit(EXIT_INCOMPLETE)
