"""A simulator in which you drive the robot."""

import cmath
from dataclasses import replace
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.records.frame import Frame
from flocktrack.simulation.cast import Pose
from flocktrack.simulation.folder import write_empty, write_settings
from flocktrack.simulation.footage import Footage
from flocktrack.simulation.motion import CRUISE, REACTION, ROBOT_SPEED, STEP, Motion, World, unit, within
from flocktrack.simulation.scene import Scene
from flocktrack.storage.files import StrPath, writing

TOP_TURN = 3.0  # radians a second
TURN_REACTION = 0.1  # seconds in which the robot takes up a rate of turn
GOAL_RADIUS = 2.25  # body lengths; a metre for ducks
JOURNEY = (
    0.41,
    0.47,
)  # shares of the arena's radius from its middle to the flock, and the other way to the goal
# What only a script can do.
_SCRIPTED = (
    "robot", "robot_absent", "robot_still", "split", "rest", "arrival", "walker", "second_herder", "visit",
    "cut", "repeats", "frozen", "leaf", "hover",
)  # fmt: skip


class Command(NamedTuple):
    speed: float = 0.0  # metres a second, forwards
    turn: float = 0.0  # radians a second, from +x towards +y


class State(NamedTuple):
    """The truth, in metres. Places are complex numbers, x + iy."""

    time_s: float
    animals: Array
    robot: complex
    robot_heading: float
    goal: complex

    @property
    def to_go(self) -> float:
        """From the animals' mean place to the goal."""
        return float(abs(self.animals.mean() - self.goal))


def herding_scene(seed: int = 0, **fixed: Any) -> Scene:
    """Eight ducks and a robot with tag 0, seen from a high mast, apart from any `fixed` fields of `Scene`."""
    usual = {"animals": 8, "robot_size": 1.8, "marker": 0, "tilt": 30.0, "size": (768, 576), "fps": 12.5}
    scene = Scene.pasture(seed, **usual | fixed)
    return replace(scene, arena_radius=fixed.get("arena_radius", scene.roomy_radius))


class Simulator:
    """Animals that wander, keep together and flee a robot, which drives and turns as it is told, within limits."""

    state: State

    def __init__(self, scene: Scene | None = None) -> None:
        self.scene = scene or herding_scene()
        plain = Scene()
        if scripted := [name for name in _SCRIPTED if getattr(self.scene, name) != getattr(plain, name)]:
            raise FlocktrackError(f"scene: a steered one cannot have `{'`, `'.join(scripted)}`. Leave that out.")
        if not self.scene.animals:
            raise FlocktrackError("scene: a steered one needs `animals`. Give at least 1.")
        self.top_speed, self.top_turn = ROBOT_SPEED * self.scene.body_length, TOP_TURN
        self.goal_radius = GOAL_RADIUS * self.scene.body_length
        self.reset()

    def reset(self, seed: int | None = None) -> State:
        """Begin again at time 0. Another `seed` gives other places, another goal and other turf."""
        self.scene = scene = self.scene if seed is None else replace(self.scene, seed=seed)
        self._world, self._index = _SteeredWorld(scene), 0
        self._pose = Pose(*self._bodies(), np.zeros(scene.animals + 1))
        places, headings = self._pose.places[None], self._pose.headings[None]
        self._footage = Footage(scene, motion=Motion(places[:, 1:], headings[:, 1:], places[:, 0], headings[:, 0]))
        self._footage.paint_ring(self._world.goal * scene.body_length, self.goal_radius)
        return self._publish()

    def step(self, command: tuple[float, float] = Command()) -> State:
        """Go on by one frame, with the robot told this speed and rate of turn. More than its limits is cut to them."""
        speed, turn = command
        if not (isfinite(speed) and isfinite(turn)):
            raise FlocktrackError(f"A command is a speed and a rate of turn, both finite, not {speed} and {turn}.")
        self._world.command = Command(speed / self.scene.body_length, turn)
        self._index += 1
        places, headings = self._bodies()
        self._pose = Pose(places, headings, self._pose.walked + abs(places - self._pose.places))
        return self._publish()

    def render(self) -> Frame:
        """What the camera sees now. A tracker takes it for a live frame."""
        grey, chroma = self._footage.shoot(self._pose, self.state.time_s, self._index)
        return Frame(self._index, self.state.time_s, grey, chroma=chroma)

    def write_settings(self, folder: StrPath) -> Path:
        """Write config.yaml, calibration.yaml and empty.png for this seed, and return the path of the first."""
        with writing(folder):
            Path(folder).mkdir(parents=True, exist_ok=True)
        write_empty(self._footage, folder)
        return write_settings(self.scene, folder, background={"image": "empty.png"})

    def _bodies(self) -> tuple[Array, Array]:
        """The places and headings of the robot and then the animals."""
        places, headings = np.roll(self._world.at(self._index / self.scene.fps)[:, :-1], 1, axis=1)
        return places * self.scene.body_length, unit(headings)

    def _publish(self) -> State:
        (places, headings, _), goal = self._pose, complex(self._world.goal * self.scene.body_length)
        time_s = self._index / self.scene.fps
        self.state = State(time_s, places[1:].copy(), complex(places[0]), cmath.phase(headings[0]), goal)
        return self.state


class _SteeredWorld(World):
    """The animals have nowhere to go, and the robot follows `command`, whose speed is in body lengths a second."""

    flight = World.flight + CRUISE  # they flee as fast as a touring flock, which is under way already

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        way = cmath.exp(1j * self.phases[0])
        start, self.goal = self.radius * self.rng.uniform(*JOURNEY, 2) * (-way, way)
        self.places += start - self.places.mean()
        self.headings = unit(self._jitter())
        self.robot = 0.75 * self.radius * way * cmath.exp(1j * self.sense * self.rng.uniform(0.8, 1.6))
        self.robot_heading = cmath.exp(1j * self.phases[4])
        self.command, self._speed, self._turn = Command(), 0.0, 0.0

    def _tour(self, course: complex, centres: Any, goals: Any) -> Any:
        return 0j

    def _drive(self, time: float, flock: complex, resting: bool) -> None:
        self._speed += (within(self.command.speed, ROBOT_SPEED) - self._speed) * (STEP / REACTION)
        self._turn += (within(self.command.turn, TOP_TURN) - self._turn) * (STEP / TURN_REACTION)
        self.robot_heading *= cmath.exp(1j * self._turn * STEP)
        self.robot = within(self.robot + self.robot_heading * self._speed * STEP, self.robot_limit)
