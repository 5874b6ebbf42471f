import csv
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import Mock

import pytest
from cameras import free_port, wait_for
from planted import read_columns

from flocktrack import FlocktrackError, ShapeModel, load_config, track_batch, track_to_csv
from flocktrack.batch import jobs
from flocktrack.batch.finding import find_recordings
from flocktrack.batch.ledger import choose_names
from flocktrack.batch.setups import choose_setups
from flocktrack.batch.workers import local_workers
from flocktrack.simulation import Scene, simulate
from flocktrack.storage.runfile import load_run_file

NAMES = {"monday/cam.mp4": "monday-cam", "tuesday/cam.mp4": "tuesday-cam", "=1+1, é.mp4": "=1+1, é"}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    scenes = [Scene(seed=seed, size=(400, 300), duration=3, spacing=1.4 + 0.4 * seed) for seed in range(3)]
    return [simulate(scene, tmp_path_factory.mktemp("scene"), truth=False) / "video.mp4" for scene in scenes]


@pytest.fixture
def season(clips, tmp_path):
    for clip, name in zip(clips, NAMES, strict=True):
        (tmp_path / "season" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, tmp_path / "season" / name)
    return tmp_path / "season"


def tables(folder):
    return {path.name: path.read_text() for path in folder.glob("*.csv")}


def tracked(batch):
    assert not any(outcome.error for outcome in batch.outcomes)
    return [outcome.table.stem for outcome in batch.outcomes if outcome.tracked_now]


def test_a_season_gets_one_gap_one_model_and_a_summary(flocktrack, flocktrack_process, tmp_path, season):
    (season / "bad.mp4").write_text("not a video")
    done, out = flocktrack_process("batch", "season", "-o", "out", code=3), tmp_path / "out"
    assert "skipped" in done.stderr and "bad.mp4" in done.stderr
    model = ShapeModel.load(out / "model.json")
    runs = [load_run_file(out / f"{name}.csv") for name in NAMES.values()]
    assert {(run.settings.flock.gap, run.model.id) for run in runs} == {(model.convention.gap, model.id)}
    summary = list(csv.DictReader((out / "summary.csv").read_text().splitlines()))
    assert [(row["csv"], row["status"], row["frames"]) for row in summary] == [
        ("'=1+1, é.csv", "ok", "75"),
        ("", "failed", ""),
        ("monday-cam.csv", "ok", "75"),
        ("tuesday-cam.csv", "ok", "75"),
    ]

    flocktrack("train", *sorted(out.glob("*.csv")), "-o", "again.json")  # as the shell expands out/*.csv
    assert ShapeModel.load(tmp_path / "again.json").shapes == model.shapes

    track_to_csv(season / "monday/cam.mp4", tmp_path / "alone.csv", model=model)
    alone, ours = (
        list(csv.DictReader(p.read_text().splitlines())) for p in (tmp_path / "alone.csv", out / "monday-cam.csv")
    )
    assert [(row["time_s"], row["x1"]) for row in alone] == [(row["time_s"], row["x1"]) for row in ours]
    assert [float(row["b1"]) for row in alone] == pytest.approx([float(row["b1"]) for row in ours], abs=1e-4)
    areas = [float(row["flock_area"]) for row in ours]
    assert float(summary[2]["mean_flock_area"]) == pytest.approx(sum(areas) / len(areas))


def test_a_second_run_does_only_what_is_missing_or_outdated(batch_in_process, tmp_path, season, clips):
    out = tmp_path / "out"
    first = track_batch(season, out)
    before, dates = (
        tables(out),
        {path: path.stat().st_mtime_ns for path in (out / "model.json", out / "monday-cam.csv")},
    )
    assert tracked(track_batch(season, out)) == []
    (out / "tuesday-cam.csv").unlink()
    assert tracked(track_batch(season, out)) == ["tuesday-cam"]
    assert tables(out) == before and dates == {path: path.stat().st_mtime_ns for path in dates}

    shutil.copy(clips[0], season / "wednesday.mp4")
    shutil.copy(clips[2], season / "tuesday/cam.mp4")
    grown = track_batch(season, out)
    assert tracked(grown) == ["tuesday-cam", "wednesday"] and grown.gap == first.gap
    assert {outcome.run.model.id for outcome in grown.outcomes} == {ShapeModel.load(out / "model.json").id}

    part = track_batch(season / "monday", out, {"flock": {"gap": 50}})
    assert tracked(part) == ["monday-cam"] and "3 CSVs of earlier runs" in part.warnings[0]


