"""Measures of the animals one by one, and the outline's harmonics."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from flocktrack import Bodies, FlockTracker, Frame, Tracker, track, track_to_csv
from flocktrack.flock.outline import Spline

FPS = 20
BRIDGED = [(0, 0), (4.4, 0), (4.4, 1), (2.6, 1), (2.2, 0.2), (1.4, 0.2), (1.2, 1), (0, 1)]


def shoal(seed, order, animals=12, frames=100):
    """(frames, animals) places and headings in pixels, of fish that cross one another. `order` aligns them."""
    rng = np.random.default_rng(seed)
    headings = (1 - order) * rng.uniform(-np.pi, np.pi, animals) + rng.normal(0, 0.06, (frames, animals)).cumsum(0)
    paths = (np.exp(1j * headings) * rng.uniform(1, 2.2, animals)).cumsum(0)
    return paths - paths[frames // 2] + rng.uniform(-75, 75, (animals, 2)) @ (1, 1j) + 240 + 210j, headings


def filmed(places, headings):
    rng, frames = np.random.default_rng(0), []
    for k, row in enumerate(zip(places, headings, strict=True)):
        picture = np.full((420, 480), 170, np.uint8)
        for z, heading in zip(*row, strict=True):
            cv2.ellipse(picture, ((z.real, z.imag), (22, 9), np.degrees(heading)), 60, -1, cv2.LINE_AA)
        picture += rng.integers(0, 6, picture.shape, np.uint8)
        frames.append(Frame(k, k / FPS, picture, sample=lambda count: frames[:: max(1, len(frames) // count)]))
    return frames


@pytest.mark.parametrize("order", [0, 0.6])
def test_polarisation_from_pictures_is_that_of_the_true_tracks(order):
    places, headings = shoal(1, order)
    tracker = Tracker({"flock": {"gap": 400}, "robot": {"present": "false"}})
    results = [tracker.update(frame) for frame in filmed(places, headings)][8:]
    steps = places[8:] - places[:-8]
    assert any(np.isnan(result.individuals.ellipses).any() for result in results)  # some do merge
    assert np.abs([r.flock.polarisation for r in results] - abs((steps / abs(steps)).mean(1))).mean() < 0.07
    assert np.median(abs([r.flock.barycentre_x for r in results] - places[8:].mean(1).real)) < 1


def test_animals_that_touch_and_part_do_not_seem_to_turn():
    def outline(x, y, length):
        return [(x, y), (x + length, y), (x + length, y + 1), (x, y + 1)]

    tracker = FlockTracker({"flock": {"gap": 20}})
    for k in range(40):
        alone = [outline(4 * n, 4 + k / 50, 2) for n in range(6)]
        pairs = [[outline(8 * n, k / 50, 2), outline(8 * n + 2.4, k / 50, 2)] for n in range(3)]
        joined = [[(8 * n + x, y + k / 50) for x, y in BRIDGED] for n in range(3)]
        shapes = alone + (joined if k > 20 and k % 8 < 4 else [each for pair in pairs for each in pair])
        result = tracker.update(k / FPS, Bodies.from_polygons(shapes, herders=[]))
        assert k < 8 or (result.animals, result.flock.polarisation) == (12, pytest.approx(1, abs=0.07))


def test_the_bodies_of_a_video_give_its_measures_again(tmp_path):
    root = Path(__file__).parent.parent
    video, config = root / "recordings/sample.mp4", root / "config/example.yaml"
    track_to_csv(video, tmp_path / "a.csv", config, end=2, bodies=tmp_path / "bodies.csv")
    first = np.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True)[10:]
    again = [result.row() for result in track(tmp_path / "bodies.csv", config)][10:]
    for name in ("time_s", "animals", "barycentre_x", "flock_polarisation", "flock_neighbour_distance", "robot_y"):
        assert [row[name] for row in again] == pytest.approx(first[name], abs=0.01)
    assert [row["flock_area"] for row in again] == pytest.approx(first["flock_area"], rel=0.03)


def test_points_without_ids_are_followed_in_any_order():
    places, tracker, rng = shoal(2, 0.5)[0], FlockTracker({"flock": {"gap": 400}}), np.random.default_rng(0)
    for k, row in enumerate(places[:30]):
        result = tracker.update(k / FPS, Bodies.from_points(rng.permutation(row)[:, None].view(float), 10, herders=[]))
    steps = places[29] - places[21]
    assert result.flock.polarisation == pytest.approx(abs((steps / abs(steps)).mean()), abs=1e-4)
    assert sorted(result.individuals.ids) == [*range(1, 13)]


def test_a_box_is_one_animal_however_large_and_the_arena_applies():
    boxes = [[0, 0, 1, 1], [2, 0, 3, 1], [0, 2, 1, 3], [2, 2, 6, 6], [50, 0, 51, 1], [60, 0, 61, 1], [-5, 0, -4, 1]]
    tracker = FlockTracker({"arena": {"centre": [0, 0], "radius": 20}})
    result = tracker.update(0, Bodies.from_boxes(boxes, herders=[5, None, 6], ids="abcdefg"))
    assert list(result.individuals.ids) == [*"abcd"]
    assert [herder and herder.x for herder in result.herders] == [None, None, -4.5]


@pytest.mark.parametrize("corners", [2, 3, 4])
def test_each_harmonic_answers_to_its_own_shape_from_any_start(corners):
    spline, turn = Spline(20), np.linspace(0, 2 * np.pi, 2000)
    curve = (1 + 0.05 * np.cos(corners * turn)) * np.exp(1j * turn)
    lengths = np.append(0, abs(np.diff(curve)).cumsum())
    ring = np.interp(np.linspace(0, lengths[-1], spline.samples, endpoint=False), lengths, curve)
    expected = [0.05 * (corners == k) for k in (2, 3, 4)]
    assert spline.harmonics(ring) == pytest.approx(expected, abs=0.003)
    assert spline.harmonics(np.roll(ring, 37) * (3 + 4j) + 9) == pytest.approx(spline.harmonics(ring), abs=1e-5)
