"""A run's files have one writer, and change together or not at all."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from cameras import MjpegCamera, wait_for
from planted import rows

from flocktrack import FlocktrackError, ShapeModel, fit_to_csv, open_source, track_batch, track_to_csv, train
from flocktrack.run import Run
from flocktrack.storage.locks import locked
from flocktrack.storage.runfile import load_run_file
from flocktrack.viewer.replay import Replay

SAMPLE = Path(__file__).parent.parent / "recordings/sample.mp4"
RESULT = ["a.csv", "a.model.json", "a.run.yaml"]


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


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    track_to_csv(SAMPLE, folder / "a.csv", end=0.8)
    return folder


def contents(folder):
    return {name: (folder / name).read_bytes() for name in RESULT}


def test_wherever_a_run_is_killed_its_files_are_all_old_or_all_new(earlier, tmp_path, monkeypatch):
    """What a kill would leave is copied aside before each change to a folder."""
    folder, left = shutil.copytree(earlier, tmp_path / "run"), []

    def spying(change):
        return lambda *args, **more: (
            left.append(shutil.copytree(folder, tmp_path / str(len(left)))),
            change(*args, **more),
        )[1]

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink", "rmdir"):
            patch.setattr(os, name, spying(getattr(os, name)))
        track_to_csv(SAMPLE, folder / "a.csv", start=1, end=2, overwrite=True)
    old, new = contents(earlier), contents(folder)
    assert all(old[name] != new[name] for name in RESULT)
    between = [state for state in left if not (state / "a.csv").exists()]
    for state in between:
        train(state / "a.csv")  # any reader finishes the move
    assert between and all(contents(state) == new and not (state / "a.partial.csv").exists() for state in between)
    assert all(contents(state) in (old, new) for state in left)
    for state in left[-len(between) - 5 :: 3]:
        track_to_csv(SAMPLE, state / "a.csv", end=0.2, overwrite=True)
        assert names(state) == RESULT


@pytest.mark.parametrize("failing", ["a.model.json", "a.csv", "a.run.yaml", "a.mp4"])
def test_a_disk_that_fills_at_the_end_changes_nothing_and_the_run_can_be_repeated(tmp_path, monkeypatch, failing):
    real_open, real_draw = Path.open, Run._draw_overlay

    def full(name):
        if name.endswith(failing):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(FlocktrackError, match="No space left"):
        patch.setattr(
            Path,
            "open",
            lambda path, mode="r", **more: ("w" in mode and full(path.name)) or real_open(path, mode, **more),
        )
        patch.setattr(Run, "_draw_overlay", lambda run, path, table: full(path.name) or real_draw(run, path, table))
        track_to_csv(SAMPLE, tmp_path / "a.csv", end=0.4, overlay=tmp_path / "a.mp4")
    assert names(tmp_path) == ["a.partial.csv", "a.partial.run.yaml"]
    assert track_to_csv(SAMPLE, tmp_path / "a.csv", end=0.4, overlay=tmp_path / "a.mp4").finished


def test_overwrite_leaves_no_model_but_the_one_in_use(earlier, tmp_path):
    shutil.copytree(earlier, tmp_path, dirs_exist_ok=True)
    track_to_csv(SAMPLE, tmp_path / "a.csv", model=tmp_path / "a.model.json", end=0.2, overwrite=True)
    assert names(tmp_path) == RESULT
    other = train(earlier / "a.csv", modes=2).model
    track_to_csv(SAMPLE, tmp_path / "a.csv", model=other, end=0.2, overwrite=True)
    assert names(tmp_path) == ["a.csv", "a.run.yaml"]
    shutil.copy(earlier / "a.model.json", tmp_path)
    with MjpegCamera() as camera:  # a live run that ends before it has learnt a model
        track_to_csv(camera.url, tmp_path / "a.csv", end=0.1, overwrite=True)
    assert names(tmp_path) == ["a.csv", "a.run.yaml"]


def test_a_stopped_run_keeps_no_b_from_the_viewers_passing_model(tmp_path, monkeypatch):
    monkeypatch.setattr("flocktrack.flock.tracker.MODEL_LEARNING_S", 0.5)
    shown = []

    class Watching:
        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def __call__(self, frame, result):
            shown.append(result.shape)
            if frame.index == 30:
                raise KeyboardInterrupt

    with open_source(SAMPLE) as source, pytest.raises(KeyboardInterrupt):
        run = Run(source, tmp_path / "a.csv")
        run.tracker.learn_model = True
        run.execute([Watching()])
    kept = rows(tmp_path / "a.partial.csv")
    assert shown[20] and len(kept) == 30 and kept[20]["x1"]
    assert not any(row["b1"] or row["pose_x"] or "implausible" in row["flags"] for row in kept)


def test_a_study_can_be_moved_and_its_footage_is_known_again(tmp_path):
    study = tmp_path / "study"
    (study / "results").mkdir(parents=True)
    shutil.copy(SAMPLE, study / "clip.mp4")
    shutil.copy(SAMPLE.parent.parent / "calibration/example.yaml", study / "calibration.yaml")
    (tmp_path / "link").symlink_to(study / "results")
    track_to_csv(
        study / "clip.mp4", tmp_path / "link/a.csv", {"calibration": study / "calibration.yaml"}, start=1, end=2
    )
    fit_to_csv(study / "results/a.csv", study / "results/a.model.json", study / "b.csv")
    for name, up in (("results/a.run.yaml", "../"), ("b.run.yaml", "")):
        stored = yaml.safe_load((study / name).read_text())
        assert (stored["source"], stored["start"], stored["end"]) == (f"{up}clip.mp4", 1, 2)
        assert stored["footage"][0]["bytes"] == SAMPLE.stat().st_size
        assert str(tmp_path) not in (study / name).read_text()
    moved = study.rename(tmp_path / "moved")
    run = load_run_file(moved / "b.csv")
    assert ShapeModel.load(run.model.file).id == run.model.id and run.settings.calibration == str(
        moved / "calibration.yaml"
    )

    def note(*video):
        with Replay(moved / "results/a.csv", *video) as replay:
            return replay.note

    assert note() is None
    (moved / "clip.mp4").write_bytes(SAMPLE.read_bytes() + bytes(8))
    assert "not the footage that was tracked" in note() and "not the very footage" in note(moved / "clip.mp4")
    shutil.copy(SAMPLE, moved / "results/renamed.mp4")
    assert note() is None