def test_a_given_model_sets_the_gap_and_is_checked_first(batch_in_process, tmp_path, season):
    track_to_csv(season / "monday/cam.mp4", tmp_path / "one.csv", {"flock": {"gap": 47}})
    model, out = tmp_path / "one.model.json", tmp_path / "out"
    with pytest.raises(FlocktrackError, match="12 landmarks"):
        track_batch(season, out, {"outline": {"landmarks": 12}}, model)
    assert not out.exists()
    (outcome,) = track_batch(season / "tuesday", out, model=model).outcomes
    assert (outcome.run.settings.flock.gap, outcome.run.model.id) == (47, ShapeModel.load(model).id)
    assert not (out / "model.json").exists()


def test_a_batch_changes_no_setting_but_the_gap(batch_in_process, tmp_path, season, monkeypatch):
    monkeypatch.setattr(jobs, "track_one", spy := Mock(wraps=jobs.track_one))
    config = {"flock": {"still": [[200, 150]]}, "robot": {"present": False}, "outline": {"landmarks": 12}}
    done = track_batch(season / "monday", tmp_path / "out", config)
    assert spy.call_args.args[2] == load_config(config, [f"flock.gap={done.gap}"])


@pytest.mark.parametrize("name", ["monday-cam.csv", "summary.csv", "model.json"])
def test_files_that_the_batch_did_not_make_are_safe(tmp_path, season, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(FlocktrackError, match=f"{name}: already exists"):
        track_batch(season, tmp_path)
    assert (tmp_path / name).read_text() == "mine"


@pytest.fixture(scope="module")
def two_cameras(tmp_path_factory):
    """One flock, filmed at two sizes from two sides. Each folder has its config and calibration."""
    folder = tmp_path_factory.mktemp("cameras")
    for name, size, azimuth in (("north", (400, 300), 0), ("south", (800, 600), 150)):
        simulate(Scene(seed=3, size=size, azimuth=azimuth, duration=1, fps=15), folder / name, truth=False)
    return folder


def test_each_camera_has_its_own_config_over_the_common_one(batch_in_process, two_cameras, tmp_path):
    common = {"outline": {"landmarks": 12}, "arena": {"polygon": [[0, 0], [1, 0], [0, 1]]}}
    done = track_batch(two_cameras, tmp_path, common, overrides=["flock.gap=2"])
    north, south = (read_columns(outcome.table) for outcome in done.outcomes)
    assert north["flock_area"] == pytest.approx(south["flock_area"], rel=0.15)
    assert north["flock_x"] == pytest.approx(south["flock_x"], abs=0.15)
    assert {(o.run.unit, o.run.settings.flock.gap, o.run.model.id) for o in done.outcomes} == {
        ("m", 2, ShapeModel.load(done.model).id)
    }
    assert "x12" in north and "x13" not in north


def test_the_nearest_config_is_a_recordings_own(tmp_path):
    configs = {"config.yaml": 1, "season/config.yaml": 2, "season/b/config.yaml": 3, "season/b/y.config.yaml": 4}
    for name in (*configs, "season/a/deep/w.mp4", "season/b/x.mp4", "season/b/y.mp4", "loose/z.mp4"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"fps: {configs.get(name)}")

    def rates(*names, common=None):
        named = [tmp_path / name for name in names]
        return [s.config.fps for s in choose_setups(find_recordings(named, tmp_path / "o"), named, common, []).values()]

    assert rates("season", "loose") == [None, 2, 3, 4]
    assert rates("season", "loose", common={"fps": 9}) == [9, 2, 3, 4]
    assert (rates("season/b/x.mp4"), rates("season/b/x.mp4", common={"fps": 9})) == ([3], [9])


@pytest.mark.parametrize(
    ("north", "south", "cause"),
    [
        ("", "", "400 x 300 and .*800 x 600, so their lengths in pixels cannot be compared"),
        ("calibration: calibration.yaml", "", "south.*its unit is px, but that of .*north.* is m"),
        ("flock: {gap: 30}", "flock: {gap: 31}", "30 in .*north.* and 31 in .*south"),
        ("outline: {landmarks: 12}", "", "20 landmarks"),
        ("outline: {reference: heading}", "", "reference rule"),
        ("flok: 1", "", r"north.config.yaml: Unknown key"),
    ],
)
def test_what_cannot_be_compared_is_refused_before_any_tracking(
    batch_in_process, two_cameras, tmp_path, north, south, cause
):
    season = shutil.copytree(two_cameras, tmp_path / "season")
    (season / "north/config.yaml").write_text(north)
    (season / "south/config.yaml").write_text(south)
    with pytest.raises(FlocktrackError, match=cause):
        track_batch(season, tmp_path / "out", jobs=1)
    assert not list(tmp_path.glob("out/*.csv"))


def test_names_never_collide():
    sources = ["/a/cam.mp4", "/b/CAM.mp4", "/a/x.mp4", "/a/x.avi", "/summary.mp4", "/a/old.mp4", "/a/y.partial.mp4"]
    names = choose_names([*map(Path, sources)], ["Old"])
    assert names == ["a-cam", "b-CAM", "x-1", "x-2", "summary-1", "a-old", "y-partial"]


def test_folders_are_searched_for_videos_and_image_sequences(tmp_path):
    for name in ("a/1.PNG", "a/2.png", "b/x.MP4", "b/empty.png", "b/map.png", "b/._x.mp4", "c/notes.txt", "out/y.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = find_recordings([tmp_path, tmp_path / "a/../b/x.MP4"], tmp_path / "out")
    assert found == [tmp_path / "a", tmp_path / "b/x.MP4"]


def test_a_crash_costs_only_its_own_job():
    with local_workers(1) as submit:
        crash, sound = submit(os._exit, 1), submit(abs, -2)
        assert crash.exception() and sound.result() == 2


def test_a_cluster_that_loses_a_worker_gives_the_local_results(flocktrack_process, batch_in_process, tmp_path, season):
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    address, out = f"tcp://127.0.0.1:{free_port()}", tmp_path / "cluster"

    def hold_before_finishing(sign):
        """So that the kill is sure to land in mid-job."""
        from flocktrack.run import Run

        Run._finish_recording = lambda *_: (Path(sign).touch(), time.sleep(100))

    with ExitStack() as stack:

        def start(*arguments):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-m", *arguments], cwd=tmp_path))
            stack.callback(process.kill)
            return process

        quiet = "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        scheduler = start("distributed.cli.dask_scheduler", "--host", address, *quiet)
        worker = "distributed.cli.dask_worker", address, "--host=127.0.0.1", "--no-nanny", "--nthreads=1", *quiet
        workers = [start(*worker, f"--name={name}", f"--local-directory={tmp_path}") for name in range(2)]
        track_batch(season, tmp_path / "local")
        client = stack.enter_context(distributed.Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, timeout=60)
        victim = next(key for key, pid in client.run(os.getpid).items() if pid == workers[0].pid)
        client.run(hold_before_finishing, str(tmp_path / "held"), workers=[victim])
        batch = start("flocktrack", "batch", "season", "-o", "cluster", "--scheduler", address)
        wait_for((tmp_path / "held").exists, 60)
        assert any(out.glob("*.partial.csv"))
        workers[0].kill()
        assert batch.wait(60) == 0

        client.run(hold_before_finishing, str(tmp_path / "held again"))
        client.close()
        killer = threading.Thread(target=lambda: (wait_for((tmp_path / "held again").exists, 60), scheduler.kill()))
        killer.start()
        said = flocktrack_process("batch", "season", "-o", "orphaned", "--scheduler", address, code=1).stderr
        assert said.count("\n") == 1 and "the scheduler has stopped" in said
    assert tables(out) == tables(tmp_path / "local")
    assert ShapeModel.load(out / "model.json").id == ShapeModel.load(tmp_path / "local/model.json").id
    assert {path.name for path in out.iterdir()} == {path.name for path in (tmp_path / "local").iterdir()}
