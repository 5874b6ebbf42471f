import itertools

import cv2
import numpy as np
import pytest

from benchmarks.accuracy import overlap
from flocktrack.flock.follower import FlockFollower
from flocktrack.flock.groups import chain
from flocktrack.flock.motion import OrientationFilter
from flocktrack.flock.region import boundary
from flocktrack.records.arrays import as_pairs
from flocktrack.records.bodies import Animals
from flocktrack.records.polygons import Polygons
from flocktrack.records.sizes import BodySize
from flocktrack.roles.classifier import Roles
from flocktrack.settings.config import OutlineSettings

TURN = np.exp(2j * np.pi * np.arange(24) / 24)


def bodies_at(centres, headings=1, length=0.5, width=0.22):
    centres = np.asarray(centres, complex)
    edge = (TURN.real * length + 1j * TURN.imag * width).conj() / 2
    points = (centres[:, None] + np.broadcast_to(headings, centres.shape)[:, None] * edge).ravel()
    return Polygons(points.astype(np.complex64), 24 * np.arange(len(centres) + 1))


def scattered(seed, spread=1.0):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 30)
    centres = (rng.normal(size=count) + 0.6j * rng.normal(size=count)) * spread * count**0.3
    return bodies_at(centres, np.exp(2j * np.pi * rng.random(count)))


def roles_of(bodies, unit=1):
    size = BodySize(0.5 * unit, 0.22 * unit, 0.086 * unit**2)
    return Roles(Animals.of(bodies, bodies.areas, np.zeros(len(bodies), bool), size), ())


def observe(bodies, gap=1.5, unit=1):
    return FlockFollower(OutlineSettings(), 0j).update(0.0, roles_of(bodies, unit), gap).flock


@pytest.mark.parametrize("seed", range(40))
def test_groups_are_those_of_measuring_every_pair(seed):
    bodies, gap = scattered(seed, 1.5), 0.8
    count = len(bodies.areas)
    linked = np.array(
        [[np.abs(bodies[a][:, None] - bodies[b]).min() <= gap for a in range(count)] for b in range(count)]
    )
    for via in range(count):
        linked |= linked[:, [via]] & linked[via]
    groups = np.array(chain(bodies, gap, near=gap).of_body)
    assert ((groups[:, None] == groups) == linked).all()


@pytest.mark.parametrize("seed", range(5))
def test_in_a_big_flock_the_links_are_the_shortest_that_join_it(seed):
    rng = np.random.default_rng(seed)
    centres = 40 * rng.random(600).view(complex)
    apart, joined, shortest = np.abs(centres[:, None] - centres), np.arange(300) == 0, []
    while not joined.all():
        reach = np.where(joined, np.inf, apart[joined].min(0))
        shortest.append(reach.min())
        joined[reach.argmin()] = True
    links = chain(bodies_at(centres, length=1e-4, width=1e-4), 15.0).links
    assert sorted(abs(link.end - link.start) for link in links) == pytest.approx(sorted(shortest), abs=1e-3)


