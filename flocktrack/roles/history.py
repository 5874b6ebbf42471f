"""Which bodies are animals, by where they came from. Flakes last a frame, and a bucket does not walk."""

import math
from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Bodies
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.roles.admission import follow
from flocktrack.roles.looks import FlockLook, are_streaks
from flocktrack.roles.traces import HELD, TRACE, animals_near, begin, traces_of, walkers

GUEST_S = 10.0  # for so long, one that has joined a close and complete flock may be somebody who is passing through


class Hidden(NamedTuple):
    """The animals that have vanished from among the others, and are taken to go on as those do."""

    places: Array
    axes: Array  # unit vectors along them
    seconds: Array  # since each was seen
    doubts: Array  # how far each may have strayed
    at_edge: Array


class History:
    def __init__(self) -> None:
        self._traces, self._time = np.zeros(0, TRACE), -math.inf
        self._shown = self._traces  # those of the last frame's bodies
        self._hosts = 0.0  # the animals that there were when a guest joined them
        self._length = 0.0  # of an animal
        self._usual, self._lacking, self._joined_s = 0.0, 0, -math.inf

    def update(
        self, time_s: float, bodies: Bodies, chosen: Array, areas: Array, strange: Array, flock: FlockLook
    ) -> Array:
        """Which of the `chosen` bodies are animals, or pieces of them. One that is `strange` does not become one."""
        elapsed, self._time, size, outlines = time_s - self._time, time_s, flock.size, bodies.outlines
        close, self._length = flock.close and flock.enclosed, size.length
        streaks = are_streaks(outlines, areas, size, lines=True)
        shapes = outlines.centres, outlines.radii, outlines.compactness, outlines.moments.ravel()
        new = traces_of(*shapes, areas, size.area, bodies.at_edge, chosen, streaks, strange, close, time_s)
        last_joined_s = self._joined_s
        if elapsed > TIME_LAPSE_S:
            self._traces, self._lacking = begin(new), 0
            self._usual = max(flock.number, float(np.count_nonzero(self._traces["animal"])))
        else:
            self._traces, self._usual, self._lacking, self._joined_s = follow(
                self._traces,
                new,
                outlines.points,
                outlines.starts,
                time_s,
                elapsed,
                size.length,
                close,
                self._usual,
            )
        shown = self._shown = self._traces[: len(new)]
        if self._joined_s == time_s and time_s - last_joined_s > GUEST_S:
            self._hosts = float(shown["holds"] @ (shown["joined_s"] < time_s))
        animals = chosen.copy()
        animals[chosen] = shown["animal"]
        return animals

    def have_walked(self, count: int) -> Array:
        """Which of the last frame's `count` bodies have lasted and moved, as neither a raindrop nor a tuft does."""
        return walkers(self._traces, count, self._time, self._length)

    def hidden(self) -> Hidden | None:
        if not self._lacking:
            return None
        traces = self._traces[self._traces["animal"]][-self._lacking :]
        axes, seconds = np.exp(0.5j * np.angle(traces["stretch"])), self._time - traces["seen_s"]
        return Hidden(traces["centre"], axes, seconds, traces["doubt"], traces["at_edge"])

    @property
    def short(self) -> bool:
        """Whether fewer animals are in view than usual."""
        return bool(self._shown["holds"].sum() < self._usual - HELD)

    def guests(self) -> Array | None:
        """The places of the bodies that count as animals, but may be somebody or something else."""
        traces = self._shown
        doubtful = (traces["strange"] | traces["doubtful"]) & traces["animal"]
        if self._joined_s >= (since := self._time - GUEST_S) and traces["holds"].sum() > self._hosts + HELD:
            doubtful |= traces["joined_s"] >= since
        return np.asarray(traces["centre"][doubtful]) if np.count_nonzero(doubtful) else None

    def animals_near(self, places: Array, most: float, least: float = 0.0) -> Array:
        """How many were between those distances from each place in the last frame."""
        return animals_near(self._traces, self._time, places, least, most)
