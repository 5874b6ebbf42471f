"""Learning from a few frames what the animals look like, and which herders there are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Bodies
from flocktrack.records.sizes import BodySize
from flocktrack.roles.looks import (
    BULKY,
    CLOSE,
    LARGE,
    SMALL,
    SPECK,
    STRANGE,
    FlockLook,
    are_streaks,
    bulk_of,
    unlikeness,
)
from flocktrack.roles.sightings import Herder, Sightings
from flocktrack.roles.traces import PART, SHARED

PRESENT = 0.4  # the share of frames in which a herder shows
OUTSIDE = 0.3  # the share of those in which it keeps outside the flock
CONSTANT = 0.6  # and the share in which it must have one size, if there are flakes or glints about
REGULAR = 0.45  # the variance of a count over its mean, which is 1 for what turns up at random
VARYING = 2.5  # plain differences by which one body's look varies as it turns and crosses the ground
FEWEST_SPACED = 14  # animals, over all the samples, from which their spacing is taken as known
TIGHT = 1.6  # the spacing in body lengths, beyond which a small body outside may as well be a glint or a reflection
PARTED = 1.4  # times the sum of the roots of their areas: two pieces of one body are never so far apart
MOST_HERDERS = 4
MOST_COATS, MOST_TRIED = 400, 60


class Cast(NamedTuple):
    flock: FlockLook
    herders: list[Herder]  # the one that keeps nearest the flock first
    animals: list[Array]  # for each sample, which bodies are animals


def learn_cast(
    samples: Sequence[Bodies],
    pointed: Sequence[Array] = (),
    search: bool = True,
    insist: bool = False,
    size: BodySize | None = None,
    about: float | None = None,
) -> Cast | None:
    """None if the samples show no animal. `pointed` are the looks of herders that are known already.

    A herder is a body that walks and keeps differing from the animals, and is bulky or keeps outside a close flock.
    With `insist` the user has said that there is one, and less evidence will do. An animal's `size` may be known,
    or `about` its area.
    """
    table, strict = Sightings(samples), size is not None and bool(pointed)
    for look in pointed:
        table.free[table.nearest_in_each(look, table.free, 1.2)] = False
    if (size := size or table.animal_size(search and not pointed, about)) is None:
        return None
    table.free &= table.areas > SPECK * size.area
    bulk = np.concatenate([bulk_of(bodies, size) for bodies in samples])
    bulky = table.bulky(bulk, rare := table.rare(size))
    odd = table.free & (rare | bulky | (table.areas < SMALL * size.area))
    singles = table.free & (table.areas > SMALL * size.area) & (table.areas < LARGE * size.area)
    core = singles & ((apart := table.apart(singles, size)) < CLOSE * size.length)
    if core.sum() > 3 * len(samples):  # so many single animals show every coat, and a large herder is no huddle
        off_colour = unlikeness(table.looks[:, 1:], table.looks[core, 1:][:MOST_COATS]).min(1)
        far = apart > CLOSE * np.median(apart[core])
        odd = (odd & (far | ~core)) | (table.free & (off_colour > np.where(far, STRANGE / 2, STRANGE)))
        odd |= table.free & far & (bulk > BULKY) & table.squat
    apart = table.apart(table.free & ~odd, size)
    spaced = table.free & ~odd & np.isfinite(apart)
    among, worth = apart[spaced], table.areas[spaced].sum() / size.area
    shown_close = worth > min(FEWEST_SPACED, 3 * len(samples))
    flock = FlockLook(
        size, np.zeros((0, 3), np.float32), float(np.quantile(among, 0.8)) if shown_close and len(among) else np.inf
    )

    found: list[tuple[float, Herder]] = []
    shown: list[Array] = []
    while search and len(found) + len(pointed) < MOST_HERDERS:
        seen = _likeliest_herder(
            table,
            odd & table.free,
            bulk * bulky,
            apart,
            flock,
            insist and not found and not pointed,
            0.8 if strict else PRESENT * bool(found),
        )
        if not len(seen):
            break
        table.free[seen] = False
        table.free &= ~table.scraps_of(seen, size)
        if _comes_and_goes(table, seen, apart, flock) or any(_is_same(table, seen, others) for others in shown):
            continue
        shown.append(seen)
        distances = apart[seen][np.isfinite(apart[seen])]
        found.append((float(np.median(distances)) if len(distances) else np.inf, table.herder(seen)))

    animals = table.free & ~(odd & (apart > flock.outside) & flock.close)
    coats = table.looks[animals & (table.areas > size.area / 2), 1:]
    coats = coats[:: 1 + len(coats) // MOST_COATS]
    coats = coats[(unlikeness(coats, coats) < 1).sum(1) >= min(len(samples) / 4, len(coats) / 20)]
    shares = table.areas / size.area
    numbers = np.bincount(table.sample, np.where(shares < SHARED, shares > PART, shares) * animals)
    number = float(np.quantile(numbers[numbers >= numbers.max() / 3], 0.6))  # without the frames before they came
    enclosed = len(np.unique(table.sample[animals & table.at_edge])) < len(samples) / 3
    flock = FlockLook(size, np.unique(np.round(coats * 3), axis=0) / 3, flock.spacing, number, enclosed)
    herders = [herder for _, herder in sorted(found, key=lambda pair: pair[0])]
    return Cast(flock, herders, [animals[rows] for rows in table.rows])


def _is_same(table: Sightings, these: Array, those: Array) -> bool:
    """One body can pass for two as its looks vary or it falls apart. Those are seldom in one frame, or always touch."""
    _, ours, theirs = np.intersect1d(table.sample[these], table.sample[those], return_indices=True)
    these_, those_ = these[ours], those[theirs]
    apart = abs(table.centres[these_] - table.centres[those_]) / (
        table.areas[these_] ** 0.5 + table.areas[those_] ** 0.5
    )
    return bool(len(ours) < len(these) / 2 or np.mean(apart < 1) > 0.85 or apart.max() < PARTED)


def _comes_and_goes(table: Sightings, seen: Array, apart: Array, flock: FlockLook) -> bool:
    """Whether the body in these rows was there for one stretch only, as a visitor is, and not just among the flock."""
    alike = unlikeness(table.looks, table.looks[seen]).min(1) < 1
    frames = np.union1d(table.sample[seen], table.sample[alike & (apart > flock.outside)])
    size, totals = flock.size, np.bincount(table.sample, table.areas, len(table.samples))
    if frames.min() == 0 or frames.max() == len(totals) - 1 or len(frames) < 0.7 * (np.ptp(frames) + 1):
        return False
    area, lacking = np.median(table.areas[seen]), np.median(totals[frames]) - np.median(np.delete(totals, frames))
    return bool(area < LARGE * size.area or lacking > 0.6 * area)


def _is_regular(table: Sightings, alike: Array, size: BodySize) -> bool:
    """Whether these bodies show in most frames, or in one stretch of them. Drops and tufts turn up at random."""
    counts = np.bincount(table.sample[alike & ~table.scraps_of(np.flatnonzero(alike), size)], None, len(table.samples))
    return bool(min(counts.var(), np.abs(np.diff(counts, prepend=counts[0])).mean()) < REGULAR * counts.mean())


def _without_litter(table: Sightings, rows: Array, size: BodySize) -> Array:
    """Without those that stay at one spot and look unlike the rest: what a passer-by has put down."""
    still = (np.abs(table.centres[rows] - table.centres[rows, None]) < size.width / 4).sum(1) > 1
    if still.all() or not still.any():
        return rows
    typical = np.median(table.looks[rows[~still]], axis=0)
    return np.asarray(rows[~still | (unlikeness(table.looks[rows], typical[None])[:, 0] < STRANGE)])


def _likeliest_herder(
    table: Sightings, odd: Array, bulk: Array, apart: Array, flock: FlockLook, insist: bool, least_outside: float
) -> Array:
    """The rows at which one herder was plainly seen; none if no body behaves as one.

    Unless it is bulky, it must be outside the flock in the share `least_outside` of the frames.
    """
    size, looks = flock.size, table.looks
    bulky = bulk > (LARGE if insist or flock.close else BULKY)
    close = flock.spacing < np.where(table.areas < SMALL * size.area, TIGHT, CLOSE) * size.length
    outside = (apart > flock.outside) & (close | insist)
    streaks = np.concatenate([are_streaks(bodies.outlines, bodies.areas, size) for bodies in table.samples])
    suspect = odd & (bulky | outside) & ~(streaks | table.at_edge)
    lone = suspect & outside & (table.totals(suspect) == 1)
    frames = len(np.unique(table.sample))
    needed = max(min(2, len(table.samples)), (PRESENT / 2 if insist else PRESENT) * frames)
    among = table.free & ~suspect & (table.areas > 0.4 * size.area) & (table.areas < LARGE * size.area)
    best, most = np.zeros(0, int), 0.0
    for row in np.flatnonzero(suspect)[:: 1 + suspect.sum() // MOST_TRIED]:
        unlike = unlikeness(looks, looks[row][None])[:, 0]
        # A small patterned body shows only in part, and its looks vary more. But alone out there, it is the same.
        alike = suspect & (unlike < VARYING * (1 + lone))
        plain = _without_litter(table, table.nearest_in_each(looks[row], alike, np.inf), size)
        alike &= np.isin(table.sample, table.sample[plain])
        # Its like among the animals is itself, unless one is also there while it is plainly elsewhere.
        inside = odd & ~suspect & (unlike < 1)
        hosts = table.sample[inside]
        alike |= inside & (np.isin(table.sample[plain], hosts).mean() < 0.3 and len(hosts) <= 1.3 * len(set(hosts)))
        present = len(np.unique(table.sample[alike]))
        keeps_out = present >= needed and outside[plain].sum() >= max(
            min(2, frames),
            least_outside * frames,
            OUTSIDE * present * (0.4 if table.areas[row] < size.area / 2 else 1),
        )
        steady = np.count_nonzero(bulky[plain] & (abs(looks[plain, 0] - looks[row, 0]) < 0.5))
        stands_out = steady >= (
            max(needed / 2, min(2, frames)) if max(bulk[row], table.areas[row] / size.area) > BULKY else 2 * needed
        )
        stands_out &= steady > 0.4 * np.count_nonzero(table.free & (unlike < 0.5))  # a huddle is smooth only at times
        ways = np.abs(table.centres[plain] - table.centres[plain, None])
        walks = insist or (ways.max() > size.length and (stands_out or np.median(ways) > size.length / 4))  # no bucket
        twins = np.count_nonzero(among & (unlike < 0.8)) - (present - len(plain))  # animals that look the same
        aloof = np.count_nonzero(apart[plain] > 1.5 * flock.outside) > max(0.6 * frames, 3)
        weight = float(np.exp(-(unlike[plain] ** 2) / 2) @ (1 + outside[plain]))
        kin = suspect & (unlikeness(looks[:, 1:], looks[row, 1:][None])[:, 0] < 1.5) & (bulky == bulky[row])
        kin &= ~table.scraps_of(np.flatnonzero(kin), size)
        # Flakes are many, and of any size.
        few = np.count_nonzero(kin) <= (2.5 if stands_out or _is_regular(table, kin, size) else 1.5) * len(plain)
        clutter = np.count_nonzero(suspect & (table.areas < SMALL * size.area) & ~table.scraps_of(plain, size))
        constant = np.count_nonzero(abs(looks[plain, 0] - looks[row, 0]) < 0.5) > CONSTANT * frames
        few &= bool(constant or clutter <= 2 * len(plain) or table.areas[row] > BULKY * size.area)
        likely = (keeps_out or stands_out) and walks and few and (twins <= present / 2 or aloof) and weight > most
        if likely and (insist or stands_out or steady >= needed or _is_regular(table, alike, size)):
            best, most = plain, weight
    return best
