"""Upright animals in colour, from the picture to the row."""

import re
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
from scenes import run, small

from benchmarks.farms import judge
from flocktrack import Bodies, Detections, FlockTracker, ShapeModel, load_config, open_source, track, track_to_csv
from flocktrack.detection.registering import in_view_of
from flocktrack.detection.stabilising import AT_REST, Stabiliser
from flocktrack.ground.footprints import Build, to_ground
from flocktrack.outputs import advice
from flocktrack.simulation import Scene, simulate, with_conditions
from flocktrack.storage.runfile import Counts


def pasture(*conditions, **fields):
    return with_conditions(Scene.pasture(**{"size": (640, 360), "fps": 10, "duration": 8} | fields), *conditions)


def warnings_of(tracker, results):
    flocks, robots = (sum(bool(getattr(result, part)) for result in results) for part in ("flock", "robot"))
    return advice.warnings(tracker, Counts(frames=len(results), with_flock=flocks, with_robot=robots, flags={}), 0)


@pytest.mark.parametrize(
    "conditions",
    [
        "patched shadows",
        "no-robot black-sheep",
        "weeds rain",
        "second-robot",
        "reflection",
        "drone",
        "leaf",
        "lights-out",
    ],
)
def test_rows_are_right_or_flagged(conditions, tmp_path):
    scene = pasture(*conditions.split(), seed=11)
    results, truth, _ = run(scene, tmp_path)
    rows = judge(results, truth)
    assert np.nanmean(rows.overlap) > 0.87 and np.isfinite(rows.overlap).mean() > 0.6
    assert rows.wrong_flock.mean() < 0.03 and rows.wrong_herder.mean() < 0.03
    assert np.median([result.animals for result in results if result.flock]) == scene.animals
    assert len(results[-1].herders) == np.isfinite([truth["robot"][-1, 0], truth["robot2"][-1, 0]]).sum()


def test_a_bucket_that_a_visitor_puts_down_among_the_flock_flags_the_rows_whose_outline_holds_it(tmp_path):
    results, truth, _ = run(pasture("visitor", seed=11), tmp_path)
    rows = judge(results, truth)
    assert not rows.wrong_flock.any() and np.isfinite(rows.overlap[:30]).all()
    assert all(result.animals == 12 or "obscured" in result.flags for result in results)


@pytest.mark.parametrize("seed", [1, 2])
def test_rows_in_which_the_robot_hides_an_animal_are_mostly_flagged(seed, tmp_path):
    results, truth, _ = run(pasture("contact", seed=seed, species="sheep", animals=6, tilt=55), tmp_path)
    rows, unflagged = (judge(each, truth) for each in (results, [replace(result, flags=()) for result in results]))
    assert rows.wrong_flock.sum() < unflagged.wrong_flock.sum() / 2 and np.isfinite(rows.overlap).mean() > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_long_legged_animals_beside_a_robot_are_sized_by_their_trunks(seed, tmp_path):
    scene = pasture(seed=seed, species="goat", coat="patched", animals=6, tilt=61, duration=4)
    size = run(scene, tmp_path)[2].flock_tracker.body_size
    assert size.width == pytest.approx(scene.body_width * scene.body_length, rel=0.3)


def test_a_low_and_a_high_camera_give_the_same_area_and_b(tmp_path):
    scene = pasture(seed=3, size=(800, 450))
    runs = [run(replace(scene, tilt=90 - up), tmp_path, "outline.reference=heading") for up in (70, 25)]
    assert np.array_equal(runs[0][1]["area"], runs[1][1]["area"])
    for results, truth, _ in runs:
        assert np.median([result.flock.area for result in results] / truth["area"]) == pytest.approx(1, abs=0.06)
    high, low = (np.array([result.flock.landmarks for result in results]) for results, _, _ in runs)
    model = ShapeModel.train(high)
    assert np.median(np.abs(model.fit(high).b - model.fit(low).b)[:, :2] / np.sqrt(model.variances[:2])) < 0.3


def test_taking_the_stretch_out_of_a_thin_scrap_leaves_it_where_it_was(tmp_path):
    tracker = run(pasture(seed=3, tilt=65, duration=1), tmp_path)[2]
    for width, height in (14, 1), (1, 9), (3, 3), (25, 2):
        scrap = Detections([np.add([(0, 0), (width, 0), (width, height), (0, height)], (300, 150))])
        flat, stood = (to_ground(scrap, tracker.ground, build).outlines for build in (Build(), tracker.build))
        assert tracker.build.girth and 0.2 < stood.signed_areas / flat.signed_areas <= 1
        assert abs(stood.centres - flat.centres) < 0.1 * flat.radii


