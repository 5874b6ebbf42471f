"""A page's figures, which can also be written as files for a paper."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path

from matplotlib.figure import Figure

from flocktrack.errors import FlocktrackError
from flocktrack.outputs.report import charts
from flocktrack.outputs.report.sketches import Sketch
from flocktrack.storage.files import StrPath, check_outputs, replacing, writing

KINDS = ("pdf", "svg")
# Every figure that any page may have. Other files in a folder of figures are the user's own.
NAMES = (
    *("trajectories", "outlines", "over-time", "against-robot"),
    *("mean-shape", "variance", "modes", "extended-modes", "entropy"),
    *("mean-outlines", "modes-by-treatment", "measures-by-treatment"),
)


def figures_folder_of(page: StrPath) -> Path:
    return Path(page).with_name(f"{Path(page).stem}-figures")


class Figures:
    """Notes each figure on its way into the page, so that none can be missing from the files."""

    def __init__(self) -> None:
        self._makers: dict[str, Callable[[], Figure]] = {}

    def chart(self, name: str, figure: Figure) -> str:
        """The figure as an SVG element."""
        self._makers[name], text = lambda: figure, StringIO()
        with _any_glyphs():
            figure.savefig(
                text, format="svg", transparent=True, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
            )
        return "<svg" + text.getvalue().partition("<svg")[2]

    def sketches(self, name: str, rows: list[list[Sketch]], titles: list[str] | None = None) -> list[list[Sketch]]:
        """The same rows, which the page draws itself."""
        if rows:
            self._makers[name] = lambda: charts.sketches(rows, titles)
        return rows

    def save(self, folder: Path, kind: str, overwrite: bool) -> None:
        """Write each figure as NAME.`kind`, and remove those of that kind that only an earlier page had."""
        if kind not in KINDS:
            raise FlocktrackError(f"`figures` must be {' or '.join(KINDS)}, not {kind!r}.")
        with writing(folder):
            folder.mkdir(exist_ok=True)
        files = {name: folder / f"{name}.{kind}" for name in NAMES}
        check_outputs(files.values(), [], overwrite)
        for name, make in self._makers.items():
            with replacing(files.pop(name)) as scratch, _any_glyphs():
                undated = {"CreationDate" if kind == "pdf" else "Date": None}
                make().savefig(scratch, format=kind, metadata=undated, bbox_inches="tight")
        for stale in files.values():
            with writing(stale):
                stale.unlink(missing_ok=True)


@contextmanager
def _any_glyphs() -> Iterator[None]:
    """Text stays text in SVG, and the reader's fonts have the glyphs that ours lack."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        yield
