"""Giving each body its role: animal, herder or neither."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Animals, Bodies
from flocktrack.records.polygons import Polygons
from flocktrack.roles.appearance import (
    AREA_STEP,
    BULKY,
    COMPACT,
    MOST_HERDERS,
    SPECK,
    FlockLook,
    learn_cast,
    looks_of,
    unlikeness,
)
from flocktrack.roles.cutting import Silhouette, palette_of
from flocktrack.roles.history import History
from flocktrack.roles.outsiders import Remainder, Track, follow
from flocktrack.settings.config import RobotSettings

STRANGE = 1.2  # plain differences from every coat in the flock
MOST_STRANGERS = 3
FIRST_HERDER_S, LATER_HERDER_S = 0.6, 15.0  # for which a stranger must stay, and walk, to be taken for a herder
FORGOTTEN_S = 2.0
COAT_EVERY_S = 2.0


class Roles(NamedTuple):
    animals: Animals | None
    herders: tuple[complex | None, ...]  # the place of each that has been known in this run, if it is in view
    touching: bool = False  # one of them, or a stranger, touches an animal


@dataclass(eq=False)
class Stranger:
    track: Track
    since_s: float
    start: complex


class RoleClassifier:
    """`starts` are the places at which the user has pointed out herders."""

    def __init__(self, settings: RobotSettings, starts: Sequence[complex] = ()) -> None:
        self.flock: FlockLook | None = None
        self.herders: list[Track] = []
        self.missed_starts = 0
        self._search, self._insist = settings.present != "false", settings.present == "true"
        self._starts, self._pointed = list(starts), 0
        self._strangers: list[Stranger] = []
        self._history, self._whole = History(), False
        self._coat: Array | None = None
        self._coat_s = -math.inf

    def point_out(self, time_s: float, bodies: Bodies) -> None:
        """Take the bodies at the `starts` for herders. Whatever comes there after the first frame is no herder."""
        if not (self._starts and len(bodies)):
            return
        looks, reach = looks_of(bodies), 3 * float(np.median(bodies.outlines.radii))
        for start in self._starts:
            body = int(np.abs(bodies.places - start).argmin())
            if abs(bodies.places[body] - start) < max(reach, 1.5 * bodies.outlines.radii[body]):
                self.herders.append(Track(looks[body]))
                self.herders[-1].take(time_s, bodies, looks, body)
            else:
                self.missed_starts += 1
        self._starts, self._pointed = [], len(self.herders)

    def learn(self, samples: Sequence[Bodies], whole: bool) -> list[Animals]:
        """Learn the looks of the flock and its herders from several frames, and return their animals."""
        told = any(bodies.herders is not None for bodies in samples)
        samples = [_without_herders(bodies) for bodies in samples] if told else samples
        pointed = [track.recent for track in self.herders[: self._pointed]]
        if (cast := learn_cast(samples, pointed, self._search and not told, self._insist)) is None:
            return []
        self.flock, self._whole, self._coat_s = cast.flock, self._whole or whole, -math.inf
        self._recast(cast.herders[self._pointed :], samples)
        chosen = zip(samples, cast.animals, strict=True)
        return [_animals(bodies, Remainder(kept, bodies.areas), cast.flock) for bodies, kept in chosen if kept.any()]

    def forget(self) -> None:
        """After a jump in the footage, nothing is where it was."""
        self._history, self._strangers = History(), []
        for track in self.herders:
            track.seen_s = -math.inf

    def update(self, time_s: float, bodies: Bodies) -> Roles:
        flock, looks = self.flock, looks_of(bodies)
        if bodies.herders is not None:
            rest = _without_herders(bodies)
            animals = (
                _animals(rest, Remainder(np.ones(len(rest), bool), rest.areas), flock) if flock and len(rest) else None
            )
            return Roles(animals, tuple(complex(bodies.places[body]) for body in bodies.herders))
        known = flock or FlockLook(_size_of(bodies), np.zeros((0, 3)), math.inf)
        tracks = [*self.herders, *(stranger.track for stranger in self._strangers)]
        rest = follow(tracks, time_s, bodies, looks, known, self._coat)
        herders = tuple(track.place + track.feet if track.seen_s == time_s else None for track in self.herders)
        if flock is None:
            return Roles(None, herders)

        plausible = rest.areas > 2 * SPECK * flock.size.area
        if self._search:
            plausible &= ~self._meet_strangers(time_s, bodies, looks, rest, flock)
        outlines, kept = bodies.outlines, rest.kept
        if (small := kept & (rest.areas < 0.5 * flock.size.area)).any():
            kept[small] = flock.off_colour(looks[small]) < STRANGE
        kept[kept] = self._history.update(
            time_s, outlines.centres[kept], outlines.radii[kept], plausible[kept], flock.size.length
        )
        if not kept.any():
            return Roles(None, herders)
        if bodies.interior and time_s - self._coat_s >= COAT_EVERY_S and not rest.cut:
            self._coat, self._coat_s = palette_of(bodies.interior(int((rest.areas * kept).argmax()))), time_s
        return Roles(_animals(bodies, rest, flock), herders, rest.touching)

    def _recast(self, looks: Sequence[Array], samples: Sequence[Bodies]) -> None:
        """Give newly learnt looks to the herders that are known, who keep their order, and add any others."""
        known = self.herders[self._pointed :]
        for look in looks:
            if known:
                track = known.pop(int(unlikeness(look[None], np.array([each.recent for each in known])).argmin()))
                track.look = track.recent = look
            else:
                self.herders.append(track := Track(look))
            unlike = [unlikeness(looks_of(bodies), look[None])[:, 0] for bodies in samples]
            sample = min(range(len(samples)), key=lambda k: unlike[k].min(initial=np.inf))
            if interior := samples[sample].interior:
                track.silhouette = Silhouette.of(interior(int(unlike[sample].argmin())))
        self._strangers = [] if looks else self._strangers

    def _meet_strangers(self, time_s: float, bodies: Bodies, looks: Array, rest: Remainder, flock: FlockLook) -> Array:
        """Which bodies are quite unlike the animals, and outside the flock. The largest is followed from now on."""
        for stranger in list(self._strangers):
            track, stayed = stranger.track, time_s - stranger.since_s
            needed = LATER_HERDER_S if self.herders or self._whole else FIRST_HERDER_S
            walked = abs(track.place - stranger.start) > flock.size.length * (0.5 if needed == FIRST_HERDER_S else 3)
            promoted = stayed >= needed and walked and track.seen_s == time_s and len(self.herders) < MOST_HERDERS
            if promoted:
                self.herders.append(track)
            if (
                promoted
                or time_s - track.seen_s > min(FORGOTTEN_S, stayed / 2)
                or not _is_odd(track.recent[None], 1, flock)
            ):
                self._strangers.remove(stranger)

        outlines = bodies.outlines
        odd = _is_odd(looks, outlines.compactness, flock)
        odd &= rest.kept & flock.close
        usual = rest.kept & ~odd
        if not odd.any() or rest.areas[usual].sum() < min(2.5 * flock.size.area, rest.areas[odd].sum()):
            return np.zeros(len(bodies), bool)
        for body in np.flatnonzero(odd):
            odd[body] = outlines.distances(outlines.centres[body])[usual].min() > flock.outside
        largest = int((rest.areas * odd).argmax())
        if odd[largest] and rest.areas[largest] > 0.4 * flock.size.area and len(self._strangers) < MOST_STRANGERS:
            track = Track(looks[largest])
            track.take(time_s, bodies, looks, largest)
            self._strangers.append(Stranger(track, time_s, track.place))
        return np.asarray(odd)


def _is_odd(looks: Array, compactness: Array | float, flock: FlockLook) -> Array:
    bulky = looks[:, 0] * AREA_STEP > math.log(BULKY * flock.size.area)
    return np.asarray((flock.off_colour(looks) > STRANGE) | (bulky & (compactness > COMPACT)))


def _size_of(bodies: Bodies):  # type: ignore
    from flocktrack.records.sizes import BodySize

    area = float(np.median(bodies.areas)) / 4 if len(bodies) else 1.0
    return BodySize(2 * math.sqrt(area), math.sqrt(area), area)


def _without_herders(bodies: Bodies) -> Bodies:
    kept = ~np.isin(np.arange(len(bodies)), bodies.herders or ())
    each = bodies.places[kept], bodies.areas[kept], bodies.colours[kept], bodies.at_edge[kept]
    return Bodies(bodies.outlines.select(kept), bodies.origin, *each)


def _animals(bodies: Bodies, rest: Remainder, flock: FlockLook) -> Animals:
    outlines, kept = bodies.outlines, rest.kept
    if rest.cut:
        outlines = Polygons.of([outlines[body][rest.cut.get(body, np.s_[:])] for body in np.flatnonzero(kept).tolist()])
    elif not kept.all():
        outlines = outlines.select(kept)
    return Animals(outlines, rest.areas[kept], bodies.at_edge[kept], flock.size)
