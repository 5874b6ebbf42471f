"""`flocktrack simulate`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from click import BadParameter, Choice, command, option

from flocktrack.cli import options


class _Conditions(Choice[str]):
    """Their names are looked up when they are needed, so that other commands start without the simulator."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @cached_property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        from flocktrack.simulation import CONDITIONS

        return tuple(CONDITIONS)


@command(context_settings={"show_default": True})
@options.output(required=True, metavar="FOLDER", help="Where to write; made if it is missing.")
@option("--seconds", type=float, default=20, metavar="S", help="Length of the clip.")
@option("--animals", default=8, metavar="N", help="Size of the flock; the arena grows with it.")
@option("--species", default="duck", metavar="NAME", help="duck, sheep, goat or cattle.")
@option("--size", default="768x576", metavar="WxH", help="Size of the picture.")
@option("--fps", type=float, default=25, metavar="RATE", help="Frames a second.")
@option("--seed", default=0, metavar="N", help="Another number gives another clip.")
@option("--with", "conditions", type=_Conditions(), multiple=True, help="Add a condition; may be repeated.")
@options.overwrite
def simulate(
    out: Path,
    seconds: float,
    animals: int,
    species: str,
    size: str,
    fps: float,
    seed: int,
    conditions: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Render a flock and a herding robot, with settings and truth."""
    from rich.console import Console
    from rich.progress import Progress

    from flocktrack import simulation

    try:
        width, height = map(int, size.lower().split("x"))
    except ValueError:
        raise BadParameter("write width x height, as in 1280x720.", param_hint="--size") from None
    scene = simulation.Scene.pasture(seed, species=species, duration=seconds, animals=animals, fps=fps)
    scene = simulation.with_conditions(replace(scene, size=(width, height)), *conditions)
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task("Rendering", total=len(scene.moments()))
        simulation.simulate(scene, out, overwrite=overwrite, on_frame=lambda: progress.advance(task))
    print(f"Wrote video.mp4, config.yaml, calibration.yaml, empty.png and truth.npz in {out}")
