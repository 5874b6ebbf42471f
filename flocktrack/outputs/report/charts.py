"""The figures that Matplotlib draws."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon, Rectangle
from matplotlib.ticker import MaxNLocator

from flocktrack.outputs.report.sample import RunSample
from flocktrack.outputs.report.sketches import MAX_NUMBERED, Sketch
from flocktrack.records.arrays import Array
from flocktrack.settings.config import Arena
from flocktrack.shape.extension import Quantity

FLOCK, ROBOT, FAINT, INK = "#13787c", "#d9631e", "#aab4b8", "#33424a"
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "flocktrack",
    "pdf.fonttype": 42,  # TrueType, as journals ask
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
PAGE_WIDTH = 10.0  # inches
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


def variance(shares: Array) -> Figure:
    figure, (axes,) = _figure(4.2, 2.9, left=0.6)
    modes = np.arange(1, len(shares) + 1)
    axes.stairs(100 * shares, np.r_[0, modes] + 0.5, fill=True, color=FLOCK, alpha=0.35, label="each mode")
    axes.plot(modes, 100 * shares.cumsum(), "o-", color=FLOCK, markersize=3, clip_on=False, label="cumulative")
    axes.set(xlabel="mode", ylabel="share of variance (%)", ylim=(0, 100))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(loc="center right")
    return figure


def entropy(quantities: tuple[Quantity, ...], units: list[str]) -> Figure:
    figure, panels = _figure(PAGE_WIDTH, 2.4, columns=max(len(quantities), 2))
    for axes, quantity, unit in zip(panels, quantities, units, strict=False):
        scales, bits = np.array(quantity.entropy).reshape(-1, 2).T
        axes.plot(np.log10(scales), bits, color=FLOCK)
        axes.axvline(np.log10(quantity.scale), color=ROBOT, linestyle="--")
        axes.set_xlabel(f"{quantity.name.replace('_', ' ')}: log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} scale ({unit})")
    panels[0].set_ylabel("entropy (bits)")
    panels[-1].set_visible(len(quantities) > 1)
    return figure


def trajectories(sample: RunSample, arena: Arena | None, unit: str, y_down: bool) -> Figure:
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
    return figure


def over_time(sample: RunSample, b: Array, deviations: Array) -> Figure:
    figure, panels = _figure(PAGE_WIDTH, 0.65 + 0.9 * b.shape[1], rows=b.shape[1])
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
    return figure


def against_distance(distance: Array, b: Array, modes: list[int], unit: str, linked: int | None) -> Figure:
    """A scatter plot for each of `modes`, with a trend on the one that is `linked`."""
    figure, panels = _figure(PAGE_WIDTH, 2.8, columns=len(modes))
    for axes, mode in zip(panels, modes, strict=True):
        axes.plot(
            _thinned(distance), _thinned(b[:, mode - 1]), ".", color=FAINT, markersize=4, alpha=0.6, markeredgewidth=0
        )
        if mode == linked:
            _band(axes, distance, b[:, mode - 1], np.quantile(distance, np.linspace(0, 1, 11)), (0.25, 0.75))
        axes.set(xlabel=f"robot distance ({unit})", ylabel=f"b{mode}")
    return figure


def sketches(rows: list[list[Sketch]], titles: list[str] | None) -> Figure:
    """Rows of sketches as the page draws them, each under its title."""
    across, (left, top, width, height) = max(map(len, rows)), map(float, rows[0][0].box.split())
    side = min(PAGE_WIDTH / across, 4)
    lines = rows[0][0].caption.count("\n") + 1
    pitch = (
        height + (0.15 * (lines + 1) + 0.3 * bool(titles)) * width / side
    )  # room for the words, which are sized in inches
    figure = Figure((across * side, len(rows) * side * pitch / width))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, left + across * width), ylim=(len(rows) * pitch, 0))
    axes.set_axis_off()
    for down, row in enumerate(rows):
        start = down * pitch + 0.3 * bool(titles) * width / side
        if titles:
            axes.text(left, start, titles[down], va="bottom", weight="bold")
        for along, sketch in enumerate(row):
            if sketch.arrow or sketch.robot:  # which would seem to belong to a neighbour
                corner = left + along * width + 1, start + 1
                axes.add_patch(Rectangle(corner, width - 2, height - 2, facecolor=FAINT, alpha=0.15))
            _sketch(axes, sketch, np.array([along * width, start - top]), numbered=across == 1)
            axes.text(left + (along + 0.5) * width, start + height, sketch.caption, ha="center", va="top", size=8)
    return figure


def _sketch(axes: Axes, sketch: Sketch, centre: Array, numbered: bool) -> None:
    points, ghost = (np.reshape(spots, (-1, 2)) + centre for spots in (sketch.points, sketch.ghost))
    if sketch.closed:
        axes.fill(*ghost.T, fill=False, color=INK, linestyle="--", linewidth=0.5)
        axes.fill(*points.T, facecolor=FLOCK + "26", edgecolor=FLOCK)
    elif len(ghost):
        axes.plot(*np.transpose([ghost, points], (2, 0, 1)), color=FAINT, linewidth=0.7)
    if numbered or not sketch.closed:
        axes.plot(*points.T, ".", color=FLOCK, markersize=4)
    for number, point in enumerate(points - centre if numbered and len(points) <= MAX_NUMBERED else (), 1):
        x, y = centre + point * (1 + 4 / (np.hypot(*point) + 0.1))
        axes.text(x, y, str(number), ha="center", va="center")
    axes.plot(*points[0], "o", color=INK, markersize=3.5)
    if sketch.arrow:
        axes.annotate("", tuple(centre + sketch.arrow), tuple(centre), arrowprops={"arrowstyle": "-|>", "color": INK})
    if sketch.robot:
        axes.plot(*centre + sketch.robot, "o", color=ROBOT, markersize=5)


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
