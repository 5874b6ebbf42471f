import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw
from scenes import run, small

from benchmarks.accuracy import score
from flocktrack import Frame, ShapeModel, Tracker
from flocktrack.detection.captions import without_captions
from flocktrack.ground.arena import view_of
from flocktrack.ground.plane import Ground
from flocktrack.records.flags import UNSOUND
from flocktrack.settings.config import Config
from flocktrack.simulation import Footage


def landmarks(results):
    return np.array([result.flock.landmarks for result in results])


def sound(results):
    return [result for result in results if result.flock and UNSOUND.isdisjoint(result.flags)]


def between(results, start, end=math.inf):
    return [result for result in results if start <= result.time_s < end]


def test_two_cameras_give_the_same_landmarks_and_b(tmp_path):
    near = small(seed=2, duration=12, size=(640, 480), tilt=15)
    far = replace(near, size=(960, 540), tilt=48, azimuth=130, distortion=-0.18, body_height=0.2, coat_tone=40)
    first, second = (landmarks(run(scene, tmp_path)[0][15:]) for scene in (near, far))
    apart = np.linalg.norm(first - second, axis=2).mean(1) / near.body_length
    assert np.median(apart) < 0.1
    model = ShapeModel.train(first)
    differences = np.abs(model.fit(first).b - model.fit(second).b) / np.sqrt(model.variances)
    assert np.median(differences[:, :3]) < 0.15


def test_every_measure_matches_the_truth(tmp_path):
    scene = small(seed=4, size=(640, 480), fps=25)
    results, truth, _ = run(scene, tmp_path)
    errors = {}
    for result in results[15:]:
        k, flock, robot = result.index, result.flock, result.robot
        centre, outline, animals = truth["centre"][k], truth["outline"][k].astype(np.float32), truth["animals"][k]
        velocity = (centre - truth["centre"][k - 10]) / 0.4
        ahead, offset = velocity / np.hypot(*velocity), truth["robot"][k] - centre
        distances = np.linalg.norm(animals - centre, axis=1)
        m = cv2.moments(outline)
        variances, axes = np.linalg.eigh([[m["mu20"], m["mu11"]], [m["mu11"], m["mu02"]]])
        turn = flock.heading + robot.bearing
        for name, error in {
            "velocity": math.dist((flock.vx, flock.vy), velocity),
            "speed": flock.speed - np.hypot(*velocity),
            "heading": math.dist((math.cos(flock.heading), math.sin(flock.heading)), ahead),
            "area": flock.area / truth["area"][k] - 1,
            "perimeter": flock.perimeter / cv2.arcLength(outline, True) - 1,
            "axis angle": math.sin(flock.axis_angle - math.atan2(axes[1, 1], axes[0, 1])),
            "axis ratio": flock.axis_ratio - math.sqrt(variances[1] / variances[0]),
            "elongation": flock.elongation - np.ptp(outline @ ahead) / np.ptp(outline @ (-ahead[1], ahead[0])),
            "spread": flock.spread - distances.mean(),
            "furthest": math.dist((flock.furthest_x, flock.furthest_y), animals[distances.argmax()]),
            "robot velocity": math.dist((robot.vx, robot.vy), (truth["robot"][k] - truth["robot"][k - 10]) / 0.4),
            "distance": robot.distance - np.hypot(*offset),
            "bearing": math.dist((math.cos(turn), math.sin(turn)), offset / np.hypot(*offset)),
            "clearance": robot.clearance + cv2.pointPolygonTest(outline, truth["robot"][k].tolist(), True),
        }.items():
            errors.setdefault(name, []).append(abs(error))
    assert {name: np.nanmedian(values) for name, values in errors.items() if not np.nanmedian(values) < 0.04} == {}


def test_a_still_flock_has_no_heading(tmp_path):
    results = between(run(small(rest=(0, 5)), tmp_path)[0], 1, 4)
    assert all(math.isnan(r.flock.heading + r.robot.bearing) and math.isnan(r.flock.elongation) for r in results)
    assert max(r.flock.speed for r in results) < 0.05


