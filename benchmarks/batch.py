"""A batch against the same recordings tracked one after another."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.tools import command, film
from benchmarks.tracking import HD
from flocktrack.sources.video import usable_cores

RECORDINGS, SECONDS = 6, 60


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    first = film(HD, folder, SECONDS)
    clips = [first, *(shutil.copy(first, folder / f"{n}.mp4") for n in range(1, RECORDINGS))]
    settings = "-c", folder / "config.yaml"
    in_turn = sum(command("track", clip, *settings, "-o", folder / "one.csv", "--overwrite").seconds for clip in clips)
    batch = "batch", *clips, *settings, "-o", folder / "batch"
    single, parallel = command(*batch, "--overwrite", "--jobs", 1).seconds, command(*batch, "--overwrite").seconds
    what, frames = f"{RECORDINGS} minutes of 720p on {usable_cores()} cores", RECORDINGS * SECONDS * HD.fps
    yield f"Batch of {what}", f"{parallel:.1f} s, {frames / parallel:.0f} frames/s"
    yield (
        "Its speed over `track` on each in turn, and over --jobs 1",
        f"{in_turn / parallel:.2f} x, {single / parallel:.2f} x",
    )
    yield "The same batch again, with nothing to do", f"{command(*batch).seconds:.2f} s"
