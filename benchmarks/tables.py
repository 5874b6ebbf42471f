"""Tables of tracks as a source, against merely reading them with pandas."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tools import command, python

READ = "import pandas, sys; pandas.read_csv(sys.argv[1])"
CASES = (14, 1500), (14, 72_000), (50, 20_000), (500, 2000), (100, 40_000)  # animals and moments


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    for animals, moments in CASES:
        _wandering(animals, moments).to_csv(table := folder / "tracks.csv", index=False, float_format="%.3f")
        cost = command("track", table, "-o", "out.csv", "--overwrite", folder=folder)
        yield (
            f"{animals} animals, {moments:,} moments",
            f"{cost}, {cost.seconds / python(READ, table).seconds:.0f} x reading",
        )


def _wandering(animals: int, moments: int) -> pd.DataFrame:
    """A flock that goes round a field at ten moments a second, each animal weaving about its place in it."""
    rng, time = np.random.default_rng(0), np.arange(moments)[:, None] / 10
    homes = np.sqrt(np.arange(animals) + 0.5) * np.exp(2.4j * np.arange(animals))
    places = 50 * np.exp(0.02j * time) + homes + 0.4 * np.exp(1j * time * rng.uniform(-1, 1, animals))
    ids = np.tile(np.arange(animals), moments)
    return pd.DataFrame({"time": time.repeat(animals), "id": ids, "x": places.real.ravel(), "y": places.imag.ravel()})
