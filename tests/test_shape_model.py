import json

import numpy as np
import pytest
from planted import herded_flock, outlines, pairs

from flocktrack import FlocktrackError, ShapeModel
from flocktrack.shape.convention import Convention
from flocktrack.shape.model import TooFewShapes
from flocktrack.shape.procrustes import mirrored

RING = np.exp(2j * np.pi * np.arange(20) / 20)
SHAPES = outlines(herded_flock(frames=300, effect=0.1))


def posed(shapes, seed):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, 2, len(shapes), 1))
    turn, place = real + 1j * imaginary
    return pairs((shapes @ [1, 1j]) * 30 * turn + 1000 * place)


def test_planted_modes_and_variances_are_found_in_any_pose():
    weights = np.linalg.qr(np.c_[np.ones(200), np.random.default_rng(0).normal(size=(200, 2))]).Q[:, 1:]
    weights = np.r_[weights, -weights] * np.sqrt(399 / 2) * (0.04, 0.02)
    planted = np.array([RING.conj(), 1j * RING**2])
    model = ShapeModel.train(posed(pairs(RING + weights @ planted), 1))
    assert model.variances == pytest.approx([0.04**2, 0.02**2])
    assert model.shares == pytest.approx([0.8, 0.2])
    np.testing.assert_allclose(model.mean, pairs(RING) / 20**0.5, atol=1e-9)
    np.testing.assert_allclose(model.modes, pairs(planted) / 20**0.5, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_pose_and_order_change_neither_the_model_nor_b(seed):
    order = np.random.default_rng(seed).permutation(len(SHAPES))
    first, second = ShapeModel.train(SHAPES), ShapeModel.train(posed(SHAPES, seed)[order])
    np.testing.assert_allclose(second.modes, first.modes, atol=1e-6)
    np.testing.assert_allclose(second.fit(posed(SHAPES, 9) + 6e6).b, first.fit(SHAPES).b, atol=1e-7)


def test_closed_forms_equal_the_published_iterations():
    shapes = posed(SHAPES + np.random.default_rng(0).normal(0, 0.15, SHAPES.shape), 0)
    model, centred = ShapeModel.train(shapes), shapes @ [1, 1j] - (shapes @ [1, 1j]).mean(1, keepdims=True)
    mean = centred[0]
    for _ in range(50):
        mean = np.mean([z * np.vdot(z, mean) / np.vdot(z, z) for z in centred], 0)
        mean /= np.linalg.norm(mean)
    np.testing.assert_allclose(pairs(mean * abs(mean[0]) / mean[0]), model.mean, atol=1e-10)

    mean, modes, b = model.mean @ [1, 1j], model.modes @ [1, 1j], np.zeros(8)
    for _ in range(50):
        pose = np.vdot(mean + b @ modes, centred[7]) / np.linalg.norm(mean + b @ modes) ** 2
        back = centred[7] / pose
        b = (modes.conj() @ (back / np.vdot(mean, back).real - mean)).real
    fit = model.fit(shapes[7])
    np.testing.assert_allclose([*fit.b, fit.scale, fit.angle], [*b, abs(pose), np.angle(pose)], atol=1e-9)
    assert fit.rms == pytest.approx(np.sqrt(np.mean(abs(centred[7] - pose * (mean + b @ modes)) ** 2)))


@pytest.mark.parametrize("angle", [-3.1, -1.6, 0, 1.5708, 3.1])
def test_fit_recovers_the_pose_and_b_of_an_instance(angle):
    model = ShapeModel.train(SHAPES)
    b = np.linspace(-2, 2, 8) * np.sqrt(model.variances)
    points = pairs(model.instance(b) @ [1, 1j] * 7 * np.exp(1j * angle) + 3 - 4j)
    fit = model.fit(points)
    np.testing.assert_allclose(
        [fit.x, fit.y, fit.scale, fit.angle, fit.rms, *fit.b], [3, -4, 7, angle, 0, *b], atol=1e-9
    )
    assert fit.plausible
    assert fit.mahalanobis == pytest.approx(np.linalg.norm(np.linspace(-2, 2, 8)))
    np.testing.assert_allclose(model.reconstruct(fit), points, atol=1e-9)


def test_measurements_are_not_clipped_but_instances_and_limited_fits_are():
    model = ShapeModel.train(SHAPES)
    deviation = np.sqrt(model.variances[0])
    extreme = model.instance([5 * deviation], limit=None)
    assert model.fit(extreme).b[0] == pytest.approx(5 * deviation)
    assert not model.fit(extreme).plausible
    limited = model.fit(extreme, limit=3)
    assert limited.b[0] == pytest.approx(3 * deviation)
    assert limited.plausible
    np.testing.assert_allclose(model.instance([5 * deviation]), model.instance([3 * deviation]))


def test_a_stack_fits_as_its_members_do_and_bad_members_stay_unknown():
    model, stack = ShapeModel.train(SHAPES), SHAPES[:3].copy()
    stack[1, 4], stack[2] = np.nan, 1.0
    fit = model.fit(stack)
    np.testing.assert_allclose(fit.b[0], model.fit(stack[0]).b, atol=1e-12)
    assert np.isnan(fit.b[1:]).all()
    assert not fit.plausible[1:].any()


def test_variance_keeps_the_fewest_modes_that_hold_it():
    shares = ShapeModel.train(SHAPES, variance=0.97).shares
    assert shares[:-1].sum() < 0.97 <= shares.sum()
    assert len(ShapeModel.train(SHAPES, variance=1).modes) == 2 * 20 - 4


def test_an_almost_still_flock_gives_finite_numbers():
    shapes = np.repeat(SHAPES[:1], 100, 0)
    shapes[50, 3, 0] += 1e-4
    model = ShapeModel.train(shapes)
    assert len(model.modes) == 1
    assert np.isfinite(model.fit(SHAPES).mahalanobis).all()


@pytest.mark.parametrize("shapes", [SHAPES[:0], SHAPES[:2], posed(np.repeat(SHAPES[:1], 50, 0), 0)])
def test_too_few_different_shapes_are_refused(shapes):
    with pytest.raises(TooFewShapes):
        ShapeModel.train(shapes)


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        (SHAPES * np.nan, {}, "missing points"),
        (SHAPES[:, :, 0], {}, "array of 3 to"),
        (SHAPES, {"variance": 95}, "such as 0.95"),
        (SHAPES, {"modes": 0}, "1 or more"),
        (SHAPES, {"modes": 3, "variance": 0.9}, "Choose one"),
    ],
)
def test_bad_arguments_are_explained(shapes, options, message):
    with pytest.raises(FlocktrackError, match=message):
        ShapeModel.train(shapes, **options)