def test_the_places_pointed_out_as_still_animals_are_kept_in_the_run_file(tmp_path):
    simulate(pasture(seed=3, duration=1), tmp_path)
    config = load_config(tmp_path / "config.yaml", ["flock.still=[[1, 2]]"])
    assert track_to_csv(tmp_path / "video.mp4", tmp_path / "out.csv", config).settings.flock.still == config.flock.still


def test_a_height_that_is_not_set_is_estimated(tmp_path):
    scene = pasture(seed=3, species="sheep", tilt=55)
    results, truth, tracker = run(scene, tmp_path, "body_height=")
    assert np.median([result.flock.area for result in results] / truth["area"]) == pytest.approx(1, abs=0.1)
    assert tracker.ground.body_height == pytest.approx(run(scene, tmp_path)[2].config.body_height, rel=0.3)


def test_a_height_that_the_footage_does_not_show_is_asked_for(tmp_path):
    scene = pasture(seed=3, species="sheep", tilt=60, animals=1, duration=1)
    results, _, tracker = run(scene, tmp_path, "body_height=")
    assert re.search(r"about \d+%. Set `body_height`", warnings_of(tracker, results)["height"])
    results, _, tracker = run(scene, tmp_path)
    assert "height" not in warnings_of(tracker, results)


def test_padded_footage_has_the_true_speed_and_no_gaps(tmp_path):
    results, truth, _ = run(pasture("padded", seed=5, fps=25, duration=5), tmp_path)
    true = np.hypot(*(truth["centre"][25:] - truth["centre"][15:-10]).T) / 0.4
    assert np.mean([result.flock.speed for result in results[25:]]) == pytest.approx(true.mean(), rel=0.15)
    assert not any("after_gap" in result.flags for result in results)


def test_first_repeats_that_pass_for_new_pictures_do_not_make_padded_footage_seem_frozen(tmp_path):
    def refined(footage):  # as a codec does over its first frames
        rng = np.random.default_rng(0)
        for frame in footage:
            noise = rng.integers(0, 2, frame.grey.shape, np.uint8) * (frame.index < 5)
            yield replace(frame, grey=cv2.add(frame.grey, noise))

    assert all(
        result.flock for result in run(pasture("padded", seed=5, fps=25, duration=2), tmp_path, frames=refined)[0]
    )


def test_a_stretch_of_a_drones_footage_and_a_late_frame_to_calibrate_on_have_the_view_of_its_opening(tmp_path):
    simulate(pasture("drone", seed=11), tmp_path)
    video, config = tmp_path / "video.mp4", tmp_path / "config.yaml"
    whole, late = track(video, config), track(video, config, start=5)
    assert abs(late[0].view.x) > 10
    places = np.array([[(result.flock.x, result.flock.y) for result in each] for each in (whole[50:], late)])
    assert np.median(np.hypot(*(places[0] - places[1]).T)) < 0.03
    with open_source(video) as frames:
        opening, later = frames.opening(), frames.frame_at(5)
    moved, steadied = (Stabiliser(opening.grey).locate(f.grey, AT_REST) for f in (later, in_view_of(opening, later)))
    assert steadied is AT_REST and moved is not AT_REST


@pytest.mark.parametrize("live", [False, True])
def test_a_parked_robot_is_found_where_it_is_pointed_out(live, tmp_path):
    scene = replace(pasture(seed=5, duration=5), robot_still=((0, 5),))
    results, truth, _ = run(scene, tmp_path, live=live)
    assert not results[-1].robot
    results, _, _ = run(scene, tmp_path, f"robot.start={truth['robot'][0].tolist()}", live=live)
    places = np.array([(result.robot.x, result.robot.y) for result in results[25:]])
    assert np.abs(places - truth["robot"][0]).max() < scene.body_length / 2


def test_an_animal_that_never_stirs_is_reported_and_found_once_pointed_out(tmp_path):
    ground = np.random.default_rng(0).integers(-6, 7, (240, 320, 1)) + np.array([60, 130, 80])
    for k in range(60):
        picture = ground.astype(np.uint8)
        for centre in [(160, 150), *((x + 3 * k, y) for x in (30, 70) for y in (80, 110))]:
            cv2.ellipse(picture, centre, (13, 7), 0, 0, 360, (225, 230, 235), -1)
        cv2.imwrite(tmp_path / f"{k:02}.png", picture)
    warning = track_to_csv(tmp_path, tmp_path / "a.csv", {"fps": 10}).warnings
    assert re.search(r"pixel \(1[56]\d, 1[45]\d\).*flock.still", " ".join(warning))
    assert {result.animals for result in track(tmp_path, {"fps": 10})} == {4}
    assert {result.animals for result in track(tmp_path, {"fps": 10, "flock": {"still": [[160, 150]]}})} == {5}


