"""The glow that a coloured lamp on a body throws on the ground.

Like a coloured coat, it changes the hue far more than the brightness. Unlike a coat, it only ever adds light,
and it fades out in a long tail. The edge of a coat is steep or, where motion blurs it, an even ramp.
"""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from flocktrack.detection.differences import SIXTEENTHS, difference_of
from flocktrack.detection.pictures import as_colours
from flocktrack.records.arrays import Array

PURE = 0.75  # the share of a glowing pixel's difference from the ground that is along the lamp's hue
VIVID = 50.0  # opponent levels; a fainter glow does no harm
SOFT = 0.45  # of its peak: halfway down, a glow falls by less than this over five pixels
TAIL = 1.6  # the area above a quarter of its peak is at least so many times that above half
ADDED = 0.9  # the share of its pixels whose brightest channel is no darker than the ground's
LIT = 0.3  # the share of the windows that must show it
FEWEST = 25  # vivid pixels


def learn_glow(windows: Sequence[tuple[Array, Array]]) -> complex:
    """The lamp's hue as a unit Cb + i Cr, from windows with bodies in them and the ground under each; 0 without one."""
    hues = sum(_glow_in(seen, ground) for seen, ground in windows if seen.ndim == 3)
    return complex(np.sign(hues)) if abs(hues) > max(2, LIT * len(windows)) else 0j


def without_glow(difference: Array, hue: complex) -> Array:
    """A colour window's `difference_of` the ground, with none where that is the glow of a lamp of this hue."""
    return np.asarray(difference * ~_has_hue(*_opponent(difference), hue).repeat(3, axis=1))


def _glow_in(seen: Array, ground: Array) -> complex:
    """The hue of a window's vivid pixels, if they are a glow; otherwise 0."""
    (level, chroma), added = _opponent(difference_of(seen, ground)), _brightest(seen) - _brightest(ground)
    vivid = (np.abs(chroma) > np.maximum(VIVID, np.abs(level))) & (added > 0)
    if np.count_nonzero(vivid) < FEWEST:
        return 0j
    hue = complex(np.sign(chroma[vivid].sum()))
    along = (chroma * hue.conjugate()).real.copy()
    along /= max(np.quantile(along[vivid], 0.9), VIVID)
    labels = cv2.connectedComponents((along > 0.25).view(np.uint8))[1]
    apart = (labels > 0) & ~np.isin(labels, labels[along > 0.9])  # a paler coat of that hue is no tail
    falls = cv2.morphologyEx(along, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    along[apart] = 0
    falls = falls[np.abs(along - 0.5) < 0.1]
    fades = len(falls) > 0 and np.median(falls) < SOFT and np.sum(along > 0.25) > TAIL * np.sum(along > 0.5)
    glowing = _has_hue(level, chroma, hue) & (along > 0.25)
    return hue if fades and np.sum(glowing & (added >= 0)) > ADDED * np.sum(glowing) else 0j


def _brightest(picture: Array) -> Array:
    """Each pixel's brightest channel."""
    return np.asarray(reduce(cv2.max, cv2.split(picture)), np.int16)


def _has_hue(level: Array, chroma: Array, hue: complex) -> Array:
    return np.asarray((chroma * hue.conjugate()).real > PURE * np.hypot(level, np.abs(chroma)))


def _opponent(difference: Array) -> tuple[Array, Array]:
    """In levels of brightness, and of chroma as complex numbers."""
    level, blue, red = as_colours(difference.reshape(-1, 3)).T.reshape(3, len(difference), -1) / SIXTEENTHS
    return level, blue + 1j * red