def test_a_mirror_image_keeps_its_first_landmark_and_winding():
    np.testing.assert_allclose(mirrored(pairs(RING + 0.1j * RING**2)), pairs(RING - 0.1j * RING**2), atol=1e-12)


def test_a_saved_model_comes_back_exactly_even_through_notepad(tmp_path):
    model = ShapeModel.train(SHAPES, convention=Convention("heading", 1.5, "m", "left"), trained_on=["änder.csv"])
    path = tmp_path / "model.json"
    model.save(path)
    path.write_text(path.read_text("utf-8"), encoding="utf-8-sig", newline="\r\n")
    loaded = ShapeModel.load(path)
    assert (loaded.id, loaded.convention, loaded.trained_on) == (model.id, model.convention, ("änder.csv",))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: json.dumps({"format": 2, "new": []}), "format 2"),
        (lambda data: json.dumps(data)[:900], "corrupt"),
        (lambda data: "", "corrupt"),
        (lambda data: '{"a":' + "[" * 100_000, "corrupt"),
        (lambda data: json.dumps(data | {"variances": data["variances"][1:]}), "differ in length"),
        (lambda data: json.dumps(data | {"variances": [0] * 8}), "variances"),
        (lambda data: json.dumps(data | {"mean": data["mean"][::-1]}), "orthonormal"),
        (lambda data: json.dumps(data | {"alignment": "affine"}), "alignment"),
    ],
)
def test_a_corrupt_or_later_model_is_refused_by_name(tmp_path, spoil, message):
    path = tmp_path / "model.json"
    ShapeModel.train(SHAPES).save(path)
    path.write_text(spoil(json.loads(path.read_text())))
    with pytest.raises(FlocktrackError, match=rf"model\.json.*{message}"):
        ShapeModel.load(path)
