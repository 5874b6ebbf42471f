"""`flocktrack demo --herd`: the whole loop, from a simulated camera to a simulated robot."""

import socket
from pathlib import Path
from threading import Thread
from time import monotonic

from flocktrack.cli.browser import viewer_for
from flocktrack.cli.summary import summarise
from flocktrack.cli.track import execute
from flocktrack.errors import FlocktrackError
from flocktrack.outputs.udp import UdpSender
from flocktrack.run import Listener, Run
from flocktrack.simulation import Simulator, controller, herding_scene
from flocktrack.simulation.served import HOST, Served
from flocktrack.sources import LiveSource, open_source

PATIENCE_S = 60.0


def herd(folder: Path, view: bool, host: str, port: int) -> None:
    simulator = Simulator(herding_scene(3))
    config, goal = simulator.write_settings(folder), simulator.state.goal
    print(
        f"Herding simulated ducks, {simulator.state.to_go:.1f} m from a goal at {goal.real:.2f}, {goal.imag:.2f}",
        flush=True,
    )
    with (
        socket.socket(type=socket.SOCK_DGRAM) as rows,
        Served(simulator) as arena,
        open_source(arena.url, end=PATIENCE_S) as camera,
    ):
        assert isinstance(camera, LiveSource)
        rows.bind((HOST, 0))
        began, run = monotonic(), Run(camera, folder / "ducks.csv", config, overlay=folder / "overlay.mp4")
        listeners: list[Listener] = [UdpSender(f"{HOST}:{rows.getsockname()[1]}", chosen=controller.COLUMNS)]
        listeners += [viewer_for(run, host, port)] if view else []

        def drive() -> None:
            try:
                controller.herd(rows, arena.robot, goal)
            except OSError:  # the run has ended first, and closed the socket
                return
            camera.stop()

        Thread(target=drive, daemon=True).start()
        done = execute(run, listeners)
    summarise(run, done, monotonic() - began)
    if (to_go := simulator.state.to_go) > simulator.goal_radius:
        raise FlocktrackError(f"the ducks are still {to_go:.1f} m from the goal. See {folder / 'overlay.mp4'}.")
    print(f"The ducks are {to_go:.2f} m from the goal. The controller is {controller.__file__}")
