"""One animal's size, where few or none show whole and alone."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from flocktrack import Frame, Tracker, open_source
from flocktrack.simulation import Scene, simulate, with_conditions


def last_result(draw, shape, count=12):
    """And the tracker. `draw` puts the bodies of one frame on a rough grey ground."""
    rng = np.random.default_rng(0)
    ground = cv2.GaussianBlur(rng.normal(100, 6, shape), (0, 0), 1.5)
    pictures = (draw(ground.copy(), k) + rng.normal(0, 1, shape) for k in range(count))
    frames = [Frame(k, k / 2, np.uint8(picture.clip(0, 255))) for k, picture in enumerate(pictures)]
    tracker = Tracker({"robot": {"present": False}})
    return [tracker.update(replace(frame, sample=lambda _: frames)) for frame in frames][-1], tracker


@pytest.mark.parametrize("half", [10, 14, 20])
def test_a_dense_flock_is_counted_by_the_seams_between_its_backs_and_not_by_scraps(half):
    def draw(picture, k):
        rng = np.random.default_rng(k)
        files = [(column + row % 2 / 2, row) for row in range(8) for column in range(5)]
        places = (np.array(files) * (2.05, 0.95) + (2 + 3 * k, 3) + rng.normal(0, 0.04, (40, 2))) * half
        for shrink, level in (-2, 165), (1, 225):
            for place in places.astype(int).tolist():
                cv2.ellipse(picture, place, (half - shrink, round(0.45 * half) - shrink), 0, 0, 360, level, -1)
        for scrap in range(4):
            cv2.circle(picture, ((3 + 3 * k + 2 * scrap) * half, 12 * half), half // 3, 225, -1)
        return picture

    result, _ = last_result(draw, (15 * half, 50 * half))
    assert result.animals == pytest.approx(40, rel=0.25)


@pytest.mark.parametrize("seed", range(2))
def test_large_bodies_that_show_only_as_a_net_of_marks_are_not_taken_for_its_knots(seed):
    def draw(picture, k):
        rng = np.random.default_rng([seed, k])
        for row in range(3):
            centre = np.array([130 + 70 * ((k + 4 * row) % 12), 100 + 170 * row])
            for x, y in np.ndindex(7, 3):
                knot = centre + np.array([x - 3, y - 1]) * 30 + rng.integers(-1, 2, 2)
                for way in [(30, 0)] * (x < 6) + [(0, 30)] * (y < 2):
                    cv2.line(picture, knot.tolist(), (knot + way).tolist(), 150, 3)
                cv2.circle(picture, knot.tolist(), 7, 230, -1)
        return picture

    result, tracker = last_result(draw, (540, 1040))
    assert result.animals == 3 and tracker.measured()["body_length"] == pytest.approx(200, rel=0.25)


def test_two_robots_as_large_as_the_cattle_do_not_make_those_seem_flat(tmp_path):
    scene = with_conditions(Scene.farm(51908, duration=14, fps=15, size=(768, 432)), "second-robot")
    simulate(scene, tmp_path, truth=False, overwrite=True)
    with open_source(tmp_path / "video.mp4") as source:
        result = (tracker := Tracker(tmp_path / "config.yaml")).update(next(iter(source)))
    assert tracker.build.girth > 0.15 * scene.body_length and len(result.herders) == 2
