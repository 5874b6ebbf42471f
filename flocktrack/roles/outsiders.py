"""Following the few bodies that are not animals: herders, and strangers who pass through."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Bodies
from flocktrack.roles.appearance import AREA_STEP, COMPACT, FlockLook, looks_of, unlikeness
from flocktrack.roles.cutting import MOST_POINTS, Silhouette, likeness, locate

MEMORY_S = 0.5  # for this long after losing it, a body is looked for where it was heading
LOOK_SMOOTHING = 0.1  # the share of each sighting
VELOCITY_SMOOTHING_S = 0.1
SILHOUETTE_EVERY_S = 0.3
SEARCH_EVERY_S = 0.15
FRAGMENT = 0.4  # of an animal's area: less than this beside a herder is a part of it
IMPOSSIBLE = 1e6


@dataclass
class Track:
    look: Array  # as first known
    place: complex = 0j
    seen_s: float = -math.inf
    velocity: complex = 0j
    recent: Array = field(init=False)  # its look of late
    silhouette: Silhouette | None = None
    outlined_s: float = -math.inf  # when the silhouette was taken
    searched_s: float = -math.inf
    feet: complex = 0j  # where it stands, from the centre of its outline

    def __post_init__(self) -> None:
        self.recent = self.look

    @property
    def area(self) -> float:
        return math.exp(self.recent[0] * AREA_STEP)

    def expected(self, time_s: float) -> complex | None:
        elapsed = time_s - self.seen_s
        return self.place + self.velocity * elapsed if elapsed < MEMORY_S else None

    def move(self, time_s: float, place: complex) -> None:
        elapsed = time_s - self.seen_s
        if elapsed >= MEMORY_S:
            self.velocity = 0j
        elif elapsed > 0:
            step = (place - self.place) / elapsed
            self.velocity += (step - self.velocity) * -math.expm1(-elapsed / VELOCITY_SMOOTHING_S)
        self.place, self.seen_s = place, time_s

    def take(self, time_s: float, bodies: Bodies, looks: Array, body: int) -> None:
        """It has been seen alone, as that body."""
        self.recent = self.recent + (looks[body] - self.recent) * LOOK_SMOOTHING
        self.move(time_s, complex(bodies.outlines.centres[body]))
        self.feet = complex(bodies.places[body]) - self.place
        typical = abs(looks[body, 0] - self.recent[0]) < 0.5 or self.silhouette is None
        if bodies.interior and typical and time_s - self.outlined_s >= SILHOUETTE_EVERY_S:
            self.silhouette, self.outlined_s = Silhouette.of(bodies.interior(body)), time_s


@dataclass
class Remainder:
    """What is left of a frame's bodies once the outsiders have been taken out."""

    kept: Array  # which bodies
    areas: Array
    cut: dict[int, Array] = field(default_factory=dict)  # for bodies that an outsider was in, which points are left
    touching: bool = False


def follow(
    tracks: list[Track], time_s: float, bodies: Bodies, looks: Array, flock: FlockLook, coat: Array | None
) -> Remainder:
    """Move the tracks on to this frame. `coat` is the animals' palette."""
    rest = Remainder(np.ones(len(bodies), bool), bodies.areas.copy())
    if not (tracks and len(bodies)):
        return rest
    costs = np.array([_costs(track, time_s, bodies, looks, flock) for track in tracks])
    for number, body in zip(*linear_sum_assignment(costs), strict=True):
        if costs[number, body] < IMPOSSIBLE:
            tracks[number].take(time_s, bodies, looks, body)
            rest.kept[body] = False
    for track in tracks:
        if track.seen_s < time_s and bodies.interior and coat is not None:
            _cut_out(track, time_s, bodies, flock, coat, rest)
    for track in tracks:
        if track.seen_s == time_s:
            radius = track.silhouette.length / 2 if track.silhouette else math.sqrt(track.area / math.pi)
            near = np.abs(bodies.outlines.centres - track.place) < radius + flock.size.width / 2
            rest.kept &= ~(near & (rest.areas < FRAGMENT * flock.size.area))
    rest.touching = any(rest.kept[body] for body in rest.cut)
    return rest


