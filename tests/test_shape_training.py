"""train, fit and validate, on files."""

import json
import tracemalloc

import numpy as np
import pytest
from planted import herded_flock, outlines, read_columns, write_track
from threadpoolctl import threadpool_info, threadpool_limits

from flocktrack import FlocktrackError, ShapeModel, fit_to_csv, train, validate
from flocktrack.storage.runfile import load_run_file

TRACK = herded_flock(frames=200, effect=0.1)


@pytest.fixture
def run(tmp_path):
    return write_track(tmp_path / "run.csv", TRACK)


def write_landmarks(path, shapes):
    names = [f"{axis}{i + 1}" for i in range(shapes.shape[1]) for axis in "xy"]
    np.savetxt(path, shapes.reshape(len(shapes), -1), delimiter=",", header=",".join(names), comments="")
    return path


def test_unsound_frames_are_left_out_and_behaviour_is_kept(tmp_path):
    flags = {0: "damaged at_image_edge", 1: "damaged", 2: "camera_moved", 3: "implausible", 4: "robot_touching"}
    track = TRACK | {"x1": np.r_[TRACK["x1"][:-1], np.nan]}
    done = train(write_track(tmp_path / "run.csv", track, flags))
    assert done.left_out == {"no_flock": 1, "at_image_edge": 1, "damaged": 1, "camera_moved": 1}
    sound = ShapeModel.train(outlines(TRACK)[3:-1], symmetric=True)
    assert done.model.variances == pytest.approx(sound.variances, rel=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gap": 2.0}, "gap is 2 m"),
        ({"reference": "heading"}, "reference rule is heading"),
        ({"handedness": "left"}, "left-handed"),
        ({"unit": "px"}, "unit is px"),
        ({"track": herded_flock(frames=20, landmarks=24)}, "24 landmarks"),
    ],
)
def test_runs_made_by_other_rules_are_refused_by_name(tmp_path, run, change, message):
    other = write_track(tmp_path / "other.csv", **{"track": TRACK} | change)
    model = train(run).model
    for attempt in (train, validate, lambda paths: fit_to_csv(paths, model, tmp_path / "out.csv")):
        with pytest.raises(FlocktrackError, match=rf"other\.csv: .*{message}"):
            attempt([run, other])
    assert not (tmp_path / "out.csv").exists()


def test_nearly_equal_gaps_agree_and_a_missing_run_file_is_pointed_out(tmp_path, run):
    other = write_track(tmp_path / "other.csv", TRACK, gap=1.55)
    assert train([run, other]).used == 400
    (tmp_path / "other.run.yaml").unlink()
    assert "other.csv" in train([run, other]).warnings[0]


def test_mirroring_makes_the_mean_symmetric(run):
    done = train(run, mirror=True, symmetric=False)
    assert (done.used, done.model.shapes) == (200, 400)
    np.testing.assert_allclose(done.model.mean[1:], done.model.mean[:0:-1] * (1, -1), atol=1e-9)


def test_shapes_numbered_the_other_way_round_are_pointed_out(tmp_path):
    shapes = outlines(TRACK)
    shapes[:2] = shapes[:2, ::-1]
    assert "mean: 2." in train(write_landmarks(tmp_path / "marks.csv", shapes)).warnings[0]


@pytest.mark.parametrize("cut", [3, 300])
def test_a_killed_runs_last_line_is_passed_over(tmp_path, cut):
    partial = write_track(tmp_path / "run.partial.csv", TRACK, finished=False)
    partial.write_text(partial.read_text()[:-cut])
    done = train(partial)
    assert (done.used, done.losses, done.model.trained_on) == (199, (), (str(tmp_path / "run.csv"),))
    assert fit_to_csv(partial, done.model, tmp_path / "out.csv").rows == 199


@pytest.mark.parametrize("landmarks", [20, 60])
def test_a_models_id_does_not_depend_on_the_callers_threads(tmp_path, landmarks):
    track = herded_flock(frames=300, effect=0.1, landmarks=landmarks)
    run, ids = write_track(tmp_path / "run.csv", track), set()
    for threads in (1, 2):
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            ids.add((ShapeModel.train(outlines(track)).id, train(run, extended=True).model.id))
            assert threadpool_info() == before
    assert len(ids) == 1


