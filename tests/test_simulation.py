from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from flocktrack.errors import FlocktrackError
from flocktrack.ground.plane import Ground
from flocktrack.settings.calibration import load_calibration
from flocktrack.simulation import CONDITIONS, Footage, Scene, ground_truth, simulate, with_conditions, write_settings
from flocktrack.simulation.light import Lighting
from flocktrack.simulation.motion import Motion, move
from flocktrack.simulation.mount import Mount
from flocktrack.simulation.paint import Canvas
from flocktrack.simulation.scene import BODY_WIDTH
from flocktrack.simulation.solids import Solids, cylinder, ellipsoid, limb
from flocktrack.simulation.species import SPECIES
from flocktrack.simulation.wall import BEARING

SMALL = Scene(size=(320, 240), duration=1, fps=10)
FARM = Scene.pasture(1, species="sheep", animals=4, size=(256, 192), arena_radius=7, duration=4, fps=10)
RED, BLUE = np.array([0, 0, 200]), np.array([200, 0, 0])


def truth_of(*places):
    scene = Scene(animals=len(places), body_length=1, gap=2, arena_radius=20, duration=1, fps=1)
    nobody = np.array([complex(np.nan, np.nan)])
    return ground_truth(scene, Motion(np.array([places], complex), np.ones((1, len(places)), complex), nobody, nobody))


def test_one_animal_is_its_own_region():
    truth = truth_of(3 + 4j)
    assert truth["area"][0] == pytest.approx(np.pi / 4 * BODY_WIDTH, rel=0.03)
    assert truth["centre"][0] == pytest.approx([3, 4], abs=0.02)


def test_the_gap_is_measured_between_bodies():
    assert truth_of(0, 2.95)["groups"][0] == 1
    assert truth_of(0, 3.05)["groups"][0] == 2
    assert not truth_of(0, 3.05)["clear"][0]
    assert truth_of(9, 0, 1.5j)["member"][0].tolist() == [False, True, True]


def test_the_motion_does_not_depend_on_the_camera():
    other = replace(SMALL, size=(640, 360), fps=20, tilt=10, azimuth=70, coat_tone=30, sway=2)
    np.testing.assert_allclose(move(other).animals[::2], move(SMALL).animals)


@pytest.mark.parametrize("seed", range(3))
def test_bodies_are_drawn_where_the_calibration_and_the_truth_put_them(seed, tmp_path):
    scene = Scene.random(seed, duration=1, animals=1, robot="none", body_height=0.25, distortion=-0.15, noise=0)
    footage = Footage(scene)
    write_settings(scene, tmp_path)
    ground = Ground(load_calibration(tmp_path / "calibration.yaml"), scene.size, scene.body_height)
    change = abs(footage.frame(5).grey.astype(int) - footage.empty())
    seen = ground.to_world(np.argwhere(change > change.max() / 2)[:, ::-1]).mean(0)
    assert seen == pytest.approx(ground_truth(scene)["animals"][5, 0], abs=0.03)
    assert scene.body_pixels >= 12


@pytest.mark.parametrize(("shown", "last"), [(True, 2.9), (False, 0.9)])
def test_a_cut_may_show_in_the_timestamps(shown, last, tmp_path):
    simulate(replace(SMALL, cut=(0.5, 2.5), cut_shows_in_time=shown), tmp_path)
    with av.open(tmp_path / "video.mp4") as video:
        times = [frame.time for frame in video.decode(video=0)]
    assert times[-1] == pytest.approx(last)
    assert times == pytest.approx(np.load(tmp_path / "truth.npz")["time"])


def test_the_command_writes_a_folder_and_keeps_what_is_there(flocktrack, tmp_path):
    arguments = ["simulate", "-o", "clip", "--seconds", 0.4, "--size", "320x240", "--with", "clouds", "--with", "sway"]
    flocktrack(*arguments)
    assert np.load(tmp_path / "clip/truth.npz")["outline"].shape == (10, 96, 2)
    assert "--overwrite" in flocktrack(*arguments, code=1).stderr


def pixels(points):
    return np.c_[points.real, points.imag].astype(np.float32)


def surface_of(solid):
    """Many points of one solid, at both ends of its sweep."""
    ball = np.random.default_rng(0).standard_normal((8000, 3))
    ends = np.resize([1, -1], (8000, 1))
    return solid.centres + (ball / np.linalg.norm(ball, axis=1)[:, None]) @ solid.axes[0] + ends * solid.sweeps


def assert_fills(mask, points, slack):
    """The mask is the convex hull of these complex pixels, give or take `slack` pixels at its edge."""
    hull, rows = cv2.convexHull(pixels(points)), np.argwhere(cv2.dilate(mask.view(np.uint8), np.ones((9, 9))))
    inside = np.array([cv2.pointPolygonTest(hull, (float(x), float(y)), True) for y, x in rows])
    assert mask.sum() == pytest.approx(cv2.contourArea(hull), rel=0.08)
    assert (mask[tuple(rows.T)] == (inside > 0))[abs(inside) > slack].all()


