"""The `flocktrack` command. Commands import lazily, so that each starts quickly."""

import gc
import glob
import io
import os
import re
import signal
import sys
from pathlib import Path

import click

from flocktrack.cli import batch, calibrate, compare, demo, marker, replay, results, shapes, simulate, track
from flocktrack.errors import OUT_OF_MEMORY, FlocktrackError, is_out_of_memory
from flocktrack.version import __version__
lazy from flocktrack.sources.address import public_name


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:  # which quotes the words that it does not understand
            raise click.UsageError(_without_passwords(error.format_message()), error.ctx) from None


def _without_passwords(message: str) -> str:
    """A camera's address may have been typed where a file or a command belongs, and be quoted as one."""
    for address in (found[0] for word in sys.argv[1:] if (found := re.search(r"(?s)\w+://.*|^\w\w+:.*@.*", word))):
        for quoted in (address, repr(address)[1:-1], str(Path(address))):
            message = message.replace(quoted, public_name(address))
    return message


@click.group(
    cls=_Commands,
    commands=[
        batch.batch,
        calibrate.calibrate,
        compare.compare,
        demo.demo,
        marker.marker,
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


def _arguments() -> list[str]:
    """Windows leaves * and ~ to the program. click would also expand $ and %, which passwords hold."""
    if sys.platform != "win32":
        return sys.argv[1:]
    words = map(os.path.expanduser, sys.argv[1:])
    return [*(("://" not in word and sorted(glob.glob(word))) or [word]) for word in words]  # noqa: PTH207


def _explain(error: Exception) -> str | None:
    """The line to end with; None for a fault of our own, whose traceback is wanted."""
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    if isinstance(error, OSError):  # such as a folder that may not be entered, or a name that is too long
        name = f"{error.filename}: " if error.filename else ""
        return f"{name}{error.strerror or error}. Check the name and its permissions."
    return str(error) if isinstance(error, FlocktrackError) else None


def dispatch() -> None:
    """Run the command in sys.argv. It ends in SystemExit, with an exit code or with the line that explains an error."""
    try:
        flocktrack(_arguments(), prog_name="flocktrack", windows_expand_args=False)
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        sys.exit(_without_passwords(f"error: {message}"))


def main() -> None:
    """Set up this process for one command, and run it."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and idle BLAS threads spin
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show must not end a run
    for number in (signal.SIGINT, signal.SIGTERM):  # either ends a command tidily, also one started in the background
        signal.signal(number, signal.default_int_handler)
    gc.set_threshold(400_000)  # more objects than importing makes, which is a fifth slower at the default
    try:
        dispatch()
    finally:
        gc.freeze()  # so that leaving does not comb through every module for cycles