def test_stretches_of_a_recording_get_the_gap_of_the_whole(tmp_path):
    simulate(pasture("split", seed=5), tmp_path)
    stretches = enumerate([{}, {"end": 2}, {"start": 5}])
    runs = [track_to_csv(tmp_path / "video.mp4", tmp_path / f"{k}.csv", **stretch) for k, stretch in stretches]
    assert len({each.settings.flock.gap for each in runs}) == 1 and runs[0].settings.flock.gap


def test_a_person_is_followed_as_the_only_herder(tmp_path):
    results, truth, _ = run(pasture(seed=2, duration=5, robot_shape="person"), tmp_path)
    off = [np.hypot(*(truth["robot"][r.index] - (r.robot.x, r.robot.y))) if r.robot else np.inf for r in results]
    assert np.median(off) < 0.5


def test_live_animals_that_stir_one_after_another_are_not_obscured():
    tracker, places = FlockTracker(), np.array([(x, y) for x in range(4) for y in range(2)], float)
    for k in range(60):
        bodies = replace(Bodies.from_points(places[: 3 if k < 30 else 8], 0.5), single=False)
        assert "obscured" not in tracker.update(k / 10, bodies).flags


def test_faint_specks_in_an_empty_scene_are_no_flock(tmp_path):
    rng = np.random.default_rng(0)
    for k in range(30):
        picture = np.full((120, 160), 100, np.uint8)
        for x, y in rng.integers(5, 110, (6, 2)):
            picture[y : y + 4, x : x + 4], picture[y + 1, x + 1] = 108, 114
        cv2.imwrite(tmp_path / f"{k:02}.png", picture)
    assert not any(result.flock for result in track(tmp_path, {"fps": 1}))


def test_live_a_robot_that_is_alone_gives_no_sound_flock(tmp_path):
    results = run(small(seed=7, arrival=5, duration=4.5), tmp_path, live=True)[0]
    assert results[-1].flock and all("obscured" in result.flags for result in results if result.flock)


def test_a_lone_body_that_looks_like_the_animals_gives_no_sound_flock_before_they_come():
    places, tracker = np.array([(x, y) for x in range(4) for y in range(2)], float), FlockTracker()
    alone, together = (replace(Bodies.from_points(each, 0.5), single=False) for each in (places[:1], places))
    tracker.learn([alone, *[together] * 8])
    flags = [tracker.update(k, bodies).flags for k, bodies in enumerate([alone] * 3 + [together] * 3)]
    assert ["obscured" in each for each in flags] == [True] * 3 + [False] * 3


@pytest.mark.parametrize(("stirring", "found"), [(5, 8), (0, 3)], ids=["a resting flock", "stones beside walkers"])
def test_pale_things_that_never_stir_are_animals_only_where_most_of_the_flock_rests(stirring, found, tmp_path):
    ground = np.random.default_rng(0).integers(-6, 7, (240, 320, 1)) + np.array([60, 130, 80])
    for k in range(40):
        picture, walkers = ground.astype(np.uint8), [(30 + 5 * k, 30 + 25 * n) for n in range(2 if stirring else 3)]
        for centre in [(160, 200), *walkers, *((50 + 50 * n + k // 4, 140) for n in range(stirring))]:
            cv2.ellipse(picture, centre, (13, 7), 0, 0, 360, (225, 230, 235), -1)
        cv2.imwrite(tmp_path / f"{k:02}.png", picture)
    assert np.median([result.animals for result in track(tmp_path, {"fps": 10, "flock": {"gap": 300}})]) == found


@pytest.mark.parametrize("seed", [1, 2])
def test_a_frozen_picture_of_a_walking_flock_is_flagged_at_once(seed, tmp_path):
    results = run(pasture(seed=seed, duration=3, fps=20, frozen=(2, 3)), tmp_path)[0]
    assert all("obscured" in result.flags for result in results[43:])


def test_cattle_that_all_face_one_way_beside_two_robots_are_not_taken_for_flat(tmp_path):
    scene = with_conditions(Scene.farm(51508, duration=14, fps=15, size=(768, 432)), "second-robot")
    tracker = run(scene, tmp_path, frames=lambda footage: islice(footage, 1))[2]
    assert scene.species == "cattle" and tracker.build.girth


def test_one_set_of_frames_with_a_wrong_size_does_not_replace_a_cameras_known_size(tmp_path):
    def magnified(footage):
        for frame in footage:
            if 2.95 < frame.time_s < 4.9:  # the animals look twice as large
                frame = replace(frame, grey=cv2.dilate(frame.grey, np.ones((5, 5), np.uint8)))
            yield frame

    scene = small(seed=7, duration=5.2, fps=10)
    sizes = [run(scene, tmp_path, live=True, frames=each)[2].measured()["body_area"] for each in (None, magnified)]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.2)
