import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import yaml
from planted import rows
from scenes import small

import flocktrack as api
from flocktrack.simulation import simulate

ROOT = Path(__file__).parent.parent
SAMPLE, EXAMPLE = ROOT / "recordings/sample.mp4", ROOT / "config/example.yaml"
NAMES = """frame time_s flags flock_x flock_y flock_vx flock_vy flock_speed flock_heading flock_area flock_perimeter
flock_axis_angle flock_axis_ratio flock_elongation flock_spread flock_polarisation flock_neighbour_distance flock_h2
flock_h3 flock_h4 barycentre_x barycentre_y groups furthest_x furthest_y animals robot_x robot_y robot_vx robot_vy
robot_distance robot_bearing robot_clearance robot_heading robot2_x robot2_y robot2_vx robot2_vy robot2_distance
robot2_bearing
robot2_clearance robot2_heading sway_x sway_y sway_turn sway_zoom unix_time_s
pose_x pose_y pose_scale pose_angle b1 b2 b3 b4 b5
b6 b7 b8 fit_rms mahalanobis"""


def column(table, *names):
    return np.array([[float(row[name] or "nan") for name in names] for row in table])


def test_the_examples_track_the_sample_and_python_agrees(flocktrack_process, tmp_path):
    done = flocktrack_process("track", SAMPLE, "-c", EXAMPLE)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sample.csv", "sample.model.json", "sample.run.yaml"]
    assert done.stderr == ""
    for words in ("250 frames", "frames/s", "flock in 100.0%", "are in m.", "only under one model", "sample.csv"):
        assert words in done.stdout
    table, run = rows(tmp_path / "sample.csv"), yaml.safe_load((tmp_path / "sample.run.yaml").read_text())
    assert list(table[0]) == NAMES.split() + [f"{axis}{i}" for axis in "xy" for i in range(1, 21)]
    assert column(table, "time_s")[:, 0] == pytest.approx(np.arange(250) / 25)
    assert (table[0]["flock_vx"], table[0]["groups"]) == ("", "1")
    assert (run["unit"], run["finished"], run["counts"]["with_robot"]) == ("m", True, 250)
    assert run["model"]["id"] == api.ShapeModel.load(tmp_path / "sample.model.json").id

    results = api.track(SAMPLE, EXAMPLE)
    from_python = [(r.flock.x, r.flock.landmarks[4, 1], r.shape.b[0]) for r in results]
    assert column(table, "flock_x", "y5", "b1") == pytest.approx(np.array(from_python), abs=2e-4)
    tracker = api.Tracker(EXAMPLE)
    assert [tracker.update(frame).flock.x for frame in api.open_source(SAMPLE)] == [r.flock.x for r in results]


def test_with_no_settings_lengths_are_pixels_and_the_overlay_shows_the_track(flocktrack, tmp_path):
    done = flocktrack("track", SAMPLE, "-o", "a.csv", "--overlay", "a.mp4", "--start", 2, "--end", 4)
    assert "pixels" in done.stdout
    table = rows(tmp_path / "a.csv")
    assert [row["frame"] for row in table] == [str(k) for k in range(50, 100)]
    with av.open(str(tmp_path / "a.mp4")) as video:
        pictures = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode(video=0)]
    assert len(pictures) == 50
    for picture, (x, y) in zip(pictures, np.rint(column(table, "x7", "y7")).astype(int), strict=True):
        assert (picture[y - 1 : y + 2, x - 1 : x + 2] @ (-1, 1, 0)).max() > 20  # green, where the footage is grey


def test_a_model_brings_its_gap_and_gives_the_same_b(flocktrack, tmp_path):
    flocktrack("track", SAMPLE, "-c", EXAMPLE, "--set", "flock.gap=2", "-o", "a.csv", "--end", 3)
    flocktrack("track", SAMPLE, "-c", EXAMPLE, "--set", "flock.gap=", "--model", "a.model.json", "--end", 3)
    first, second = (column(rows(tmp_path / name), "b1", "b8", "flock_area") for name in ("a.csv", "sample.csv"))
    assert first == pytest.approx(second, abs=1e-4)
    assert not (tmp_path / "sample.model.json").exists()
    assert "gap" in flocktrack("track", SAMPLE, "-c", EXAMPLE, "--model", "a.model.json", "-o", "c.csv", code=1).stderr
    assert not list(tmp_path.glob("c.*"))


