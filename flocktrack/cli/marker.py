"""`flocktrack marker`."""

from pathlib import Path

from click import FloatRange, IntRange, argument, command, option

from flocktrack.cli import options
lazy from flocktrack.outputs.tag_sheet import write_tag
lazy from flocktrack.storage.files import check_outputs


@command()
@argument("number", type=IntRange(0, 49), default=0, metavar="[ID]")
@options.output(metavar="TAG.pdf", help="A .pdf, .svg or .png; marker-ID.pdf by default.")
@option("--size", type=FloatRange(1, 300), default=14, metavar="CM", help="The black square's side; 14 fits A4.")
@options.overwrite
def marker(number: int, out: Path | None, size: float, overwrite: bool) -> None:
    """Write the robot's tag, for printing. ID is 0 to 49."""
    out = out or Path(f"marker-{number}.pdf")
    check_outputs([out], [], overwrite)
    write_tag(number, size, out)
    print(f"Wrote {out}. Fix it level on top of the robot, with the arrow forward and the white margin kept.")
    print(f"Then track with --set robot.marker={number}")
