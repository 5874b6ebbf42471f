"""The figures and tables of a comparison."""

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from flocktrack.analysis.comparison import LEVEL, Comparison, MeasureTest
from flocktrack.outputs.compared import describe_design, describe_shape, effect_cells, title_of
from flocktrack.outputs.report import charts
from flocktrack.outputs.report.figures import Figures
from flocktrack.records.arrays import Array
from flocktrack.shape.training import causes

COLOURS = (charts.FLOCK, charts.ROBOT, "#5b4fa3", "#b8336a", "#7a8b1f", "#2f7fd1", "#8a5a2b", "#555555")
_DASHES = ("-", "--", ":")  # for when the colours run out
_PANEL = 2.4  # inches


def describe_comparison(done: Comparison, figures: Figures) -> dict[str, Any]:
    def family(name: str, tests: dict[str, MeasureTest]) -> dict[str, Any] | None:
        rows = [
            (title_of(column, done.model, done.unit), test, [(each, *effect_cells(each)) for each in test.contrasts])
            for column, test in tests.items()
        ]
        return {"rows": rows, "chart": figures.chart(name, _dots(done, tests))} if tests else None

    return {
        "done": done,
        "level": LEVEL,
        "design": describe_design(done),
        "verdict": describe_shape(done),
        "left_out": causes(done.left_out),
        "outlines": figures.chart("mean-outlines", _outlines(done)),
        "modes": family("modes-by-treatment", done.shape.modes),
        "measures": family("measures-by-treatment", done.measures),
    }


def _colour(kind: int) -> str:
    return COLOURS[kind % len(COLOURS)]


def _column(done: Comparison, name: str) -> Array:
    return np.array([trial.means[name] for trial in done.trials], float)


def _kinds(done: Comparison) -> Array:
    """Each trial's treatment, by its place among them."""
    return np.array([[*done.treatments].index(trial.treatment) for trial in done.trials])


def _grid(panels: int, across: int, height: float, **shared: Any) -> tuple[Figure, Array]:
    across = min(panels, across)
    down = -(-panels // across)
    figure = Figure((charts.PAGE_WIDTH, down * height), layout="constrained")
    axes = figure.subplots(down, across, squeeze=False, **shared).ravel()
    for spare in axes[panels:]:
        spare.remove()
    return figure, axes[:panels]


def _outlines(done: Comparison) -> Figure:
    """Each treatment's mean outline over those of its trials, and then all the means together."""
    model, kinds = done.model, _kinds(done)
    names = [f"b{i + 1}" for i in range(len(model.modes))]
    trials = model.instance(np.column_stack([_column(done, name) for name in names]), None)
    figure, panels = _grid(len(done.treatments) + 1, 4, _PANEL, sharex=True, sharey=True)
    for kind, (axes, (treatment, count)) in enumerate(zip(panels, done.treatments.items(), strict=False)):
        tests = done.shape.modes
        mean = model.instance([tests[name].means[treatment] if name in tests else 0 for name in names], None)
        style: Any = {"fill": False, "color": _colour(kind), "linestyle": _DASHES[kind // len(COLOURS)]}
        for outline in trials[kinds == kind]:
            axes.fill(*outline.T, linewidth=0.6, alpha=0.45, **style)
        for panel in (axes, panels[-1]):
            panel.fill(*mean.T, linewidth=2, **style)
            panel.plot(*mean[0], "o", color=charts.INK, markersize=4)
        axes.set_title(f"{fill(treatment, 28)}\nn = {count}", color=_colour(kind))
    panels[-1].set_title(f"mean shape\np = {done.shape.p:.2g}")
    for axes in panels:
        axes.set_aspect("equal")
        axes.set_axis_off()
    panels[0].yaxis.set_inverted(bool(model.convention and model.convention.handedness == "left"))
    return figure


def _dots(done: Comparison, tests: dict[str, MeasureTest]) -> Figure:
    """A panel for each measure, with a dot for each trial and a bar at each treatment's mean."""
    kinds, count = _kinds(done), len(done.treatments)
    flocks = np.array([trial.flock or "" for trial in done.trials])
    places = kinds.astype(float)
    for kind in range(count):
        places[kinds == kind] += np.linspace(-0.25, 0.25, (kinds == kind).sum() + 2)[1:-1]
    across = 5 if count == 2 else 4 if count == 3 else 3 if count < 6 else 2
    labels = [fill(name, 16, max_lines=2, placeholder="\N{HORIZONTAL ELLIPSIS}") for name in done.treatments]
    crowded = count * max(map(len, labels)) > 80 / across  # the characters that fit across a panel
    figure, panels = _grid(len(tests), across, _PANEL + 0.8 * crowded)
    for axes, (name, test) in zip(panels, tests.items(), strict=True):
        values = _column(done, name)
        for flock in dict.fromkeys(flocks) if done.design == "paired" else ():
            own = np.flatnonzero(flocks == flock)
            own = own[places[own].argsort()]
            axes.plot(places[own], values[own], color=charts.FAINT, linewidth=0.6, zorder=1)
        axes.scatter(places, values, 16, [*map(_colour, kinds)], linewidths=0, zorder=3)
        for kind, treatment in enumerate(done.treatments):
            if treatment in test.means:
                axes.hlines(test.means[treatment], kind - 0.32, kind + 0.32, charts.INK, linewidth=1.4)
        axes.set(ylabel=title_of(name, done.model, done.unit), xlim=(-0.55, count - 0.45))
        axes.set_title(f"p = {test.p:.2g}\nadjusted {test.p_adjusted:.2g}", fontsize=9)
        axes.set_xticks(range(count), labels, rotation=90 * crowded)
        axes.locator_params("y", nbins=4)
    return figure