def test_results_do_not_depend_on_threads(tmp_path):
    for threads in (1, 4):
        api.track_to_csv(SAMPLE, tmp_path / f"{threads}.csv", EXAMPLE, threads=threads)
    assert (tmp_path / "1.csv").read_bytes() == (tmp_path / "4.csv").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "old.csv"], "old.csv: already exists"),
        (["-o", "clip.mp4", "--overwrite"], "ends in .csv"),
        (["--overlay", "./clip.mp4", "--overwrite"], "one of the inputs"),
        (["-c", "c.run.yaml", "-o", "c.csv", "--overwrite"], "one of the inputs"),
        (["-o", "results"], "ends in .csv"),
        (["-o", "x" * 300 + ".csv"], "too long"),
        (["--set", "arena.polygon=[[0,0],[99,99],[99,0],[0,99]]"], "cross"),
        (["--overlay", "a.gif"], ".mp4"),
        (["-o", "nowhere/a.csv"], "there is no folder"),
        (["--set", "flock.gpa=2"], "Did you mean `flock.gap`"),
        (["--set", "background.image=tiny.png"], "tiny.png: the background is 8 x 6, but the footage is 640 x 480"),
        (["--model", "old.csv"], "old.csv"),
    ],
)
def test_a_refused_run_says_why_and_touches_nothing(arguments, words, flocktrack, tmp_path):
    (tmp_path / "clip.mp4").write_bytes(SAMPLE.read_bytes())
    (tmp_path / "old.csv").write_text("precious")
    (tmp_path / "c.run.yaml").write_text("flock: {gap: 50}")
    cv2.imwrite(str(tmp_path / "tiny.png"), np.zeros((6, 8), np.uint8))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (line,) = flocktrack("track", "clip.mp4", *arguments, code=1).stderr.splitlines()
    assert words in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_its_rows_and_the_earlier_result(ending, flocktrack, tmp_path):
    (tmp_path / "a.csv").write_text("precious")
    command = [sys.executable, "-m", "flocktrack", "track", SAMPLE, "-o", "a.csv", "--overwrite", "--view"]  # paced
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        partial, deadline = tmp_path / "a.partial.csv", time.monotonic() + 60
        while not (partial.exists() and partial.stat().st_size > 10_000) and time.monotonic() < deadline:
            time.sleep(0.02)
        run.send_signal(ending)
        said = run.communicate()[1]
    assert ending == signal.SIGKILL or (run.returncode, said) == (
        1,
        "error: interrupted. The rows so far are in a.partial.csv.\n",
    )
    assert (tmp_path / "a.csv").read_text() == "precious"
    flocktrack("train", partial, "-o", "m.json")
    assert json.loads((tmp_path / "m.json").read_text())["modes"]


def test_a_stretch_in_which_the_flock_rests_is_tracked_as_in_the_whole(tmp_path):
    simulate(small(seed=74, rest=(0, 8.4), duration=12), tmp_path, truth=False)
    whole, part = (
        api.track(tmp_path / "video.mp4", tmp_path / "config.yaml", **span) for span in ({}, {"start": 5, "end": 7})
    )
    assert [r.flock.area for r in part] == pytest.approx([whole[r.index].flock.area for r in part], rel=0.05)


def test_an_empty_arena_gives_rows_without_a_flock_or_a_model(flocktrack, tmp_path):
    simulate(small(animals=0, robot="none", duration=2), tmp_path, truth=False)
    assert "No flock was found" in flocktrack("track", "video.mp4").stdout
    assert {(row["flags"], row["x1"], row["b1"]) for row in rows(tmp_path / "video.csv")} == {("no_flock", "", "")}
    assert not (tmp_path / "video.model.json").exists()


def test_the_progress_bar_shows_on_a_terminal(tmp_path):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "flocktrack", "track", SAMPLE, "--end", "1"]
    done = subprocess.run(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    )
    assert b"Tracking" in os.read(screen, 10_000)
    assert b"Tracking" not in done.stdout


def test_the_demo_fills_a_new_folder(flocktrack, tmp_path):
    (tmp_path / "flocktrack-demo").mkdir()
    flocktrack("demo")
    folder = tmp_path / "flocktrack-demo-2"
    assert np.isfinite(column(rows(folder / "ducks.csv"), "b1", "robot_x")).all()
    assert all((folder / name).stat().st_size > 10_000 for name in ("overlay.mp4", "overlay.png", "report.html"))


@pytest.mark.parametrize(
    "greedy",
    [
        lambda *_: np.empty(1 << 60, "u1"),
        lambda *_: cv2.resize(np.ones((2, 2)), (1 << 28, 1 << 28)),
        lambda *_: bytearray(1 << 60),
    ],
    ids=["numpy", "opencv", "python"],
)
def test_running_out_of_memory_gets_one_line(flocktrack, monkeypatch, greedy):
    monkeypatch.setattr(api.Tracker, "update", greedy)
    said = flocktrack("track", SAMPLE, code=1).stderr
    assert said.startswith("error: out of memory") and said.count("\n") == 1
