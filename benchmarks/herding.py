"""The closed loop: how often the example controller brings the ducks to the goal, and the delay of its rows.

Set FIRST_SEED for other trials. The trials through the camera run in real time, a few at once.
"""

import os
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import live
from flocktrack import Tracker, track_to_csv, train
from flocktrack.simulation import Scene, Simulator, controller, herding_scene, simulate

FIRST = int(os.environ.get("FIRST_SEED", "1000"))
SEEDS, PATIENCE_S, AT_ONCE = range(FIRST, FIRST + 20), 60, 3

Trial = tuple[float, float, float]  # the true distance from the goal at the start and at the end, and the seconds


def in_python(folder: Path, seed: int) -> Trial:
    simulator = Simulator(herding_scene(seed))
    tracker, start = Tracker(simulator.write_settings(folder)), simulator.state
    while simulator.state.time_s < PATIENCE_S:
        row = tracker.update(simulator.render()).row()
        if controller.has_arrived(row, start.goal):
            break
        simulator.step(controller.steer(row, start.goal))
    return start.to_go, simulator.state.to_go, simulator.state.time_s


def by_camera(folder: Path, seed: int) -> Trial:
    """The three programs of docs/robots.md."""
    folder = folder / str(seed)
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        rows = "{}:{}".format(*probe.getsockname())

    def start(line: str, *more: object) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [sys.executable, "-m", *line.split(), *map(str, more)], stdout=subprocess.PIPE, text=True
        )

    with start(f"flocktrack simulate --serve --camera-port 0 --robot-port 0 --seed {seed} -o", folder) as arena:
        said = "".join(arena.stdout.readline() for _ in range(4))
        far, x, y, url, robot = re.search(r"(?s)are (\S+) m.* at (\S+), (\S+).*(http\S+).*Robot: (\S+)", said).groups()
        files = "-c", folder / "config.yaml", "-o", folder / "run.csv"
        with (
            start(f"flocktrack track {url} --udp {rows} --udp-columns {controller.COLUMNS}", *files) as tracker,
            start(f"flocktrack.simulation.controller --goal {x} {y} --rows {rows} --robot {robot}") as driver,
        ):
            with suppress(subprocess.TimeoutExpired):
                driver.wait(PATIENCE_S)
            for process in (driver, tracker, arena):
                process.send_signal(signal.SIGTERM)
            tracker.communicate()
        seconds, left = re.search(r"After (\S+) s the animals are (\S+) m", arena.communicate()[0]).groups()
    return float(far), float(left), float(seconds)


def summary(trials: list[Trial]) -> str:
    far, left, seconds = np.array(trials).T
    reached = f"{np.count_nonzero(left <= 1)} of {len(trials)}, from {far.min():.1f} m or more"
    return f"{reached}; {np.median(seconds):.0f} s at the median and {seconds.max():.0f} s at most"


def delays(folder: Path) -> Iterator[tuple[str, str]]:
    options = {"size": (1280, 720), "fps": live.FPS, "duration": 7, "noise": 1.5, "marker": 0}
    for name, scene in (("flat bodies", Scene(**options)), ("ducks", herding_scene(**options))):
        simulate(scene, folder, truth=False, overwrite=True)
        track_to_csv(folder / "video.mp4", folder / "clip.csv", folder / "config.yaml", overwrite=True)
        with live.running(live.camera, live.encode(scene, "H.264")) as (port, _):
            times, _ = live.track_live(
                f"http://127.0.0.1:{port}/", folder, train(folder / "clip.csv", forecast=1).model
            )
        what = f"Arrival to datagram with tag and forecast, 720p H.264, {name}: median, 99th percentile"
        yield what, "{:.1f} ms, {:.1f} ms".format(*np.percentile(times, (50, 99)))


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    yield from delays(folder)
    yield "Within 1 m of the goal, in Python", summary([in_python(folder, seed) for seed in SEEDS])
    with ThreadPoolExecutor(AT_ONCE) as pool:
        yield "Within 1 m of the goal, by camera and UDP", summary([*pool.map(partial(by_camera, folder), SEEDS)])
