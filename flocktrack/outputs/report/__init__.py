"""One self-contained web page about a model, or about a run and its model."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context

from flocktrack.errors import FlocktrackError
from flocktrack.outputs.report import charts
from flocktrack.outputs.report.sample import RunSample, sample_run
from flocktrack.outputs.report.sections import describe_model, describe_run
from flocktrack.shape.landmarks import ShapeFile, input_files
from flocktrack.shape.links import SHIFTS, SIGNIFICANCE
from flocktrack.shape.model import ShapeModel, TooFewShapes
from flocktrack.storage.files import StrPath, check_outputs, write_text
from flocktrack.storage.runfile import model_file_of
from flocktrack.version import __version__


def write_report(
    path: StrPath, out: StrPath, model: StrPath | None = None, *, overwrite: bool = False
) -> tuple[str, ...]:
    """Report on a MODEL.json, a track CSV or a landmark file. Returns a sentence if the input is cut.

    A run is shown under `model`, or else under the model that gave its b values.
    """
    path = Path(path)
    source = None if path.suffix.lower() == ".json" else ShapeFile(path)
    own_files = _model_files(source) if source else []
    check_outputs([out], [*input_files(path), model, *own_files], overwrite)
    if Path(out).suffix.lower() not in (".html", ".htm", ""):
        raise FlocktrackError(f"{out}: the report is a web page. End its name in .html; a browser can print it as PDF.")
    shown: ShapeModel | None
    if source:
        given = ShapeModel.load(model) if model else _own_model(source, own_files)
        if given:
            given.check(source.landmarks, source.convention, str(path))
        sample = sample_run(source)
        shown, note = (given, "") if given else _stand_in(sample)
    else:
        sample, shown, note = None, ShapeModel.load(path), ""
    pages = Environment(
        loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    with rc_context(charts.STYLE):
        page = pages.get_template("page.html").render(
            title=path.name,
            note=note,
            run=describe_run(sample, shown) if sample and sample.file.is_track else None,
            model=describe_model(shown) if shown else None,
            shifts=SHIFTS,
            significance=SIGNIFICANCE,
            version=__version__,
        )
    write_text(out, page)
    return (source.loss,) if source and source.loss else ()


def _model_files(source: ShapeFile) -> list[Path]:
    """Where a run's model may be. Folders get moved, so the run's own folder is searched too."""
    places = [model_file_of(source.path)]
    if source.run and source.run.model and source.run.model.file:
        places += [source.path.parent / name for name in (source.run.model.file, Path(source.run.model.file).name)]
    return [place for place in places if place.is_file()]


def _own_model(source: ShapeFile, places: list[Path]) -> ShapeModel | None:
    named = source.run.model if source.run else None
    return next((model for model in map(ShapeModel.load, places) if not named or model.id == named.id), None)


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
