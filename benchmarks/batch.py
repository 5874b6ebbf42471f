"""A batch against the same recordings tracked one after another."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.sources import CLIP_S, repeat
from flocktrack.simulation import Scene, simulate
from flocktrack.sources.video import usable_cores

RECORDINGS, SECONDS = 6, 60


def command(*arguments: object) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "flocktrack", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - began


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    scene = Scene(size=(1280, 720), duration=CLIP_S, noise=1)
    simulate(scene, folder, truth=False, preset="veryfast", overwrite=True)
    first = repeat(folder / "video.mp4", folder / "0.mp4", SECONDS)
    clips = [first, *(shutil.copy(first, folder / f"{n}.mp4") for n in range(1, RECORDINGS))]
    settings = "-c", folder / "config.yaml"
    in_turn = sum(command("track", clip, *settings, "-o", folder / "one.csv", "--overwrite") for clip in clips)
    batch = "batch", *clips, *settings, "-o", folder / "batch"
    single, parallel = command(*batch, "--overwrite", "--jobs", 1), command(*batch, "--overwrite")
    what, frames = f"{RECORDINGS} minutes of 720p on {usable_cores()} cores", RECORDINGS * SECONDS * scene.fps
    yield f"Batch of {what}", f"{parallel:.1f} s, {frames / parallel:.0f} frames/s"
    yield (
        "Its speed over `track` on each in turn, and over --jobs 1",
        f"{in_turn / parallel:.2f} x, {single / parallel:.2f} x",
    )
    yield "The same batch again, with nothing to do", f"{command(*batch):.2f} s"
