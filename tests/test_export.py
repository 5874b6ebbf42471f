import csv

import numpy as np
import pytest
from planted import herded_flock, outlines, write_track

from flocktrack import FlocktrackError, export
from flocktrack.shape.landmarks import ShapeFile

TRACK = herded_flock(frames=100)


def read_dlc(path):
    scorers, parts, coords, *rows = csv.reader(path.read_text().splitlines())
    assert (scorers[0], parts[0], coords[:4]) == ("scorer", "bodyparts", ["coords", "x", "y", "likelihood"])
    assert [row[0] for row in rows] == [str(i) for i in range(len(rows))]
    table = np.array([[float(cell or "nan") for cell in row[1:]] for row in rows]).reshape(len(rows), -1, 3)
    return dict(zip(parts[1::3], table.transpose(1, 0, 2), strict=True))


def test_tps_holds_the_sound_outlines(flocktrack, tmp_path):
    write_track(tmp_path / "my run.csv", TRACK, {0: "damaged", 1: "implausible"})
    assert "1 damaged" in flocktrack("export", "my run.csv", "--format", "tps", "-o", "out.tps").stdout
    (shapes,) = ShapeFile(tmp_path / "out.tps")
    np.testing.assert_allclose(shapes.points, outlines(TRACK)[1:], atol=1e-4)
    assert shapes.names[0] == "my_run_frame_1"
    assert (tmp_path / "out.tps").read_text().startswith("LM=20\n")


def test_dlc_rows_follow_a_steady_clock_with_gaps_padded(flocktrack, tmp_path):
    ticks = np.r_[3:53, 60:110]
    track = TRACK | {"time_s": ticks * 1001 / 30000, "robot_x": np.r_[np.nan, TRACK["robot_x"][1:]]}
    write_track(tmp_path / "run.csv", track, {1: "at_image_edge"})
    assert "fps=29.970" in flocktrack("export", "run.csv", "--format", "dlc", "-o", "dlc.csv").stdout
    points = read_dlc(tmp_path / "dlc.csv")
    assert list(points)[-3:] == ["landmark_20", "centre", "robot"]
    np.testing.assert_allclose(points["landmark_7"][ticks, :2], outlines(TRACK)[:, 6], atol=1e-4)
    np.testing.assert_allclose(points["centre"][ticks, 1], TRACK["flock_y"], atol=1e-4)
    assert np.isnan(np.delete(points["centre"], ticks, 0)).all()
    np.testing.assert_array_equal(points["robot"][3:6, 2], [np.nan, 0, 1])


def test_a_lower_rate_keeps_the_nearest_frames(tmp_path):
    done = export(write_track(tmp_path / "run.csv", TRACK), "dlc", tmp_path / "dlc.csv", fps=10 / 3)
    assert (done.rows, done.padded, done.left_out) == (34, 0, {"between_ticks": 66})
    np.testing.assert_allclose(read_dlc(tmp_path / "dlc.csv")["centre"][:, 0], TRACK["flock_x"][::3], atol=1e-4)


def test_a_jittery_clock_does_not_drift(tmp_path):
    times = np.arange(100) / 25 + np.random.default_rng(0).uniform(0, 0.012, 100)
    done = export(write_track(tmp_path / "run.csv", TRACK | {"time_s": times}), "dlc", tmp_path / "dlc.csv")
    assert (done.rows, done.padded, done.left_out) == (100, 0, {})


@pytest.mark.parametrize(
    ("times", "message"), [(TRACK["time_s"][::-1], "time order"), (np.r_[TRACK["time_s"][:-1], 1e9], "limit")]
)
def test_impossible_times_are_refused_and_nothing_is_written(tmp_path, times, message):
    with pytest.raises(FlocktrackError, match=message):
        export(write_track(tmp_path / "run.csv", TRACK | {"time_s": times}), "dlc", tmp_path / "dlc.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run.csv", "run.run.yaml"]


@pytest.mark.parametrize("name", ["LARGE_SCALE", "scale=2", "Chain gate", "LM=3 radii", "ID=IMAGE"])
def test_a_runs_name_cannot_be_taken_for_a_tps_keyword(tmp_path, name):
    export(write_track(tmp_path / f"{name}.csv", TRACK), "tps", tmp_path / "out.tps")
    text = (tmp_path / "out.tps").read_text().upper()
    assert [text.count(word) for word in ("SCALE", "LM=", "ID=", "CHAIN", "RADII", "IMAGE")] == [100] * 3 + [0] * 3
