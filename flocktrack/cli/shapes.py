"""`flocktrack train`, `flocktrack fit` and `flocktrack validate`."""

from collections.abc import Sequence
from pathlib import Path

from click import IntRange, UsageError, argument, command, option
lazy import msgspec

from flocktrack.cli import options
from flocktrack.cli.summary import finish, print_left_out
lazy from flocktrack.analysis import validation
lazy from flocktrack.analysis.forecasts import ForecastErrors
lazy from flocktrack.outputs.fitted import fit_to_csv
lazy from flocktrack.shape import training
lazy from flocktrack.shape.extension import Extension
lazy from flocktrack.shape.landmarks import input_files
lazy from flocktrack.shape.model import ShapeModel
lazy from flocktrack.storage.files import check_outputs

shapes_argument = argument("shapes", nargs=-1, required=True, type=Path)
modes_option = option("--modes", type=IntRange(1), metavar="N", help="Number of modes; 8 by default.")


@command()
@shapes_argument
@options.output(required=True, metavar="MODEL.json", help="The model to write.")
@modes_option
@option("--variance", type=float, metavar="SHARE", help="Keep enough modes to hold this share, such as 0.95.")
@option(
    "--symmetric/--no-symmetric",
    default=None,
    help="Also learn from each outline mirrored and numbered from the other end.  [default: for runs only]",
)
@option("--mirror", is_flag=True, help="Add mirror images alone; also to the extended model.")
@option("--extended", is_flag=True, help="Also relate shape to motion and the robot.")
@option("--forecast", type=float, metavar="SECONDS", help="Also learn where the flock will be this much later.")
@options.overwrite
def train(
    shapes: tuple[Path, ...],
    out: Path,
    modes: int | None,
    variance: float | None,
    symmetric: bool | None,
    mirror: bool,
    extended: bool,
    forecast: float | None,
    overwrite: bool,
) -> None:
    """Train one shape model on runs or landmark files.

    SHAPES are track CSVs, or landmark files: CSV, TPS or .pts.
    """
    if modes is not None and variance is not None:
        raise UsageError("Give --modes or --variance, not both.")
    check_outputs([out], input_files(shapes), overwrite)
    done = training.train(
        shapes, modes=modes, variance=variance, mirror=mirror, extended=extended, symmetric=symmetric, forecast=forecast
    )
    model = done.model
    model.save(out)
    copies = ", from both ends and in a mirror" if model.meanings else ", and their mirror images" * mirror
    print(f"Trained on {done.used} shapes of {model.landmarks} landmarks{copies}.")
    print_left_out(done.left_out)
    if modes and len(model.modes) < modes:
        print(f"They vary in only {len(model.modes)} modes.")
    _print_modes("b", model, [f"  {each.name:<8} {each.symmetry}" for each in model.meanings])
    if model.extension:
        _print_extension(model.extension, model.shapes)
    if model.forecast:
        print(f"\nLearnt a forecast of {forecast:g} s from {model.forecast.rows} rows; `validate --forecast` tries it.")
    print(f"\nWrote {out} (model {model.id}).")
    finish(done.losses, done.warnings)


@command()
@shapes_argument
@options.path("--model", required=True, metavar="MODEL.json", help="The model to apply.")
@options.output(required=True, metavar="OUT.csv", help="The table to write.")
@options.overwrite
def fit(shapes: tuple[Path, ...], model: Path, out: Path, overwrite: bool) -> None:
    """Apply a model to runs or landmark files, without the video.

    SHAPES are track CSVs, or landmark files: CSV, TPS or .pts.
    """
    done = fit_to_csv(shapes, model, out, overwrite=overwrite)
    print(f"Fitted {done.fitted} shapes, of which {done.implausible} are implausible under this model.")
    if done.rows > done.fitted:
        print(f"{done.rows - done.fitted} rows have missing landmarks, and their fit is left empty.")
    print(f"Wrote {out}.")
    finish(done.losses)


@command()
@shapes_argument
@modes_option
@option("--folds", type=IntRange(2), metavar="K", help="Up to 10 by default; one for each shape is leave-one-out.")
@option("--threshold", type=float, metavar="SHARE", help="Error allowed for the worst shapes; 0.1 by default.")
@option("--forecast", type=float, metavar="SECONDS", help="Also try a forecast of this much later.")
@option("--json", is_flag=True, help="Print the result as JSON.")
def validate(
    shapes: tuple[Path, ...],
    modes: int | None,
    folds: int | None,
    threshold: float | None,
    forecast: float | None,
    json: bool,
) -> None:
    """Check that a model fits shapes that it has not seen.

    SHAPES are track CSVs, or landmark files: CSV, TPS or .pts.
    """
    threshold = validation.THRESHOLD if threshold is None else threshold
    done = validation.validate(shapes, modes=modes, folds=folds, threshold=threshold, forecast=forecast)
    if json:
        print(msgspec.json.format(msgspec.json.encode(done)).decode())
    else:
        print(f"{done.shapes} shapes in {done.folds} folds of {done.fold_kind}. Errors are shares of a shape's size.")
        print_left_out(done.left_out)
        for title, table in (("modes", done.per_modes), ("landmark", done.per_landmark)):
            print(f"\n{title:>8} {'mean':>8} {'worst':>8}")
            for number, errors in table.items():
                print(f"{number:8} {errors.mean_error:8.2%} {errors.max_error:8.2%}")
        print("\nWorst shapes:")
        for misfit in done.worst_shapes:
            print(f"{misfit.error:8.2%}  {misfit.file}, {misfit.shape}")
        print(f"\nWith {done.modes} modes the mean error is {done.mean_error:.2%}, and the worst {done.max_error:.2%}.")
        print(done.verdict)
        if done.forecast:
            _print_forecast(done.forecast)
    finish(done.losses, done.warnings)


def _print_forecast(tried: ForecastErrors) -> None:
    print(f"\nMean errors {tried.seconds:g} s ahead, in {tried.rows} rows left out as {tried.fold_kind}:")
    print(f"{'':<18} {'centre':>8} {'b':>8}")
    print(f"{'forecast':<18} {tried.error:8.3g} {tried.shape_error:8.3g}")
    print(f"{'constant velocity':<18} {tried.constant_velocity:8.3g}")
    print(f"{'standing still':<18} {tried.standing_still:8.3g} {tried.shape_unchanged:8.3g}")
    print(f"The radius, {tried.radius:.3g} on average, held the truth in {tried.coverage:.1%} of them.")


def _print_modes(letter: str, model: ShapeModel | Extension, notes: Sequence[str] = ()) -> None:
    print(f"\n{'mode':>5} {'variance':>11} {'share':>8} {'cumulative':>11}")
    for i, (variance, share, total) in enumerate(
        zip(model.variances, model.shares, model.shares.cumsum(), strict=True)
    ):
        print(f"{f'{letter}{i + 1}':>5} {variance:11.3e} {share:8.2%} {total:11.2%}{notes[i] if notes else ''}")


def _print_extension(extension: Extension, shapes: int) -> None:
    herded = any(quantity.name.startswith("robot") for quantity in extension.quantities)
    terms = "motion and the robot" if herded else "motion alone, as there is no robot"
    print(f"\nExtended with {terms}: known for {extension.frames} of {shapes} shapes.")
    _print_modes("e", extension)
    print(f"\n{'quantity':<16} {'scale':>10} {'p':>6}  time-shift test")
    for quantity in extension.quantities:
        print(f"{quantity.name:<16} {quantity.scale:10.3e} {quantity.link.p:6.3f}  {quantity.link}")
