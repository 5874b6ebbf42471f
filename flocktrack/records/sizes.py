"""The size of one animal, from outlines among which are fragments, huddles and herders."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records.arrays import Array, as_complex, as_pairs
from flocktrack.records.polygons import Polygons

ALIKE = 0.25  # areas whose logarithms differ by about this much are of one kind
RAGGED = 0.17  # the lack of compactness at which an outline is seldom one animal
SMOOTH, SQUAT = 0.96, 1.7  # a robot's least compactness, and its most length over width
REVISION = 1.0  # by about how much a better look may change the logarithm of an animal's area
STEADY = 1.5  # the most by which the area of a huddle differs between its quartiles
MAIN = 0.75  # of all the area: a huddle holds so much, and one of a few animals does not
FILLED = 0.2  # its least area over its perimeter, in animals' lengths
SELDOM = 0.08  # of all the area: single animals that hold less are too few to be told from scraps
STRAYS, THRONG = 0.05, 100  # of all the area; and so many in one outline
SLENDER = 0.65  # of a robot's width: an animal's is less
THIN = 0.25  # the quantile of the clusters' thicknesses that is one trunk's
MOST_COMPARED, MOST_DRAWN = 600, 40


class BodySize(NamedTuple):
    length: float
    width: float
    area: float

    def agrees_with(self, other: BodySize, within: float = 2 * ALIKE) -> bool:
        """Whether the two could be measures of one kind of animal."""
        return abs(math.log(self.area / other.area)) < within

    def with_area(self, area: float) -> BodySize:
        """Of the same shape."""
        scale = math.sqrt(area / self.area)
        return BodySize(scale * self.length, scale * self.width, area)


def usual_size(
    samples: Sequence[Polygons],
    areas: Sequence[Array],
    weights: Sequence[Array] | None = None,
    about: float | None = None,
) -> BodySize | None:
    """An animal's size among the outlines of several frames, whose corrected `areas` are given; None without any.

    Each outline counts by its entry in `weights`. An animal's area may be known `about`.
    """
    weights = weights or [np.ones(len(each)) for each in areas]
    if not (filled := [each for each in zip(samples, areas, weights, strict=True) if len(each[0])]):
        return None
    samples, areas, weights = zip(*filled, strict=True)
    size, each = commonest_size(samples, areas, weights, about), np.concatenate(areas)
    size = _size_beside_robots(samples, each, np.concatenate(weights), size) or size
    lobed = _size_in_huddles(samples, size)
    return lobed if lobed and not 0.3 < size.area / lobed.area < 1.2 else size  # lobes are a rough measure


def share_alike(areas: Array, size: BodySize) -> float:
    """The share of their total that is in outlines of about that size."""
    return float(areas[np.abs(np.log(areas / size.area)) < 2 * ALIKE].sum() / areas.sum())


def commonest_size(
    samples: Sequence[Polygons],
    areas: Sequence[Array],
    weights: Sequence[Array] | None = None,
    about: float | None = None,
) -> BodySize:
    """As `usual_size`, by a vote alone. No frame may be empty.

    Fragments are many but small, huddles are not compact, and a herder is the only one of its size in its frame. So an
    outline counts by its size, its compactness, the number like it beside it, its weight, and its nearness to `about`.
    """
    votes = []
    for number, outlines in enumerate(samples):
        sizes, ragged = np.log(areas[number]), (1 - outlines.compactness) / RAGGED
        alike, round_ = np.abs(sizes[:, None] - sizes[:MOST_COMPARED]) < 2 * ALIKE, are_round(outlines)
        # Robots are no company for pairs of animals, nor are the two largest round bodies any for each other.
        company = np.clip((alike & (round_[:, None] == round_[:MOST_COMPARED])).sum(1), 1, 5)
        company[round_ & (company == 2) & (sizes > sizes[round_].max(initial=-np.inf) - 2 * ALIKE)] = 1
        vote = np.exp(0.7 * sizes - ragged**2) * (company - 0.8)
        vote *= np.exp(-(((sizes - np.log(about)) / REVISION) ** 2) / 2) if about else 1
        votes.append(vote * (weights[number] if weights else 1) + 1e-12)
    vote, each = np.concatenate(votes), np.concatenate(areas)
    axes, sizes = np.concatenate([outlines.axes for outlines in samples]), np.log(each)
    nearness = np.exp(-0.5 * ((sizes[:: 1 + len(sizes) // MOST_COMPARED, None] - sizes) / ALIKE) ** 2)
    alike = nearness[(nearness @ vote).argmax()]
    # Specks win where no animal is neat. They hold next to none of the area, as do the strays beside a large huddle,
    # but a huddle keeps its area.
    usual = alike @ each / alike.sum()
    specks = alike @ each < STRAYS * each.sum() and each.max() > THRONG * usual
    specks = specks and not _is_steady([frame.sum() for frame in areas])
    vote = np.sqrt(each) * (each > 10 * usual) + 1e-12 if specks else vote * alike
    width, area = (weighted_quantile(values, vote, 0.5) for values in (axes[:, 1], each))
    length = weighted_quantile(axes[:, 0], vote, 0.65)  # bending, and facing the camera, only ever shorten a body
    for _ in range(3):  # bent and ragged animals count towards the area, too
        area = float(each[(each > 0.6 * area) & (each < 1.55 * area)].mean())
    length = max(length, 0.3 * area**0.5)  # taking the stretch out of a scrap can leave it no extent
    return BodySize(length, max(width, length / 20), area)


def weighted_quantile(values: Array, weights: Array, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def _size_beside_robots(samples: Sequence[Polygons], areas: Array, weights: Array, usual: BodySize) -> BodySize | None:
    """Where the animals overlap or show their legs, the only neat bodies are robots. The others' thickness then
    gives the size."""
    compactness = np.concatenate([outlines.compactness for outlines in samples])
    whole = (np.abs(np.log(areas / usual.area)) < 2 * ALIKE) & (compactness > 1 - RAGGED / 2)
    smooth = whole & np.concatenate([*map(are_round, samples)])
    if smooth.sum() < 0.5 * len(samples) or whole.sum() > 2.5 * len(samples):
        return None
    clusters = ~whole & (compactness < 0.93) & (areas > usual.area / 4) & (weights > 0.4 * np.median(weights[smooth]))
    if areas[clusters].sum() < 0.7 * areas[smooth].sum():
        return None
    rings = [*compress((*outlines for outlines in samples), clusters)]
    width = float(np.quantile([*map(_thickness, rings[:: 1 + len(rings) // MOST_DRAWN])], THIN))
    return BodySize(2 * width, width, 1.6 * width**2) if width < SLENDER * usual.width else None


def _size_in_huddles(samples: Sequence[Polygons], usual: BodySize) -> BodySize | None:
    """Where the animals never part, each on the outside still makes one lobe of the huddle's edge."""
    lengths, alike = [], [np.sum(np.abs(np.log(outlines.areas / usual.area)) < 2 * ALIKE) for outlines in samples]
    steady = _is_steady([outlines.areas.max() for outlines in samples])
    # An outline that swells and shrinks is no huddle. Its dents are those of feathers and legs, close to the camera.
    for outlines in samples if np.mean(np.array(alike) > 1) < 0.3 and steady else ():
        largest = int(outlines.areas.argmax())
        if outlines.areas[largest] < MAIN * outlines.areas.sum() or outlines.compactness[largest] > SMOOTH + 0.01:
            continue
        perimeter = _perimeter(ring := outlines[largest])
        corners = as_complex(
            cv2.approxPolyDP(as_pairs(ring), max(perimeter / 300, 0.6 * perimeter / len(ring)), True)[:, 0]
        )
        sides = corners - np.roll(corners, 1)
        dents = np.count_nonzero((np.roll(sides, 1).conj() * sides).imag * outlines.signed_areas[largest] < 0)
        length = 1.1 * perimeter / max(int(dents), 1)
        # Where most of it is narrower than such an animal, the lobes are whole files of them.
        if dents >= 5 and outlines.areas[largest] > max(2 * length**2, FILLED * perimeter * length):
            lengths.append(length)
    if len(lengths) <= len(samples) / 2:
        return None
    lobe = float(np.median(lengths))
    return BodySize(lobe, lobe / 2, 0.4 * lobe**2)


def are_round(outlines: Polygons) -> Array:
    """As robots are."""
    return np.asarray((outlines.compactness > SMOOTH) & (outlines.axes[:, 0] < SQUAT * outlines.axes[:, 1]))


def _is_steady(areas: Sequence[float]) -> bool:
    low, high = np.quantile(areas, (0.25, 0.75))
    return bool(high < STEADY * low)


def _thickness(ring: Array, side: int = 100) -> float:
    """The diameter of the largest disc that fits in an outline, which legs and necks do not change."""
    corners = as_pairs(ring - complex(ring.real.min(), ring.imag.min()))
    unit = float(corners.max()) / side
    mask = cv2.fillPoly(np.zeros((side + 3,) * 2, np.uint8), [np.rint(corners / unit + 1).astype(np.int32)], 1)
    return (2 * float(cv2.distanceTransform(mask, cv2.DIST_L2, 3).max()) - 1) * unit


def _perimeter(ring: Array) -> float:
    return float(np.abs(ring - np.roll(ring, 1)).sum())