@pytest.mark.parametrize("seed", range(25))
def test_the_region_is_the_closing_on_a_fine_raster(seed):
    bodies, radius, zoom = scattered(seed, 0.5), 2.0, 50
    raster = np.zeros((700, 700), np.uint8)
    for body in range(len(bodies.areas)):
        cv2.fillPoly(raster, [np.rint(as_pairs(bodies[body] * zoom + 350 + 350j)).astype(np.int32)], 1)
    for _ in range(2):
        raster = (cv2.distanceTransform(1 - raster, cv2.DIST_L2, 0) > radius * zoom).astype(np.uint8)
    pieces = cv2.findContours(raster, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    ring = boundary(bodies.points, [], radius, 0.1, 400)
    assert len(pieces) > 1 or overlap(as_pairs(ring), (pieces[0][:, 0] - 350) / zoom) > (
        0.95 if len(bodies.areas) > 3 else 0.85
    )


@pytest.mark.parametrize("seed", range(150))
def test_any_group_gets_a_simple_anticlockwise_outline_round_every_member(seed):
    bodies = scattered(seed, (0.3, 1.0, 2.0)[seed % 3])
    gap = 1.02 * max((abs(link.end - link.start) for link in chain(bodies, np.inf).links), default=1) + 0.05
    links = chain(bodies, gap, min(gap, 2 * np.sqrt(gap * 0.22))).links
    ring = as_pairs(boundary(bodies.points, links, gap, 0.11, 1000).astype(np.complex64))
    assert np.isfinite(ring).all()
    assert all(cv2.pointPolygonTest(ring, (c.real, c.imag), True) > -0.05 for c in bodies.centres.tolist())
    filled = cv2.fillPoly(
        np.zeros((1000, 1000), np.uint8),
        [np.rint((ring - ring.min(0)) * (990 / np.ptp(ring, axis=0).max())).astype(np.int32)],
        1,
    )
    signed = cv2.contourArea(ring, True) * (990 / np.ptp(ring, axis=0).max()) ** 2
    assert signed == pytest.approx(filled.sum(), rel=0.15)  # a loop that crossed itself would count against it
    assert observe(bodies, gap).groups == 1


@pytest.mark.parametrize("seed", range(15))
def test_measures_follow_a_change_of_place_heading_and_unit(seed):
    rng = np.random.default_rng(seed)
    centres, pose = rng.normal(size=12) * 0.8 + 0.3j * rng.normal(size=12), np.exp(7j * rng.random())
    unit = 10.0 ** int(rng.integers(-3, 4))
    before = observe(bodies_at(centres))
    after = observe(bodies_at((centres * pose + 9 - 4j) * unit, pose, 0.5 * unit, 0.22 * unit), 1.5 * unit, unit)
    assert complex(after.x, after.y) / unit == pytest.approx(complex(before.x, before.y) * pose + 9 - 4j, abs=0.02)
    assert after.area / unit**2 == pytest.approx(before.area, rel=0.02)
    assert after.axis_ratio == pytest.approx(before.axis_ratio, rel=0.02)
    assert after.spread / unit == pytest.approx(before.spread, rel=0.02)


def test_a_disc_has_its_known_measures_and_even_landmarks():
    rim = 2 * np.exp(-2j * np.pi * np.arange(200) / 200) + 5j
    flock = observe(Polygons.of([rim]))
    expected = (0, 5, 4 * np.pi, 4 * np.pi, 1, 4 / 3)
    assert (flock.x, flock.y, flock.area, flock.perimeter, flock.axis_ratio, flock.spread) == pytest.approx(
        expected, rel=0.01, abs=0.01
    )
    steps = np.linalg.norm(np.roll(flock.landmarks, -1, 0) - flock.landmarks, axis=1)
    assert steps == pytest.approx(4 * np.sin(np.pi / 20), rel=0.01)


def test_the_flock_stays_the_same_group_while_two_are_about_equal():
    observer = FlockFollower(OutlineSettings(), 0j)
    left, right = -5 + 0.6j * np.arange(10), 5 + 0.6j * np.arange(14)
    sides = [
        observer.update(k / 25, roles_of(bodies_at([*left, *right[:count]])), 1.0).flock.x > 0
        for k, count in enumerate([9, 10, 11, 9, 11, 14, 10, 9])
    ]
    assert sides == [False] * 5 + [True] * 3


def test_landmark_one_changes_ends_only_when_the_flock_clearly_turns_back():
    pointer, times = OrientationFilter("principal-axis"), itertools.count(0, 0.04)
    steps = [pointer.update(next(times), 0.5 + 0j, travel) for travel in (1, None, -0.2 + 1j, 1j, -1, -1)]
    assert [(round(direction.real), switched) for direction, switched in steps] == [(1, False)] * 4 + [
        (-1, True),
        (-1, False),
    ]
