"""Follows the flock and the robot from frame to frame."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from flocktrack.flock import measures
from flocktrack.flock.groups import Groups, chain
from flocktrack.flock.motion import MOVING, OrientationFilter, VelocityEstimate
from flocktrack.flock.outline import Spline
from flocktrack.flock.region import boundary
from flocktrack.records.arrays import Array, as_pairs
from flocktrack.records.bodies import Bodies
from flocktrack.records.flags import Flag
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.records.results import Flock, Robot
from flocktrack.settings.config import OutlineSettings

TAKEOVER = 1.25  # another group becomes the flock once it has this many times the body area
TOP_SPEED = 8  # body lengths a second


class Observation(NamedTuple):
    flock: Flock | None
    robot: Robot | None
    flags: tuple[Flag, ...]


class Observer:
    """Takes local coordinates, and adds `origin` to every place that it reports."""

    def __init__(self, gap: float, outline: OutlineSettings, origin: complex) -> None:
        self._gap, self._rule, self._origin = float(gap), outline.reference, origin
        self._spline = Spline(outline.landmarks)
        self.forget()

    def forget(self) -> None:
        """Start afresh, so that no velocity spans a jump in the footage."""
        self._trail, self._robot_trail, self._pointer = (
            VelocityEstimate(),
            VelocityEstimate(),
            OrientationFilter(self._rule),
        )
        self._members: Array | None = None  # their centres in the last frame
        self._curve, self._centre = np.zeros(0, complex), 0j
        self._time, self._group_count = -math.inf, 0

    def update(self, time_s: float, bodies: Bodies | None, robot: complex | None) -> Observation:
        flock, flags = self._observe_flock(time_s, bodies) if bodies else (None, [])
        if flock is None:
            if time_s - self._time > TIME_LAPSE_S:
                self._trail, self._members = VelocityEstimate(), None
            flags = [Flag.NO_FLOCK]
        if robot is None:
            self._robot_trail = VelocityEstimate()
        return Observation(flock, None if robot is None else self._observe_robot(time_s, robot, flock), tuple(flags))

    def _observe_flock(self, time_s: float, bodies: Bodies) -> tuple[Flock | None, list[Flag]]:
        gap, length, width = self._gap, bodies.animal_length, bodies.animal_width
        # Between bodies closer than this, the disc cannot sag far enough to part them.
        groups = chain(bodies, gap, near=min(gap, 2 * math.sqrt(gap * width)))
        group_count = len(set(groups.of_body))
        members, member_points = np.ones(len(bodies.areas), bool), np.ones(len(bodies.points), bool)
        points, links = bodies.points, groups.links
        if group_count > 1:
            members = self._choose(bodies, groups)
            member_points = members.repeat(np.diff(bodies.starts))
            points, links = points[member_points], [link for link in links if members[link.body]]
        ring = boundary(points, links, gap, width / 2, self._spline.samples)
        if (region := measures.moments(ring, length)) is None:
            return None, []

        flags = [Flag.AT_IMAGE_EDGE] if any(members[body] for body in bodies.at_edge) else []
        if abs(region.centre - self._centre) > length / 2 and self._is_cut(time_s, bodies, length):
            self.forget()
            flags.append(Flag.AFTER_GAP)
        # The centre jumps when members join or leave, but nobody has moved.
        velocity = self._trail.update(time_s, region.centre, group_count != self._group_count, length / 2)
        self._time, self._members, self._group_count = time_s, bodies.centres[members], group_count
        self._centre = region.centre
        travel = velocity if abs(velocity) > MOVING * length else None
        direction, switched = self._pointer.update(time_s, region.stretch, travel)
        if switched:
            flags.append(Flag.REFERENCE_SWITCHED)

        self._curve = self._spline.fit(ring)
        landmarks, perimeter = self._spline.landmarks(self._curve, region.centre, direction)
        centre = region.centre + self._origin
        furthest = measures.furthest(bodies, region.centre, length) + self._origin
        flock = Flock(
            x=centre.real,
            y=centre.imag,
            vx=velocity.real,
            vy=velocity.imag,
            speed=abs(velocity),
            heading=cmath.phase(travel) if travel else math.nan,
            area=region.area,
            perimeter=perimeter,
            axis_angle=region.axis_angle,
            axis_ratio=region.axis_ratio,
            elongation=measures.elongation(self._curve, travel) if travel else math.nan,
            spread=measures.spread(bodies, member_points, region.centre),
            groups=group_count,
            furthest_x=furthest.real,
            furthest_y=furthest.imag,
            landmarks=as_pairs(landmarks + self._origin),
        )
        return flock, flags

    def _choose(self, bodies: Bodies, groups: Groups) -> Array:
        """Which bodies are the flock: the group with the most body area, or the last one while that is a near thing."""
        of_body = np.array(groups.of_body)
        weights = np.bincount(of_body, bodies.areas)
        if self._members is not None:
            heirs = np.abs(self._members[:, None] - bodies.centres).argmin(1)
            weights[np.bincount(of_body[heirs]).argmax()] *= TAKEOVER
        return of_body == weights.argmax()

    def _is_cut(self, time_s: float, bodies: Bodies, length: float) -> bool:
        """Whether the last frame's members are suddenly gone from where they were."""
        elapsed = time_s - self._time
        if self._members is None or elapsed > TIME_LAPSE_S:
            return False
        allowed = length * max(0.5, TOP_SPEED * elapsed) + 3 * abs(self._trail.usual()) * elapsed
        moved = np.abs(self._members[:, None] - bodies.centres).min(1)
        return bool(np.count_nonzero(moved > allowed) >= 0.4 * len(moved))

    def _observe_robot(self, time_s: float, robot: complex, flock: Flock | None) -> Robot:
        velocity, place = self._robot_trail.update(time_s, robot), robot + self._origin
        if flock is None:
            return Robot(place.real, place.imag, velocity.real, velocity.imag)
        offset = place - complex(flock.x, flock.y)
        bearing = math.remainder(cmath.phase(offset) - flock.heading, math.tau)
        clearance = measures.clearance(self._curve, robot)
        return Robot(place.real, place.imag, velocity.real, velocity.imag, abs(offset), bearing, clearance)
