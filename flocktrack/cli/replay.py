"""flocktrack replay"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flocktrack.cli.browser import Host, Port, serve_until_interrupted


def replay(
    table: Annotated[Path, Argument(metavar="OUT.csv", help="A track, with its run file beside it.")],
    video: Annotated[Path | None, Option(metavar="FILE", help="The footage, if it has moved.")] = None,
    host: Host = "127.0.0.1",
    port: Port = 0,
) -> None:
    """Step through a finished run in the browser."""
    from flocktrack.viewer.replay import Replay

    with Replay(table, video, host, port) as page:
        if page.note:
            print(page.note, file=sys.stderr)
        serve_until_interrupted(page.url, "Replay")
