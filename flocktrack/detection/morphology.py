"""Morphological smoothing, in proportion to an animal's width."""

from functools import cache

import cv2
import numpy as np

from flocktrack.records.arrays import Array

OPENING = 0.5  # the diameter of the disc that must fit in a trunk, in an animal's widths
SLENDER = 0.62  # a body of which the opening leaves less than this share has no trunk
LONG_LEGS = 1.2  # widths; a body that the opening shortens by more is a person
LARGEST = 8.0  # the box round a slender body, in widths squared
PIECE, JOINING = 0.5, 0.8  # parts smaller than so many widths squared are joined over so many widths


def smooth(mask: Array, vivid: Array, width_px: float) -> Array:
    """Join the pieces of a patterned coat, and then take off legs, necks, streaks and flakes.

    Parts with some `vivid` pixels are surely of a body, however small or thin: the patches of a collie, or a person.
    Those are joined over a longer way, and keep their limbs.
    """
    whole = opened(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, disc(3)), min(width_px, 3 / OPENING))
    trunks = opened(whole, width_px) if OPENING * width_px >= 4 else whole
    pieces, slender = _vivid_parts(whole, trunks, vivid, width_px)
    if pieces:
        scraps, side = cv2.drawContours(np.zeros_like(whole), pieces, -1, 255, cv2.FILLED), int(JOINING * width_px) | 1
        joined = cv2.morphologyEx(scraps, cv2.MORPH_CLOSE, square(side))
        upright = np.ones((side, 1), np.uint8)  # legs that have come off are put back under their body
        whole = whole | joined | (cv2.morphologyEx(whole, cv2.MORPH_CLOSE, upright) & cv2.dilate(scraps, upright))
        pieces, slender = _vivid_parts(whole, trunks, vivid, width_px)
    return np.asarray(cv2.drawContours(trunks, slender + pieces, -1, 255, cv2.FILLED))


def _vivid_parts(whole: Array, trunks: Array, vivid: Array, width_px: float) -> tuple[list[Array], list[Array]]:
    """The contours of the small ones, and of the slender ones."""
    pieces: list[Array] = []
    slender: list[Array] = []
    for contour in cv2.findContours(whole, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        box = np.s_[y : y + height, x : x + width]
        small = (pixels := cv2.countNonZero(whole[box])) < PIECE * width_px**2
        thin = small or (width * height < LARGEST * width_px**2 and _is_slender(trunks[box], pixels, width_px))
        if thin and cv2.hasNonZero(vivid[box]):
            (pieces if small else slender).append(contour)
    return pieces, slender


def _is_slender(trunk: Array, pixels: int, width_px: float) -> bool:
    """From what the opening leaves in the box of a body of so many pixels."""
    return bool(
        cv2.countNonZero(trunk) < SLENDER * pixels or len(trunk) - cv2.boundingRect(trunk)[3] > LONG_LEGS * width_px
    )


def opened(mask: Array, width_px: float) -> Array:
    return np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc(OPENING * width_px)))


def square(side: float) -> Array:
    return _square(int(side) | 1)


@cache
def _square(side: int) -> Array:
    return np.ones((side, side), np.uint8)


def disc(diameter: float) -> Array:
    return _disc(int(diameter / 2))


@cache
def _disc(radius: int) -> Array:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return np.asarray(x * x + y * y <= radius * (radius + 0.8), np.uint8)
