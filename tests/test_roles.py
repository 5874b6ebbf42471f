"""Who is an animal, how many there are and where the herders stand, from drawn bodies."""

from dataclasses import replace

import numpy as np
import pytest

from flocktrack import Bodies, FlockTracker
from flocktrack.records.bodies import Upright
from flocktrack.records.timer import Lingering
from flocktrack.roles.stature import Stature

TURN = np.exp(2j * np.pi * np.arange(32) / 32)
PLACES = (1.6 * np.arange(3) + 1.2j * np.arange(3)[:, None]).ravel()
WHITE, DARK = (200, 0, 0), (60, 0, 0)
FPS = 15


def oval(centre, length=1.0, width=0.5, colour=WHITE):
    return centre + (length * TURN.real + 1j * width * TURN.imag) / 2, colour


def flock(time_s, without=()):
    return [oval(place + 0.5 * time_s) for number, place in enumerate(PLACES) if number not in without]


def bodies_of(ovals):
    rings, colours = zip(*ovals, strict=True)
    return Bodies.from_polygons([np.c_[ring.real, ring.imag] for ring in rings], colours=colours)


def follow(scene, seconds=6, taught=None, make=bodies_of):
    """The results for `scene`, which gives a moment's ovals. The tracker learns from `taught`, or from the flock."""
    tracker = FlockTracker()
    tracker.learn([make((taught or flock)(time_s)) for time_s in np.linspace(0, seconds, 12)])
    return [tracker.update(k / FPS, make(scene(k / FPS))) for k in range(seconds * FPS)]


def usual_area(results):
    return np.mean(np.abs(np.array([result.flock.area for result in results]) / results[0].flock.area - 1) < 0.1)


def flakes(time_s, count):
    rng = np.random.default_rng(round(time_s * 1000))
    places = rng.uniform(-6, 12, count) + 1j * rng.uniform(-6, 8, count)
    return [oval(place, *[size] * 2) for place, size in zip(places, rng.uniform(0.1, 0.6, count), strict=True)]


def test_flakes_as_large_as_a_lamb_never_draw_the_outline_out():
    results = follow(lambda time_s: flock(time_s) + flakes(time_s, 12 if time_s else 0))
    assert usual_area(results) > 0.95
    assert {result.animals for result in results} <= {9, 10}


def test_flakes_are_not_learnt_as_a_herder():
    assert not follow(flock, 2, lambda time_s: flock(time_s) + flakes(time_s, 5))[-1].herders


def test_a_bucket_is_not_learnt_as_a_herder_although_somebody_brought_it():
    def taught(time_s):
        return [*flock(time_s), oval(-4 + 6j + min(time_s, 1) * 4, 0.4, 0.4, DARK)]

    assert not follow(flock, 6, taught)[-1].herders


