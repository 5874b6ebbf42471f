"""`flocktrack compare`."""

from pathlib import Path

from click import UsageError, argument, command, option

from flocktrack.cli import options
from flocktrack.cli.summary import finish, print_left_out
lazy from flocktrack.analysis import comparison
lazy from flocktrack.analysis.comparison import Comparison
lazy from flocktrack.outputs import compared
lazy from flocktrack.outputs.compared import describe_design, describe_shape, effect_cells, title_of
lazy from flocktrack.outputs.report import figures_folder_of, write_comparison
lazy from flocktrack.shape.landmarks import input_files
lazy from flocktrack.storage.files import check_outputs


@command()
@argument("runs", nargs=-1, required=True, type=Path)
@options.path("--trials", required=True, metavar="TRIALS.csv", help="A row for each run, named in the column `run`.")
@option("--by", required=True, metavar="COLUMN", help="The column that names the treatment.")
@option("--flock", metavar="COLUMN", help="The column that names the flock.  [default: `flock`, if there is one]")
@options.model
@options.output(metavar="REPORT.html", help="Also write a page with the figures.")
@options.figures
@options.path("--table", metavar="MEANS.csv", help="Also write a table with a row for each trial.")
@option("--json", is_flag=True, help="Print the result as JSON.")
@options.overwrite
def compare(
    runs: tuple[Path, ...],
    trials: Path,
    by: str,
    flock: str | None,
    model: Path | None,
    out: Path | None,
    figures: str | None,
    table: Path | None,
    json: bool,
    overwrite: bool,
) -> None:
    """Test whether treatments differ in shape and the usual measures.

    RUNS are track CSVs, one for each trial.
    """
    if figures and not out:
        raise UsageError("--figures go beside the page. Name that with -o REPORT.html.")
    check_outputs([out, table], [*input_files(runs), trials, model], overwrite)
    done = comparison.compare(runs, trials, by, flock=flock, model=model)
    written = [out, table]
    if out:
        write_comparison(done, out, figures=figures, overwrite=overwrite)
        written.append(figures_folder_of(out) if figures else None)
    if table:
        compared.write_trials(done, table)
    if json:
        print(compared.as_json(done))
    else:
        _print_tests(done)
        if any(written):
            print(f"Wrote {', '.join(str(path) for path in written if path)}.")
    finish(done.losses, done.warnings)


def _print_tests(done: Comparison) -> None:
    print(describe_design(done))
    print_left_out(done.left_out)
    for heading, tests in (("mode", done.shape.modes), ("measure", done.measures)):
        rows = [(heading, "p", "adjusted", "contrast", "difference [95%]", "Hedges' g [95%]")]
        for name, test in tests.items():
            first = title_of(name, done.model, done.unit), f"{test.p:.2g}", f"{test.p_adjusted:.2g}"
            for contrast in test.contrasts:
                rows.append((*first, f"{contrast.treatment} - {contrast.against}", *effect_cells(contrast)))
                first = "", "", ""
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        if tests:
            print("", *("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows), sep="\n")
    print(f"\n{describe_shape(done)} All runs were measured by model {done.model.id}.")
