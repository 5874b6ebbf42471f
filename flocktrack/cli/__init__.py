"""The `flocktrack` command. Commands import what they need inside their functions, so that each starts quickly."""

import gc
import io
import os
import signal
import sys

import click

from flocktrack.cli import batch, calibrate, demo, replay, results, shapes, simulate, track
from flocktrack.errors import FlocktrackError
from flocktrack.version import __version__


@click.group(
    commands=[
        batch.batch,
        calibrate.calibrate,
        demo.demo,
        replay.replay,
        results.export,
        results.report,
        shapes.fit,
        shapes.train,
        shapes.validate,
        simulate.simulate,
        track.track,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(__version__)
def flocktrack() -> None:
    """Measure the shape of a flock from one fixed camera, live or recorded. Begin with `demo`, then `track`."""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and idle BLAS threads spin
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show must not end a run
    for number in (signal.SIGINT, signal.SIGTERM):  # either ends a command tidily, also one started in the background
        signal.signal(number, signal.default_int_handler)
    gc.set_threshold(50_000)  # at the default, importing is a tenth slower
    try:
        flocktrack(prog_name="flocktrack")
    except FlocktrackError as error:
        sys.exit(f"error: {error}")
    except OSError as error:  # such as a folder that may not be entered, or a name that is too long
        name = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {name}{error.strerror or error}. Check the name and its permissions.")
    finally:
        gc.freeze()  # so that leaving does not comb through every module for cycles
