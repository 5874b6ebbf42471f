"""Bodies that turn up outside the flock and are quite unlike it. One that stays is a herder."""

from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.roles.looks import LARGE, STRANGE, FlockLook
from flocktrack.roles.outsiders import Remainder
from flocktrack.roles.tracks import Track

MOST_FOLLOWED = 3
LEAST_FOLLOWED = 0.25  # of an animal's area
FORGOTTEN_S = 2.0


class Stranger(NamedTuple):
    track: Track
    since_s: float
    start: complex
    boxy: bool  # it is large and in one piece, as a robot is, and no person


class Probation(NamedTuple):
    """What makes a stranger a herder: staying in view for so long, and going so many body lengths."""

    seconds: float
    lengths: float


AWAITED, UNEXPECTED = Probation(0.6, 0.5), Probation(20.0, 3.0)


def find_strange(rest: Remainder) -> Array:
    """Which of the bodies that are left keep outside a close flock, and differ from it in colour, bulk or height."""
    flock, bodies = rest.flock, rest.bodies
    odd = rest.kept & (rest.bulky | (rest.off_colour > STRANGE) | rest.tall)
    if not (flock.close and np.count_nonzero(odd)):
        return np.zeros(len(bodies), bool)
    if rest.areas[rest.kept & ~odd].sum() < min(2.5 * flock.size.area, rest.areas[odd].sum()):
        return np.zeros(len(bodies), bool)
    odd[odd] = [rest.is_outside(body) for body in np.flatnonzero(odd).tolist()]
    return np.asarray(odd)


class Strangers:
    """A few are followed, so that they can be cut out of the flock if they pass through it."""

    def __init__(self) -> None:
        self._followed: list[Stranger] = []

    @property
    def tracks(self) -> list[Track]:
        return [stranger.track for stranger in self._followed]

    def follow(self, rest: Remainder, strange: Array) -> None:
        """Follow the largest of these bodies from now on."""
        largest = int((areas := rest.areas * strange).argmax())
        if areas[largest] > LEAST_FOLLOWED * rest.flock.size.area and len(self._followed) < MOST_FOLLOWED:
            track = Track(rest.looks[largest][None], herder=False)
            track.take(rest.time_s, rest.bodies, rest.looks[largest], largest)
            boxy = bool(rest.bulky[largest] and not rest.tall[largest])
            self._followed.append(Stranger(track, rest.time_s, track.place, boxy))

    def review(self, time_s: float, flock: FlockLook, any_awaited: bool, robot_awaited: bool) -> list[Track]:
        """Stop following those that have gone, have come to look like animals, or have passed. Returns the last."""
        passed, followed = [], []
        for stranger in self._followed:
            track, stayed = stranger.track, time_s - stranger.since_s
            probation = AWAITED if any_awaited or (robot_awaited and stranger.boxy) else UNEXPECTED
            walked = abs(track.place - stranger.start) > probation.lengths * flock.size.length
            odd = flock.compare(track.recent[None])[0][0] > STRANGE or track.area > LARGE * flock.size.area
            if odd and walked and stayed >= probation.seconds and track.seen_s == time_s:
                track.herder = True
                passed.append(track)
            elif odd and time_s - track.seen_s <= min(FORGOTTEN_S, stayed / 2):
                followed.append(stranger)
        self._followed = followed
        return passed
