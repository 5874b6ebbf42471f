"""Giving each body its role: animal, herder or neither."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Animals, Bodies
from flocktrack.records.polygons import Polygons
from flocktrack.records.sizes import BodySize
from flocktrack.records.timer import Every
from flocktrack.roles.cutting import palette_of
from flocktrack.roles.history import Hidden, History
from flocktrack.roles.learning import MOST_HERDERS, VARYING, learn_cast
from flocktrack.roles.looks import LARGE, SMALL, STRANGE, FlockLook, are_streaks, looks_of, unlikeness
from flocktrack.roles.outsiders import FOREIGN, Remainder
from flocktrack.roles.sightings import Herder
from flocktrack.roles.strangers import UNEXPECTED, Strangers, find_strange
from flocktrack.roles.traces import BESIDE
from flocktrack.roles.tracks import MEMORY_S, Track
from flocktrack.settings.config import RobotSettings

COAT_EVERY_S = 2.0
EARLY_S = 1.5  # for so long after a camera's first row, more herders may be learnt
OPENING_S = 5.0  # and for so long a stranger is likelier to be a herder that has just stirred than a passer-by


class Roles(NamedTuple):
    animals: Animals | None
    herders: tuple[complex | None, ...]  # the place of each that has been known in this run, if it is in view
    touching: bool = False  # one of them, or a stranger, touches an animal
    foreign: float = 0.0  # how many of the animals' worth has no colour of the flock's
    hidden: Hidden | None = None
    guests: Array | None = None  # the places of bodies that may be somebody who is passing through
    screens: Array | None = None  # the places of herders behind which an animal may be


class RoleClassifier:
    """`starts` are the places at which the user has pointed out herders."""

    def __init__(self, settings: RobotSettings, starts: Sequence[complex] = ()) -> None:
        self.flock: FlockLook | None = None
        self.herders: list[Track] = []
        self.missed_starts = 0
        self._search, self._insist = settings.present != "false", settings.present == "true"
        self._starts = list(starts)
        self._strangers = Strangers()
        self._history, self._whole = History(), False
        self._time, self._learnt_s, self._began_s = -math.inf, -math.inf, math.inf
        self._coat: Array | None = None
        self._coating = Every(COAT_EVERY_S)

    def point_out(self, time_s: float, bodies: Bodies) -> None:
        """Take the bodies at the `starts` for herders. Whatever comes there after the first frame is no herder."""
        if not (self._starts and len(bodies)):
            return
        looks, reach = looks_of(bodies), 3 * float(np.median(bodies.outlines.radii))
        for start in self._starts:
            body = int(np.abs(bodies.places - start).argmin())
            if abs(bodies.places[body] - start) < max(reach, 1.5 * bodies.outlines.radii[body]):
                self.herders.append(Track(looks[body][None], vouched=True))
                self.herders[-1].take(time_s, bodies, looks[body], body)
            else:
                self.missed_starts += 1
        self._starts = []

    def put_first(self, track: Track) -> None:
        """Make it the first herder, and as sure a one as if it had been pointed out."""
        track.vouched = True
        self.herders = [track, *(other for other in self.herders if other is not track)]

    def learn(
        self, samples: Sequence[Bodies], whole: bool, same_size: bool = False, about: float | None = None
    ) -> list[Animals]:
        """Learn the looks of the flock and its herders from several frames, and return their animals."""
        told = any(bodies.herders is not None for bodies in samples)
        samples = [_without_herders(bodies) for bodies in samples] if told else samples
        sure = [track for track in self.herders if track.vouched or self._is_established(track, same_size)]
        pointed = [track.recent for track in sure]
        size = self.flock.size if self.flock and same_size else None
        if (cast := learn_cast(samples, pointed, self._search and not told, self._insist, size, about)) is None:
            return []
        if not (agreed := not self.flock or cast.flock.size.agrees_with(self.flock.size)):
            self._history = History()
        self.flock, self._whole, self._coating = cast.flock, self._whole or whole, Every(COAT_EVERY_S)
        # Frames from a few seconds cannot tell a latecomer from a visitor, so it must pass as a stranger.
        age_s, span_s, self._learnt_s = self._time - self._began_s, self._time - self._learnt_s, self._time
        if self._whole or self.herders:
            late = same_size if self._whole else agreed or age_s > EARLY_S
        else:
            late = agreed and not self._insist and age_s > 2 * OPENING_S and span_s < UNEXPECTED.seconds
        room = 0 if late else MOST_HERDERS
        unconfirmed = self._recast([track for track in self.herders if track not in sure], cast.herders, samples, room)
        if cast.herders and not (self._whole or same_size):  # a camera's first seconds can show false ones
            self.herders = [track for track in self.herders if track not in unconfirmed]
        chosen = [*zip(samples, cast.animals, strict=True)]
        bodies, kept = max(chosen, key=lambda pair: pair[1].sum())
        if bodies.interior and kept.any():
            self._coat = palette_of(bodies.interior(int(np.argmax(kept * bodies.outlines.compactness))))
        return [_animals(bodies, kept, bodies.areas, {}, cast.flock) for bodies, kept in chosen if kept.any()]

    def forget(self) -> None:
        """After a jump in the footage, nothing is where it was."""
        self._history, self._strangers = History(), Strangers()
        for track in self.herders:
            track.seen_s = track.alone_s = track.sure_s = -math.inf

    def update(self, time_s: float, bodies: Bodies) -> Roles:
        if bodies.herders is not None:
            places = tuple(None if body is None else complex(bodies.places[body]) for body in bodies.herders)
            return Roles(bodies.animals(self.flock.size) if self.flock else None, places)
        flock, looks, step_s, self._time = self.flock, looks_of(bodies), time_s - self._time, time_s
        self._began_s = min(self._began_s, time_s)
        left = Remainder(time_s, bodies, looks, flock or self._guess_at_flock(), self._history)
        left.take_out([*self.herders, *self._strangers.tracks], self._coat)
        self._undo_swaps()
        animals = self._animals_among(left) if flock else None
        herders = self._credible_places(step_s, left.flock.size)
        foreign = float(left.areas.dot(left.kept & (left.off_colour > FOREIGN))) / left.flock.size.area
        return Roles(
            animals,
            herders,
            any(left.kept[body] for body in left.cut),
            foreign,
            self._history.hidden(),
            self._history.guests(),
            self._screens(bodies, animals),
        )

    def _credible_places(self, step_s: float, size: BodySize) -> tuple[complex | None, ...]:
        """Of the herders that are in view. One that proves to be flakes or scraps gives up its turn to the others."""
        confirmed = [track for track in self.herders if track.seen_s == self._time and track.confirm(step_s, size)]
        self.herders.sort(key=lambda track: not track.credible)
        return tuple(track.place + track.feet if track in confirmed else None for track in self.herders)

    def _screens(self, bodies: Bodies, animals: Animals | None) -> Array | None:
        """The places of the large herders that are right beside a flock which is short of an animal."""
        if not (animals and bodies.upright and self.herders and self._history.short):
            return None
        large = (track for track in self.herders if track.seen_s == self._time and track.area > animals.size.area)
        places = [
            track.place
            for track in large
            if animals.outlines.distances(track.place).min() < math.sqrt(track.area) / 2 + BESIDE * animals.size.length
        ]
        return np.array(places) if places else None

    def _is_established(self, track: Track, flock_is_known: bool) -> bool:
        """Whether a herder that is being followed needs no new proof when the scene is learnt again."""
        tried = self._time - track.first_s > EARLY_S and not track.doubted
        return (flock_is_known or tried) and self._time - track.alone_s < MEMORY_S

    def _undo_swaps(self) -> None:
        """Herders that have met may have exchanged bodies. Each is the one whose learnt looks it has."""
        for first, second in combinations(range(len(self.herders)), 2):
            ours, theirs = self.herders[first], self.herders[second]
            recent = np.array([ours.recent, theirs.recent])
            (kept, taken), (given, left) = (unlikeness(recent, each.looks).min(1) for each in (ours, theirs))
            if min(kept - given, left - taken) > 0.5:
                ours.looks, theirs.looks = theirs.looks, ours.looks
                ours.stature, theirs.stature = theirs.stature, ours.stature
                ours.vouched, theirs.vouched = theirs.vouched, ours.vouched
                self.herders[first], self.herders[second] = theirs, ours

    def _guess_at_flock(self) -> FlockLook:
        """While only herders that were pointed out have been seen, their size sets the scale."""
        area = min((track.area for track in self.herders), default=1.0) / 2
        return FlockLook(BodySize(2 * math.sqrt(area), math.sqrt(area), area), np.zeros((0, 3), np.float32), math.inf)

    def _animals_among(self, left: Remainder) -> Animals | None:
        time_s, bodies, flock, kept = left.time_s, left.bodies, left.flock, left.kept
        strange = find_strange(left) if self._search else np.zeros(len(kept), bool)
        # A scrap of another colour is no animal.
        kept &= (left.areas > SMALL * flock.size.area) | (left.off_colour < STRANGE)
        kept &= self._history.update(time_s, bodies, kept, left.areas, strange, flock)
        lacking = not (self.herders or self._whole)
        awaited = lacking and (self._insist or time_s - self._began_s < OPENING_S)
        self.herders += self._strangers.review(time_s, flock, awaited, lacking)[: MOST_HERDERS - len(self.herders)]
        if np.count_nonzero(strange := strange & ~kept):
            strange &= self._history.have_walked(len(strange)) | (left.areas > LARGE * flock.size.area)
            self._strangers.follow(left, strange & ~are_streaks(bodies.outlines, left.areas, flock.size))
        if not np.count_nonzero(kept):
            return None
        if bodies.interior and not left.cut and self._coating.take(time_s):
            self._coat = palette_of(bodies.interior(int((left.areas * kept).argmax())))
        return _animals(bodies, kept, left.areas, left.cut, flock)

    def _recast(
        self, known: list[Track], learnt: Sequence[Herder], samples: Sequence[Bodies], room: int
    ) -> list[Track]:
        """Give new looks to the `known` herders, who keep their order, and add others while there is `room`.

        Returns the known ones that are left over.
        """

        def unlike(looks: Array) -> Array:
            return np.asarray(unlikeness(looks[:1], np.array([t.recent for t in known], np.float32).reshape(-1, 4))[0])

        for looks, sightings in sorted(learnt, key=lambda each: unlike(each.looks).min(initial=math.inf)):
            if known and (unlike(looks).min() < VARYING or known[unlike(looks).argmin()].doubted):
                track = known.pop(unlike(looks).argmin())
                track.looks, track.recent = looks, looks[0]
            elif len(self.herders) < room:
                self.herders.append(track := Track(looks))
                self._strangers = Strangers()  # it may have been one of them
            else:
                continue
            assert self.flock
            track.study([(samples[sample], body) for sample, body in sightings], self.flock.size.area)
        return known


def _without_herders(bodies: Bodies) -> Bodies:
    return bodies.select(~np.isin(np.arange(len(bodies)), [body for body in bodies.herders or () if body is not None]))


def _animals(bodies: Bodies, kept: Array, areas: Array, cut: dict[int, Array], flock: FlockLook) -> Animals:
    """The bodies that are `kept`, with only those of their points that `cut` leaves."""
    outlines = bodies.outlines
    if cut:
        outlines = Polygons.of([outlines[body][cut.get(body, np.s_[:])] for body in np.flatnonzero(kept).tolist()])
    elif np.count_nonzero(kept) < len(kept):
        outlines = outlines.select(kept)
    return Animals.of(outlines, areas[kept], bodies.at_edge[kept], flock.size, single=bodies.single)
