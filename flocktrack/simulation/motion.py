"""How the animals and the herders move. Places are complex numbers; the rules work in body lengths and seconds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.simulation.scene import Scene, during, progress

STEP = 0.04  # fixed, so that the motion is the same at any frame rate
WARM_UP = 3.0
CRUISE = 1.7
TOP_SPEED = 4.0
ROBOT_SPEED = 4.5
REACTION = 0.3  # seconds in which a body takes up the velocity that it wants
WARY_STRETCH = 0.95  # at 1 nothing would hold the flock together along its course
WARY_RANGE = (7.0, 12.0)  # from the nearest animal: where a herder's effect is whole, and where it ends
NOWHERE = complex(np.nan, np.nan)


@dataclass(frozen=True)
class Motion:
    """Places in metres and unit headings, one row a frame. The place of a body that is not there is NaN."""

    animals: Array
    headings: Array
    robot: Array
    robot_heading: Array
    # The places and headings of "robot2", "visitor" and "bucket", in scenes that have them.
    others: dict[str, tuple[Array, Array]] = field(default_factory=dict)


def move(scene: Scene) -> Motion:
    world, moments = World(scene), scene.moments()
    places, headings = np.array([world.at(moment) for moment in moments]).transpose(1, 0, 2)
    places, headings = places * scene.body_length, unit(headings)
    others = {"robot2": (places[:, -1], headings[:, -1])} if scene.second_herder else {}
    if scene.visit:
        visitor, bucket = np.array([world.guests(moment) for moment in moments]).T * scene.body_length
        heading = np.full(len(moments), world.crossing)
        others |= {"visitor": (visitor, heading), "bucket": (bucket, heading)}
    places, headings = places[:, :-1], headings[:, :-1]
    places[moments < scene.arrival, :-1] = NOWHERE
    places[[scene.robot == "none" or during(t, scene.robot_absent) for t in moments], -1] = NOWHERE
    return Motion(places[:, :-1], headings[:, :-1], places[:, -1], headings[:, -1], others)


class World:
    """A flock that tours the arena and shies from a herder, which keeps behind it or drives through it."""

    flight = 2.5  # the speed that a herder adds to an animal right beside it

    def __init__(self, scene: Scene) -> None:
        self.scene, self.rng = scene, np.random.default_rng([scene.seed, 1])
        self.radius = scene.arena_radius / scene.body_length
        self.room = max(self.radius - 1.3 * scene.flock_radius - 2, 0.5)  # for the flock's centre
        self.phases, self.sense = self.rng.uniform(0, 2 * np.pi, 5), self.rng.choice([-1, 1])
        self.toured = 0.0  # seconds for which the flock has been on the move
        start, order = self._goal(0), np.arange(scene.animals)
        if scene.arrival:
            start = unit(start) * (self.radius + scene.flock_radius + 1)
        sunflower = np.sqrt((order + 0.5) / max(scene.animals, 1)) * np.exp(2.39996j * order)
        self.places = start + scene.flock_radius * sunflower + 0.15 * self._jitter()
        self.velocities, self.whims = np.zeros(scene.animals, complex), self._jitter()
        self.headings = np.full(scene.animals, self._course())
        self.leavers: Array | None = None
        self.parting = 0j
        self.robot = within(self._goal(0) - self._course() * (scene.flock_radius + 5), self.radius - scene.robot_size)
        self.robot_velocity, self.robot_heading, self.charge = 0j, self._course(), self._course()
        self.second = within(self._second_post(self._goal(0), scene.flock_radius), self.radius - scene.robot_size)
        self.second_velocity, self.second_heading = 0j, self._course()
        self.crossing = np.exp(1j * self.phases[1])  # the visitor's heading
        self.robot_limit = self.radius - scene.robot_size * 0.75  # how far from the middle a herder can go
        self._steps, self._before = 0, self.state()

    def at(self, moment: float) -> Array:
        """Go on to `moment`, and give the places and the headings then: of the animals, and of two herders."""
        while (now := self._steps * STEP - WARM_UP) <= moment:
            self._before = self.state()
            self.advance(now)
            self._steps += 1
        after = self.state()
        return np.asarray(after + (self._before - after) * ((now - moment) / STEP))

    def state(self) -> Array:
        places = np.append(self.places, [self.robot, self.second])
        return np.array([places, np.append(self.headings, [self.robot_heading, self.second_heading])])

    def guests(self, time: float) -> Array:
        """Where the visitor and the bucket are."""
        done, halfway = progress(time, self.scene.visit), 0.45j * self.room * self.crossing
        visitor = halfway + self.crossing * 1.3 * self.radius * (2 * done - 1)
        bucket = halfway + 0.45j / self.scene.body_length * self.crossing  # at arm's length
        return np.array([visitor if 0 < done < 1 else NOWHERE, bucket if done >= 0.5 else NOWHERE])

    def advance(self, time: float) -> None:
        scene = self.scene
        waiting = scene.arrival > 0 and time < scene.arrival
        resting = not scene.animals or waiting or during(time, [scene.rest])
        flock = self._goal(self.toured) if waiting or not scene.animals else self.places.mean()
        if scene.robot != "none":
            self._drive(time, flock, resting)
        if scene.second_herder:
            self._follow(flock, scene.flock_radius if waiting else abs(self.places - flock).max(initial=0))
        wanted = np.zeros_like(self.places) if resting else self._urges(time)
        self.toured += 0 if resting else STEP
        self.velocities += (wanted - self.velocities) * (STEP / REACTION)
        self.places = self.places + self.velocities * STEP
        self.headings = unit(self.headings + self.velocities * (4 * STEP))
        if scene.robot != "none" and not during(time, scene.robot_absent):  # the herder shoves animals aside
            away = self.places - self.robot
            self.places += unit(away) * np.maximum(scene.robot_size * 0.4 + 0.35 - abs(away), 0) * 0.5
        if scene.visit:  # the animals step round the visitor and the bucket
            guests = self.guests(time)
            away = self.places[:, None] - guests[np.isfinite(guests)]
            self.places += (unit(away) * np.maximum(0.3 / scene.body_length + 1 - abs(away), 0)).sum(1) * 0.2

    def _urges(self, time: float) -> Array:
        scene, places, course = self.scene, self.places, self._course()
        centres, goals = self._parties(time)
        tour = self._tour(course, centres, goals)
        # Cohesion is stronger one way than the other, and the way changes, so that the flock changes shape.
        stretch = 0.55 * np.sin(0.5 * self.toured + self.phases[2]) + 0.25
        herded = scene.robot != "none" and not during(time, scene.robot_absent)
        if herded and scene.wariness:
            stretch += (WARY_STRETCH - stretch) * np.interp(
                abs(places - self.robot).min(), WARY_RANGE, (scene.wariness, 0)
            )
        axis = course * np.exp(0.6j * np.sin(0.31 * self.toured + self.phases[3]))
        inward = (centres - places) / axis
        cohesion = (inward - stretch * inward.conj()) * axis * (1.0 / max(scene.flock_radius, 1))
        between = places[:, None] - places
        distances = abs(between) + 1e-9
        crowding = (between * (np.maximum(1.15 * scene.spacing - distances, 0) / distances)).sum(1) * 2.5
        self.whims += -self.whims * (STEP / 1.5) + self._jitter() * (2 * STEP / 1.5) ** 0.5
        fence = -unit(places) * np.clip(abs(places) - (self.radius - 2), 0, 1.5) * 2.5
        fear = 0j
        if herded:
            away, reach = places - self.robot, 6.0 if scene.robot == "herding" else 1.5
            fear = unit(away) * np.maximum(1 - abs(away) / reach, 0) * self.flight
        return within(tour + cohesion + 0.3 * self.whims + fence + fear, TOP_SPEED) + crowding

    def _tour(self, course: complex, centres: Any, goals: Any) -> Any:
        """The velocity that the script gives each animal."""
        return course * CRUISE * min(1, self.room / 3) + within(0.6 * (goals - centres), CRUISE)

    def _parties(self, time: float) -> tuple[Any, Any]:
        """The centre of each animal's party, and where that party is bound."""
        scene, goal = self.scene, self._goal(self.toured)
        if scene.animals < 3 or not during(time, [scene.split]):
            return self.places.mean(), goal
        if self.leavers is None:
            self.parting = -unit(goal)
            self.leavers = (self.places / self.parting).real.argsort().argsort() >= scene.animals * 2 / 3
        apart = self.parting * (2 * scene.flock_radius + 2 * scene.gap / scene.body_length)
        centres = np.where(self.leavers, self.places[self.leavers].mean(), self.places[~self.leavers].mean())
        return centres, 0.3 * goal + apart * (self.leavers - 0.45)

    def _drive(self, time: float, flock: complex, resting: bool) -> None:
        scene = self.scene
        offset, clear = self.robot - flock, abs(self.places - flock).max(initial=0) + scene.robot_size / 2
        limit = self.robot_limit
        if scene.robot == "through" and not resting:
            past = (offset / self.charge).real
            if past > clear + 2.5 or (past > 0 and abs(self.robot) > limit - 0.5):
                self.charge = -unit(offset)
            wanted = ROBOT_SPEED * unit(flock + self.charge * (max(past, -1) + 2) - self.robot)
        else:
            standoff = clear + 3.8 + 1.2 * np.sin(0.6 * time + self.phases[4])
            standoff -= 1.8 if scene.second_herder else 0  # so that it is plain which of the two keeps nearer
            behind = -self._course() * np.exp(0.6j * np.sin(0.8 * time + self.phases[0]))
            swing = np.clip(np.angle(behind / unit(offset)), -0.5, 0.5)  # it goes round the flock, not through
            wanted = 2.5 * (within(flock + standoff * unit(offset) * np.exp(1j * swing), limit) - self.robot)
        wanted = 0 if during(time, scene.robot_still) else within(wanted, ROBOT_SPEED)
        self.robot_velocity += (wanted - self.robot_velocity) * (STEP / REACTION)
        self.robot = within(self.robot + self.robot_velocity * STEP, limit)
        self.robot_heading = unit(self.robot_heading + self.robot_velocity * (3 * STEP))

    def _follow(self, flock: complex, spread: float) -> None:
        """The second herder makes for its post, and gives way to the animals and the first."""
        limit, size = self.robot_limit, self.scene.robot_size
        wanted = within(1.5 * (within(self._second_post(flock, spread), limit) - self.second), ROBOT_SPEED)
        away = self.second - np.append(self.places, self.robot)
        wanted += 4 * (unit(away) * np.maximum(size + 2 - abs(away), 0)).sum()
        self.second_velocity += (within(wanted, ROBOT_SPEED) - self.second_velocity) * (STEP / REACTION)
        self.second = within(self.second + self.second_velocity * STEP, limit)
        self.second_heading = unit(self.second_heading + self.second_velocity * (3 * STEP))

    def _second_post(self, flock: complex, spread: float) -> complex:
        """On the flock's inner flank, where the arena has most room."""
        return flock + (spread + 7.5) * unit(0.5 * self._course() - unit(self._goal(self.toured)))

    def _goal(self, toured: float) -> complex:
        angle = self.sense * toured * CRUISE / max(0.7 * self.room, 3) + self.phases[0]
        return self.room * (0.68 + 0.22 * np.sin(0.45 * toured + self.phases[1])) * np.exp(1j * angle)

    def _course(self) -> complex:
        return unit(self._goal(self.toured + STEP) - self._goal(self.toured))

    def _jitter(self) -> Array:
        return self.rng.standard_normal(2 * self.scene.animals).view(complex)


def unit(vectors: Any) -> Any:
    return vectors / (abs(vectors) + 1e-12)


def within(vectors: Any, limit: float) -> Any:
    return vectors * np.minimum(1, limit / (abs(vectors) + 1e-12))
