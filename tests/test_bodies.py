"""The seams between the stages, and the measures of outlines."""

import cv2
import numpy as np
import pytest

from flocktrack import Bodies, Detections, FlockTracker, FlocktrackError, Frame, Tracker
from flocktrack.records.polygons import Polygons
from flocktrack.records.sizes import usual_size

GRID = np.array([(x, y) for x in (100, 140, 180) for y in (100, 130)], float)


def ellipse(centre, length=24, width=12, angle=0.0):
    turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    ring = (length * np.cos(turn) + 1j * width * np.sin(turn)) / 2 * np.exp(1j * angle)
    return np.c_[ring.real, ring.imag] + centre


@pytest.mark.parametrize("seed", range(10))
def test_an_outline_has_the_measures_of_its_ellipse_in_either_winding(seed):
    rng = np.random.default_rng(seed)
    centres, widths = rng.uniform(-50, 50, (4, 2)), rng.uniform(2, 10, 4)
    lengths = widths * rng.uniform(1.2, 4, 4)
    rings = [
        ellipse(*each, rng.uniform(0, 7))[:: rng.choice([1, -1])] for each in zip(centres, lengths, widths, strict=True)
    ]
    outlines = Polygons.checked(rings)
    assert outlines.centres == pytest.approx(centres @ (1, 1j), abs=0.02)
    assert outlines.areas == pytest.approx(np.pi / 4 * lengths * widths, rel=0.01)
    assert outlines.axes == pytest.approx(np.c_[lengths, widths], rel=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_the_size_is_that_of_whole_animals_among_fragments_and_a_robot(seed):
    rng, samples = np.random.default_rng(seed), []
    for _ in range(8):
        animals = [ellipse(place, *np.multiply((24, 12), rng.uniform(0.9, 1.1))) for place in GRID]
        scraps = [ellipse(rng.uniform(0, 300, 2), *rng.uniform(1, 6, 2)) for _ in range(15)]
        samples.append(Polygons.checked([*animals, *scraps, ellipse((250, 250), 40, 40)]))
    size = usual_size(samples, [each.areas for each in samples])
    assert (size.length, size.width) == pytest.approx((24, 12), rel=0.07)


@pytest.mark.parametrize("robots", [1, 2])
def test_the_size_is_not_a_robots_although_the_animals_always_overlap(robots):
    rng, samples = np.random.default_rng(robots), []
    for _ in range(8):
        mask = np.zeros((300, 400), np.uint8)
        for start in 40, 140, 240:
            for k in range(3):
                cv2.ellipse(
                    mask,
                    (start + 15 * k, 60 + 8 * (k % 2)),
                    (12, 6),
                    rng.uniform(-25, 25) + 70 * (k % 2),
                    0,
                    360,
                    1,
                    -1,
                )
        clusters = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        samples.append(Polygons.checked([*clusters, *(ellipse((100 * k, 250), 34, 30) for k in range(robots))]))
    assert usual_size(samples, [each.areas for each in samples]).width == pytest.approx(12, rel=0.35)


@pytest.mark.parametrize(("swell", "lobed"), [(1.1, True), (3, False)])
def test_the_lobes_of_an_outline_are_animals_only_if_it_keeps_its_area(swell, lobed):
    turn = np.exp(2j * np.pi * np.arange(600) / 600)
    samples = [
        Polygons.of([turn * (radius * (1 + 0.25 * (turn**3).real) + 4 * (turn**20).real)])
        for radius in np.geomspace(70, 70 * swell, 9)
    ]
    assert (usual_size(samples, [each.areas for each in samples]).length < 40) == lobed


@pytest.mark.parametrize(("swell", "specks_are_animals"), [(1.1, True), (3, False)])
def test_neat_specks_beside_a_large_outline_are_strays_only_if_it_keeps_its_area(swell, specks_are_animals):
    turn = np.exp(2j * np.pi * np.arange(90) / 90)
    specks = [3 * turn + 500 + 20 * k for k in range(8)]
    ragged = (turn * radius * (1 + 0.8 * (turn**3).real) for radius in np.geomspace(60, 60 * swell, 9))
    samples = [Polygons.of([ring, *specks]) for ring in ragged]
    assert (usual_size(samples, [each.areas for each in samples]).length < 10) == specks_are_animals


class Drifting:
    """A user's detector: six animals that walk along x, a robot, and somebody outside the arena."""

    def detect(self, frame):
        rings = [ellipse(place + np.array([20 * frame.time_s, 0])) for place in GRID]
        return Detections([*rings, ellipse((40, 60), 30, 30), ellipse((310, 115))], herders=[6])


def test_a_tracker_takes_any_detector_and_keeps_to_the_arena():
    tracker = Tracker({"arena": {"polygon": [[0, 0], [280, 0], [280, 240], [0, 240]]}}, detector=Drifting())
    for index in range(20):
        result = tracker.update(Frame(index, index / 10, np.zeros((240, 320), np.uint8)))
    assert (result.animals, result.flock.groups) == (6, 1)
    assert (result.flock.x, result.flock.vx, result.robot.x) == pytest.approx((178, 20, 40), abs=0.5)


def test_a_tracker_leaves_the_callers_threads_as_they_were():
    before = cv2.getNumThreads()
    cv2.setNumThreads(3)
    Tracker(detector=Drifting()).update(Frame(0, 0, np.zeros((240, 320), np.uint8)))
    assert cv2.getNumThreads() == 3
    cv2.setNumThreads(before)


def test_an_ignored_place_holds_no_animal():
    tracker = FlockTracker({"ignore": [{"centre": [180, 115], "radius": 20}]})
    assert tracker.update(0, Bodies.from_points(GRID, 20)).animals == 4


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Bodies.from_points([[0, np.nan]], 1), "finite"),
        (lambda: Bodies.from_points(GRID, 0), "body_length"),
        (lambda: Bodies.from_points(GRID, 1, herders=[6]), "herders"),
        (lambda: Bodies.from_points(GRID, 1, ids="aabbcc"), "ids"),
        (lambda: Bodies.from_boxes([[2, 2, 1, 3]]), "no area"),
        (lambda: Bodies.from_polygons([[[0, 0], [1, 1]]]), "outline"),
        (lambda: Detections([ellipse((0, 0))], colours=np.zeros((2, 3))), "colours"),
    ],
)
def test_unsound_bodies_are_refused(make, words):
    with pytest.raises(FlocktrackError, match=words):
        make()


def test_outlines_of_no_extent_still_give_a_size_that_can_be_divided_by():
    lines = Polygons.of([np.arange(8) + 0j, np.zeros(8, complex)])
    assert min(usual_size([lines], [np.ones(2)])) > 0