def test_a_cut_file_is_used_and_reported(flocktrack, run):
    run.write_text(run.read_text()[:-300])
    assert "cut short" in flocktrack("train", run, "-o", "model.json", code=3).stderr
    assert ShapeModel.load(run.with_name("model.json")).shapes == 199


def test_memory_does_not_grow_with_the_run(tmp_path):
    """Whole-number cells of one digit are quick to trace."""
    rows = "".join(",".join(map(str, row)) + "\n" for row in np.random.default_rng(0).integers(10, size=(1000, 40)))
    header, peaks = ",".join(f"{axis}{i}" for axis in "xy" for i in range(1, 21)), []
    for copies in (14, 42):
        (tmp_path / "run.csv").write_text(header + "\n" + rows * copies)
        tracemalloc.start()
        assert train(tmp_path / "run.csv").used == 1000 * copies
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.15 * peaks[0]


def test_train_fit_and_validate_from_the_command_line(flocktrack, tmp_path):
    write_track(tmp_path / "run.csv", TRACK, {0: "learning_model after_gap", 1: "implausible"})
    printed = flocktrack("train", "run.csv", "-o", "model.json", "--modes", 10).stdout
    model = ShapeModel.load(tmp_path / "model.json")
    assert f"{model.shares[0]:.2%}" in printed
    assert f"{model.shares.sum():.2%}" in printed

    flocktrack("fit", "run.csv", "--model", "model.json", "-o", "out.csv")
    before, after = read_columns(tmp_path / "run.csv"), read_columns(tmp_path / "out.csv")
    fit = model.fit(outlines(before))
    assert [name for name in after if name not in ("b9", "b10")] == list(before)
    for name in ("frame", "time_s", "robot_x", "x1", "y20"):
        np.testing.assert_array_equal(after[name], before[name])
    np.testing.assert_allclose([after["b1"], after["b10"], after["pose_scale"]], [*fit.b.T[[0, 9]], fit.scale], 1e-5)
    assert ["implausible" in cell for cell in after["flags"]] == list(~fit.plausible)
    assert after["flags"][0].removesuffix(" implausible") == "after_gap"
    assert load_run_file(tmp_path / "out.csv").model.id == model.id

    summary = json.loads(flocktrack("validate", "run.csv", "--json", "--folds", 4).stdout)
    assert 0 < summary["mean_error"] < summary["max_error"] < 0.02
    assert "no sign of a shortage" in flocktrack("validate", "run.csv").stdout


def test_outputs_never_replace_inputs_or_earlier_results(flocktrack, tmp_path, run):
    kept = run.read_bytes()
    assert "inputs" in flocktrack("train", run, "-o", "run.run.yaml", "--overwrite", code=1).stderr
    model = train(run).model
    with pytest.raises(FlocktrackError, match="inputs"):
        fit_to_csv(run, model, run, overwrite=True)
    (tmp_path / "old.csv").write_text("precious")
    with pytest.raises(FlocktrackError, match="--overwrite"):
        fit_to_csv(run, model, tmp_path / "old.csv")
    assert (run.read_bytes(), (tmp_path / "old.csv").read_text()) == (kept, "precious")


def test_a_small_model_leaves_the_other_b_cells_empty(tmp_path, run):
    fit_to_csv(run, train(run, modes=2).model, tmp_path / "out.csv")
    table = read_columns(tmp_path / "out.csv")
    assert np.isfinite(table["b2"]).all()
    assert np.isnan([table["b3"], table["b8"]]).all()


