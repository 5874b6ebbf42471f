"""Plain measures of an outline and of the bodies in it."""

import cmath
import math
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records.arrays import Array, as_pairs
from flocktrack.records.polygons import Polygons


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


def moments(ring: Array, size: float) -> Moments | None:
    """Of the area inside a polygon, given its rough `size`; None if it has none."""
    anchor = complex(ring[0])
    m = cv2.moments(as_pairs((ring - anchor) * (1 / size)))  # OpenCV takes a tiny area for none, whatever the unit
    if m["m00"] <= 0 or m["mu20"] + m["mu02"] <= 0:
        return None
    stretch = complex(m["mu20"] - m["mu02"], 2 * m["mu11"]) / (m["mu20"] + m["mu02"])
    return Moments(m["m00"] * size**2, anchor + size * complex(m["m10"], m["m01"]) / m["m00"], stretch)


def elongation(curve: Array, travel: complex) -> float:
    turned = as_pairs(curve * travel.conjugate())
    ((along, across),) = (cv2.reduce(turned, 0, cv2.REDUCE_MAX) - cv2.reduce(turned, 0, cv2.REDUCE_MIN)).tolist()
    return along / across if across else math.nan


def spread(bodies: Polygons, members: Array, centre: complex) -> float:
    """The mean distance from `centre` over the members' area, so that bodies count the same apart or merged."""
    offsets = bodies.points - centre
    following = np.concatenate((offsets[1:], offsets[:1]))
    following[bodies.starts[1:] - 1] = offsets[bodies.starts[:-1]]
    # By the divergence theorem, edges give area integrals.
    fans = (offsets.conj() * following).imag * (members * np.sign(bodies.signed_areas)).repeat(bodies.sizes)
    total = float(fans.sum())
    return float(fans @ np.abs(offsets + following)) / (3 * total) if total else math.nan


def furthest(bodies: Polygons, centre: complex, body_length: float) -> complex:
    """The animal furthest from `centre`. In a huddle, that is half a body inside the huddle's furthest point."""
    lone = bodies.radii < 0.7 * body_length
    distances = np.abs(bodies.centres - centre)
    if lone.all():
        return complex(bodies.centres[distances.argmax()])
    tips = np.maximum.reduceat(np.abs(bodies.points - centre), bodies.starts[:-1])
    body = int(np.where(lone, distances, tips - 0.4 * body_length).argmax())
    if lone[body]:
        return complex(bodies.centres[body])
    edge = bodies[body]
    tip = complex(edge[np.abs(edge - centre).argmax()]) - centre
    return centre + tip * (1 - 0.4 * body_length / abs(tip))


def polarisation(velocities: Array) -> float:
    """The length of the mean direction of complex velocities. One that is unknown or zero has no direction."""
    speeds = np.abs(velocities)
    if not (moving := speeds > 0).all():
        velocities, speeds = velocities[moving], speeds[moving]
    return min(abs(complex((velocities / speeds).sum())) / len(speeds), 1.0) if len(speeds) > 1 else math.nan


def neighbour_distances(places: Array) -> Array:
    """From each of two or more complex places to the nearest other."""
    apart = np.abs(places[:, None] - places)
    apart.ravel()[:: len(places) + 1] = np.inf
    return np.asarray(apart.min(1))


def clearance(curve: Array, point: complex) -> float:
    """The distance from `point` to the curve; negative inside it."""
    return -cv2.pointPolygonTest(as_pairs(curve), (point.real, point.imag), True)
