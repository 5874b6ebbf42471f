"""The robot's tag as a page to print."""

from pathlib import Path

lazy from matplotlib.figure import Figure
lazy from matplotlib.patches import Rectangle

from flocktrack.errors import FlocktrackError
from flocktrack.robot.tags import CELLS, pattern
from flocktrack.storage.files import replacing

FORMATS = (".pdf", ".svg", ".png")
_CM_PER_INCH = 2.54
_PNG_CELL = 100  # pixels


def write_tag(marker: int, side_cm: float, path: Path) -> None:
    """Write the robot's tag as a sheet for printing.

    The black square is `side_cm` across. It has a white margin of one cell, and its name above the forward edge.
    """
    if (suffix := path.suffix.lower()) not in FORMATS:
        raise FlocktrackError(f"{path}: a tag is written as {', '.join(FORMATS)}. Give a name with such an ending.")
    cell = side_cm / CELLS / _CM_PER_INCH
    figure = Figure(((CELLS + 2) * cell, (CELLS + 2) * cell))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-1, CELLS + 1), ylim=(CELLS + 1, -1))
    axes.set_axis_off()
    for row, column in zip(*(pattern(marker) == 0).nonzero(), strict=True):
        # A hair of outline closes the seams that viewers show between neighbouring cells.
        axes.add_patch(Rectangle((column, row), 1, 1, color="black", linewidth=0.1 * cell))
    axes.text(
        CELLS / 2,
        -0.8,
        f"\N{UPWARDS ARROW} forward    robot.marker: {marker}",
        ha="center",
        va="center",
        size=12 * cell,
        color="0.5",
    )
    with replacing(path) as scratch:
        figure.savefig(scratch, format=suffix[1:], dpi=_PNG_CELL / cell)