def test_several_kinds_of_file_fit_into_one_table_whose_names_stay_text(tmp_path, run):
    points = "\n".join(f"{x} {y}" for x, y in outlines(TRACK)[5])
    (tmp_path / "one.tps").write_text(f'LM=20\n{points}\nID==SUM(1,"2")\nLM=0\nID=lost\n')
    marks = write_landmarks(tmp_path / "marks.csv", outlines(TRACK)[5:6])
    done = fit_to_csv([run, tmp_path / "one.tps", marks], train(run).model, tmp_path / "out.csv")
    table = read_columns(tmp_path / "out.csv")
    assert (done.rows, done.fitted) == (203, 202)
    assert table["file"][199:] == [str(run), *[str(tmp_path / "one.tps")] * 2, str(marks)]
    assert table["name"][200] == '\'=SUM(1,"2")'
    for name in ("b1", "x3"):
        np.testing.assert_allclose(table[name][200:], table[name][5] * np.array([1, np.nan, 1]), atol=1e-4)


def test_a_run_saved_by_a_german_spreadsheet_fits_to_the_same_plain_table(tmp_path, run):
    model = train(run).model
    header, *rows = run.read_text().replace(",", ";").replace(".", ",").splitlines()
    lines = ["Enten", "", f"Note (mine);{header.upper()}", *(f'"wet, cold";{row}' for row in rows)]
    (tmp_path / "saved.csv").write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")
    for name in ("run", "saved"):
        fit_to_csv(tmp_path / f"{name}.csv", model, tmp_path / f"{name}.out.csv")
    clean, saved = (read_columns(tmp_path / f"{name}.out.csv") for name in ("run", "saved"))
    assert saved.pop("Note (mine)") == ["wet, cold"] * 200
    np.testing.assert_equal(saved, clean)


def test_leave_one_out_equals_training_without_each_shape(tmp_path):
    shapes = outlines(TRACK)[::10]
    done = validate(write_landmarks(tmp_path / "marks.csv", shapes), modes=3, folds=20)
    sizes = np.linalg.norm(shapes - shapes.mean(1, keepdims=True), axis=(1, 2))
    for modes in (1, 3):
        models = [ShapeModel.train(np.delete(shapes, i, 0), modes) for i in range(20)]
        misses = np.array([m.reconstruct(m.fit(shape)) - shape for m, shape in zip(models, shapes, strict=True)])
        errors = np.linalg.norm(misses, axis=(1, 2)) / sizes
        assert done.per_modes[modes].mean_error == pytest.approx(errors.mean())
    assert (done.mean_error, done.max_error) == pytest.approx((errors.mean(), errors.max()))
    assert done.worst_shapes[0].shape == f"line {errors.argmax() + 2}"
    assert done.per_landmark[4].max_error == pytest.approx(max(np.hypot(*misses[:, 3].T) / sizes) * 20**0.5)


def test_a_shape_seen_in_one_stretch_only_shows_a_shortage(tmp_path):
    """Shuffled folds would learn the bulge from its neighbours and miss it."""
    track = herded_flock(frames=1000)
    track["y6"][420:480] += 1.0
    done = validate(write_track(tmp_path / "run.csv", track))
    assert (done.fold_kind, done.needs_more_data) == ("contiguous stretches", True)
    assert done.verdict.startswith("More training data is needed")
    assert done.worst_error_seen < done.threshold
    assert 420 <= int(done.worst_shapes[0].shape.removeprefix("frame ")) < 480
    assert max(done.per_landmark, key=lambda mark: done.per_landmark[mark].max_error) == 6


def test_whole_runs_are_the_folds_when_there_are_several(tmp_path):
    tracks = [herded_flock(seed, frames=60 + 40 * seed) for seed in range(3)]
    tracks[1]["y6"] += 1.0
    done = validate([write_track(tmp_path / f"{i}.csv", track) for i, track in enumerate(tracks)])
    assert (done.folds, done.fold_kind, done.needs_more_data) == (3, "whole files", True)
    assert done.worst_shapes[0].file.endswith("1.csv")


def test_impossible_or_leaky_folds_are_explained(run):
    with pytest.raises(FlocktrackError, match="number of shapes, 200"):
        validate(run, folds=201)
    assert "near copies" in validate(run, folds=20).warnings[0]
