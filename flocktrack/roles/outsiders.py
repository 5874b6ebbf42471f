"""Following the few bodies that are not animals: herders, and strangers who pass through."""

import math
from functools import cached_property

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Bodies
from flocktrack.records.compiled import Bools, FloatRows, Floats, Points, compiled
from flocktrack.records.detections import Interior
from flocktrack.roles.cutting import BEHIND_ANOTHER, FOLLOWED, FOUND_BY_COLOUR, cut_out, is_distinct
from flocktrack.roles.history import History
from flocktrack.roles.looks import LARGE, SMALL, FlockLook, are_bulky, are_tall, area_of, bulk_of, unlikeness
from flocktrack.roles.traces import TOP_SPEED
from flocktrack.roles.tracks import Track

TOGETHER_S = 4.0  # for longer than this, two tracks on one body are one too many
UNSEEN_S = 0.15  # a herder that was alone so lately is not looked for elsewhere
WAIST = 0.6  # of the way from the middle of a person's outline to where they stand
FRAGMENT = 0.4  # of an animal's area: less than this beside a herder is a part of it
FOREIGN = 1.0  # plain differences from the animals' colours
PLAIN = 0.8  # a body that is less unlike an animal than this passes for one
NEARER = 0.02  # the cost of a body length from the flock
ELSEWHERE, IMPOSSIBLE = 3.0, 1e6  # costs, beside 1 for a body at the limit of where the track could be


