"""flocktrack simulate"""

import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from flocktrack.cli.options import Overwrite


class Condition(StrEnum):
    NO_ROBOT = "no-robot"
    DOG = "dog"
    CONTACT = "contact"
    SPLIT = "split"
    REST = "rest"
    LATE = "late"
    CLOUDS = "clouds"
    SHADOWS = "shadows"
    SWAY = "sway"
    KNOCK = "knock"
    CUT = "cut"
    WALKER = "walker"


def _fields(condition: Condition, seconds: float) -> dict[str, Any]:
    fields: dict[Condition, dict[str, Any]] = {
        Condition.NO_ROBOT: {"robot": "none"},
        Condition.DOG: {"robot_shape": "dog"},
        Condition.CONTACT: {"robot": "through"},
        Condition.SPLIT: {"split": (0.2 * seconds, 0.6 * seconds)},
        Condition.REST: {"rest": (0, 0.7 * seconds)},
        Condition.LATE: {"arrival": 0.3 * seconds},
        Condition.CLOUDS: {"clouds": 0.4, "drift": -0.15, "exposure_steps": ((0.5 * seconds, 1.15),)},
        Condition.SHADOWS: {"shadow_length": 0.8, "body_height": 0.25},
        Condition.SWAY: {"sway": 3},
        Condition.KNOCK: {"knock": (0.6 * seconds, 40, -25)},
        Condition.CUT: {"cut": (0.5 * seconds, 0.5 * seconds + 5)},
        Condition.WALKER: {"walker": True},
    }
    return fields[condition]


def simulate(
    out: Annotated[Path, Option("--out", "-o", metavar="FOLDER", help="Where to write; made if it is missing.")],
    seconds: Annotated[float, Option(help="Length of the clip.")] = 20,
    animals: Annotated[int, Option(help="Size of the flock; the arena grows with it.")] = 8,
    size: Annotated[str, Option(metavar="WxH", help="Size of the picture.")] = "768x576",
    fps: Annotated[float, Option(help="Frames a second.")] = 25,
    seed: Annotated[int, Option(help="Another number gives another clip.")] = 0,
    conditions: Annotated[list[Condition] | None, Option("--with", help="Add a condition; may be repeated.")] = None,
    overwrite: Overwrite = False,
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
    for condition in conditions or ():
        scene = replace(scene, **_fields(condition, seconds))
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task("Rendering", total=len(scene.moments()))
        simulation.simulate(scene, out, overwrite=overwrite, on_frame=lambda: progress.advance(task))
    print(f"Wrote video.mp4, config.yaml, calibration.yaml, empty.png and truth.npz in {out}")
