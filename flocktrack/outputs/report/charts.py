"""The charts with axes, each as SVG text."""

import warnings
from io import StringIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon
from matplotlib.ticker import MaxNLocator

from flocktrack.outputs.report.sample import RunSample
from flocktrack.records.arrays import Array
from flocktrack.settings.config import Arena
from flocktrack.shape.extension import Quantity

FLOCK, ROBOT, FAINT, INK = "#13787c", "#d9631e", "#aab4b8", "#33424a"
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "flocktrack",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 9),
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
}
_PAGE = 10.0  # inches
_BINS = 400
_DOTS = 1500


def _figure(width: float, height: float, rows: int = 1, columns: int = 1, left: float = 0.75) -> tuple[Figure, Array]:
    # Margins are fixed, since a layout engine would draw everything twice.
    figure = Figure((width, height))
    margins = {"left": left / width, "right": 1 - 0.15 / width, "bottom": 0.5 / height, "top": 1 - 0.15 / height}
    spaces = {"wspace": 0.3, "hspace": 0.2}
    axes = figure.subplots(rows, columns, squeeze=False, gridspec_kw=margins | spaces).ravel()
    for panel in axes:
        panel.locator_params(nbins=5)
    return figure, axes


def _svg(figure: Figure) -> str:
    text = StringIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the browser has the glyphs that we lack
        figure.savefig(
            text, format="svg", transparent=True, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    return "<svg" + text.getvalue().partition("<svg")[2]


def variance(shares: Array) -> str:
    figure, (axes,) = _figure(4.2, 2.9, left=0.6)
    modes = np.arange(1, len(shares) + 1)
    axes.stairs(100 * shares, np.r_[0, modes] + 0.5, fill=True, color=FLOCK, alpha=0.35, label="each mode")
    axes.plot(modes, 100 * shares.cumsum(), "o-", color=FLOCK, markersize=3, clip_on=False, label="cumulative")
    axes.set(xlabel="mode", ylabel="share of variance (%)", ylim=(0, 100))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(loc="center right")
    return _svg(figure)


def entropy(quantities: tuple[Quantity, ...], units: list[str]) -> str:
    figure, panels = _figure(_PAGE, 2.4, columns=max(len(quantities), 2))
    for axes, quantity, unit in zip(panels, quantities, units, strict=False):
        scales, bits = np.array(quantity.entropy).reshape(-1, 2).T
        axes.plot(np.log10(scales), bits, color=FLOCK)
        axes.axvline(np.log10(quantity.scale), color=ROBOT, linestyle="--")
        axes.set_xlabel(f"{quantity.name.replace('_', ' ')}: log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} scale ({unit})")
    panels[0].set_ylabel("entropy (bits)")
    panels[-1].set_visible(len(quantities) > 1)
    return _svg(figure)


def trajectories(sample: RunSample, arena: Arena | None, unit: str, y_down: bool) -> str:
    figure, (axes,) = _figure(5.6, 4.9, left=0.95)
    if arena and arena.polygon:
        axes.add_patch(Polygon(arena.polygon, fill=False, color=FAINT, label="arena"))
    elif arena and arena.centre and arena.radius:
        axes.add_patch(Circle(arena.centre, arena.radius, fill=False, color=FAINT, label="arena"))
    # Lines between frames that lie seconds apart would show paths that nobody took.
    sparse = sample.stride > 1 and np.ptp(sample.time) > len(sample.time)
    style: Any = {"linestyle": "", "marker": ".", "markersize": 2, "alpha": 0.4} if sparse else {"alpha": 0.85}
    for name, track, colour in (("robot", sample.motion[:, 4:], ROBOT), ("flock", sample.motion[:, :2], FLOCK)):
        if len(seen := track[np.isfinite(track).all(1)]):
            axes.plot(
                *(_thinned(seen) if sparse else _broken(track, sample.jumps)).T, color=colour, label=name, **style
            )
            axes.plot(*seen[0], "o", color=colour, markerfacecolor="white")
    axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    axes.set_aspect("equal", "datalim")
    axes.yaxis.set_inverted(y_down)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper right")
    return _svg(figure)


def over_time(sample: RunSample, b: Array, deviations: Array) -> str:
    figure, panels = _figure(_PAGE, 0.65 + 0.9 * b.shape[1], rows=b.shape[1])
    unit, seconds = (
        ("h", 3600) if np.ptp(sample.time) > 10_800 else ("min", 60) if np.ptp(sample.time) > 600 else ("s", 1)
    )
    time = sample.time / seconds
    for i, (axes, values, deviation) in enumerate(zip(panels, b.T, deviations, strict=True), 1):
        axes.axhspan(-3 * deviation, 3 * deviation, color=FAINT, alpha=0.18, linewidth=0)
        if sample.stride == 1:
            axes.plot(_broken(time, sample.switches), _broken(values, sample.switches), color=FLOCK, linewidth=0.9)
        else:
            _band(axes, time, values, np.linspace(time.min(), time.max(), _BINS + 1), (0, 1))
        axes.set(ylabel=f"b{i}", xlim=(time.min(), time.max()) if np.ptp(time) else None)
        axes.locator_params("y", nbins=3)
        axes.locator_params("x", nbins=10 if i == len(panels) else 1)
        if i < len(panels):
            axes.set_xticks([])
    panels[-1].set_xlabel(f"time ({unit})")
    figure.align_ylabels()
    return _svg(figure)


def against_distance(distance: Array, b: Array, modes: list[int], unit: str, linked: int | None) -> str:
    """A scatter plot for each of `modes`, with a trend on the one that is `linked`."""
    figure, panels = _figure(_PAGE, 2.8, columns=len(modes))
    for axes, mode in zip(panels, modes, strict=True):
        axes.plot(
            _thinned(distance), _thinned(b[:, mode - 1]), ".", color=FAINT, markersize=4, alpha=0.6, markeredgewidth=0
        )
        if mode == linked:
            _band(axes, distance, b[:, mode - 1], np.quantile(distance, np.linspace(0, 1, 11)), (0.25, 0.75))
        axes.set(xlabel=f"robot distance ({unit})", ylabel=f"b{mode}")
    return _svg(figure)


def _band(axes: Axes, x: Array, y: Array, edges: Array, spread: tuple[float, float]) -> None:
    """The median of y between each pair of edges, and a band between two quantiles."""
    bins = np.where(np.isfinite(y), np.searchsorted(edges[1:-1], x), -1)
    rows = np.full((len(edges) - 1, 4), np.nan)
    for i in np.unique(bins[bins >= 0]):
        inside = bins == i
        rows[i] = x[inside].mean(), *np.quantile(y[inside], [0.5, *spread])
    axes.fill_between(rows[:, 0], rows[:, 2], rows[:, 3], color=FLOCK, alpha=0.25, linewidth=0)
    axes.plot(rows[:, 0], rows[:, 1], color=FLOCK)


def _thinned(values: Array) -> Array:
    return values[:: -(-len(values) // _DOTS)]


def _broken(values: Array, counts: Array) -> Array:
    """`values` with NaN, which lifts the pen, wherever `counts` changes."""
    return np.insert(values, np.flatnonzero(np.diff(counts)) + 1, np.nan, axis=0)
