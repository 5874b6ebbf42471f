"""`flocktrack simulate`."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from click import BadParameter, Choice, command, option

from flocktrack.cli import options

# The fields of a Scene that make each condition, in a clip of so many seconds.
CONDITIONS: dict[str, Callable[[float], dict[str, Any]]] = {
    "no-robot": lambda _: {"robot": "none"},
    "dog": lambda _: {"robot_shape": "dog"},
    "contact": lambda _: {"robot": "through"},
    "split": lambda seconds: {"split": (0.2 * seconds, 0.6 * seconds)},
    "rest": lambda seconds: {"rest": (0, 0.7 * seconds)},
    "late": lambda seconds: {"arrival": 0.3 * seconds},
    "clouds": lambda seconds: {"clouds": 0.4, "drift": -0.15, "exposure_steps": ((0.5 * seconds, 1.15),)},
    "shadows": lambda _: {"shadow_length": 0.8, "body_height": 0.25},
    "sway": lambda _: {"sway": 3},
    "knock": lambda seconds: {"knock": (0.6 * seconds, 40, -25)},
    "cut": lambda seconds: {"cut": (0.5 * seconds, 0.5 * seconds + 5)},
    "walker": lambda _: {"walker": True},
}


@command(context_settings={"show_default": True})
@options.output(required=True, metavar="FOLDER", help="Where to write; made if it is missing.")
@option("--seconds", type=float, default=20, metavar="S", help="Length of the clip.")
@option("--animals", default=8, metavar="N", help="Size of the flock; the arena grows with it.")
@option("--size", default="768x576", metavar="WxH", help="Size of the picture.")
@option("--fps", type=float, default=25, metavar="RATE", help="Frames a second.")
@option("--seed", default=0, metavar="N", help="Another number gives another clip.")
@option("--with", "conditions", type=Choice(CONDITIONS), multiple=True, help="Add a condition; may be repeated.")
@options.overwrite
def simulate(
    out: Path,
    seconds: float,
    animals: int,
    size: str,
    fps: float,
    seed: int,
    conditions: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Render ducks and a herding robot, with settings and truth."""
    from rich.console import Console
    from rich.progress import Progress

    from flocktrack import simulation

    try:
        width, height = map(int, size.lower().split("x"))
    except ValueError:
        raise BadParameter("write width x height, as in 1280x720.", param_hint="--size") from None
    scene = simulation.Scene(seed=seed, duration=seconds, animals=animals, size=(width, height), fps=fps)
    scene = replace(scene, arena_radius=scene.roomy_radius)
    for condition in conditions:
        scene = replace(scene, **CONDITIONS[condition](seconds))
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task("Rendering", total=len(scene.moments()))
        simulation.simulate(scene, out, overwrite=overwrite, on_frame=lambda: progress.advance(task))
    print(f"Wrote video.mp4, config.yaml, calibration.yaml, empty.png and truth.npz in {out}")