def test_the_heading_rule_puts_landmark_one_ahead(tmp_path):
    results = between(run(small(seed=1), tmp_path, "outline.reference=heading", "outline.landmarks=40")[0], 2)
    assert landmarks(results).shape[1:] == (40, 2)
    flocks = [result.flock for result in results if result.flock.speed > 0.3]
    off = [np.angle(complex(*(f.landmarks[0] - (f.x, f.y))) / complex(f.vx, f.vy)) for f in flocks]
    assert np.median(np.abs(off)) < 0.3


def test_the_measured_gap_keeps_a_flock_whole_and_shows_a_split(tmp_path):
    results, truth, tracker = run(small(robot="none", split=(2, 7), duration=12, animals=12), tmp_path, "flock.gap=")
    assert 2.5 < tracker.gap / 0.48 < 4
    assert 2 in truth["groups"]
    assert score(results, truth).groups > 0.95
    assert not any(result.robot for result in results)


def test_a_robot_like_the_animals_is_followed_once_pointed_out(tmp_path):
    scene = small(seed=1, robot_size=0.83, robot_tone=215)
    unaided, truth, _ = run(scene, tmp_path)
    assert not any(result.robot for result in unaided)
    x, y = truth["robot"][0]
    assert score(run(scene, tmp_path, f"robot.start=[{x}, {y}]")[0], truth).robot == 1


def test_with_no_robot_declared_every_body_is_an_animal(tmp_path):
    results = run(small(robot_tone=215, duration=3), tmp_path, "robot.present=no")[0]
    assert not any(result.robot for result in results)
    assert results[0].flock.groups == 2


@pytest.mark.parametrize("tone", [45, 215])
def test_live_tracking_starts_with_animals_in_view_and_picks_up_a_late_robot(tone, tmp_path):
    results, truth, _ = run(small(seed=3, duration=14, robot_absent=((0, 8),), robot_tone=tone), tmp_path, live=True)
    assert results[0].flags == ("learning_background",)
    assert score(between(results, 3, 8), truth).overlap > 0.93
    for stretch in (between(results, 3, 8), between(results, 9.2)):
        assert score(stretch, truth).robot == 1


def test_live_rows_are_flagged_until_the_scene_has_been_learnt_twice_alike(tmp_path):
    results = run(small(seed=3, duration=5), tmp_path, live=True)[0]
    assert all(result.flock and "learning_background" in result.flags for result in between(results, 2.2, 2.8))
    assert sound(results)[0].time_s == pytest.approx(3.2, abs=0.3)


def test_the_ghost_of_a_flock_that_rested_at_the_start_heals(tmp_path):
    scene = small(seed=5, duration=14, rest=(0, 5), robot_still=((0, 5),))
    results, truth, _ = run(scene, tmp_path, live=True)
    assert all(result.flock is None for result in between(results, 0, 5))  # nothing tells them from stones
    found = score(between(results, 9), truth)
    assert (found.overlap > 0.93, found.groups, found.robot) == (True, 1, 1)


def test_an_hour_of_rest_in_fading_light_is_not_absorbed(tmp_path):
    scene = small(seed=6, duration=12, rest=(6, 9), robot_still=((6, 9),))
    weathering = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 60, scene.size[::-1]), (0, 0), 2)

    def long_day(footage):
        """The pause is stretched to an hour, in which the light halves and the look of the ground changes."""
        bare = footage.empty().astype(float)
        for frame in footage:
            late = frame.time_s > 8
            for step in range(600) if frame.time_s == 8 else [600 * late]:
                ground = np.abs(frame.grey - bare) < 15
                grey = (frame.grey + ground * weathering * step / 600) * (1 - step / 1200)
                yield replace(frame, time_s=frame.time_s + 6 * step, grey=grey.clip(0, 255).astype(np.uint8))

    results, truth, _ = run(scene, tmp_path, live=True, frames=long_day)
    for stretch in (between(results, 3000, 3600), between(results, 3610)):
        found = score(stretch, truth)
        assert (found.overlap > 0.93, found.groups, found.robot) == (True, 1, 1)


