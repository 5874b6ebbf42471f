"""Plain measures of an outline and of the bodies in it."""

import cmath
import math
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records.arrays import Array, as_pairs
from flocktrack.records.compiled import Bools, Floats, Ints, Points, compiled, squared
from flocktrack.records.polygons import Polygons, measure


class Moments(NamedTuple):
    area: float
    centre: complex
    stretch: complex  # points at twice the principal axis's angle; its size is 0 for a disc and 1 for a line

    @property
    def axis_angle(self) -> float:
        return cmath.phase(self.stretch) / 2

    @property
    def axis_ratio(self) -> float:
        size = abs(self.stretch)
        return math.sqrt((1 + size) / (1 - size)) if size < 1 else math.nan


def moments(ring: Array) -> Moments | None:
    """Of the area inside a polygon of complex64 corners; None if it has none."""
    areas, centres, _, second = measure(ring, np.array((0, len(ring))))
    size, stretch = second[0].tolist()
    if not ((area := abs(areas.item())) > 1e-20 and size.real > 0):
        return None
    return Moments(area, centres.item(), stretch / size.real)


@compiled
def elongation(curve: Points, travel: complex) -> float:
    """Its extent along `travel` over that across."""
    back = right = math.inf
    front = left = -math.inf
    for point in curve:
        turned = point * travel.conjugate()
        back, front = min(back, turned.real), max(front, turned.real)
        right, left = min(right, turned.imag), max(left, turned.imag)
    return (front - back) / (left - right) if left > right else math.nan


def spread(bodies: Polygons, members: Array, centre: complex) -> float:
    """The mean distance from `centre` over the members' area, so that bodies count the same apart or merged."""
    return _spread(bodies.points, bodies.starts, bodies.signed_areas, members, centre)


@compiled
def _spread(points: Points, starts: Ints, signed_areas: Floats, members: Bools, centre: complex) -> float:
    """By the divergence theorem, edges give area integrals."""
    area = total = 0.0
    for body in range(len(members)):
        ring = points[starts[body] : starts[body + 1]]
        for i in range(len(ring) if members[body] else 0):
            a, b = ring[i - 1] - centre, ring[i] - centre
            fan = (a.conjugate() * b).imag * (1 if signed_areas[body] > 0 else -1)
            area, total = area + fan, total + fan * math.sqrt(squared(a + b))
    return total / (3 * area) if area else math.nan


def furthest(bodies: Polygons, centre: complex, body_length: float) -> complex:
    """The animal furthest from `centre`. In a huddle, that is half a body inside the huddle's furthest point."""
    return centre + _furthest(bodies.points, bodies.starts, bodies.centres, bodies.radii, centre, body_length)


@compiled
def _furthest(points: Points, starts: Ints, centres: Points, radii: Floats, centre: complex, length: float) -> complex:
    best, most = 0j, -math.inf
    for body in range(len(centres)):
        lone = radii[body] < 0.7 * length
        for point in centres[body : body + 1] if lone else points[starts[body] : starts[body + 1]]:
            distance = math.sqrt(squared(point - centre))
            reach = distance if lone else distance - 0.4 * length
            if reach > most:
                best, most = (point - centre) * (reach / distance if distance else 0.0), reach
    return best


@compiled
def polarisation(velocities: Points) -> float:
    """The length of the mean direction of complex velocities. One that is unknown or zero has no direction."""
    total, count = 0j, 0
    for velocity in velocities:
        speed = abs(complex(velocity))
        if speed > 0:
            total, count = total + velocity * (1 / speed), count + 1
    return min(abs(total) / count, 1.0) if count > 1 else math.nan


@compiled
def neighbour_distances(places: Points) -> Array:
    """From each of two or more places to the nearest other."""
    distances = np.empty(len(places))
    for i in range(len(places)):
        least = math.inf
        for k in range(len(places)):
            least = min(least, squared(places[k] - places[i]) if k != i else math.inf)
        distances[i] = math.sqrt(least)
    return distances


def clearance(curve: Array, point: complex) -> float:
    """The distance from `point` to the curve; negative inside it."""
    return -cv2.pointPolygonTest(as_pairs(curve), (point.real, point.imag), True)
