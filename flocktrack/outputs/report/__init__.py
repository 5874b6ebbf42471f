"""One self-contained web page about a model, a run and its model, or a comparison."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context

from flocktrack.errors import FlocktrackError
from flocktrack.outputs.report import charts
from flocktrack.outputs.report.figures import Figures, figures_folder_of
from flocktrack.outputs.report.sample import RunSample, sample_run
from flocktrack.outputs.report.sections import describe_model, describe_run
from flocktrack.outputs.report.sketches import MAX_NUMBERED
from flocktrack.shape.landmarks import ShapeFile, input_files
from flocktrack.shape.links import SHIFTS, SIGNIFICANCE
from flocktrack.shape.model import ShapeModel, TooFewShapes, model_files, own_model
from flocktrack.storage.files import StrPath, check_outputs, write_text
from flocktrack.version import __version__
lazy from flocktrack.analysis.comparison import Comparison
lazy from flocktrack.outputs.report.treatments import describe_comparison


def write_report(
    path: StrPath, out: StrPath, model: StrPath | None = None, *, figures: str | None = None, overwrite: bool = False
) -> tuple[str, ...]:
    """Report on a MODEL.json, a track CSV or a landmark file. Returns a sentence if the input is cut.

    A run is shown under `model`, or else under the model that gave its b values. With `figures`, "pdf" or "svg",
    each figure is also written to the folder OUT-figures.
    """
    path = Path(path)
    source = None if path.suffix.lower() == ".json" else ShapeFile(path)
    own_files = model_files(path, source.run) if source else []
    _check_page(out, [*input_files(path), model, *own_files], overwrite)
    shown: ShapeModel | None
    if source:
        sample, shown, note = _sample_under(source, ShapeModel.load(model) if model else own_model(path, source.run))
    else:
        sample, shown, note = None, ShapeModel.load(path), ""
    with rc_context(charts.STYLE):
        drawn = Figures()
        run = describe_run(sample, shown, drawn) if sample and sample.file.is_track else None
        _write_page(out, shown, drawn, figures, overwrite, title=path.name, note=note, run=run)
    return (source.loss,) if source and source.loss else ()


def write_comparison(done: Comparison, out: StrPath, *, figures: str | None = None, overwrite: bool = False) -> None:
    """The page for what `compare` returned. `figures` is as in `write_report`."""
    _check_page(out, [], overwrite)
    with rc_context(charts.STYLE):
        drawn = Figures()
        comparison = describe_comparison(done, drawn)
        _write_page(out, done.model, drawn, figures, overwrite, title=f"Comparison by {done.by}", comparison=comparison)


def _check_page(out: StrPath, inputs: list[StrPath | None], overwrite: bool) -> None:
    check_outputs([out], inputs, overwrite)
    if Path(out).suffix.lower() not in (".html", ".htm", ""):
        raise FlocktrackError(
            f"{out}: the report is a web page. End its name in .html; --figures also writes each figure as PDF or SVG."
        )


def _write_page(
    out: StrPath, model: ShapeModel | None, drawn: Figures, kind: str | None, overwrite: bool, **parts: object
) -> None:
    pages = Environment(
        loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = pages.get_template("page.html").render(
        dict.fromkeys(["note", "run", "comparison"]) | parts,
        model=describe_model(model, drawn) if model else None,
        shifts=SHIFTS,
        significance=SIGNIFICANCE,
        max_numbered=MAX_NUMBERED,
        version=__version__,
    )
    if kind:
        drawn.save(figures_folder_of(out), kind, overwrite)
    write_text(out, page)


def _sample_under(source: ShapeFile, model: ShapeModel | None) -> tuple[RunSample, ShapeModel | None, str]:
    """A run with the flags that `model` gives it, that model or a stand-in for a missing one, and a note on that."""
    note = ""
    if model is None:
        model, note = _stand_in(sample := sample_run(source))
        if model is None:
            return sample, None, note
    model.check(source.landmarks, source.convention, str(source.path))
    named = source.run.model if source.run else None
    if named and named.id == model.id:
        return sample_run(source), model, note
    if named and not note:
        note = f"The file's own b values are those of model {named.id}. All on this page are under model {model.id}."
    return sample_run(source, model), model, note


def _stand_in(sample: RunSample) -> tuple[ShapeModel | None, str]:
    file = sample.file
    try:
        model = ShapeModel.train(sample.points[sample.sound], convention=file.convention, trained_on=[file.path])
    except TooFewShapes as error:
        return None, f"There is no shape model. {error}"
    return model, (
        "No model of this file was found, so one was trained on it for this page. Its b values may differ from any "
        "in the file; pass --model to choose another."
    )
