"""Each warning names its cause, and its remedy works."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from scenes import run, small

from benchmarks.accuracy import scene_in, score
from benchmarks.farms import judge
from flocktrack import track
from flocktrack.outputs import advice
from flocktrack.outputs.table import Tally
from flocktrack.simulation import Footage, Scene, simulate
from flocktrack.storage.runfile import Counts

GAP = "flock.gap=1.5"
ALONE = {"robot": "none"}


def warned(folder, fields, *settings):
    """The warnings by kind, the results and the truth."""
    results, truth, tracker = run(small(**{"duration": 4} | fields), folder, *settings)
    tally = Tally()
    tally.add(results)
    return advice.warnings(tracker, tally.counts, tally.split), results, truth


def test_sound_footage_gets_no_warning(tmp_path):
    assert not warned(tmp_path, {}, GAP)[0]


@pytest.mark.parametrize(
    ("kind", "words", "fields", "setting", "refilmed", "changed"),
    [
        ("small", "pixels long", {"size": (200, 150), "arena_radius": 7}, GAP, {"size": (800, 600)}, GAP),
        ("faint", "contrast", ALONE | {"coat_tone": 130, "coat_spread": 0}, GAP, {"ground_tone": 60}, GAP),
        ("split", "raise `flock.gap`", {}, "flock.gap=0.1", {}, GAP),
        ("edge", "Widen the view", ALONE | {"zoom": 5, "animals": 20}, GAP, {"zoom": 1}, GAP),
        ("threshold", "`threshold`", {}, "threshold.strong=250", {}, GAP),
        ("none", "Check `arena`", {}, "arena={centre: [2.9, 2.9], radius: 0.2}", {}, GAP),
    ],
)
def test_after_the_remedy_the_outline_is_right(kind, words, fields, setting, refilmed, changed, tmp_path):
    assert words in warned(tmp_path, fields, setting)[0][kind]
    warnings, results, truth = warned(tmp_path, fields | refilmed, changed)
    assert kind not in warnings and score(results, truth).overlap > 0.9


@pytest.mark.parametrize(("kind", "setting"), [("start", "robot.start=[4, 4]"), ("robot", "robot.present=true")])
def test_a_robot_that_was_not_found_is_found_where_it_is_pointed_out(kind, setting, tmp_path):
    twin = {"robot_shape": "dog", "robot_size": 1.0, "robot_tone": small().coat_tone, "robot": "through"}
    warnings, _, truth = warned(tmp_path, twin, setting)
    assert "`robot.start`" in warnings[kind]
    warnings, results, _ = warned(tmp_path, twin, f"robot.start={truth['robot'][0].tolist()}")
    assert kind not in warnings and score(results[:10], truth).robot == 1


def test_one_animal_is_measured_once_it_is_said_to_be_no_robot(tmp_path):
    assert "single body" in warned(tmp_path, ALONE | {"animals": 1}, GAP)[0]["single"]
    warnings, results, _ = warned(tmp_path, ALONE | {"animals": 1}, GAP, "robot.present=false")
    assert not warnings and all(result.animals == 1 for result in results)


def test_a_flock_that_never_moves_is_found_where_it_is_pointed_out(tmp_path):
    resting = ALONE | {"rest": (0, 9)}
    warnings, _, truth = warned(tmp_path, resting, GAP)
    assert "`flock.still`" in warnings["none"]
    warnings, results, _ = warned(tmp_path, resting, GAP, f"flock.still={truth['animals'][0].tolist()}")
    assert not warnings and score(results, truth).overlap > 0.9


def test_a_background_of_another_view_is_named_and_one_taken_again_is_used(tmp_path):
    empty, path = Footage(small()).empty(), tmp_path / "empty.png"
    for picture, wrong in (np.flip(empty), True), (empty, False):
        cv2.imwrite(str(path), picture)
        assert ("image" in warned(tmp_path, {}, f"background.image={path}")[0]) == wrong


def test_a_camera_that_is_knocked_far_is_named_and_measures_again_once_calibrated_anew(tmp_path):
    knocked = {"knock": (2, 100, 0), "duration": 8}
    assert "too far from its first view" in warned(tmp_path, knocked, GAP)[0]["camera"]
    simulate(small(**knocked), tmp_path, overwrite=True)
    truth, calibration = (
        np.load(tmp_path / "truth.npz"),
        yaml.safe_load((path := tmp_path / "calibration.yaml").read_text()),
    )
    for mark in calibration["points"]:
        mark["image"][0] += 100
    path.write_text(yaml.safe_dump(calibration))
    assert score(track(tmp_path / "video.mp4", tmp_path / "config.yaml", start=2.5), truth).overlap > 0.9


def grey_farm(coat):
    return Scene.pasture(
        seed=2, size=(640, 360), fps=5, duration=10, species="sheep", coat=coat, sun_elevation=40, monochrome=True
    )


@pytest.mark.parametrize("live", [False, True])
def test_grey_coats_among_shadows_are_flagged_without_colour_and_white_ones_are_not(live, tmp_path):
    for coat, confused in ("mixed", True), ("plain", False):
        results, truth, tracker = run(grey_farm(coat), tmp_path, live=live)
        rows, counts = judge(results, truth), Counts(frames=1, with_flock=1, with_robot=1, flags={})
        learnt = ["learning_background" not in result.flags for result in results]
        assert rows.wrong_flock.mean() < 0.05 and (np.isfinite(rows.overlap[learnt]).mean() >= 0.5) != confused
        assert ("Without colour" in advice.warnings(tracker, counts, 0).get("obscured", "")) == confused


def test_plain_grey_bodies_that_pair_by_chance_in_a_cameras_first_seconds_are_not_flagged(tmp_path):
    results, _, _ = run(replace(scene_in("plain", 301), duration=5), tmp_path, live=True)
    assert not any("obscured" in result.flags for result in results)


def test_colour_mends_those_rows_and_a_threshold_accepts_them(tmp_path):
    results, truth, _ = run(replace(grey_farm("mixed"), monochrome=False), tmp_path)
    assert np.mean(judge(results, truth).overlap > 0.8) > 0.9
    results, _, _ = run(grey_farm("mixed"), tmp_path, "threshold.strong=28")
    assert np.mean(["obscured" in result.flags for result in results]) < 0.5
