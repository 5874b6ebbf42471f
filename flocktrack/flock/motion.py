"""Velocity, and the steadied direction in which landmark 1 lies."""

import cmath
import math
from collections import deque
from statistics import median
from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import FinePoints, compiled, squared
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.settings.config import Reference

UNKNOWN = complex(math.nan, math.nan)
VELOCITY_WINDOW_S = 0.4
USUAL_STEPS = 5  # their median outvotes two jumps
AXIS_SMOOTHING_S = 0.3
HEADING_SMOOTHING_S = 0.5
MOVING = 0.25  # body lengths a second
CLEARLY_BACKWARDS = 0.4  # the cosine between travel and the trailing end at which the ends are swapped
SWITCH = math.pi / 4  # a larger turn of the reference within one frame is flagged
SLIP = 0.06  # so is such a change in b that comes of numbering alone; b1 has a deviation of about 0.1
STARTS = 8  # the places for landmark 1 that are tried between each two landmarks


class Step(NamedTuple):
    end_s: float
    seconds: float
    offset: complex
    travel: bool  # false where the place jumped although nobody moved


class VelocityEstimate:
    """The mean velocity of a point over the last 0.4 s.

    It is a function of the latest few places alone, never of an earlier estimate, so an error cannot outlast them.
    """

    def __init__(self) -> None:
        self._steps: deque[Step] = deque()
        self._last: tuple[float, complex] | None = None

    def update(self, time_s: float, place: complex, jumped: bool = False, tolerance: float = math.inf) -> complex:
        """The velocity up to `place`; NaN while there is no step to take it from.

        The step to `place` is left out if it `jumped`, or ends over `tolerance` from where the usual step leads.
        """
        steps, last, self._last = self._steps, self._last, (time_s, place)
        if last is None or time_s <= last[0]:
            return UNKNOWN
        seconds, offset = time_s - last[0], place - last[1]
        odd = seconds < TIME_LAPSE_S and abs(offset) > tolerance and abs(offset - self.usual() * seconds) > tolerance
        steps.append(Step(time_s, seconds, offset, not (jumped or odd)))
        since = time_s - VELOCITY_WINDOW_S + 1e-6
        while len(steps) > USUAL_STEPS and steps[0].end_s <= since:
            steps.popleft()
        window = [step for step in steps if step.end_s > since]
        kept = [step for step in window if step.travel] or [step for step in steps if step.travel][-1:]
        if not kept and len(steps) >= USUAL_STEPS:
            kept = window  # a place that does nothing but jump is travelling
        return sum([step.offset for step in kept]) / sum([step.seconds for step in kept]) if kept else UNKNOWN

    def usual(self) -> complex:
        """The median velocity of the latest steps, jumps included; zero if there are none."""
        rates = [step.offset / step.seconds for step in self._steps][-USUAL_STEPS:] or [0j]
        return complex(median(rate.real for rate in rates), median(rate.imag for rate in rates))


class OrientationFilter:
    """The unit direction from the flock's centre to landmark 1."""

    def __init__(self, rule: Reference) -> None:
        self._rule = rule
        self._time = -math.inf
        self._stretch = self._travel = 0j
        self._direction: complex | None = None
        self._shape: Array | None = None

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

    def update_landmarks(self, landmarks: Array) -> bool:
        """Whether these complex landmarks would be much more like the last if they began elsewhere on their outline.

        That happens without a large turn, too: the axis of a round flock swings, or slips off the tip of a lobe.
        """
        last = self._shape
        self._shape, likeness = _as_shape(landmarks, landmarks if last is None else last)
        # The squared Procrustes distance between two shapes is 1 less their likeness.
        if last is None or 1 - likeness < SLIP**2:
            return False
        shape = self._shape
        products = np.fft.fftshift(np.fft.fft(shape, norm="ortho") * np.fft.fft(last, norm="ortho").conj())
        return bool(abs(np.fft.fft(products, STARTS * len(shape))).max() ** 2 - likeness > SLIP**2)


@compiled
def _as_shape(landmarks: FinePoints, other: FinePoints) -> tuple[Array, float]:
    """Centred and of unit size; and its likeness to the `other` shape."""
    shape, centre, size, product = np.empty(len(landmarks), np.complex128), 0j, 0.0, 0j
    for mark in landmarks:
        centre += mark / len(landmarks)
    for mark in landmarks:
        size += squared(mark - centre)
    for i in range(len(shape)):
        shape[i] = (landmarks[i] - centre) * (1 / (math.sqrt(size) or 1.0))
        product += other[i].conjugate() * shape[i]
    return shape, squared(product)