@pytest.mark.parametrize("live", [False, True])
def test_an_empty_scene_has_no_flock_until_one_arrives(live, tmp_path):
    scene = small(seed=7, arrival=5, duration=16, robot="none", clouds=0.3, sway=1.5)
    results, truth, _ = run(scene, tmp_path, live=live)
    assert all(result.flock is None for result in between(results, 0, 4.5))
    assert score(between(results, 12), truth).overlap > 0.93


@pytest.mark.parametrize("tone", [45, 215])
def test_live_a_flock_that_arrives_long_after_the_robot_is_learnt(tone, tmp_path):
    scene = small(seed=7, arrival=25, duration=36, fps=10, robot_tone=tone)
    results, truth, _ = run(scene, tmp_path, live=True)
    found = score(between(results, 32), truth)
    assert (found.overlap > 0.93, found.groups, found.robot) == (True, 1, 1)


def test_a_robot_alone_is_no_flock(tmp_path):
    results = run(small(seed=7, arrival=5, duration=14), tmp_path)[0]
    assert all(result.flock is None and "no_flock" in result.flags for result in between(results, 0, 4.5))


@pytest.mark.parametrize("shows_in_time", [True, False])
def test_no_velocity_is_made_up_across_a_cut(shows_in_time, tmp_path):
    results, truth, _ = run(small(seed=8, cut=(4, 9), cut_shows_in_time=shows_in_time), tmp_path)
    assert [result.index for result in results if "after_gap" in result.flags] == [60]
    assert math.isnan(results[60].flock.vx) and math.isnan(results[60].robot.vx)
    assert max(result.flock.speed for result in results[61:]) < 1.5
    assert score(results[60:], truth).overlap > 0.93


def test_a_small_knock_is_corrected_and_a_large_one_flagged_in_every_row(tmp_path):
    results, truth, _ = run(small(knock=(3, 5, -3)), tmp_path)
    assert score(between(results, 3), truth).centre < 0.04
    assert results[-1].sway == pytest.approx((5, -3), abs=0.2)
    results, truth, _ = run(small(knock=(3, 90, -50)), tmp_path)
    assert score(between(results, 0, 3), truth).overlap > 0.93
    assert all(r.flags == ("camera_moved",) and not (r.flock or r.robot) for r in between(results, 3))


@pytest.mark.parametrize("texture", [0, 0.1, 0.2, 0.3, 0.5])
def test_a_still_camera_over_plain_ground_is_never_taken_for_knocked(texture, tmp_path):
    scene, rng = small(noise=0, duration=5, robot="none"), np.random.default_rng(0)
    footage = Footage(scene)
    flattening = (1 - texture) * (115.0 - footage.empty())

    plain = altered(lambda grey, _: (grey + flattening + rng.normal(0, 3, grey.shape)).clip(0, 255).astype(np.uint8))
    results, truth, _ = run(scene, tmp_path, frames=plain)
    assert not any("camera_moved" in result.flags for result in results)
    assert score(results, truth).overlap > 0.93


def altered(change):
    """For `run`: every frame, the survey's too, goes through change(grey, time_s)."""

    def frames(footage):
        def one(frame):
            sample = frame.sample and (lambda n: [*map(one, footage.sample(n))])
            return replace(frame, grey=change(frame.grey.copy(), frame.time_s), sample=sample)

        return map(one, footage)

    return frames