class Remainder:
    """What is left of a frame's bodies as the outsiders are taken out."""

    def __init__(self, time_s: float, bodies: Bodies, looks: Array, flock: FlockLook, history: History) -> None:
        self._history, self._owners = history, dict[int, Track]()
        self.time_s, self.bodies, self.looks, self.flock = time_s, bodies, looks, flock
        self.kept, self.areas = np.ones(len(bodies), bool), bodies.areas.copy()
        self.cut: dict[int, Array] = {}  # for bodies that an outsider was in, which of their points are left
        self.off_colour, self.unlike = flock.compare(looks)
        self.bulky = are_bulky(bodies.outlines, bulk_of(bodies, flock.size), self.off_colour < 1)
        self.tall = are_tall(bodies, flock.size)

    @cached_property
    def were_animals(self) -> Array:
        return self._history.animals_near(self.bodies.outlines.centres, self.flock.size.width / 2) > 0

    def is_outside(self, body: int) -> bool:
        outlines = self.bodies.outlines
        animals = self.kept & (self.unlike < 1)
        animals[body] = False
        if outlines.distances(centre := outlines.centres[body])[animals].min(initial=np.inf) <= self.flock.outside:
            return False
        # Of the animals only scraps may show. Its own pieces may have been taken for animals, and are left out.
        company = self._history.animals_near(centre[None], 1.3 * self.flock.outside, self.flock.size.length / 2)
        return bool(company[0] < 2)

    def take_out(self, tracks: list[Track], coat: Array | None) -> None:
        """Move the tracks on to this frame. `coat` is the animals' palette."""
        if not (tracks and len(self.bodies)):
            return
        costs = np.array([self._costs(track, [each for each in tracks if each is not track]) for track in tracks])
        size = self.flock.size
        if len(tracks) > 1:
            costs += self._rivalry(tracks, costs)
        for _ in tracks:  # the surest first; so few seldom compete, and SciPy's solver takes long to import
            number, body = divmod(int(costs.argmin()), len(self.bodies))
            if costs[number, body] < IMPOSSIBLE:
                if abs(self.bodies.outlines.centres[body] - tracks[number].place) > 1.5 * size.length:
                    tracks[number].seen_s = -math.inf  # such a leap says nothing of its velocity
                tracks[number].take(self.time_s, self.bodies, self.looks[body], body, size.area)
                tracks[number].doubted = self._is_doubtful(tracks[number], body)
                self._owners[body] = tracks[number]
                self.kept[body], costs[number], costs[:, body] = False, IMPOSSIBLE, IMPOSSIBLE
        for track in tracks:
            if track.seen_s < self.time_s and coat is not None:
                self._cut_out(track, coat)
            if track.seen_s < self.time_s and track.herder:
                self._gather(track)
            if track.seen_s == self.time_s:
                radius = track.silhouette.length / 2 if track.silhouette else math.sqrt(track.area / math.pi)
                places = self.bodies.outlines.centres, track.place, radius + size.width
                self.kept = _without_pieces(self.kept, *places, self.areas, FRAGMENT * size.area, self.off_colour)

    def _rivalry(self, tracks: list[Track], costs: Array) -> Array:
        """What is added to the costs where tracks compete.

        Between two that look the same, the first is the one nearer the flock. And a stranger may be a piece of a
        herder, who then has the first claim.
        """
        centres, weights = self.bodies.outlines.centres, self.areas * (self.unlike < 1) + 1e-9
        apart = np.abs(centres - centres.dot(weights) / weights.sum()) / self.flock.size.length
        added = NEARER * apart / np.arange(1, len(tracks) + 1)[:, None]
        claimed = (costs[[track.herder and not track.doubted for track in tracks]] < ELSEWHERE + 1).any(0)
        added[[not track.herder for track in tracks]] += claimed * (ELSEWHERE + 1)
        return np.asarray(added)

    def _gather(self, track: Track) -> None:
        """Shade or like-coloured ground can leave only pieces of a herder. Away from the flock, they stand for it."""
        if (expected := track.expected(self.time_s)) is None or not self.flock.close:
            return
        outlines = self.bodies.outlines
        pieces = self.kept & (np.abs(outlines.centres - expected) < math.sqrt(track.area)) & (self.areas < track.area)
        clearance = outlines.distances(expected)[self.kept & ~pieces & (self.unlike < 1)].min(initial=np.inf)
        if pieces.any() and self.flock.outside < clearance < np.inf:
            middle = complex(np.average(outlines.centres[pieces], weights=self.areas[pieces]))
            shown = min(1.0, float(self.areas[pieces].sum()) / track.area)
            track.move(self.time_s, expected + (middle - expected) * shown)
            self.kept &= ~pieces

    def _costs(self, track: Track, others: list[Track]) -> Array:
        """Of taking each body to be the track's, alone."""
        bodies, size, bulky, expected = self.bodies, self.flock.size, self.bulky, track.expected(self.time_s)
        unlike, costs, least = _costs_nearby(
            self.looks,
            track.looks,
            track.recent[None],
            self.unlike,
            self.were_animals,
            bulky,
            self.tall | track.herder,
            bodies.outlines.centres,
            bodies.areas,
            complex(math.inf) if expected is None else expected,
            track.reach(self.time_s, size.length) + track.area**0.5 / 3,
            self._largest(track, others),
        )
        if not track.herder or (least < ELSEWHERE and not track.doubted):
            return costs
        lately = expected is not None and not track.doubted and self.time_s - track.alone_s < UNSEEN_S
        if lately and bodies.outlines.distances(expected or 0j).min() < size.length:
            return costs  # it is merged or in pieces, and has not leapt
        costs[costs < ELSEWHERE] += ELSEWHERE + 1
        alike = (unlike < np.minimum(self.unlike - 0.3, 2)) | ((unlike < 3) & (self.unlike > 1.2))
        # A learnt herder keeps outside, so its like out there is the better guess. One that was pointed out need not.
        alike |= (unlike < 1) & (track.doubted and not track.vouched)
        if track.area < SMALL * size.area:  # more or less of a small body shows, but its colours stay
            hues = unlikeness(self.looks[:, 1:], track.looks[:, 1:]).min(1)
            alike |= (hues < 1.5) & (self.unlike > PLAIN) & (self.areas < 1.2 * size.area) & ~self.were_animals
        sizes = track.looks[:, 0].tolist()
        alike &= (bodies.areas > 0.4 * area_of(min(sizes))) & (bodies.areas < 2.5 * area_of(max(sizes)))
        reach = size.length * (2 + TOP_SPEED * (self.time_s - track.sure_s))
        alike &= abs(bodies.outlines.centres - track.place) < reach
        for other in others:  # nor does it leap onto another herder
            if other.herder and (there := other.expected(self.time_s)) is not None:
                alike &= abs(bodies.outlines.centres - there) > bodies.outlines.radii / 2
        for body in np.flatnonzero(alike | (bulky & (unlike < 0.8))).tolist():
            if self.is_outside(body):
                costs[body] = min(costs[body], ELSEWHERE + unlike[body] / 2)
            elif unlike[body] < (1.5 if self._is_distinct(body) else 0.7 * (self.off_colour[body] > 2)):
                costs[body] = min(costs[body], ELSEWHERE + 1.5 + unlike[body])
        return costs

    def _largest(self, track: Track, others: list[Track]) -> float:
        """The area beyond which a body is the track and something else. In the open it can only be showing more."""
        size, side = self.flock.size, math.sqrt(track.area)
        largest = (track.usual_area if track.stature.tall else track.area) + FRAGMENT * size.area
        crowded = (
            not track.herder
            or self.time_s - track.seen_s > UNSEEN_S
            or any(abs(each.place - track.place) < 2 * (side + each.area**0.5) + size.length for each in others)
            or self._history.animals_near(np.array([track.place], np.complex64), side + 2 * size.length)[0]
        )
        return largest if crowded else 2 * largest

    def _is_doubtful(self, track: Track, body: int) -> bool:
        """Whether the track may have been taken over by this body, which is a part of an animal or a patch of light."""
        if track.area > LARGE * self.flock.size.area:
            return not self.bulky[body]
        return self.flock.close and not (self._is_distinct(body) or self.is_outside(body))

    def _is_distinct(self, body: int) -> bool:
        """Whether no part of an animal could pass for it."""
        return bool(self.bulky[body] or (self.off_colour[body] > 1 and self.areas[body] > self.flock.size.area / 2))

    def _cut_out(self, track: Track, coat: Array) -> None:
        """Look for a track that is not alone: in the bodies where it was heading or, now and then, in the largest."""
        bodies, size, shape = self.bodies, self.flock.size, track.silhouette
        if shape is None or bodies.interior is None:
            return
        expected, reach = track.expected(self.time_s), track.reach(self.time_s, size.length)
        hosts = np.flatnonzero(bodies.areas > 0.7 * track.area)
        if not track.herder and (
            expected is None or track.alone_s - track.first_s < (self.time_s - track.alone_s) / 2 + 0.3
        ):
            return
        if track.area < 0.25 * size.area and self.time_s - track.alone_s > TOGETHER_S / 2:
            hosts = hosts[~self.kept[hosts]]  # so small a shape fits a dark face or a patch of coat as well
        if expected is not None:
            hosts = hosts[self.kept[hosts] | (self.time_s - track.alone_s < TOGETHER_S)]
            apart = np.abs(bodies.outlines.centres[hosts] - expected) - bodies.outlines.radii[hosts]
            hosts = hosts[apart.argsort()[: min(3, np.count_nonzero(apart < reach / 2))]]
        elif track.searching.take(self.time_s) and (track.area > 2 * size.area or is_distinct(shape, coat)):
            hosts = hosts[self.kept[hosts]]
            hosts = hosts[np.argsort(-bodies.areas[hosts])[:3]]
        else:
            return
        for host in hosts.tolist():
            inside, palette, least = bodies.interior(host), coat, FOLLOWED
            if (owner := self._owners.get(host)) and owner.silhouette:
                inside, palette, least = _below_waist(inside, owner), owner.silhouette.palette, BEHIND_ANOTHER
            cut = cut_out(shape, palette, inside, bodies.outlines[host], expected, reach, least)
            if cut and (track.herder or cut.score > FOUND_BY_COLOUR):
                track.move(self.time_s, cut.place)
                track.doubted = bool(self.kept[host]) and track.area < LARGE * size.area
                track.silhouette, self.cut[host] = cut.silhouette, self.cut.get(host, True) & cut.left
                self.areas[host] -= cut.share * bodies.areas[host]
                if cut.share > 0.97 and self.kept[host] and self.unlike[host] > 1:  # it was alone after all
                    track.take(self.time_s, bodies, self.looks[host], host, size.area)
                self.kept[host] &= self.cut[host].sum() >= 3 and self.areas[host] > FRAGMENT * size.area
                return


