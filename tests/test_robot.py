"""The robot's tag and heading, the steered simulator, and the loop through both."""

import json
import math
import socket
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest

from flocktrack import Bodies, FlockTracker, FlocktrackError, Frame, Tracker, load_config, open_source
from flocktrack.outputs.tag_sheet import write_tag
from flocktrack.records.polygons import Polygons
from flocktrack.robot.heading import BodyHeading
from flocktrack.simulation import Footage, Scene, Simulator, controller, herding_scene, write_settings
from flocktrack.simulation.served import Served

SMALL = {"size": (512, 384), "fps": 10.0}


def degrees_between(first, second):
    return abs(np.degrees(np.angle(np.exp(1j * (first - second)))))


def test_the_example_controller_brings_the_ducks_to_the_goal_through_pixels(tmp_path):
    simulator = Simulator(herding_scene(5, **SMALL))
    tracker, state = Tracker(simulator.write_settings(tmp_path)), simulator.state
    assert state.to_go > 4
    while not controller.has_arrived(row := tracker.update(simulator.render()).row(), state.goal):
        assert state.time_s < 40 and degrees_between(row["robot_heading"], state.robot_heading) < 3
        assert abs(complex(row["robot_x"], row["robot_y"]) - state.robot) < 0.05
        state = simulator.step(controller.steer(row, state.goal))
    assert state.to_go < 1


def test_the_robot_keeps_to_its_limits_and_the_animals_stay_unless_driven():
    simulator = Simulator(herding_scene(size=(128, 96)))
    start, picture = simulator.state, simulator.render().grey
    for command, speed, turn in (((1e6, 0), simulator.top_speed, 0), ((0, -1e6), 0, -simulator.top_turn)):
        simulator.reset()
        states = [simulator.step(command) for _ in range(12)]
        speeds = abs(np.diff([state.robot for state in states])) * simulator.scene.fps
        turns = np.diff(np.unwrap([state.robot_heading for state in states])) * simulator.scene.fps
        assert 0.6 * speed <= speeds.max() <= speed + 1e-9 and turns[-1] == pytest.approx(turn, abs=0.02)
    assert abs([simulator.step() for _ in range(60)][-1].animals.mean() - start.animals.mean()) < 0.7
    assert simulator.reset(1).goal != start.goal == simulator.reset(0).goal
    np.testing.assert_array_equal(simulator.render().grey, picture)
    with pytest.raises(FlocktrackError, match="finite"):
        simulator.step((np.nan, 0))
    with pytest.raises(FlocktrackError, match="cannot have `walker`"):
        Simulator(herding_scene(walker=True))


def test_the_tag_is_read_from_the_first_frame_while_the_robot_turns_on_the_spot(tmp_path):
    simulator = Simulator(herding_scene(2, **SMALL))
    tracker = Tracker(load_config(simulator.write_settings(tmp_path), ["background.image="]))
    for _ in range(25):  # past the time in which the ground is learnt, with the robot in it
        state, robot = simulator.state, tracker.update(simulator.render()).robot
        assert degrees_between(robot.heading, state.robot_heading) < 3
        assert abs(complex(robot.x, robot.y) - state.robot) < 0.05
        simulator.step((0, 2.5))


@pytest.mark.parametrize(
    "scene",
    [
        herding_scene(1, **SMALL, second_herder="round", sway=2),
        Scene(marker=7, robot_tone=215, fps=10, robot_size=1.5),
    ],
    ids=["beside its twin", "in the animals' colour"],
)
def test_the_tag_says_which_body_is_the_robot_and_that_is_followed_while_it_is_hidden(tmp_path, scene):
    footage = Footage(scene := replace(scene, duration=2.5, marker_hidden=((1, 2),)))
    tracker = Tracker(load_config(write_settings(scene, tmp_path), ["robot.marker_height="]))
    for frame, place, heading in zip(footage, footage.motion.robot, footage.motion.robot_heading, strict=True):
        robot = (result := tracker.update(frame)).robot
        assert abs(complex(robot.x, robot.y) - place) < 0.12 and result.animals == scene.animals
        hidden = 1 <= frame.time_s < 2
        assert np.isnan(robot.heading) if hidden else degrees_between(robot.heading, np.angle(heading)) < 3


