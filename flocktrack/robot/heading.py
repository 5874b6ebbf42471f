"""The way that a herder without a tag faces, where its body is long enough to show it."""

import cmath
import math

import numpy as np

from flocktrack.ground.plane import Ground
from flocktrack.records.bodies import Bodies

LONG = 1.5  # length over width
WALKING = 0.5  # its own lengths a second
SURE = 0.7  # its own lengths that it must have gone one end first
MEMORY = 3.0  # the most that is credited, so that a wrong end is put right within so many lengths
FORGOTTEN_S = 0.5  # in longer than this out of sight, it may have turned round
UPRIGHT = 0.25  # the tangent of the line of sight from the vertical, above which a tall body looks long
ACROSS = math.radians(30)  # from the line of sight; a body that is long this far from it is not merely tall


class BodyHeading:
    """The long axis gives the line. The front is the end that has mostly gone first, and stays so at rest."""

    def __init__(self) -> None:
        self._facing, self._credit, self._time, self._lying = 0j, 0.0, -math.inf, False

    def update(self, time_s: float, bodies: Bodies, place: complex, velocity: complex, ground: Ground | None) -> float:
        """The heading of the herder at `place` among `bodies`; NaN if it is round, not alone, or has not yet moved."""
        if not len(bodies):
            return math.nan
        body = int(np.abs(bodies.places - place).argmin())
        length, width = bodies.outlines.axes[body].tolist()
        if abs(bodies.places[body] - place) > 1e-3 * length or length <= LONG * width:
            return math.nan
        axis = cmath.exp(0.5j * cmath.phase(bodies.outlines.moments[body, 1]))
        elapsed, self._time = time_s - self._time, time_s
        if not 0 <= elapsed <= FORGOTTEN_S:
            self._credit = elapsed = 0.0
        self._facing = axis if (axis * self._facing.conjugate()).real >= 0 else -axis
        if abs(velocity) > WALKING * length:
            # A person's shoulders, or a shadow, lie across the way that the body goes, and earn no credit.
            travel = velocity / self._facing * elapsed / length
            self._credit += math.copysign(max(abs(travel.real) - abs(travel.imag), 0), travel.real)
            self._credit = max(self._credit - abs(travel.imag), 0) if self._credit > 0 else self._credit
            if self._credit < 0:
                self._facing, self._credit = -self._facing, -self._credit
            self._credit = min(self._credit, MEMORY)
        if not self._lying:
            sight = complex(ground.sights(np.array(place))) if ground and ground.camera else 0j
            self._lying = abs(sight) < UPRIGHT or abs((axis / sight).imag * sight) > math.sin(ACROSS)
        return cmath.phase(self._facing) if self._lying and self._credit >= SURE else math.nan