def _below_waist(inside: Interior, owner: Track) -> Interior:
    """A dog that shows in a person's outline is at their legs."""
    if not owner.stature.tall:
        return inside
    low = ((inside.points - owner.place) / owner.feet).real > WAIST
    return Interior(inside.points[low], inside.colours[low], inside.area * float(low.mean()))


@compiled
def _without_pieces(
    kept: Bools, centres: Points, place: complex, reach: float, areas: Floats, least: float, off_colour: Floats
) -> Array:
    """Less those within `reach` of `place` that are too small for an animal, or of quite another colour."""
    left = np.empty(len(kept), np.bool_)
    for body in range(len(kept)):
        piece = areas[body] < least or off_colour[body] > 2 * FOREIGN
        left[body] = kept[body] and not (piece and abs(centres[body] - place) < reach)
    return left


@compiled
def _costs_nearby(
    looks: FloatRows,
    learnt: FloatRows,
    recent: FloatRows,
    from_flock: Floats,
    were_animals: Bools,
    bulky: Bools,
    allowed: Bools,
    centres: Points,
    areas: Floats,
    expected: complex,
    reach: float,
    largest: float,
) -> tuple[Array, Array, float]:
    """How unlike a track each body is; its cost, if it is within `reach` of where that is expected; and the least."""
    from_looks, from_recent = unlikeness(looks, learnt), unlikeness(looks, recent)
    unlike, costs, least = np.empty(len(areas), np.float32), np.empty(len(areas)), IMPOSSIBLE
    for body in range(len(areas)):
        unlike[body], costs[body], off = from_recent[body, 0], IMPOSSIBLE, abs(centres[body] - expected) / reach
        for distance in from_looks[body]:
            unlike[body] = min(unlike[body], distance)
        alike = areas[body] < largest and unlike[body] < min(from_flock[body] + 1, 3)
        if off < 1 and alike and (allowed[body] or bulky[body] or from_flock[body] > 1):
            # If it may have been exchanged for an animal, a better body elsewhere is taken instead.
            exchange = (2 * ELSEWHERE if from_flock[body] < PLAIN else 1) * (were_animals[body] and not bulky[body])
            costs[body] = off + unlike[body] / 2 + exchange
            least = min(least, costs[body])
    return unlike, costs, least
