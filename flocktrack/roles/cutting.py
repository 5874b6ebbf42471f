"""Finding a herder among the animals that it touches, and cutting it out of their outline."""

from typing import NamedTuple, Self

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.detections import Interior
from flocktrack.records.polygons import ellipse_axes
from flocktrack.roles.appearance import COLOUR_STEP, unlikeness

PALETTE = 16  # colours
MOST_POINTS = 600
_STEPS = (np.arange(-3, 4) + 1j * np.arange(-3, 4)[:, None]).ravel() / 3


class Silhouette(NamedTuple):
    """A body that was seen alone: its colours, and the ellipse that it fills."""

    palette: Array
    length: float
    width: float
    axis: complex  # a unit vector

    @classmethod
    def of(cls, interior: Interior) -> Self:
        offsets = interior.points - interior.points.mean()
        moments = np.array([np.mean(np.abs(offsets) ** 2), np.mean(offsets**2)])
        length, width = ellipse_axes(moments).tolist()
        return cls(palette_of(interior), length, max(width, length / 10), complex(np.exp(0.5j * np.angle(moments[1]))))

    def depth(self, offsets: Array) -> Array:
        """For offsets from its centre: 0 there, and 1 on its edge."""
        turned = offsets * self.axis.conjugate()
        return np.asarray(np.hypot(turned.real * (2 / self.length), turned.imag * (2 / self.width)))


class Match(NamedTuple):
    score: float  # 1 where the ellipse is full of the herder's colours and a band round it is not; a half if both are
    place: complex
    silhouette: Silhouette  # turned as it was found


def palette_of(interior: Interior) -> Array:
    colours = interior.colours[interior.colours[:, 0].argsort()]
    return np.asarray(colours[np.linspace(0.1, 0.9, PALETTE).dot(len(colours)).astype(int)])


def likeness(colours: Array, herder: Array, animals: Array) -> Array:
    """From 0 for the colours of the palette `animals` to 1 for those of `herder`; 1 also where the two agree."""
    ours, theirs = (
        np.exp(-((unlikeness(colours, palette) / COLOUR_STEP) ** 2)).mean(1) + 0.01 for palette in (herder, animals)
    )
    return np.minimum(2 * ours / (ours + theirs), 1)


def locate(
    silhouette: Silhouette, points: Array, weights: Array, area: float, near: complex | None, reach: float
) -> Match:
    """Where the silhouette fits best among `points`, which stand for `area` in all, and have these likenesses.

    It is looked for within `reach` of `near`, or else everywhere.
    """
    if near is None:
        tried = points[np.argsort(-weights, kind="stable")[: max(1, np.count_nonzero(weights > 0.6))]]
        tried, turns = tried[:: 1 + len(tried) // 100], np.arange(4) * np.pi / 4
    else:
        tried, turns = near + reach * _STEPS, np.array([0, -0.2, 0.2])
    share = area / len(points) / (np.pi / 4 * silhouette.length * silhouette.width)
    best = Match(-np.inf, 0j, silhouette)
    for refining in (False, True):
        for turn in turns if silhouette.length > 1.3 * silhouette.width and not refining else (0.0,):
            shape = best.silhouette if refining else silhouette._replace(axis=silhouette.axis * np.exp(1j * turn))
            depth = shape.depth(points - tried[:, None].astype(np.complex64))
            scores = (
                (
                    np.clip(5.5 - 5 * depth, 0, 1) * 1.7
                    - 0.7 * np.clip(7.2 - 5 * depth, 0, 1) * 0.75
                    - 0.175 * np.clip(5.5 - 5 * depth, 0, 1)
                )
                @ weights
                * share
            )
            scores -= 0.005 * bool(turn) + (0 if near is None else 0.1 * np.abs(tried - near) ** 2 / reach**2)
            if scores.max() > best.score:
                best = Match(float(scores.max()), complex(tried[scores.argmax()]), shape)
        tried = best.place + (reach / 3 if near is not None else silhouette.width / 3) * _STEPS[::2]
    return best
