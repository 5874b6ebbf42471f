"""Shape numbers that do not depend on where landmark 1 fell."""

import json

import numpy as np
import pytest
from planted import herded_flock, outlines, pairs, write_track

from flocktrack import Bodies, FlockTracker, FlocktrackError, ShapeModel, train
from flocktrack.flock.motion import OrientationFilter
from flocktrack.records.flags import Flag
from flocktrack.shape.procrustes import mirrored
from flocktrack.shape.symmetry import from_other_end

TURN = 2 * np.pi * np.arange(20) / 20


def lumpy(seed, landmarks=20):
    """Oval outlines whose mean is lopsided."""
    rng, turn = np.random.default_rng(seed), 2 * np.pi * np.arange(landmarks) / landmarks
    waves = np.array([wave(k * turn) / k for k in range(2, 6) for wave in (np.cos, np.sin)])
    return pairs((1 + rng.normal(0.05, 0.1, (200, 8)) @ waves) * (1.3 * np.cos(turn) + 1j * np.sin(turn)))


@pytest.mark.parametrize("landmarks", [8, 20, 21])
def test_each_b_keeps_or_changes_its_sign_as_the_model_says(landmarks):
    model, unseen = ShapeModel.train(lumpy(0, landmarks), symmetric=True), lumpy(1, landmarks)
    turned = from_other_end(unseen) if landmarks % 2 else np.roll(unseen, landmarks // 2, 1)
    for copy, symmetry in ((turned, "ends"), (mirrored(unseen), "mirror")):
        signs = [-1 if getattr(meaning, symmetry) == "odd" else 1 for meaning in model.meanings]
        assert set(signs) == {-1, 1}
        np.testing.assert_allclose(model.fit(copy).b, model.fit(unseen).b * signs, atol=1e-9)


def test_the_model_is_that_of_the_outlines_and_their_three_copies():
    shapes = lumpy(2)
    both = np.concatenate([shapes, np.roll(shapes, 10, 1)])
    model, plain = ShapeModel.train(shapes, symmetric=True), ShapeModel.train(np.concatenate([both, mirrored(both)]))
    np.testing.assert_allclose(model.mean, plain.mean, atol=1e-9)
    np.testing.assert_allclose(model.variances, plain.variances, rtol=0.005)
    np.testing.assert_allclose(abs(model.fit(shapes).b), abs(plain.fit(shapes).b), atol=1e-3)


@pytest.mark.parametrize("winding", [1, -1])
@pytest.mark.parametrize(
    ("name", "wave"),
    [
        ("stretch", np.cos(2 * TURN)),
        ("slant", np.sin(2 * TURN)),
        ("taper", np.cos(3 * TURN)),
        ("bend", np.sin(3 * TURN)),
        ("bulge", np.cos(4 * TURN)),
        ("twist", np.sin(4 * TURN)),
        ("ripple", np.cos(7 * TURN)),
    ],
)
def test_a_planted_mode_gets_its_name_and_its_sign(name, wave, winding):
    amounts = np.linspace(-0.1, 0.1, 21)
    shapes = pairs((1 + np.outer(amounts, wave)) * (1.3 * np.cos(TURN) + 1j * winding * np.sin(TURN)))
    model = ShapeModel.train(shapes, symmetric=True)
    assert model.meanings[0].name == name
    assert np.corrcoef(model.fit(shapes).b[:, 0], amounts)[0, 1] > 0.99


def test_runs_are_trained_symmetrically_unless_told_otherwise_and_the_file_keeps_the_words(flocktrack, tmp_path):
    run = write_track(tmp_path / "run.csv", herded_flock(frames=200, effect=0.1))
    assert "stretch  Even" in flocktrack("train", run, "-o", "model.json").stdout
    assert ShapeModel.load(tmp_path / "model.json").meanings == train(run).model.meanings != ()
    assert train(run, symmetric=False).model.meanings == ()
    assert ShapeModel.train(outlines(herded_flock(frames=20)), convention=FlockTracker().convention).meanings
    stored = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "bad.json").write_text(json.dumps(stored | {"meanings": stored["meanings"][1:]}))
    with pytest.raises(FlocktrackError, match="corrupt"):
        ShapeModel.load(tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("slip", "stretch", "flagged"), [(0.3, 0, True), (-2, 0, True), (0.02, 0, False), (0, 1, False)]
)
def test_a_slip_of_landmark_1_is_told_from_a_change_of_shape_or_pose(slip, stretch, flagged):
    def outline(start, length):
        return length * np.cos(TURN + start) + 1j * np.sin(TURN + start)

    orientation = OrientationFilter("principal-axis")
    assert not orientation.update_landmarks(outline(0, 2))
    assert orientation.update_landmarks(5 + 3j * outline(slip, 2 + stretch)) == flagged


def test_b_of_a_slowly_changing_flock_jumps_only_in_flagged_rows():
    """A cross whose arms trade lengths, so that its axis swings round by less than 45 degrees a frame."""
    tracker, arm, results = FlockTracker({"flock": {"gap": 1.0}}), np.array([-3, -2, -1, 1, 2, 3]) / 3, []
    for frame, change in enumerate(np.linspace(0.3, -0.3, 40)):
        places = np.r_[0, (3 + change) * arm, (3 - change) * arm * np.exp(1.55j)]
        results.append(tracker.update(frame / 10, Bodies.from_points(pairs(places), 0.8, herders=[])))
    shapes = np.array([result.flock.landmarks for result in results])
    steps = np.linalg.norm(np.diff(ShapeModel.train(shapes, symmetric=True).fit(shapes).b, axis=0), axis=1)
    flagged = np.array([Flag.REFERENCE_SWITCHED in result.flags for result in results[1:]])
    assert steps[~flagged].max() < 0.08 < steps.max()
    assert flagged.mean() < 0.5
