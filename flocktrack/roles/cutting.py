"""Finding a herder among the animals that it touches, and cutting it out of their outline."""

import math
from typing import NamedTuple, Self

import numpy as np

from flocktrack.records.arrays import Array, ellipse_axes
from flocktrack.records.compiled import FloatRows, Floats, Points, compiled, squared
from flocktrack.records.detections import Interior
from flocktrack.roles.looks import COLOUR_STEP

PALETTE = 16  # colours
MOST_POINTS, MOST_PLACES = 400, 100
# A match scores 1 where the ellipse is full of the herder's colours and a band round it is not, and a half if both are.
BEHIND_ANOTHER, FOLLOWED, FOUND_BY_COLOUR, FOUND_BY_SHAPE = 0.08, 0.3, 0.5, 0.65
BAND = -0.55  # the weight of that band, which is from 1.1 to 1.25 of the way to the edge, with soft sides
_SHARES = np.linspace(0.1, 0.9, PALETTE)
_STEPS = ((np.arange(-3, 4) + 1j * np.arange(-3, 4)[:, None]).ravel() / 3).astype(np.complex64)


class Silhouette(NamedTuple):
    """A body that was seen alone: its colours, and the ellipse that it fills."""

    palette: Array
    length: float
    width: float
    axis: complex  # a unit vector

    @classmethod
    def of(cls, interior: Interior) -> Self:
        offsets = interior.points - interior.points.sum() / len(interior.points)
        moments = np.array([np.vdot(offsets, offsets), offsets.dot(offsets)]) / len(offsets)
        length, width = np.maximum(ellipse_axes(moments), np.sqrt(interior.area) / 3).tolist()
        return cls(palette_of(interior), length, width, complex(np.exp(0.5j * np.angle(moments[1]))))

    def depth(self, offsets: Array) -> Array:
        """For offsets from its centre: 0 there, and 1 on its edge."""
        turned = offsets * self.axis.conjugate()
        return np.sqrt((turned.real * (2 / self.length)) ** 2 + (turned.imag * (2 / self.width)) ** 2)


class Cut(NamedTuple):
    score: float
    place: complex
    silhouette: Silhouette  # turned as it was found
    share: float  # of the host's area
    left: Array  # which points of the host's outline are not the herder's


def palette_of(interior: Interior) -> Array:
    colours = interior.colours[interior.colours[:, 0].argsort()]
    return np.asarray(colours[(_SHARES * len(colours)).astype(int)])


def is_distinct(herder: Silhouette, coat: Array) -> bool:
    """Whether its colours tell it from animals with the palette `coat`."""
    return bool(_likeness(coat, herder.palette, coat).mean() < 0.3)


def cut_out(
    herder: Silhouette, coat: Array, host: Interior, ring: Array, near: complex | None, reach: float, least: float
) -> Cut | None:
    """Find the herder in `host`, whose outline is `ring`: within `reach` of `near`, or else anywhere.

    Near, a match must have the score `least`.
    """
    chosen = np.flatnonzero(np.abs(host.points - (near or 0)) < (np.inf if near is None else reach + herder.length))
    if len(chosen) < 4:
        return None
    stride, distinct = 1 + len(chosen) // MOST_POINTS, is_distinct(herder, coat)
    points, colours = host.points[chosen[::stride]], host.colours[chosen[::stride]]
    likeness = _likeness(colours, herder.palette, coat)
    share = len(chosen) / len(points) / len(host.points)  # of the host, for each point
    weights = likeness * (share * host.area / (np.pi / 4 * herder.length * herder.width))
    if near is None:
        places = points[likeness >= min(0.6, likeness.max())]
        places, turns, step = places[:: 1 + len(places) // MOST_PLACES], np.arange(4) * np.pi / 4, herder.width / 3
    else:
        places, turns, step = near + reach * _STEPS, np.array([0, -0.2, 0.2]), reach / 3

    def best_of(shape: Silhouette, places: Array) -> tuple[float, complex, Silhouette]:
        scores = _scores(points, weights, places.astype(np.complex64), shape.axis, shape.length, shape.width)
        scores -= 0 if near is None else 0.1 * np.abs(places - near) ** 2 / reach**2
        return float(scores.max()), complex(places[scores.argmax()]), shape

    turns = turns if herder.length > 1.3 * herder.width else turns[:1]
    shapes = (herder._replace(axis=herder.axis * complex(np.exp(1j * turn))) for turn in turns)
    _, place, shape = max((best_of(shape, places) for shape in shapes), key=lambda match: match[0])
    score, place, _ = best_of(shape, place + step * _STEPS[::2])
    if score < (least if near is not None else FOUND_BY_COLOUR if distinct else FOUND_BY_SHAPE):
        return None
    ours = (shape.depth(points - place) < (1.6 if distinct else 1.3)) & (likeness > 0.5 * distinct)
    left = ~ours[np.abs(ring[:, None] - points).argmin(1)] | (np.abs(ring - place) > shape.length)
    return Cut(score, place, shape, float(ours.sum() * share), left)


@compiled
def _scores(points: Points, weights: Floats, places: Points, axis: complex, length: float, width: float) -> Array:
    """How well the weighted points fill an ellipse at each place, and keep out of the band round it."""
    scores = np.zeros(len(places))
    for place in range(len(places)):
        for i in range(len(points)):
            offset = (points[i] - places[place]) * axis.conjugate()
            depth = 2 * math.sqrt(squared(complex(offset.real * (1 / length), offset.imag * (1 / width))))
            inside, within_band = min(max(5 * (1.1 - depth), 0), 1), min(max(5 * (1.45 - depth), 0), 1)
            scores[place] += weights[i] * (inside + BAND * (within_band - inside))
    return scores


@compiled
def _likeness(colours: FloatRows, herder: FloatRows, animals: FloatRows) -> Array:
    """From 0 for the colours of the palette `animals` to 1 for those of `herder`; 1 also where the two agree."""
    likeness = np.empty(len(colours), np.float32)
    for i in range(len(colours)):
        ours = theirs = 0.01
        for k in range(PALETTE):
            to_herder = to_animal = 0.0
            for channel in range(3):
                to_herder += (colours[i, channel] - herder[k, channel]) ** 2 / COLOUR_STEP**2
                to_animal += (colours[i, channel] - animals[k, channel]) ** 2 / COLOUR_STEP**2
            ours, theirs = ours + math.exp(-to_herder) / PALETTE, theirs + math.exp(-to_animal) / PALETTE
        likeness[i] = min(2 * ours / (ours + theirs), 1)
    return likeness