def test_a_ragged_dog_three_times_as_large_is_the_herder_of_ducks_of_many_coats():
    def scene(time_s):
        coats = [(100 + 40 * (k % 4), 35 * (k // 4) - 35, 0) for k in range(len(PLACES))]
        dog = time_s - 4j + TURN * (1 + 0.35 * (TURN**3).real) * 0.62
        return [(ring, coat) for (ring, _), coat in zip(flock(time_s), coats, strict=True)] + [(dog, (70, 0, 0))]

    result = follow(scene, 2, scene)[-1]
    assert (result.animals, round(result.robot.y)) == (9, -4)


def test_a_line_on_the_ground_is_no_animal_even_in_the_first_frame():
    assert {result.animals for result in follow(lambda time_s: [*flock(time_s), oval(3 + 5j, 8, 0.15)], 1)} == {9}


def test_an_animal_of_which_a_post_leaves_a_sliver_stays_in_the_flock():
    def scene(time_s):
        return [*flock(time_s, [8]), oval(PLACES[8] + 0.5 * time_s, 0.2 if 2 < time_s < 4 else 1)]

    results = follow(scene)
    assert usual_area(results) == 1 and {result.animals for result in results} == {9}


def test_an_animal_that_darts_off_leaves_no_double_behind():
    def scene(time_s):
        pair = [oval(0.8 + 0.5 * time_s, 2.0)] if time_s > 2 else flock(time_s)[:2]
        return flock(time_s, [0, 1]) + pair

    assert {result.animals for result in follow(scene, 4)} == {9}


def test_the_count_of_a_huddle_does_not_wobble_with_its_area():
    def scene(time_s):
        swell = 1 + 0.2 * np.sin(9 * time_s)
        huddle = 6 + 0.5 * time_s + TURN * (1 + 0.35 * (TURN**4).real) * 0.8 * swell**0.5
        return [*flock(time_s), (huddle, WHITE)]

    assert len({result.animals for result in follow(scene)[FPS:]}) == 1


def test_a_dog_that_is_hidden_for_a_moment_is_not_found_in_a_scrap_across_the_field():
    def dog(time_s):
        return oval(-4 + time_s - 3j, 0.7, 0.25, DARK)

    def scene(time_s):
        return [*flock(time_s), oval(8 + 9j, 0.7, 0.25, DARK) if 2 < time_s < 2.2 else dog(time_s)]

    robots = [result.robot for result in follow(scene, 4, lambda time_s: [*flock(time_s), dog(time_s)])]
    assert [round(robot.y) for robot in robots if robot] == [-3] * (len(robots) - 2)


def test_herders_that_have_exchanged_bodies_get_their_own_back():
    def scene(time_s, swapped=False):
        near, far = -3 + time_s - 3j, -3 + time_s - 6j
        dog, person = (far, near) if swapped else (near, far)
        return [*flock(time_s), oval(dog, 0.8, 0.35, DARK), oval(person, 0.8, 0.35, (60, 50, 0))]

    results = follow(lambda time_s: scene(time_s, time_s > 2), 5, scene)
    assert [[round(herder.y) for herder in results[k].herders] for k in (FPS, -1)] == [[-3, -6], [-6, -3]]


def test_a_cover_of_another_colour_does_not_stand_in_for_the_animals_that_it_hides():
    def scene(time_s):
        return [*flock(time_s, range(5)), oval(2.5, 2.5, 1.0, DARK)] if time_s > 3 else flock(time_s)

    assert all(("obscured" in result.flags) == (result.time_s > 3) for result in follow(scene, 4))


@pytest.mark.parametrize("seed", range(30))
def test_any_jumble_of_bodies_gives_rows_whose_flock_has_an_animal(seed):
    rng = np.random.default_rng(seed)

    def scene(time_s):
        places = rng.choice(PLACES * 6, rng.integers(1, 4), replace=False)
        return [oval(place, *rng.uniform(0.3, 1.2, 2)) for place in places]

    assert all(result.animals >= 1 for result in follow(scene, 2, lambda _: flock(0)[:2]) if result.flock)


def test_a_scrap_that_parts_from_an_animal_does_not_become_one():
    def scene(time_s):
        return [*flock(time_s), oval(PLACES[8] + 0.5 * time_s + 0.3j + 1.5j * (time_s - 1), 0.5, 0.35)][
            : 9 + (time_s > 1)
        ]

    results = follow(scene, 3)
    assert usual_area(results[:FPS] + results[-FPS:]) == 1


def test_an_animal_that_vanishes_from_a_corner_is_carried_and_then_missed():
    results = follow(lambda time_s: flock(time_s, [8] * (2 < time_s < 5)))
    flagged = [result.time_s for result in results if "obscured" in result.flags]
    assert usual_area([result for result in results if result.time_s not in flagged]) == 1
    assert (flagged[0], flagged[-1]) == pytest.approx((3.2, 5), abs=0.2)


@pytest.mark.parametrize("length", [0.3, 0.5])
def test_a_bucket_whose_centre_leaps_as_it_is_uncovered_is_no_animal(length):
    def scene(time_s):
        return [*flock(time_s), oval(2 + 8j, length, 0.5) if time_s < 1.1 else oval(2.45 + 8j, 1.2, 0.6)][
            : 9 + (time_s > 1)
        ]

    assert {(result.animals, result.flock.groups) for result in follow(scene, 4)} == {(9, 1)}


def test_a_passer_by_who_looks_like_the_animals_is_in_no_row_without_a_flag():
    results = follow(lambda time_s: [*flock(time_s), oval(-8 + 3 * time_s + 4j)][: 9 + (time_s > 0.5)], 8)
    sound = [result for result in results if "obscured" not in result.flags]
    assert usual_area(sound) == 1 and FPS < len(sound) < len(results)


def circling(time_s, radius=6):
    return 1.6 + 1.2j + 0.5 * time_s + radius * np.exp(0.4j * time_s)


def test_a_round_robot_with_the_area_and_colour_of_an_animal_is_the_herder():
    def scene(time_s):
        return [oval(place + 0.5 * time_s, 1, 0.4) for place in PLACES] + [oval(circling(time_s), 0.72, 0.72)]

    results = follow(scene, 3, scene)
    assert all(abs(complex(r.robot.x, r.robot.y) - circling(r.time_s)) < 0.01 and r.animals == 9 for r in results)


def test_a_robot_whose_lid_and_hull_show_apart_is_one_herder():
    def scene(time_s):
        lid, hull = (
            oval(circling(time_s) + 0.55j, 1.2, 1.1, (200, 90, 0)),
            oval(circling(time_s) - 0.55j, 1.5, 0.9, DARK),
        )
        return [*flock(time_s), lid, hull]

    assert len(follow(scene, 3, scene)[-1].herders) == 1


@pytest.mark.parametrize("seed", range(3))
def test_glints_that_were_learnt_as_a_herder_soon_give_way_to_the_robot(seed):
    rng = np.random.default_rng(seed)

    def scene(time_s):
        glint = oval(1.6 + 1.2j + 0.5 * time_s + 4.5 * np.exp(6j * rng.random()), 0.3, 0.3, (150, -40, -20))
        return [*flock(time_s), oval(circling(time_s, 8), 1.4, 1.4, DARK), glint]

    results = follow(scene, 4, scene)
    assert all(abs(complex(r.robot.x, r.robot.y) - circling(r.time_s, 8)) < 0.01 for r in results[2 * FPS :])
    assert not any(any(result.herders[1:]) for result in results[2 * FPS :])


@pytest.mark.parametrize("bucket", [0.3, 0.8])
def test_a_visitor_and_what_they_leave_behind_do_not_add_up_to_a_herder(bucket):
    def taught(time_s):
        other = oval(-5 + 2 * time_s + 6j, 0.9, 0.6, DARK) if time_s < 3 else oval(6j, bucket, bucket, (110, 30, 0))
        return [*flock(time_s), other][: 9 + (time_s > 1)]

    assert not follow(flock, 6, taught)[-1].herders


def test_a_large_dog_in_the_open_is_followed_when_twice_as_much_of_it_shows():
    def scene(time_s):
        return [*flock(time_s), oval(circling(time_s), 1.6, 0.6 if time_s < 1 else 1.1, DARK)]

    results = follow(scene, 2, lambda time_s: [*flock(time_s), oval(circling(time_s), 1.6, 0.6, DARK)])
    assert all(result.robot and result.animals == 9 for result in results)


def test_a_look_alike_that_was_pointed_out_in_the_flock_is_not_exchanged_for_a_stray():
    tracker = FlockTracker({"robot": {"start": [1.6, 1.2]}})
    moments = [(k / FPS, bodies_of([*flock(k / FPS), oval(8 + 0.5 * k / FPS)])) for k in range(2 * FPS)]
    tracker.learn([bodies for _, bodies in moments[::3]], now=moments[0])
    assert all(tracker.update(*moment).robot.x == pytest.approx(1.6 + 0.5 * moment[0], abs=0.01) for moment in moments)


def test_a_small_dog_that_lies_quite_still_and_is_now_and_then_hidden_stays_the_first_herder():
    def scene(time_s, shown=True):
        return [*flock(time_s), oval(circling(time_s, 9), 1.4, 1.4, DARK), oval(circling(0, 4), 0.6, 0.3, DARK)][
            : 10 + shown
        ]

    def taught(time_s):
        return [*scene(time_s, False), oval(circling(time_s, 4), 0.6, 0.3, DARK)]

    places = [
        r.robot for r in follow(lambda time_s: scene(time_s, round(time_s * FPS) % 10 != 9), 6, taught) if r.robot
    ]
    assert len(places) > 4.5 * FPS and all(abs(complex(each.x, each.y) - circling(0, 4)) < 0.01 for each in places)


@pytest.mark.parametrize(("build", "herder"), [((0.9, 0.45), False), ((1.4, 1.4), True)], ids=["passer-by", "robot"])
def test_on_a_camera_a_latecomer_is_at_once_a_herder_only_if_it_is_built_like_a_robot(build, herder):
    tracker = FlockTracker()
    tracker.learn([bodies_of(flock(time_s)) for time_s in np.linspace(0, 2, 9)], whole=False)
    for time_s in np.arange(12 * FPS) / FPS:
        result = tracker.update(time_s, bodies_of(flock(time_s) + [oval(time_s - 4j, *build, DARK)] * int(time_s > 8)))
    assert bool(result.robot) == herder and result.animals == len(PLACES)


def standing(ring, sight):
    """One body, seen along `sight` on a plane that is 0.5 high."""
    bodies = bodies_of([(ring, DARK)])
    return replace(bodies, upright=Upright(lambda _: sight, 0.5, bodies.places))


@pytest.mark.parametrize("sight", [1.2, 2j, -1 - 1j])
def test_a_person_stands_in_the_same_place_without_legs_or_without_a_top(sight):
    def person(lowest, highest):
        away, reach = sight / abs(sight), abs(sight) * (highest - lowest) + 0.4
        return oval(0, reach, 0.4)[0] * away + sight * ((highest + lowest) / 2 - 0.5)

    stature, whole, legless, topless = Stature(), (0, 1.8), (0.9, 1.8), (0, 1.0)
    for shown in [whole, whole, legless, whole, topless, topless, whole, legless, legless]:
        bodies = standing(person(*shown), sight)
        assert abs(stature.place(bodies, 0, 0.6, True) + bodies.origin) < 0.12


@pytest.mark.parametrize("tall", [0.4, 0.7, 1.4])
def test_a_robot_stands_on_its_base_whether_it_is_lower_or_taller_than_the_animals(tall):
    sight, disc = 1.5j, oval(0, 1.6, 1.6)[0]
    bodies = standing(disc + sight * (np.where(disc.imag > 0, tall, 0) - 0.5), sight)
    bodies = replace(bodies, upright=bodies.upright._replace(bases=np.array([-bodies.origin])))
    assert abs(Stature().place(bodies, 0, 2.0, True) + bodies.origin) < 0.05


def test_a_person_whose_head_is_out_of_the_picture_stands_on_their_feet():
    def person(top):
        bodies = bodies_of([(oval(0, 2 * top + 0.4, 0.4)[0] + 2 * (top / 2 - 0.5), DARK)])
        sights = Upright(lambda place: 2.0 if place else 1.0, 0.5, bodies.places)
        return replace(bodies, upright=sights, at_edge=np.array([top < 1.8]))

    stature = Stature()
    for bodies in map(person, (1.8, 1.8, 1.4, 0.9)):
        assert abs(stature.place(bodies, 0, 0.6, True) + bodies.origin) < 0.12


def test_a_dog_that_often_runs_straight_away_is_not_taken_for_a_person():
    stature = Stature()
    for turn in np.linspace(0, 6, 30):
        bodies = standing(oval(0, 1.1, 0.25)[0] * np.exp(1j * turn) * 1j, 0.6)
        assert abs(stature.place(bodies, 0, 0.35, False) + bodies.origin) < 0.05


@pytest.mark.parametrize("turn", [0, 0.7, 1.5])
def test_from_a_steep_camera_a_dog_is_no_person_whichever_way_it_runs(turn):
    bodies = standing(oval(0, 1.1, 0.25)[0] * np.exp(1j * turn), 0.45)
    assert abs(Stature().place(bodies, 0, 0.35, False) + bodies.origin) < 0.05


@pytest.mark.parametrize("speed", [0, 1], ids=["grazing", "walking"])
def test_a_patch_that_stands_while_the_flock_goes_by_is_flagged(speed):
    def scene(time_s):
        return [*flock(2 * speed * time_s), (4 + 5j + TURN * (1 + 0.4 * (TURN**4).real), WHITE)]

    assert {"obscured" in result.flags for result in follow(scene, 3)[FPS:]} == {bool(speed)}


def test_a_flag_outlasts_its_cause_by_as_long_again_and_no_more_than_its_limit():
    causes, lingering = "-x--xxx----xxxxxxx-----", Lingering(3.5)
    held = "".join("-x"[lingering.holds(time_s, cause == "x")] for time_s, cause in enumerate(causes))
    assert held == "-x--xxxx---xxxxxxxxxx--"


@pytest.mark.parametrize(("span_s", "herder"), [(8, False), (30, True)])
def test_on_a_camera_a_latecomer_is_learnt_as_a_herder_only_from_frames_far_apart(span_s, herder):
    def scene(time_s):
        return bodies_of([*flock(time_s), oval(circling(time_s, 6) + time_s / 2, 0.9, 0.45, DARK)])

    tracker = FlockTracker()
    for time_s in 0, 2, 12:
        tracker.update(time_s, bodies_of(flock(time_s)))
        tracker.learn([bodies_of(flock(t)) for t in np.linspace(0, 2, 9)], whole=False)
    tracker.update(12 + span_s, bodies_of(flock(12 + span_s)))
    tracker.learn([*map(scene, np.linspace(0, 6, 9))], whole=False)
    assert bool(tracker.roles.herders) == herder
