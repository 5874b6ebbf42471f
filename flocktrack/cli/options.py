"""Options that several commands share."""

from functools import partial
from pathlib import Path

from click import Choice, IntRange, option

path = partial(option, type=Path, metavar="FILE")
output = partial(path, "--output", "-o", "out")
config = path("--config", "-c", help="Settings file (YAML).")
model = path("--model", help="Shape model; without it, one is trained.")
overrides = option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change one setting, as in flock.gap=1.5."
)
figures = option(
    "--figures",
    type=Choice(["pdf", "svg"], case_sensitive=False),
    help="Also write each figure in this format, to the folder REPORT-figures.",
)
overwrite = option("--overwrite", is_flag=True, help="Replace existing outputs.")
view = option("--view", is_flag=True, help="Watch in the browser; a recording then plays at its own pace.")
host = option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Where the page listens; 0.0.0.0 lets other devices in, by the printed link.  [default: this machine only]",
)
port = option("--port", type=IntRange(0, 65535), default=0, metavar="N", help="By default 8750, or a free one.")
