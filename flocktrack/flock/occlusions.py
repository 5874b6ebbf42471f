"""Carrying an animal across the moment in which a post hides it, and noticing when that will not do."""

import numpy as np

from flocktrack.ground.arena import signed_distances
from flocktrack.records.arrays import Array, as_complex
from flocktrack.records.bodies import Animals, Ellipses
from flocktrack.records.polygons import Polygons
from flocktrack.roles.classifier import Roles
from flocktrack.roles.history import Hidden

HIDDEN_S = 1.2  # the longest for which an animal is carried on
STRAY = 0.6  # body lengths by which the others may stray from their common motion meanwhile
SLACK = 0.3  # body lengths outside the outline at which a body still makes no difference to it
SCREEN_SLACK = 0.9  # and at which the middle of a herder that hides one makes none
MOST = 0.3  # of the outlines may be carried; more than that is a failure of the view


def complete(animals: Animals, hidden: Hidden, at_exit: Array) -> tuple[Animals, Array]:
    """The animals with those that are hidden for a moment; and the places of those that have been hidden for longer.

    One that is `at_exit` may have left.
    """
    size, inside = animals.size, ~at_exit
    carried = inside & (hidden.seconds < HIDDEN_S) & (hidden.doubts < STRAY * size.length)
    if not 0 < (count := int(carried.sum())) <= MOST * len(animals.areas) + 0.5:
        return animals, hidden.places[inside]
    axes = hidden.axes[carried]
    ovals = Ellipses(hidden.places[carried], axes * size.length / 2, axes * 0.5j * size.width).between(0, count)
    areas = np.append(animals.areas, np.full(count, size.area, np.float32))
    at_edge = np.append(animals.at_edge, [False] * count)
    return Animals.of(Polygons.of([*animals.outlines, *ovals]), areas, at_edge, size), hidden.places[inside & ~carried]


def is_spoilt(landmarks: Array, origin: complex, missing: Array | None, roles: Roles, length: float) -> bool:
    """Whether an outline leaves out a `missing` animal or a herder that may hide one, or takes in a guest.

    All their places lack `origin`.
    """
    return any(
        (side * (signed_distances(as_complex(landmarks), places + origin) + slack * length) > 0).any()
        for places, side, slack in ((missing, -1, SLACK), (roles.screens, -1, SCREEN_SLACK), (roles.guests, 1, SLACK))
        if places is not None
    )
