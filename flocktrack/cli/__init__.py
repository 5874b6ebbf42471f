"""The `flocktrack` command. Commands import what they need inside their functions, so that each starts quickly."""

import gc
import io
import os
import sys

import typer

from flocktrack.cli import batch, calibrate, demo, replay, results, shapes, simulate, track
from flocktrack.errors import FlocktrackError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Measure the shape of a flock from one fixed camera, live or recorded.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    app.command()(demo.demo)
    app.command()(track.track)
    app.command()(replay.replay)
    app.add_typer(calibrate.app, name="calibrate")
    app.command()(shapes.train)
    app.command()(shapes.fit)
    app.command()(shapes.validate)
    app.command()(results.report)
    app.command()(results.export)
    app.command()(batch.batch)
    app.command()(simulate.simulate)
    return app


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and idle BLAS threads spin
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show must not end a run
    gc.set_threshold(50_000)  # at the default, importing is a tenth slower
    try:
        build_app()()
    except FlocktrackError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    except OSError as error:  # such as a folder that may not be entered, or a name that is too long
        name = f"{error.filename}: " if error.filename else ""
        print(f"error: {name}{error.strerror or error}. Check the name and its permissions.", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # so that leaving does not comb through every module for cycles
