"""Weeds that sway further than they were seen to, and grass in a misjudged light. Both are as green as their ground."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.detection.blobs import Blob
from flocktrack.detection.pictures import OPPONENT, within
from flocktrack.records.arrays import Array

LEAFY = 0.3  # the least excess of green of a plant
KEPT = 0.75  # of the ground's; the grass that blurs into a small animal gives it up to half
FADED = 0.1  # of its pixels may keep less than half of that
YELLOWER = 0.15  # in red over green: a duckling has an excess of green too
RAGGED = 24  # a contour's points squared over its pixels, of which a disc has 10
EVEN = 0.8  # its mean colour's distance from the ground, over its pixels'; light and dark leaves cancel
SUNLIT = 2.0  # times the ground's green: so light a patch is grass from which a shadow has gone
_TO_BGR = np.linalg.inv(OPPONENT).T


def without_foliage(blobs: Sequence[Blob], ground: Array, width: float) -> list[Blob]:
    """`width` is an animal's. A neat, even body of some size stays, since a robot may be green."""
    colours = (np.array([blob.colour for blob in blobs]).reshape(-1, 3) @ _TO_BGR).tolist()
    return [blob for blob, colour in zip(blobs, colours, strict=True) if not _is_foliage(blob, colour, ground, width)]


def _is_foliage(blob: Blob, colour: Sequence[float], ground: Array, width: float) -> bool:
    excess, redness = _hue(*colour)
    if excess < LEAFY:
        return False
    usual = cv2.mean(ground[within(blob.box)])[:3]
    usual_excess, usual_redness = _hue(*usual)
    if usual_excess < LEAFY or excess < KEPT * usual_excess or redness > usual_redness + YELLOWER:
        return False
    neat = blob.area > width**2 / 2 and len(blob.contour) ** 2 < RAGGED * blob.pixels
    sunlit = colour[1] > SUNLIT * usual[1]
    if neat and not sunlit and math.dist(blob.colour, OPPONENT @ usual) > EVEN * blob.contrast:
        return False
    # A small dog with its shadow can be green on the whole, but not in every part.
    faded = cv2.transform(blob.crop(blob.region.seen), np.array([[1, KEPT / 2 * usual_excess - 2, 1]]))
    return bool(np.count_nonzero(faded & blob.mask()) < FADED * blob.pixels)


def _hue(blue: float, green: float, red: float) -> tuple[float, float]:
    """The excess of green, and red over green."""
    return (2 * green - blue - red) / (green + 1), red / (green + 1)
