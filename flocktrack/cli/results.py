"""report and export."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flocktrack.cli.options import Overwrite
from flocktrack.cli.shapes import finish, print_left_out


class Format(StrEnum):
    DLC = "dlc"
    TPS = "tps"


def report(
    source: Annotated[Path, Argument(metavar="OUT.csv|MODEL.json", help="A run or a model.")],
    out: Annotated[Path, Option("--output", "-o", metavar="REPORT.html", help="The page to write.")],
    model: Annotated[
        Path | None, Option(metavar="MODEL.json", help="Show the run under this model, not under its own.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw a run or a model on one self-contained web page."""
    from flocktrack.outputs.report import write_report

    losses = write_report(source, out, model, overwrite=overwrite)
    print(f"Wrote {out}.")
    finish(losses)


def export(
    source: Annotated[Path, Argument(metavar="OUT.csv", help="A run.")],
    format: Annotated[
        Format, Option(case_sensitive=False, help="dlc for the movement package, tps for geomorph and MorphoJ.")
    ],
    out: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")],
    fps: Annotated[
        float | None, Option(metavar="RATE", help="Rows a second in a dlc file.  [default: the run's own]")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a run in another program's format."""
    from flocktrack.outputs import export as exporting

    done = exporting.export(source, format, out, fps=fps, overwrite=overwrite)
    if done.fps:
        print(f"Wrote {out}: {done.rows} rows, of which {done.padded} pad gaps. Load it with fps={done.fps:.7g}.")
    else:
        print(f"Wrote {out}: {done.rows} outlines.")
    print_left_out(done.left_out)
    finish(done.losses)