def test_the_printed_tag_faces_up_and_another_id_is_passed_over(tmp_path):
    write_tag(23, 10, tmp_path / "tag.png")
    sheet = cv2.resize(cv2.imread(str(tmp_path / "tag.png"), 0), (80, 80), interpolation=cv2.INTER_AREA)
    frame = Frame(0, 0.0, np.pad(sheet, ((100, 60), (30, 210)), constant_values=120))
    ours, other = Tracker({"robot": {"marker": 23}}), Tracker({"robot": {"marker": 24}})
    robot = ours.update(frame).robot
    assert (robot.x, robot.y) == pytest.approx((69.5, 139.5), abs=0.5)
    assert degrees_between(robot.heading, -np.pi / 2) < 1
    assert other.update(frame).robot is None and other.tags.warnings() and not ours.tags.warnings()


@pytest.mark.parametrize(("length", "width", "shown"), [(1.2, 0.4, True), (0.8, 0.8, False), (0.4, 1.2, False)])
def test_only_a_body_that_is_long_the_way_it_goes_has_a_heading_and_keeps_it_at_rest(length, width, shown):
    tracker, ring, way = FlockTracker({"flock": {"gap": 2}}), np.exp(2j * np.pi * np.arange(16) / 16), np.exp(2.5j)
    animals, headings = [20 + place + 0.25 * ring for place in (0, 1, 1j)], []
    for step in range(30):
        herder = way * (0.15 * min(step, 20) + (length * ring.real + 1j * width * ring.imag) / 2)
        bodies = Bodies.from_polygons([each[:, None].view(float) for each in (*animals, herder)], herders=[3])
        headings.append(tracker.update(step / 10, bodies).robot.heading)
    assert np.isnan(headings[0])
    assert headings[10:] == pytest.approx([2.5 if shown else np.nan] * 20, abs=0.01, nan_ok=True)


def test_the_served_robot_obeys_datagrams_and_stops_without_them():
    simulator, warnings = Simulator(herding_scene(size=(128, 96))), []
    start = simulator.state.robot_heading
    with Served(simulator, warn=warnings.append) as arena, socket.socket(type=socket.SOCK_DGRAM) as sender:
        with open_source(arena.url) as camera:
            assert camera.size == (128, 96)
        for datagram in (b"\xff", b'{"speed": "fast"}', b'{"speed": NaN, "turn": 0}', b'{"speed": 0, "turn": 1}'):
            sender.sendto(datagram, arena.robot)
        with pytest.raises(FlocktrackError, match="Choose another"):
            Served(simulator, robot_port=arena.robot[1])
        sent = simulator.state.time_s
        while simulator.state.time_s < sent + 1.3:
            time.sleep(0.02)
    turned = simulator.state.robot_heading
    assert 2 < degrees_between(turned, start) < 65 and len(warnings) == 1


def test_the_controller_takes_the_newest_row_and_none_when_rows_stop():
    with socket.socket(type=socket.SOCK_DGRAM) as rows:
        rows.bind(("127.0.0.1", 0))
        for frame in range(3):
            rows.sendto(json.dumps({"frame": frame}).encode(), rows.getsockname())
        assert controller.newest(rows) == {"frame": 2} and controller.newest(rows) is None


def test_a_footprint_that_has_shrunk_to_nothing_has_no_heading():
    speck = Bodies.of_singles(Polygons.of([np.zeros(8, complex)]), 0j, None, None)
    assert math.isnan(BodyHeading().update(0, speck, 0j, 1 + 0j, None))
