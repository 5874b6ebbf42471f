"""Velocity, and the steadied direction in which landmark 1 lies."""

import cmath
import math
from collections import deque

from flocktrack.config import Reference

UNKNOWN = complex(math.nan, math.nan)
VELOCITY_WINDOW_S = 0.4
AXIS_SMOOTHING_S = 0.3
HEADING_SMOOTHING_S = 0.5
MOVING = 0.25  # body lengths a second
CLEARLY_BACKWARDS = 0.4  # the cosine between travel and the trailing end at which the ends are swapped
SWITCH = math.pi / 4  # a larger turn of the reference within one frame is flagged


class Trail:
    """Mean velocity over the last moments."""

    def __init__(self) -> None:
        self._past: deque[tuple[float, complex]] = deque()
        self.velocity = UNKNOWN

    def add(self, time_s: float, place: complex) -> complex:
        past = self._past
        while len(past) > 1 and time_s - past[1][0] >= VELOCITY_WINDOW_S - 1e-6:
            past.popleft()
        self.velocity = (place - past[0][1]) / (time_s - past[0][0]) if past and time_s > past[0][0] else UNKNOWN
        past.append((time_s, place))
        return self.velocity

    def surprise(self, time_s: float, place: complex) -> complex:
        """How far `place` is from where the trail leads; zero while it is too short to lead anywhere."""
        if cmath.isnan(self.velocity):
            return 0j
        then, there = self._past[-1]
        return place - there - self.velocity * (time_s - then)

    def shift(self, offset: complex) -> None:
        """Move the past, so that a jump that is not travel leaves the velocity alone."""
        self._past = deque((time_s, place + offset) for time_s, place in self._past)


class Pointer:
    """The unit direction from the flock's centre to landmark 1."""

    def __init__(self, rule: Reference) -> None:
        self._rule = rule
        self._time = -math.inf
        self._stretch = self._travel = 0j
        self._direction: complex | None = None

    def update(self, time_s: float, stretch: complex, travel: complex | None) -> tuple[complex, bool]:
        """`stretch` points at twice the axis angle; `travel` is None at rest. Also says whether it has jumped."""
        elapsed, self._time = time_s - self._time, time_s
        self._stretch += (stretch - self._stretch) * -math.expm1(-elapsed / AXIS_SMOOTHING_S)
        if travel:
            self._travel += (travel - self._travel) * -math.expm1(-elapsed / HEADING_SMOOTHING_S)
        previous = self._direction
        if self._rule == "heading" and self._travel:
            direction = self._travel / abs(self._travel)
        else:
            direction = cmath.exp(0.5j * cmath.phase(self._stretch))
            if previous and (direction / previous).real < 0:
                direction = -direction
            if travel and (travel / direction).real < -CLEARLY_BACKWARDS * abs(travel):
                direction = -direction
        self._direction = direction
        return direction, previous is not None and abs(cmath.phase(direction / previous)) > SWITCH
