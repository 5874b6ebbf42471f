"""`flocktrack replay`."""

import sys
from pathlib import Path

from click import argument, command

from flocktrack.cli import options
from flocktrack.cli.browser import serve_until_interrupted
lazy from flocktrack.viewer.replay import Replay


@command()
@argument("table", type=Path, metavar="OUT.csv")
@options.path(
    "--video", multiple=True, help="The footage, if it has moved or the run is from a table; once for each chapter."
)
@options.host
@options.port
def replay(table: Path, video: tuple[Path, ...], host: str, port: int) -> None:
    """Step through a finished run in the browser.

    OUT.csv is a track, with its run file beside it.
    """
    with Replay(table, video, host, port) as page:
        if page.note:
            print(page.note, file=sys.stderr)
        serve_until_interrupted(page.url, "Replay")
