"""Follows the flock and its herders from frame to frame, and measures them."""

import cmath
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from flocktrack.flock import measures
from flocktrack.flock.groups import Groups, chain
from flocktrack.flock.individuals import IndividualTracker
from flocktrack.flock.motion import MOVING, OrientationFilter, VelocityEstimate
from flocktrack.flock.outline import Spline
from flocktrack.flock.region import boundary
from flocktrack.records.arrays import Array, as_pairs
from flocktrack.records.bodies import Animals
from flocktrack.records.flags import Flag
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.records.polygons import Polygons
from flocktrack.records.results import Flock, Individuals, Robot
from flocktrack.roles.classifier import Roles
from flocktrack.roles.traces import TOP_SPEED
from flocktrack.settings.config import OutlineSettings

TAKEOVER = 1.25  # another group becomes the flock once it has this many times the body area
HUDDLE = 4  # with this many animals to an outline, the picture does not show how far apart they are
HYSTERESIS = 0.06  # groups part or join only once they are this share beyond or within the gap


class Observation(NamedTuple):
    flock: Flock | None
    herders: tuple[Robot | None, ...]
    flags: list[Flag]
    individuals: Individuals | None


class FlockFollower:
    """Takes local coordinates, and adds `origin` to every place that it reports."""

    def __init__(self, outline: OutlineSettings, origin: complex) -> None:
        self._rule, self._origin, self._spline = outline.reference, origin, Spline(outline.landmarks)
        self._individuals = IndividualTracker()
        self.forget()

    def forget(self) -> None:
        """Start afresh, so that no velocity spans a jump in the footage."""
        self._velocity, self._orientation = VelocityEstimate(), OrientationFilter(self._rule)
        self._individuals.forget()
        self._herder_velocities: dict[int, VelocityEstimate] = defaultdict(VelocityEstimate)
        self._members: Array | None = None  # their centres in the last frame
        self._radii, self._curve, self._centre = np.zeros(0), np.zeros(0, complex), 0j
        self._time, self._step, self._group_count, self._strays = -math.inf, 0.0, 0, 0.0
        self._count = 0  # of the members

    def update(self, time_s: float, roles: Roles, gap: float | None) -> Observation:
        animals = roles.animals
        flock, flags, each = self._observe_flock(time_s, animals, float(gap)) if animals and gap else (None, [], None)
        if flock is None:
            if time_s - self._time > TIME_LAPSE_S:
                self._velocity, self._members = VelocityEstimate(), None
                self._individuals.forget()
            flags = [Flag.NO_FLOCK]
        herders = tuple(self._observe_herder(time_s, *pair, flock) for pair in enumerate(roles.herders))
        return Observation(flock, herders, flags + [Flag.ROBOT_TOUCHING] * roles.touching, each)

    def _observe_flock(
        self, time_s: float, animals: Animals, gap: float
    ) -> tuple[Flock | None, list[Flag], Individuals | None]:
        bodies, (length, width, _) = animals.outlines, animals.size
        groups, group_count = self._group(animals, gap)
        members = self._choose(animals, groups) if group_count > 1 else ~np.zeros(len(bodies), bool)
        points, links = bodies.points, groups.links
        if group_count > 1:
            points, links = points[members.repeat(bodies.sizes)], [link for link in links if members[link.body]]
        ring = boundary(points, links, gap, width / 2, self._spline.samples)
        if (region := measures.moments(ring)) is None:
            return None, [], None

        flags = [Flag.AT_IMAGE_EDGE] if np.count_nonzero(animals.at_edge & members) else []
        leapt = animals.ids is None and abs(region.centre - self._centre) > length / 2
        if leapt and self._is_cut(time_s, bodies, length):
            self.forget()
            flags.append(Flag.AFTER_GAP)
        ids, outline, places, velocities = self._individuals.update(time_s, animals)
        labels = np.where(members, -1, groups.of_body)
        individuals = Individuals(ids, self._origin, places, velocities, outline, bodies.moments, labels)
        strays = 0.0
        if group_count > 1:
            places, velocities = places[members[outline]], velocities[members[outline]]
            strays = float(animals.areas[~members].sum()) / animals.size.area
        # The centre jumps when members join or leave, but nobody has moved.
        if animals.single:
            regrouped = self._members is not None and len(places) != self._count
        else:
            regrouped = self._members is not None and group_count != self._group_count
            regrouped = regrouped and abs(strays - self._strays) > 0.3
        flags += [Flag.REGROUPED] * regrouped
        velocity = self._velocity.update(time_s, region.centre, regrouped, length / 2)
        self._step = min(time_s - self._time, TIME_LAPSE_S) if self._members is not None else 0.0
        self._time, self._members, self._centre = time_s, bodies.centres[members], region.centre
        self._radii, self._group_count, self._strays = bodies.radii[members], group_count, strays
        self._count = len(places)
        travel = velocity if abs(velocity) > MOVING * length else None
        direction, switched = self._orientation.update(time_s, region.stretch, travel)

        self._curve = self._spline.fit(ring)
        landmarks, perimeter = self._spline.landmarks(self._curve, region.centre, direction)
        flags += [Flag.REFERENCE_SWITCHED] * (self._orientation.update_landmarks(landmarks) or switched)
        centre = region.centre + self._origin
        furthest = measures.furthest(bodies, region.centre, math.inf if animals.single else length) + self._origin
        count, (h2, h3, h4) = len(places), self._spline.harmonics(ring)
        barycentre = sum(places.tolist()) / count + self._origin
        spaced = 1 < count < HUDDLE * np.count_nonzero(members)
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
            spread=measures.spread(bodies, members, region.centre),
            polarisation=measures.polarisation(velocities),
            neighbour_distance=sum(measures.neighbour_distances(places).tolist()) / count if spaced else math.nan,
            h2=h2,
            h3=h3,
            h4=h4,
            barycentre_x=barycentre.real,
            barycentre_y=barycentre.imag,
            groups=group_count,
            furthest_x=furthest.real,
            furthest_y=furthest.imag,
            landmarks=as_pairs(landmarks + self._origin),
        )
        return flock, flags, individuals

    def _group(self, animals: Animals, gap: float) -> tuple[Groups, int]:
        """The groups and their number, which changes only if a slightly different gap would change it too."""
        # Between bodies closer than this, the disc cannot sag far enough to part them.
        near = min(gap * (1 - HYSTERESIS), 2 * math.sqrt(gap * animals.size.width))
        groups = chain(animals.outlines, gap, near)
        if self._group_count and (change := len(set(groups.of_body)) - self._group_count):
            groups = chain(animals.outlines, gap * (1 + math.copysign(HYSTERESIS, change)), near)
        return groups, len(set(groups.of_body))

    def _choose(self, animals: Animals, groups: Groups) -> Array:
        """Which bodies are the flock: the group with the most body area, or the last one while that is a near thing."""
        of_body = np.array(groups.of_body)
        weights = np.bincount(of_body, animals.counts if animals.single else animals.areas * (animals.counts > 0))
        if self._members is not None:
            heirs = np.abs(self._members[:, None] - animals.outlines.centres).argmin(1)
            weights[np.bincount(of_body[heirs]).argmax()] *= TAKEOVER
        return np.asarray(of_body == weights.argmax())

    def _is_cut(self, time_s: float, bodies: Polygons, length: float) -> bool:
        """Whether the last frame's members are suddenly gone from where they were, and others have come."""
        elapsed = max(time_s - self._time, self._step)  # a repeated picture can pass for a new one
        if self._members is None or elapsed > TIME_LAPSE_S:
            return False
        allowed = length * max(0.5, TOP_SPEED * elapsed) + 3 * abs(self._velocity.usual()) * elapsed
        # Bodies that merge or part have new centres, but none that is far from the old outlines.
        merging = np.maximum(np.maximum(self._radii[:, None], bodies.radii) - 0.7 * length, 0)
        moved = np.abs(self._members[:, None] - bodies.centres) - merging > allowed
        gone, come = np.average(moved.all(1), weights=self._radii**2), np.average(moved.all(0), weights=bodies.radii**2)
        return bool(gone >= 0.4 and come >= 0.25)

    def _observe_herder(self, time_s: float, number: int, local: complex | None, flock: Flock | None) -> Robot | None:
        if local is None:
            self._herder_velocities.pop(number, None)
            return None
        velocity, place = self._herder_velocities[number].update(time_s, local), local + self._origin
        if flock is None:
            return Robot(place.real, place.imag, velocity.real, velocity.imag)
        offset = place - complex(flock.x, flock.y)
        bearing = math.remainder(cmath.phase(offset) - flock.heading, math.tau)
        clearance = measures.clearance(self._curve, local)
        return Robot(place.real, place.imag, velocity.real, velocity.imag, abs(offset), bearing, clearance)