def _reach(track: Track, time_s: float, flock: FlockLook) -> float:
    return flock.size.length * (0.3 + 4 * (time_s - track.seen_s))


def _costs(track: Track, time_s: float, bodies: Bodies, looks: Array, flock: FlockLook) -> Array:
    """Of taking each body to be the track's, alone."""
    unlike = unlikeness(looks, np.array([track.look, track.recent])).min(1)
    if (expected := track.expected(time_s)) is not None:
        off = np.abs(bodies.outlines.centres - expected) / (_reach(track, time_s, flock) + math.sqrt(track.area) / 3)
        alone = bodies.areas < track.area + FRAGMENT * flock.size.area
        (near,) = (alone & (off < 1) & (unlike < 3)).nonzero()
        if len(near):
            costs = np.full(len(bodies), IMPOSSIBLE)
            fitting = near[unlike[near] < flock.unlike(looks[near]) + 1]
            costs[fitting] = off[fitting] + unlike[fitting] / 2
            return costs
    animal = flock.unlike(looks)
    bulky = (bodies.areas > 1.4 * flock.size.area) & (bodies.outlines.compactness > COMPACT) & (unlike < 0.8)
    fitting = bulky | (unlike < np.minimum(animal - 0.3, 2)) | ((unlike < 3) & (animal > 1.2))
    for body in np.flatnonzero(
        fitting & ~bulky & ((flock.off_colour(looks) < 1) | (unlike > 2))
    ):  # or it may be a part of an animal
        others = (bodies.areas > flock.size.area / 2) & (animal < 1) & (np.arange(len(bodies)) != body)
        fitting[body] = (
            bodies.outlines.distances(bodies.outlines.centres[body])[others].min(initial=np.inf) > flock.outside
        )
    return np.where(fitting, 3 + unlike, IMPOSSIBLE)


def _cut_out(track: Track, time_s: float, bodies: Bodies, flock: FlockLook, coat: Array, rest: Remainder) -> None:
    """Look for a track that is not alone: in the body where it was heading or, now and then, in the largest."""
    assert bodies.interior
    shape, expected, reach = track.silhouette, track.expected(time_s), _reach(track, time_s, flock)
    if shape is None:
        return
    distinct = likeness(coat, shape.palette, coat).mean() < 0.3
    hosts = np.flatnonzero(bodies.areas > 0.7 * track.area)
    if expected is not None:
        apart = np.abs(bodies.outlines.centres[hosts] - expected) - bodies.outlines.radii[hosts]
        hosts = hosts[apart.argsort()[: min(3, np.count_nonzero(apart < reach / 2))]]
    elif time_s - track.searched_s >= SEARCH_EVERY_S and (distinct or track.area > 2 * flock.size.area):
        hosts, track.searched_s = hosts[np.argsort(-bodies.areas[hosts])[:3]], time_s
    else:
        return
    for host in hosts.tolist():
        points, colours, area = bodies.interior(host)
        if expected is not None:
            chosen = np.flatnonzero(np.abs(points - expected) < reach + shape.length)
        else:
            chosen = np.arange(len(points))
        if len(chosen) < 4:
            continue
        few = chosen[:: 1 + len(chosen) // MOST_POINTS]
        weights = likeness(colours[few], shape.palette, coat)
        match = locate(shape, points[few], weights, area * len(chosen) / len(points), expected, reach)
        if match.score < (0.3 if expected is not None else 0.5 if distinct else 0.75):
            continue
        track.move(time_s, match.place)
        track.silhouette = match.silhouette
        ours = (match.silhouette.depth(points[few] - match.place) < (1.6 if distinct else 1.2)) & (
            weights > 0.5 * distinct
        )
        ring = bodies.outlines[host]
        theirs = ~ours[np.abs(ring[:, None] - points[few]).argmin(1)] | (np.abs(ring - match.place) > shape.length)
        left = rest.cut[host] = rest.cut.get(host, True) & theirs
        rest.areas[host] -= bodies.areas[host] * ours.mean() * len(chosen) / len(points)
        rest.kept[host] &= left.sum() >= 3 and rest.areas[host] > FRAGMENT * flock.size.area
        if ours.all() and len(chosen) == len(points):  # it was alone after all
            track.take(time_s, bodies, looks_of(bodies), host)
        return
