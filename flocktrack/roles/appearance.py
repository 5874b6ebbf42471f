"""What the animals and the herders look like, learnt from a few frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Bodies
from flocktrack.records.sizes import BodySize, usual_size

AREA_STEP, COLOUR_STEP = 0.4, 30.0  # plain differences: in the logarithm of the area, and in colour
SMALL, LARGE, BULKY = 0.68, 1.5, 2.2  # in animals' areas; two side by side stay below the last
SPECK = 0.15  # of an animal's area
COMPACT = 0.96
APART = 1.3  # body lengths from the nearest animal, at which a body is outside a close flock
CLOSE = 2.0  # a flock whose animals are further apart than this, in body lengths, has no outside
PRESENT = 0.4  # the share of frames in which a herder shows
OUTSIDE = 0.3  # the share of those in which it keeps outside the flock
MOST_HERDERS = 4
MOST_COLOURS = 400


def looks_of(bodies: Bodies) -> Array:
    """(n, 4) size and colour, in units in which 1 is a plain difference."""
    return np.column_stack([np.log(bodies.areas) * (1 / AREA_STEP), bodies.colours * (1 / COLOUR_STEP)])


def unlikeness(these: Array, those: Array) -> Array:
    """The distance from each of these looks or colours to each of those."""
    apart = these[:, None] - those
    return np.sqrt(np.einsum("ijk,ijk->ij", apart, apart))


@dataclass(frozen=True)
class FlockLook:
    size: BodySize
    coats: Array  # (n, 3) colours that are common among the animals, in plain differences
    spacing: float  # from an animal's centre to its nearest neighbour's edge, which four in five do not exceed

    @property
    def close(self) -> bool:
        """Whether the animals keep so close together that a body can be told by keeping away."""
        return self.spacing < CLOSE * self.size.length

    @property
    def outside(self) -> float:
        """The distance from the nearest animal at which a body is not among them."""
        return max(APART * self.size.length, 1.4 * self.spacing)

    def unlike(self, looks: Array) -> Array:
        """How far each look is from that of an animal, or of several together."""
        small = np.maximum(np.log(self.size.area) / AREA_STEP - looks[:, 0], 0)
        return np.hypot(small, self.off_colour(looks))

    def off_colour(self, looks: Array) -> Array:
        return unlikeness(looks[:, 1:], self.coats).min(1) if len(self.coats) else np.zeros(len(looks))


class Cast(NamedTuple):
    flock: FlockLook
    herders: list[Array]  # their looks, the one that keeps nearest the flock first
    animals: list[Array]  # for each sample, which bodies are animals


def learn_cast(
    samples: Sequence[Bodies], pointed: Sequence[Array] = (), search: bool = True, insist: bool = False
) -> Cast | None:
    """None if the samples show no animal. `pointed` are the looks of herders that are known already.

    A herder is a body that keeps differing from the animals, and is either bulky or keeps outside a close flock.
    With `insist` the user has said that there is one, and less evidence will do.
    """
    looks = [looks_of(bodies) for bodies in samples]
    free = [np.ones(len(bodies), bool) for bodies in samples]
    for look in pointed:
        for sample, body in _matches(look, looks, free, 1.2):
            free[sample][body] = False
    if (size := _animal_size(samples, free, search and not pointed)) is None:
        return None
    free = [chosen & (bodies.areas > SPECK * size.area) for bodies, chosen in zip(samples, free, strict=True)]
    common = _common_colours(samples, looks, free, size)
    odd = [free[k] & _is_odd(bodies, common[k], size) for k, bodies in enumerate(samples)]
    apart = [_apart(bodies, free[k] & ~odd[k], size) for k, bodies in enumerate(samples)]
    among = np.concatenate([apart[k][free[k] & ~odd[k]] for k in range(len(samples))])
    spacing = float(np.quantile(among[np.isfinite(among)], 0.8)) if np.isfinite(among).any() else np.inf
    flock = FlockLook(size, np.zeros((0, 3)), spacing)

    found: list[tuple[float, Array]] = []
    while search and len(found) + len(pointed) < MOST_HERDERS:
        sightings = _likeliest_herder(samples, looks, odd, apart, flock, insist and not found and not pointed)
        if not sightings:
            break
        distances = np.array([apart[sample][body] for sample, body in sightings])
        look = np.median([looks[sample][body] for sample, body in sightings], axis=0)
        found.append(
            (float(np.median(distances[np.isfinite(distances)])) if np.isfinite(distances).any() else np.inf, look)
        )
        for sample, body in sightings:
            free[sample][body] = odd[sample][body] = False
    strangers = [odd[k] & (apart[k] > flock.outside) & flock.close for k in range(len(samples))]
    animals = [free[k] & ~strangers[k] for k in range(len(samples))]
    coats = np.concatenate([looks[k][animals[k] & (samples[k].areas > size.area / 2), 1:] for k in range(len(samples))])
    coats = coats[:: 1 + len(coats) // MOST_COLOURS]
    coats = coats[(unlikeness(coats, coats) < 1).sum(1) >= min(len(samples) / 4, len(coats) / 20)]
    coats = np.unique(np.round(coats * 3), axis=0) / 3
    herders = [look for _, look in sorted(found, key=lambda pair: pair[0])]
    return Cast(FlockLook(size, coats, spacing), [*pointed, *herders], animals)


def _animal_size(samples: Sequence[Bodies], free: Sequence[Array], herded: bool) -> BodySize | None:
    pairs = [
        chosen.sum() == 2 and np.ptp(np.log(bodies.areas[chosen])) > np.log(BULKY)
        for bodies, chosen in zip(samples, free, strict=True)
    ]
    if herded and np.mean(pairs) > 0.6:  # one animal and a robot, neither of which outnumbers the other
        free = [
            chosen & pair & (bodies.areas < bodies.areas.max(initial=0))
            for bodies, chosen, pair in zip(samples, free, pairs, strict=True)
        ]
    both = [
        (bodies.outlines.select(chosen), bodies.areas[chosen]) for bodies, chosen in zip(samples, free, strict=True)
    ]
    return usual_size(*zip(*both, strict=True))


def _common_colours(
    samples: Sequence[Bodies], looks: Sequence[Array], free: Sequence[Array], size: BodySize
) -> list[Array]:
    """For each body, whether several animals' worth of its frame have its colour, or most of a small flock."""
    common = []
    for bodies, look, chosen in zip(samples, looks, free, strict=True):
        worth = bodies.areas / size.area * chosen
        worth = np.where(bodies.outlines.compactness > COMPACT, np.minimum(worth, 1), worth)
        alike = unlikeness(look[:, 1:], look[:, 1:]) < 1
        np.fill_diagonal(alike, False)
        common.append(alike @ worth + np.where(worth > 3, worth, 0) >= min(1.5, 0.3 * (worth.sum() - 1)))
    return common