@pytest.mark.parametrize(
    "change",
    [
        lambda grey, t: cv2.convertScaleAbs(grey, alpha=min(1, t / 1.5)),
        lambda grey, t: cv2.circle(grey, (150 + int(200 * t), 180), 140, 25, -1) if t < 0.8 else grey,
    ],
    ids=["fade", "dark hand"],
)
def test_a_spoilt_start_gives_no_wrong_rows_and_leaves_no_trace(change, tmp_path):
    results, truth, _ = run(small(seed=1), tmp_path, frames=altered(change))
    assert all(abs(r.flock.area / truth["area"][r.index] - 1) < 0.25 for r in sound(results))
    later = between(results, 2)
    assert score(later, truth).overlap > 0.93
    assert max(math.dist((r.robot.x, r.robot.y), truth["robot"][r.index]) for r in later) < 0.05


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("text", ["2026-05-01 12:00:{second:02}", "12:0{minute}"], ids=["seconds", "minutes"])
@pytest.mark.parametrize(
    "ink",
    [{"fill": 235}, {"fill": 16}, {"fill": 235, "stroke_width": 1, "stroke_fill": 16}],
    ids=["white", "black", "edged"],
)
def test_a_burnt_in_clock_is_no_animal(ink, text, live, tmp_path):
    def stamp(grey, t):
        picture, now = Image.fromarray(grey), text.format(second=int(t) + 7, minute=1 + 7 * (t > 4))
        ImageDraw.Draw(picture).text((10, 325 if live else 6), now, font_size=26, **ink)
        return np.array(picture)

    scene = small(seed=1, coat_tone=215 if ink["fill"] > 128 else 30)
    results, truth, _ = run(scene, tmp_path, "arena=", live=live, frames=altered(stamp))
    found = score(between(results, 3), truth)
    assert (found.overlap > 0.93, found.groups, found.robot) == (True, 1, 1)


