"""Whole runs against merely decoding the same footage. Both are whole processes, run in turn."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import cv2

from benchmarks.tools import COMMAND, command, film, python
from flocktrack import open_source
from flocktrack.simulation import Scene, with_conditions
from flocktrack.storage.runfile import load_run_file

ROUNDS = 3
DECODE = """import av, sys
with av.open(sys.argv[1]) as file:
    file.streams.video[0].thread_type = "AUTO"
    for frame in file.decode(video=0): pass"""
READ_IMAGES = """import cv2, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir(): cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)"""
LOOP = """import flocktrack, sys
tracker = flocktrack.Tracker("config.yaml", "out.model.json")
for frame in flocktrack.open_source(sys.argv[1]): tracker.update(frame)"""
ONE_LINE = "import flocktrack, sys; flocktrack.track(sys.argv[1], 'config.yaml')"

HD = Scene(seed=21, size=(1280, 720), animals=10, arena_radius=7, duration=12, noise=3)
FULL_HD = replace(HD, size=(1920, 1080), animals=40, arena_radius=10)
FARM = Scene.pasture(seed=21, size=(1280, 720), species="sheep", duration=8)
CASES = {  # each with the seconds of footage
    "384 x 288, 6 animals": (replace(HD, size=(384, 288), animals=6, arena_radius=4.5), 240),
    "768 x 576, 6 animals": (replace(HD, size=(768, 576), animals=6), 240),
    "720p, 10 animals": (HD, 120),
    "720p, robot in the flock": (replace(HD, robot="through", robot_tone=215), 120),
    "720p, clouds": (replace(HD, clouds=0.4), 120),
    "720p, shadows": (replace(HD, shadow_length=0.9), 120),
    "720p, sway": (replace(HD, sway=3), 120),
    "720p in colour, sheep in wind and rain": (with_conditions(FARM, "weeds", "rain"), 64),
    "720p in colour, from a drone": (with_conditions(FARM, "drone"), 64),
    "1080p, 40 animals": (FULL_HD, 120),
    "1080p, 500 animals": (replace(FULL_HD, animals=500, arena_radius=20, duration=8), 64),
    "1080p, 150 animals filling the picture": (replace(FULL_HD, animals=150, zoom=2.2, robot="none", duration=8), 64),
    "4K, 40 animals": (replace(FULL_HD, size=(3840, 2160), duration=8), 48),
}


def compare(source: Path, code: str, *arguments: object, floor: str = DECODE) -> str:
    run, bare = partial(python, code, *arguments, folder=source.parent), partial(python, floor, source)
    pairs = [(run().seconds, bare().seconds) for _ in range(ROUNDS)]
    done = load_run_file(source.parent / "out.csv")
    if not done or done.counts.with_flock < 0.99 * done.counts.frames:
        raise RuntimeError(f"{source}: the flock was not found in every frame, so the time means nothing")
    rate = done.counts.frames / median(ours for ours, _ in pairs)
    return f"{median(ours / theirs for ours, theirs in pairs):.2f} x decoding, {rate:.0f} frames/s"


def track(source: Path, *options: object, floor: str = DECODE) -> str:
    usual = "-c", "config.yaml", "-o", "out.csv", "--overwrite"
    return compare(source, COMMAND, "track", source, *usual, *options, floor=floor)


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    for name, (scene, seconds) in CASES.items():
        video = film(scene, folder, seconds)
        yield name, track(video)
        if scene is HD:
            yield from _other_interfaces(video)
    yield "`flocktrack --help`", f"{median(command('--help').seconds for _ in range(5)):.2f} s"
    yield "`flocktrack demo`", f"{command('demo', folder=folder).seconds:.1f} s"


def _other_interfaces(video: Path) -> Iterator[tuple[str, str]]:
    yield "The same in a Python loop, with a model", compare(video, LOOP, video)
    yield "The same by `flocktrack.track`", compare(video, ONE_LINE, video)
    yield "The same with `--overlay`", track(video, "--overlay", "overlay.mp4")
    yield "The same with `--bodies`", track(video, "--bodies", "bodies.csv")
    images = video.parent / "images"
    images.mkdir()
    for frame in open_source(video, end=60):
        cv2.imwrite(str(images / f"{frame.index}.jpg"), frame.grey)
    yield "A minute of it as JPEG files", track(images, "--set", "fps=25", floor=READ_IMAGES)
