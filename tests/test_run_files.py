"""A run's files have one writer, and change together or not at all."""

import subprocess
import sys
from pathlib import Path

import pytest
from cameras import wait_for
from planted import rows

from flocktrack import FlocktrackError, open_source, track_batch, track_to_csv
from flocktrack.run import Run
from flocktrack.storage.locks import locked

SAMPLE = Path(__file__).parent.parent / "recordings/sample.mp4"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_second_run_is_refused_but_not_after_a_kill(flocktrack, tmp_path):
    command = [sys.executable, "-m", "flocktrack", "track", SAMPLE, "-o", "a.csv", "--overlay", "a.mp4", "--view"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as first:  # paced, so it takes 10 s
        try:
            wait_for(lambda: rows(tmp_path / "a.partial.csv"))
            for out, overlay in (("a.csv", None), ("a.CSV", None), ("b.csv", tmp_path / "a.mp4")):
                with pytest.raises(FlocktrackError, match="another run is writing"):
                    track_to_csv(SAMPLE, tmp_path / out, overwrite=True, overlay=overlay)
        finally:
            first.kill()
    flocktrack("track", SAMPLE, "-o", "a.csv", "--overlay", "a.mp4", "--end", 1)
    assert names(tmp_path) == ["a.csv", "a.model.json", "a.mp4", "a.run.yaml"]
    assert [row["frame"] for row in rows(tmp_path / "a.csv")] == [str(n) for n in range(25)]


def test_a_run_that_ends_while_another_starts_is_not_replaced(tmp_path):
    with open_source(SAMPLE, end=0.2) as source:
        late = Run(source, tmp_path / "a.csv")
        track_to_csv(SAMPLE, tmp_path / "a.csv", end=0.4)
        with pytest.raises(FlocktrackError, match="already exists"):
            late.execute()


def test_a_second_batch_in_one_folder_is_refused(tmp_path):
    with locked(tmp_path / "summary.csv"), pytest.raises(FlocktrackError, match="another run is writing"):
        track_batch(SAMPLE, tmp_path)
    assert names(tmp_path) == []