SHAPES = [
    ellipsoid((0, 0, 0.8), (0.8, 0.4, 0.3), RED),
    cylinder(0.5, 0, 0.9, RED),
    limb((0, 0, 0.3), (0.6, 0.2, 1.2), 0.25, RED),
]


@pytest.mark.parametrize("tilt", [0, 35, 70])
@pytest.mark.parametrize("shape", range(len(SHAPES)))
def test_silhouettes_and_shadows_land_where_the_camera_and_the_sun_put_them(shape, tilt):
    rng = np.random.default_rng([shape, tilt])
    elevation, direction, azimuth = rng.uniform([30, 0, 0], [60, 360, 360])
    scene = replace(FARM, size=(480, 360), tilt=tilt, azimuth=azimuth, distortion=-0.15)
    scene = replace(scene, sun_elevation=elevation, shadow_direction=direction)
    solid = SHAPES[shape].placed(*np.exp(7j * rng.random((2, 1))) * [[3], [1]])
    (x, y, z), light = surface_of(solid).T, Lighting(scene, Canvas(scene, 0))
    ground = np.full((360, 480, 3), 200, np.uint8)

    light.paint(painted := ground.copy(), solid, 0)
    assert_fills(painted[..., 1] < 100, scene.camera.project(x + 1j * y, z), 0.8)

    shadow = light.shaded(ground, solid, solid[np.empty(0, int)], 0)
    cast = x + 1j * y + z * np.exp(1j * np.radians(direction)) / np.tan(np.radians(elevation))
    lost = 200 - shadow[..., 1]
    assert_fills(lost > np.percentile(lost[lost > 0], 70) / 2, scene.camera.project(cast), 1)
    blue, _, red = shadow.reshape(-1, 3)[lost.argmax()]
    assert blue > 1.15 * red


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("azimuth", "nearer"), [(0, RED), (180, BLUE)])
def test_the_nearer_body_hides_the_other(azimuth, nearer, order):
    scene = replace(FARM, tilt=70, azimuth=azimuth)
    balls = [ellipsoid((0, y, 1), (1, 1, 1), colour) for y, colour in ((-0.7, RED), (0.7, BLUE))]
    Lighting(scene, Canvas(scene, 0)).paint(
        picture := np.zeros((192, 256, 3), np.uint8), Solids.joined(balls[::order]), 0
    )
    x, y = pixels(scene.camera.project(np.zeros(1), 1))[0].round().astype(int)
    assert (picture[y, x] > 0).tolist() == (nearer > 0).tolist()


def test_the_side_towards_the_sun_is_brighter():
    scene = replace(FARM, tilt=0, shadow_direction=0, sun_elevation=30)
    ball = ellipsoid((0, 0, 2), (2, 2, 2), RED)
    Lighting(scene, Canvas(scene, 0)).paint(picture := np.zeros((192, 256, 3), np.uint8), ball, 0)
    assert picture[:, :128].sum() > 1.4 * picture[:, 128:].sum()


def test_patches_turn_with_the_body():
    scene = replace(FARM, tilt=0, distortion=0, sun=0)
    body, views = ellipsoid((0, 0, 1), (4, 2, 1), RED, BLUE, 1.0), np.zeros((2, 192, 256, 3), np.uint8)
    for view, heading in zip(views, np.array([[1j], [-1j]]), strict=True):
        Lighting(scene, Canvas(scene, 0)).paint(view, body.placed(np.zeros(1), heading), 0)
    assert abs(views[0].astype(int) - views[1]).max() > 100
    assert abs(views[0].astype(int) - views[1, ::-1, ::-1]).max() <= 2


@pytest.mark.parametrize("species", SPECIES)
def test_an_upright_trunk_is_where_the_truth_puts_it(species):
    fixed = {"coat": "plain", "coat_colour": "#0000ff", "size": (480, 360), "duration": 1}
    scene = Scene.farm(3, species=species, animals=1, robot="none", fence=False, **fixed)
    truth, picture = ground_truth(scene), Footage(scene).frame(5).bgr().astype(int)
    place, heading = truth["animals"][5, 0] @ [1, 1j], move(scene).headings[5, 0]
    rim = np.exp(1j * np.arange(12) / 2)
    rim = place + 0.38 * scene.body_length * heading * (rim.real + 1j * scene.body_width * rim.imag)
    x, y = pixels(scene.camera.project(rim, scene.body_height)).round().astype(int).T
    assert (picture[y, x, 0] > picture[y, x, 1] + 30).all()
    assert truth["area"][5] == pytest.approx(np.pi / 4 * scene.body_width * scene.body_length**2, rel=0.05)
    assert scene.body_pixels > 17.9


@pytest.mark.parametrize("name", CONDITIONS)
def test_every_condition_shows_and_renders_alike_in_any_order(name):
    plain, footage = Footage(FARM), Footage(with_conditions(FARM, name))
    indices = [11, 21, 31, 39]
    pictures = [footage.frame(index).bgr().astype(int) for index in indices]
    assert max(abs(picture - plain.frame(k).bgr()).max() for k, picture in zip(indices, pictures, strict=True)) > 20
    assert (footage.frame(11).bgr() == pictures[0]).all()


