import re

import numpy as np
import pytest

from flocktrack import FlocktrackError
from flocktrack.ground.arena import view_of
from flocktrack.ground.mark_checks import MarkChecks
from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import as_pairs
from flocktrack.settings.calibration import Calibration, Lens, Mark, load_calibration
from flocktrack.settings.config import Arena, Config
from flocktrack.simulation import Scene, write_settings

SIZE = (640, 480)
WORLD = np.array([4, 4j, -4, -4j, 2 + 1.5j, -2 - 2.5j, -1 + 2j])


def marks(image, world=WORLD):
    pairs = zip(np.asarray(image).tolist(), np.asarray(world).tolist(), strict=True)
    return Calibration(
        image_size=SIZE, points=tuple(Mark(image=(i.real, i.imag), world=(w.real, w.imag)) for i, w in pairs)
    )


def seen(world=WORLD):
    return Scene(size=SIZE).camera.project(np.asarray(world, complex))


@pytest.mark.parametrize("seed", range(12))
def test_points_reach_their_true_place_through_any_lens_and_height(seed, tmp_path):
    scene = Scene.random(seed, distortion=-0.02 * seed, body_height=0.05 * (seed + 1))
    write_settings(scene, tmp_path)
    ground = Ground(load_calibration(tmp_path / "calibration.yaml"), scene.size, scene.body_height)
    rng = np.random.default_rng(seed)
    world = 0.9 * scene.arena_radius * np.sqrt(rng.random(50)) * np.exp(7j * rng.random(50))
    pixels = as_pairs(scene.camera.project(world, scene.body_height))
    assert np.abs(ground.to_world(pixels) - as_pairs(world)).max() < 0.005
    assert np.abs(ground.to_image(as_pairs(world)) - pixels).max() < 0.2
    assert ground.handedness == "right"


def test_survey_coordinates_keep_their_millimetres():
    grid = 612_345 + 5_432_109j
    ground = Ground(marks(seen(), WORLD + grid), SIZE)
    local = ground.to_local(as_pairs(seen([1.234 - 0.567j])).astype(np.float32))
    assert local + ground.origin == pytest.approx(np.array([[612_346.234, 5_432_108.433]]), abs=1e-3, rel=0)


@pytest.mark.parametrize("wrong", range(len(WORLD)))
def test_the_mark_that_disagrees_is_named(wrong):
    world = WORLD.copy()
    world[wrong] += 1.5 + 1.5j
    with pytest.raises(FlocktrackError, match=f"field.yaml: the marks disagree, worst of all mark {wrong + 1},"):
        Ground(marks(seen(), world), SIZE, name="field.yaml")


@pytest.mark.parametrize(("count", "wrong"), [(count, wrong) for count in (5, 6) for wrong in range(count)])
def test_a_run_and_the_page_name_the_same_marks_and_the_wrong_one_is_among_them(count, wrong):
    true = 4 * np.exp(2j * np.pi * np.arange(count) / count)  # each mark is checked by the others
    calibration = marks(seen(true), true + (1.5 + 1.5j) * (np.arange(count) == wrong))
    with pytest.raises(FlocktrackError, match="disagree") as refusal:
        Ground(calibration, SIZE)
    named = [int(name) - 1 for name in re.findall(r"\d", re.search(r"marks? \d.*? is", str(refusal.value))[0])]
    doubt = MarkChecks(calibration).suspects()
    assert wrong in named and named == (doubt.marks if doubt else [wrong])
    assert count > 5 or len(named) > 1  # any four of five fit exactly


@pytest.mark.parametrize("world", [[0, 1, 2, 3], [0, 1 + 1j, 2 + 2j, 3j], [-2, -1, 1, 2, 3j]])
def test_collinear_marks_are_refused(world):
    with pytest.raises(FlocktrackError, match=r"collinear.*Replace mark \d"):
        Ground(marks(seen(world), np.array(world, complex)), SIZE)


def test_latitude_and_longitude_are_refused():
    with pytest.raises(FlocktrackError, match="latitude"):
        Ground(marks(seen(), WORLD * 1e-5 + (52 - 1j)), SIZE)


def test_four_marks_with_two_swapped_are_refused():
    with pytest.raises(FlocktrackError, match="swapped"):
        Ground(marks(seen()[[1, 0, 2, 3]], WORLD[:4]), SIZE)


def test_a_calibration_serves_other_sizes_of_its_shape_only():
    larger = Ground(marks(seen()), (1280, 960))
    assert larger.to_world(as_pairs(seen() * 2 + 0.5 + 0.5j)) == pytest.approx(as_pairs(WORLD), abs=1e-3)
    with pytest.raises(FlocktrackError, match=r"640 x 480.*1280 x 720"):
        Ground(marks(seen()), (1280, 720))


def test_a_homography_may_be_given_directly():
    calibration = Calibration(image_size=SIZE, homography=((-0.02, 0, -6e5), (0, -0.02, -5e6), (0, 0, -1)))
    ground = Ground(calibration, SIZE)
    assert ground.to_world([[100, 50]]) == pytest.approx(np.array([[600_002, 5_000_001]]), abs=1e-4, rel=0)
    assert ground.handedness == "left"


@pytest.mark.parametrize("seed", range(20))
def test_marks_alone_show_where_the_camera_is(seed, tmp_path):
    scene = Scene.random(seed, distortion=0, body_height=0.4)
    write_settings(scene, tmp_path)
    calibration = load_calibration(tmp_path / "calibration.yaml")
    ground, world = Ground(calibration, scene.size, 0.4), scene.arena_radius * np.array([0.6, -0.5j, 0.3 + 0.7j])
    assert calibration.lens is None
    assert np.abs(ground.to_world(as_pairs(scene.camera.project(world, 0.4))) - as_pairs(world)).max() < 0.02


def test_body_height_needs_a_calibration_and_must_be_below_the_camera():
    with pytest.raises(FlocktrackError, match=r"body_height.*calibration"):
        Ground(None, SIZE, 0.3)
    focal = Scene(size=SIZE).camera.focal
    lens = Lens(camera_matrix=((focal, 0, 319.5), (0, focal, 239.5), (0, 0, 1)))
    with pytest.raises(FlocktrackError, match="camera is only"):
        Ground(Calibration(image_size=SIZE, points=marks(seen()).points, lens=lens), SIZE, 30)


@pytest.mark.parametrize(
    ("arena", "area"),
    [(Arena(centre=(1, 0), radius=3), 9 * np.pi), (Arena(polygon=((-3, -3), (3, -3), (0, 0), (3, 3), (-3, 3))), 27)],
)
def test_the_arena_covers_its_true_area(arena, area):
    view = view_of(Ground(marks(seen()), SIZE), Config(arena=arena))
    assert view.pixel_areas.sum() * view.cell**2 == pytest.approx(area, rel=0.01)


def test_an_arena_out_of_view_is_refused():
    with pytest.raises(FlocktrackError, match="`arena` lies outside the picture"):
        view_of(Ground(marks(seen()), SIZE), Config(arena=Arena(centre=(320, -240), radius=5)))
