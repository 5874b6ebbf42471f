"""What the page says about a model and about a run."""

from pathlib import PurePath
from typing import Any

import numpy as np

from flocktrack.outputs.meanings import MEANINGS
from flocktrack.outputs.report import charts, sketches
from flocktrack.outputs.report.figures import Figures
from flocktrack.outputs.report.sample import RunSample
from flocktrack.records.arrays import Array
from flocktrack.records.results import DEFAULT_MODES
from flocktrack.shape.extending import MIN_FRAMES
from flocktrack.shape.links import find_links
from flocktrack.shape.model import ShapeModel

MAX_DRAWN_MODES = 30
UNKNOWN_UNIT = "track units"
_STRIP = 14
_MOST_SUSPECTS = 20


def describe_model(model: ShapeModel, figures: Figures) -> dict[str, Any]:
    convention, extension = model.convention, model.extension
    names = [PurePath(name).name for name in model.trained_on]
    facts = {
        "Model": model.id,
        "Trained on": ", ".join(names[:6]) + (f" and {len(names) - 6} more" if names[6:] else ""),
        "Shapes": f"{model.shapes:,} of {model.landmarks} landmarks",
        "Landmark 1": convention and f"{convention.reference} rule",
        "Gap": convention and convention.gap and f"{convention.gap:.4g} {convention.unit}",
    }
    unit = convention.unit if convention else UNKNOWN_UNIT
    scale_units = (
        [f"1/{unit}" if q.name.startswith("robot") else f"s/{unit}" for q in extension.quantities] if extension else []
    )
    names = [f" {meaning.name}" for meaning in model.meanings] or [""] * len(model.modes)
    b = [f"b{i}{name} ({share:.1%})" for i, (name, share) in enumerate(zip(names, model.shares, strict=True), 1)]
    e = [f"e{i} ({share:.1%})" for i, share in enumerate(extension.shares if extension else (), 1)]
    return {
        "model": model,
        "titles": {"b": b, "e": e},
        "facts": {name: value for name, value in facts.items() if value},
        "mean": figures.sketches("mean-shape", [[sketches.mean_shape(model)]])[0][0],
        "modes": figures.sketches("modes", sketches.modes(model, MAX_DRAWN_MODES), b),
        "variance": figures.chart("variance", charts.variance(model.shares)),
        "extended_modes": figures.sketches("extended-modes", sketches.extended_modes(model, MAX_DRAWN_MODES), e),
        "entropy": extension and figures.chart("entropy", charts.entropy(extension.quantities, scale_units)),
    }


def describe_run(sample: RunSample, model: ShapeModel | None, figures: Figures) -> dict[str, Any]:
    run = sample.file.run
    unit, y_down = (run.unit, run.handedness == "left") if run else (UNKNOWN_UNIT, False)
    found, herded = np.isfinite(sample.points).all((1, 2)), np.isfinite(sample.motion[:, 4])
    kept = int(np.count_nonzero(~sample.excluded)) or 1
    facts = {
        "Source": run and run.source,
        "Frames": f"{sample.rows:,} in {_clock(np.ptp(sample.time))}",
        "With a flock": f"{found.sum() / kept:.1%}",
        "With a robot": f"{herded.sum() / kept:.1%}",
        "Lengths": run and ("pixels, with no calibration" if unit == "px" else unit),
    }
    warnings = [*(run.warnings if run else ()), run and run.loss, sample.file.loss]
    if sample.file.unfinished:
        warnings.append("This run was interrupted or is still going.")
    section = {
        "facts": {name: value for name, value in facts.items() if value},
        "warnings": [warning for warning in warnings if warning],
        "stride": sample.stride,
        "flagged": sample.flagged / sample.rows,
        "flags": [(flag, n, n / sample.rows, MEANINGS.get(flag, "")) for flag, n in sample.flags.most_common(20)],
        "suspects": [
            (_position(each.start_s), each.first_frame, each.last_frame, ", ".join(each.causes))
            for each in sample.suspects[:_MOST_SUSPECTS]
        ],
        "more_suspects": len(sample.suspects) > _MOST_SUSPECTS,
        "exclusions": sample.file.exclusions,
        "trajectories": figures.chart(
            "trajectories", charts.trajectories(sample, run.settings.arena if run else None, unit, y_down)
        ),
        "strip": figures.sketches("outlines", _strip(sample, model, y_down)),
        "over_time": None,
        "robot": None,
    }
    if model and found.any():
        b = model.fit(sample.points).b
        chart = charts.over_time(sample, b[:, :DEFAULT_MODES], np.sqrt(model.variances[:DEFAULT_MODES]))
        section["over_time"] = figures.chart("over-time", chart)
        section["robot"] = _against_robot(sample, b, unit, figures)
    return section


def _strip(sample: RunSample, model: ShapeModel | None, y_down: bool) -> list[list[sketches.Sketch]]:
    if not len(rows := np.flatnonzero(sample.sound)):
        return []
    rows = rows[np.linspace(0, len(rows) - 1, min(_STRIP, len(rows))).astype(int)]
    drawn = sketches.strip([_clock(time) for time in sample.time[rows]], sample.points[rows], model, y_down)
    return [drawn[start : start + _STRIP // 2] for start in range(0, len(drawn), _STRIP // 2)]


def _against_robot(sample: RunSample, b: Array, unit: str, figures: Figures) -> dict[str, Any] | None:
    keep = sample.sound & np.isfinite(sample.motion).all(1) & np.isfinite(b).all(1)
    if keep.sum() < MIN_FRAMES:
        return None
    b, motion = b[keep], sample.motion[keep]
    link = find_links(b, sample.points[keep], motion, sample.time[keep], [len(b)])["robot_distance"]
    linked = link.mode if link.passes else None
    modes = sorted(list(dict.fromkeys([linked or 1, *range(1, b.shape[1] + 1)]))[:3])
    distance = np.hypot(*(motion[:, 4:] - motion[:, :2]).T)
    return {
        "link": link,
        "chart": figures.chart("against-robot", charts.against_distance(distance, b, modes, unit, linked)),
    }


def _position(seconds: float) -> str:
    """As replay's clock shows it."""
    minutes, rest = divmod(round(seconds, 2), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:05.2f}" if minutes >= 60 else f"{minutes:.0f}:{rest:05.2f}"


def _clock(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
