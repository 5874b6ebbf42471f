"""`flocktrack report` and `flocktrack export`."""

from pathlib import Path

from click import Choice, argument, command, option

from flocktrack.cli import options
from flocktrack.cli.summary import finish, print_left_out
lazy from flocktrack.outputs import export as exporting
lazy from flocktrack.outputs.report import figures_folder_of, write_report


@command()
@argument("source", type=Path, metavar="OUT.csv|MODEL.json")
@options.output(required=True, metavar="REPORT.html", help="The page to write.")
@options.path("--model", metavar="MODEL.json", help="Show the run under this model, not under its own.")
@options.figures
@options.overwrite
def report(source: Path, out: Path, model: Path | None, figures: str | None, overwrite: bool) -> None:
    """Draw a run or a model on one self-contained web page."""
    losses = write_report(source, out, model, figures=figures, overwrite=overwrite)
    print(f"Wrote {out}, {figures_folder_of(out)}." if figures else f"Wrote {out}.")
    finish(losses)


@command()
@argument("source", type=Path, metavar="OUT.csv")
@option(
    "--format",
    type=Choice(["dlc", "tps"], case_sensitive=False),
    required=True,
    help="dlc for the movement package, tps for geomorph and MorphoJ.",
)
@options.output(required=True, help="The file to write.")
@option("--fps", type=float, metavar="RATE", help="Rows a second in a dlc file.  [default: the run's own]")
@options.overwrite
def export(source: Path, format: str, out: Path, fps: float | None, overwrite: bool) -> None:
    """Write a run in another program's format."""
    done = exporting.export(source, format, out, fps=fps, overwrite=overwrite)
    if done.fps:
        print(f"Wrote {out}: {done.rows} rows, of which {done.padded} pad gaps. Load it with fps={done.fps:.7g}.")
    else:
        print(f"Wrote {out}: {done.rows} outlines.")
    print_left_out(done.left_out)
    finish(done.losses)
