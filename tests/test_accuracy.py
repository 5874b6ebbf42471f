"""The accuracy gate: random cameras, coats, flock sizes, frame rates and resolutions, through real video files."""

import pytest

from benchmarks.accuracy import CONDITIONS, scene_in, score_video


@pytest.mark.parametrize(("seed", "condition"), list(enumerate(CONDITIONS, 7000)))
def test_outline_groups_and_robot_are_right(seed, condition, tmp_path):
    found = score_video(scene_in(condition, seed), tmp_path)
    assert found.overlap >= 0.93
    assert found.centre <= 0.04
    assert found.groups >= 0.97
    assert found.robot >= 0.99


@pytest.mark.parametrize(
    ("seed", "condition"), [(9102, "huddle"), (9101, "clouds with contact"), (9104, "shadows with rest")]
)
def test_a_smooth_huddle_animals_as_dark_as_cloud_and_a_half_left_resting_place(seed, condition, tmp_path):
    found = score_video(scene_in(condition, seed), tmp_path)
    assert found.overlap >= 0.87 and found.robot >= 0.9