def test_all_conditions_go_together_and_a_flat_scene_refuses_what_it_cannot_show():
    assert all(frame.grey.shape == (192, 256) for frame in Footage(with_conditions(FARM, *CONDITIONS)))
    with pytest.raises(FlocktrackError, match="need a `species`"):
        with_conditions(SMALL, "weeds")


def test_a_failing_view_is_hidden_and_the_second_after_is_not_judged():
    scene = replace(FARM, frozen=(0.5, 1), lights_out=(2.5, 2.7))
    truth, frames = ground_truth(scene), list(Footage(scene))
    assert np.flatnonzero(truth["hidden"]).tolist() == [5, 6, 7, 8, 9, 25, 26]
    assert np.flatnonzero(truth["judged"]).tolist() == [*range(5), *range(20, 25), 37, 38, 39]
    assert [k for k, frame in enumerate(frames) if (frame.grey == frames[4].grey).all()] == [*range(4, 10)]
    assert [k for k, frame in enumerate(frames) if frame.grey.mean() < 10] == [25, 26]


def test_padding_repeats_pictures_and_their_truth_while_time_runs_on():
    scene = replace(FARM, repeats=3)
    truth, frames = ground_truth(scene), Footage(scene)
    assert [(frames.frame(k).grey == frames.frame(3).grey).all() for k in range(2, 7)] == [0, 1, 1, 1, 0]
    assert truth["time"] == pytest.approx(np.arange(40) / 10)
    assert truth["centre"][5] == pytest.approx(ground_truth(FARM)["centre"][3])


def test_infrared_is_grey_and_turns_pale_animals_dark():
    footage = Footage(replace(FARM, infrared=2))
    for index, pale in ((19, True), (20, False)):
        frame, backs = footage.frame(index), FARM.camera.project(footage.motion.animals[index], FARM.body_height)
        x, y = pixels(backs).round().astype(int).T
        assert ((frame.grey[y, x] > np.median(frame.grey)) == pale).all()
        assert (np.ptp(frame.bgr(), axis=2).max() > 0) == pale


def test_a_drone_starts_at_the_calibration_and_sees_the_ground_as_a_moved_camera_does():
    scene = replace(FARM, tilt=0, distortion=0, hover=0.04)
    assert Mount(scene, np.arange(8)).hovering(0) == pytest.approx(np.eye(3), abs=1e-9)
    camera, places = scene.camera, np.array([0, 3, 2 - 4j])
    seen = cv2.perspectiveTransform(pixels(camera.project(places))[None], camera.moved(1 + 2j, 0.1, 0.2))[0]
    assert seen == pytest.approx(pixels(camera.project((places - 1 - 2j) * np.exp(-0.2j) / 1.1)), abs=0.01)


def test_the_wall_shows_an_animal_at_its_mirror_image():
    footage = Footage(
        scene := replace(FARM, wall=True, fence=False, robot="none", size=(320, 180), duration=12, noise=0)
    )
    outward = np.exp(1j * np.radians(BEARING))
    depths = scene.arena_radius + 0.5 * scene.body_length - (footage.motion.animals / outward).real
    index, animal = np.unravel_index(depths.argmin(), depths.shape)
    image = footage.motion.animals[index, animal] + 2 * depths.min() * outward
    x, y = pixels(scene.camera.project(np.array([image]), scene.body_height))[0].round().astype(int)
    assert footage.frame(index).grey[y, x] > footage.empty()[y, x].mean() + 25


@pytest.mark.parametrize("seed", range(3))
def test_the_second_herder_keeps_further_off_and_the_bucket_stays(seed):
    scene = with_conditions(Scene.farm(seed, fps=2, size=(640, 360)), "shepherd", "visitor")
    motion = move(scene)
    truth, bucket = ground_truth(scene, motion), motion.others["bucket"][0]
    first, second = (np.hypot(*(truth[name] - truth["centre"]).T) for name in ("robot", "robot2"))
    assert truth["robot"] == pytest.approx(pixels(motion.robot))
    assert (second > first).mean() > 0.9
    assert np.isnan(bucket[:9]).all()
    assert abs(bucket[10:] - bucket[-1]).max() == 0
    assert np.isnan(ground_truth(FARM)["robot2"]).all()


def test_colour_survives_the_video_and_only_distortion_needs_a_lens(tmp_path):
    scene = replace(FARM, duration=0.2, distortion=0)
    simulate(scene, tmp_path, crf=5)
    with av.open(tmp_path / "video.mp4") as video:
        decoded = next(video.decode(video=0)).to_ndarray(format="bgr24")
    assert decoded.mean((0, 1)) == pytest.approx(Footage(scene).frame(0).bgr().mean((0, 1)), abs=2)
    assert load_calibration(tmp_path / "calibration.yaml").lens is None
    assert Footage(replace(scene, monochrome=True)).frame(0).chroma is None
