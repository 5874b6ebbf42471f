"""Everybody and everything that stands on the ground, in its place at each frame."""

from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.simulation import figures
from flocktrack.simulation.motion import Motion
from flocktrack.simulation.scene import Scene
from flocktrack.simulation.solids import Solids, bgr, flat_ellipse

POSTS = 20
STEP_CYCLE = 7.0  # in strides: how far a body goes while its legs swing there and back


class Pose(NamedTuple):
    """One entry a body: the robot first, and the animals last."""

    places: Array
    headings: Array
    walked: Array  # metres so far, which set the legs


class Population:
    def __init__(self, scene: Scene, motion: Motion, rng: np.random.Generator, walker_start: float) -> None:
        turn = np.exp(1j * (walker_start + scene.moments() * 2 * scene.body_length / scene.arena_radius))
        tracks = {"robot": (motion.robot, motion.robot_heading)} | motion.others
        if scene.walker:
            tracks["walker"] = turn * (scene.arena_radius + 1.5 * scene.body_length), 1j * turn
        flock = (figures.animals if scene.upright else figures.flat_animals)(scene, rng)
        bodies = [_figure(scene, name, rng) for name in tracks] + flock
        self._parts = Solids.joined(bodies)
        self._owners = np.arange(len(bodies)).repeat([len(body) for body in bodies])
        self._trunks = np.diff(self._owners, prepend=-1) > 0
        self._places = np.column_stack([places for places, _ in tracks.values()] + [motion.animals])
        self._headings = np.column_stack([headings for _, headings in tracks.values()] + [motion.headings])
        self._walked = np.nancumsum(abs(np.diff(self._places, axis=0, prepend=self._places[:1])), axis=0)
        self._strides = np.array([abs(body.strides).max() or 1 for body in bodies])

        ring = np.exp(2j * np.pi * (np.arange(POSTS) + 0.3) / POSTS)[: POSTS * scene.fence]
        posts = figures.post(scene.body_length)[np.zeros(len(ring), int)]
        self.fence = posts.placed(ring * (scene.arena_radius + 0.3 * scene.body_length), ring)

    def pose(self, index: int) -> Pose:
        return Pose(self._places[index], self._headings[index], self._walked[index])

    def at(self, pose: Pose) -> tuple[Solids, Solids]:
        """All solids in a frame, and among them the main one of each body."""
        present = np.isfinite(pose.places[self._owners])
        owners = self._owners[present]
        swings = np.sin(2 * np.pi * pose.walked / (STEP_CYCLE * self._strides) + np.arange(len(self._strides)))
        solids = self._parts[present].stepping(swings[owners])
        solids = solids.placed(pose.places[owners], pose.headings[owners])
        return Solids.joined([solids, self.fence]), solids[self._trunks[present]]


def _figure(scene: Scene, name: str, rng: np.random.Generator) -> Solids:
    if shape := {"robot": scene.robot_shape, "robot2": scene.second_herder}.get(name):
        return figures.herder(scene, shape, rng) if scene.upright else figures.flat_herder(scene, shape)
    if scene.upright:
        return figures.bucket() if name == "bucket" else figures.person(bgr("#dcd8cc"))
    size: Array = scene.body_length * np.array([0.3, 0.3] if name == "bucket" else [0.45, 0.65])
    tone = 0.35 * scene.ground_tone if name == "walker" else scene.coat_tone
    return flat_ellipse(0, scene.body_height, size[0], size[1], tone)