@pytest.mark.parametrize(("caption", "frames"), [("CAMERA 0234", 115), ("", 135)])
def test_animals_cut_by_a_caption_or_the_edge_are_flagged(caption, frames):
    ground = np.random.default_rng(0).normal(110, 4, (360, 480)).astype(np.uint8)
    tracker, areas = Tracker({"flock": {"gap": 60}, "robot": {"present": False}}), {True: [], False: []}
    for k in range(frames):
        grey = ground.copy()
        for x, y in (60, 0), (100, 0), (80, 35), (120, 35):
            cv2.ellipse(grey, ((x, 260 + y - 2 * k), (14, 30), 0), 220, -1)
        cv2.putText(grey, caption, (10, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 2)
        if (result := tracker.update(Frame(k, k / 25, grey))).flock:
            areas["at_image_edge" in result.flags].append(result.flock.area)
    whole = np.median(areas[False])
    assert min(areas[True]) < 0.9 * whole < 0.97 * whole < min(areas[False])


@pytest.mark.parametrize("seed", range(4))
def test_animals_gravel_and_fence_posts_are_no_caption(seed):
    rng, pictures = np.random.default_rng(seed), []
    gravel = cv2.GaussianBlur(rng.normal(110, 150, (120, 1280)), (0, 0), 0.7 + seed / 5).clip(0, 255)
    for _ in range(9):
        picture = rng.normal(110, 6, (720, 1280)).astype(np.uint8)
        picture[-120:] = gravel
        for x in range(20, 600, 30):
            cv2.rectangle(picture, (x, 10), (x + 5, 30), 240, -1)
        for x, y, angle in rng.uniform(0, (1280, 720, 180), (600, 3)):
            cv2.ellipse(picture, ((x, y), (18, 6), angle), (230, 20)[seed % 2], -1)
        pictures.append(picture)
    view = view_of(Ground(None, (1280, 720), 0, ""), Config())
    assert without_captions(view, pictures).arena.all()


def test_at_nightfall_the_flock_is_right_or_unknown(tmp_path):
    results, truth, _ = run(small(drift=-0.99, duration=12, noise=3), tmp_path)
    assert score(between(results, 0, 8), truth).overlap > 0.93
    assert all(r.flock.area < 1.3 * truth["area"][r.index] for r in sound(results))


def test_a_time_lapse_misses_no_body(tmp_path):
    scene = small(fps=1, duration=30, size=(1280, 720), arena_radius=12, robot_shape="dog", robot_size=1.2)
    found = score(*run(scene, tmp_path)[:2])
    assert (found.overlap > 0.93, found.robot) == (True, 1)


def test_someone_outside_the_arena_is_ignored(tmp_path):
    results, truth, _ = run(small(walker=True, zoom=0.8, robot="none", size=(640, 480)), tmp_path)
    found = score(results, truth)
    assert (found.groups, found.robot) == (1, 1)


def test_a_dog_and_its_shepherd_both_stay_out_of_the_flock(tmp_path):
    scene = small(seed=1, walker=True, zoom=0.8, size=(640, 480), robot_size=1.0)
    results, truth, _ = run(scene, tmp_path, "arena=")
    found = score(results, truth)
    assert (found.overlap > 0.93, found.groups, found.robot) == (True, 1, 1)


@pytest.mark.parametrize(
    "fields",
    [
        {"spacing": 0.8, "animals": 20, "coat_tone": 25, "robot_tone": 60},  # a grey robot is not a huddle's shadow
        {"animals": 3, "coat_tone": 40, "coat_spread": 14, "robot": "none"},  # nor is a paler animal a darker one's
        {"shadow_length": 0.9, "robot_tone": 63, "robot_size": 2.2},  # a robot as dark as shade
        {"shadow_length": 0.3, "robot_tone": 30},
        {"shadow_length": 2.0, "robot": "none"},
    ],
)
def test_bodies_and_shadows_are_not_taken_for_each_other(fields, tmp_path):
    results, truth, tracker = run(small(seed=2, **fields), tmp_path)
    assert ("shadow_ratio" in tracker.measured()) == ("shadow_length" in fields)
    found = score(results, truth)
    assert (found.overlap > 0.92, found.robot > 0.9) == (True, True)


def test_with_a_background_image_a_flock_that_never_moves_is_found(tmp_path):
    scene = small(rest=(0, 9), duration=2, robot="none")
    cv2.imwrite(str(tmp_path / "empty.png"), Footage(scene).empty())
    for live in (False, True):
        results, truth, _ = run(scene, tmp_path, f"background.image={tmp_path / 'empty.png'}", live=live)
        assert score(results, truth).overlap > 0.93


def test_without_a_calibration_a_robot_is_known_near_and_far():
    tracker = Tracker()
    results = [
        tracker.update(frame) for frame in Footage(small(seed=2, tilt=55, distance=2, robot_tone=215, duration=20))
    ]
    assert tracker.ground.unit == "px"
    assert np.mean([result.robot is not None for result in results]) > 0.99


def test_a_live_run_learns_a_model_from_30_seconds_of_flock(tmp_path):
    results, _, tracker = run(small(duration=35, fps=8), tmp_path, live=True)
    assert all("learning_model" in r.flags and r.flock and not r.shape for r in between(results, 3, 31))
    assert all("learning_model" not in r.flags and len(r.shape.b) == 8 for r in between(results, 34))
    assert tracker.model.convention.gap == 1.5


@pytest.mark.parametrize("size", [(16, 16), (17, 3000), (2001, 16), (64, 48), (333, 65), (70, 900)])
@pytest.mark.parametrize("kind", ["black", "white", "noise"])
def test_pictures_of_nothing_give_no_flock_at_any_size(size, kind):
    tracker, rng = Tracker(), np.random.default_rng(0)
    for index in range(40):
        grey = {"black": 0, "white": 255, "noise": rng.normal(120, 8, size[::-1])}[kind] + np.zeros(size[::-1])
        assert tracker.update(Frame(index, index / 5, grey.astype(np.uint8))).flock is None