def _is_odd(bodies: Bodies, common: Array, size: BodySize) -> Array:
    share = bodies.areas / size.area
    return np.asarray(~common | (share < SMALL) | ((share > LARGE) & (bodies.outlines.compactness > COMPACT)))


def _apart(bodies: Bodies, flock: Array, size: BodySize) -> Array:
    """From each body's centre to the nearest edge of another that is in `flock`; NaN if that is too small to tell."""
    if bodies.areas[flock].sum() < 2.5 * size.area:
        return np.full(len(bodies), np.nan)
    members = bodies.outlines.select(flock)
    apart = np.array([members.distances(centre) for centre in bodies.outlines.centres])
    among = apart[flock]
    np.fill_diagonal(among, np.inf)
    apart[flock] = np.minimum(among, among.T) if len(members) > 1 else size.width / 2  # a huddle's centre is far inside
    return np.asarray(apart.min(1))


def _matches(look: Array, looks: Sequence[Array], free: Sequence[Array], reach: float) -> list[tuple[int, int]]:
    """In each sample, the free body that is most like `look`, if it is within `reach`."""
    unlike = (
        np.where(chosen, unlikeness(each, look[None])[:, 0], np.inf) for each, chosen in zip(looks, free, strict=True)
    )
    return [(sample, int(each.argmin())) for sample, each in enumerate(unlike) if each.min(initial=np.inf) < reach]


def _likeliest_herder(
    samples: Sequence[Bodies],
    looks: Sequence[Array],
    odd: Sequence[Array],
    apart: Sequence[Array],
    flock: FlockLook,
    insist: bool,
) -> list[tuple[int, int]]:
    """The sample and body of each sighting of one herder; none if no body behaves as one."""
    bulky = [
        (bodies.areas > (LARGE if insist or flock.close else BULKY) * flock.size.area)
        & (bodies.outlines.compactness > COMPACT)
        for bodies in samples
    ]
    outside = [(each > flock.outside) & (flock.close or insist) for each in apart]
    suspects = [odd[k] & (bulky[k] | outside[k]) for k in range(len(samples))]
    tried = np.concatenate([each[chosen] for each, chosen in zip(looks, suspects, strict=True)])
    needed = max(min(2, len(samples)), (PRESENT / 2 if insist else PRESENT) * sum(map(bool, samples)))
    best, most = [], 0.0
    for look in tried[:: 1 + len(tried) // 60]:
        seen = _matches(look, looks, [odd[k] | suspects[k] for k in range(len(samples))], 1.6)
        close = [(k, body) for k, body in seen if abs(looks[k][body, 0] - look[0]) < 0.5]
        judged = [outside[k][body] for k, body in seen if np.isfinite(apart[k][body])]
        steady = sum(bulky[k][body] for k, body in close)
        sure = np.exp(look[0] * AREA_STEP) > BULKY * flock.size.area
        keeps_out = len(seen) >= needed and sum(judged) >= max(min(2, len(samples)), OUTSIDE * len(judged))
        places = np.array([samples[k].places[body] for k, body in seen])
        walks = insist or np.abs(places - places[0]).max() > flock.size.length
        twins = sum(
            np.count_nonzero(
                (unlikeness(each, look[None])[:, 0] < 0.8) & ~suspect & (bodies.areas > 0.4 * flock.size.area)
            )
            for each, suspect, bodies in zip(looks, suspects, samples, strict=True)
        )  # among the animals
        if walks and twins <= len(seen) / 2 and (keeps_out or steady >= (needed if sure else 2 * needed)):
            weight = sum(np.exp(-np.sum((looks[k][body] - look) ** 2)) * (1 + outside[k][body]) for k, body in seen)
            best, most = (seen, weight) if weight > most else (best, most)
    return best
