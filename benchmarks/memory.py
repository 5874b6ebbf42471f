"""Peak memory against a recording's length, with the model trained on the run itself."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.tools import command, film, repeat
from benchmarks.tracking import FARM, FULL_HD


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    minute = film(FULL_HD, folder, 60)
    for name, video in (("1 minute", minute), ("10 minutes", repeat(minute, folder / "ten.mp4", 10))):
        yield f"Tracking {name} of 1080p", str(command("track", video, "-c", "config.yaml", folder=folder))
    video = film(replace(FARM, size=FULL_HD.size, duration=5), folder, 300)  # long enough to be learnt again
    yield "5 minutes of it in colour", str(command("track", video, "-c", "config.yaml", "--overwrite", folder=folder))
