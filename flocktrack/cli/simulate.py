"""`flocktrack simulate`."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from click import BadParameter, Choice, IntRange, command, option
lazy from rich.console import Console
lazy from rich.progress import Progress

from flocktrack.cli import options
lazy from flocktrack import simulation
lazy from flocktrack.simulation import CONDITIONS, Scene, Simulator
lazy from flocktrack.simulation.served import Served
lazy from flocktrack.storage.files import check_outputs


class _Conditions(Choice[str]):
    """Their names are looked up when they are needed, so that other commands start without the simulator."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @cached_property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        return tuple(CONDITIONS)


@command(context_settings={"show_default": True})
@options.output(required=True, metavar="FOLDER", help="Where to write; made if it is missing.")
@option("--seconds", type=float, metavar="S", help="Length of the clip.  [default: 20; with --serve, until Ctrl-C]")
@option("--animals", default=8, metavar="N", help="Size of the flock; the arena grows with it.")
@option("--species", default="duck", metavar="NAME", help="duck, sheep, goat or cattle.")
@option("--size", default="768x576", metavar="WxH", help="Size of the picture.")
@option("--fps", type=float, default=25, metavar="RATE", help="Frames a second.")
@option("--seed", default=0, metavar="N", help="Another number gives another clip.")
@option("--with", "conditions", type=_Conditions(), multiple=True, help="Add a condition; may be repeated.")
@option("--serve", is_flag=True, help="In place of a clip: be a live camera on loopback, with a robot to steer by UDP.")
@option("--camera-port", type=IntRange(0, 65535), default=8760, metavar="N", help="With --serve; 0 for any.")
@option("--robot-port", type=IntRange(0, 65535), default=9871, metavar="N", help="With --serve; 0 for any.")
@options.overwrite
def simulate(
    out: Path,
    seconds: float | None,
    animals: int,
    species: str,
    size: str,
    fps: float,
    seed: int,
    conditions: tuple[str, ...],
    serve: bool,
    camera_port: int,
    robot_port: int,
    overwrite: bool,
) -> None:
    """Render a flock and a herding robot, with settings and truth."""
    try:
        width, height = map(int, size.lower().split("x"))
    except ValueError:
        raise BadParameter("write width x height, as in 1280x720.", param_hint="--size") from None
    make = simulation.herding_scene if serve else simulation.Scene.pasture
    scene = make(seed, species=species, duration=20 if seconds is None else seconds, animals=animals, fps=fps)
    scene = simulation.with_conditions(replace(scene, size=(width, height)), *conditions)
    if serve:
        _serve(scene, out, seconds, camera_port, robot_port, overwrite)
        return
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task("Rendering", total=len(scene.moments()))
        simulation.simulate(scene, out, overwrite=overwrite, on_frame=lambda: progress.advance(task))
    print(f"Wrote video.mp4, config.yaml, calibration.yaml, empty.png and truth.npz in {out}")


def _serve(scene: Scene, out: Path, seconds: float | None, camera_port: int, robot_port: int, overwrite: bool) -> None:
    if out.is_dir():
        check_outputs([out / name for name in ("config.yaml", "calibration.yaml", "empty.png")], [], overwrite)
    simulator = Simulator(scene)
    with suppress(KeyboardInterrupt), Served(simulator, camera_port, robot_port) as arena:
        config, state = simulator.write_settings(out), simulator.state
        print(f"The animals are {state.to_go:.1f} m from a goal at {state.goal.real:.2f}, {state.goal.imag:.2f}")
        print(f"Camera: {arena.url}\nSettings: {config}")
        print("Robot: {}:{}".format(*arena.robot), "(Ctrl-C ends it)", flush=True)
        arena.wait(seconds)
    print(f"After {simulator.state.time_s:.1f} s the animals are {simulator.state.to_go:.2f} m from the goal.")
