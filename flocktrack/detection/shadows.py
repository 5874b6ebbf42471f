"""Taking cast shadows out of the foreground.

Shade moves a pixel along a line from the lit ground towards a darker, bluer copy of it, and may stop anywhere on it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.detection.morphology import opened
from flocktrack.detection.pictures import SQUARE, dot, for_channels, norm, opponent
from flocktrack.records.arrays import Array

GREEN, OLIVE = 8, 4  # levels by which grass has more green than blue, and may have less green than red

DEEP = 0.5  # the ratio to the ground below which shade is far from any half tone
_RIM = np.ones((5, 5), np.uint8)


class Tone(NamedTuple):
    """One line of shade."""

    ratio: tuple[float, ...]  # of the deepest shade to the lit ground, by channel
    tolerance: float  # how far off the line a shaded pixel may be, in opponent levels


class Shade(NamedTuple):
    """No animal is green, so on green ground shade can be told by its colour. Elsewhere it must have been shown."""

    on_green: Tone | None
    elsewhere: Tone | None
    offset: complex = 0j  # from a body to its shadow, in an animal's widths; 0 unless the ground is grey

    def explains(self, difference: Array, ground: Array) -> tuple[Array, Array]:
        """A mask of where the opponent `difference` from the ground is only light; and its depth, up to 1."""
        green = is_green(ground) if self.on_green else None
        line = _line(ground, self.elsewhere)
        line = line if green is None else cv2.copyTo(_line(ground, self.on_green), green, line)
        along = dot(difference, line) / (dot(line, line) + 1)
        shaded = along.clip(0, 1)
        if green is not None:  # a patch of sun, too
            shaded = cv2.copyTo(along.clip(-1, 1), green, shaded)
        tolerance = max(tone.tolerance for tone in (self.on_green, self.elsewhere) if tone)
        light = cv2.compare(norm(difference - line * for_channels(shaded, line)), tolerance, cv2.CMP_LE)
        if (
            self.elsewhere and max(self.elsewhere.ratio) < DEEP
        ):  # a half tone is a grey coat, unless it is a shadow's rim
            rims = cv2.dilate(light & cv2.compare(shaded, 0.55, cv2.CMP_GT), _RIM)
            light &= rims if green is None else rims | green
        return light, shaded

    def remove(self, difference: Array, ground: Array, changed: Array, width_px: float) -> Array:
        """The mask `changed`, less what shade explains."""
        light, depth = self.explains(difference, ground)
        bodies = changed & ~light
        if self.offset:
            bodies |= self._uncast(changed & light & cv2.compare(depth, 0.4, cv2.CMP_GT), bodies, width_px)
        return np.asarray(bodies)

    def _uncast(self, dark: Array, bodies: Array, width_px: float) -> Array:
        """On grey ground, a dark patch that no body casts is a body as dark as shade, together with its own shadow."""
        offset, bodies = self.offset * width_px, opened(bodies, width_px)
        cast = cv2.dilate(_shifted(bodies, offset) | _shifted(bodies, offset / 2), SQUARE, iterations=3)
        count, labels = cv2.connectedComponents(dark)
        free = np.full(count, 255, np.uint8)
        free[0] = free[labels[cast > 0]] = 0
        dark = free.take(labels) if free.any() else np.zeros_like(dark)
        return dark & _shifted(dark, -offset)


def is_green(picture: Array) -> Array:
    blue, green, red = cv2.split(picture)
    return np.asarray(cv2.compare(green, cv2.max(cv2.add(blue, GREEN), cv2.subtract(red, OLIVE)), cv2.CMP_GT))


def _line(ground: Array, tone: Tone | None) -> Array:
    if tone is None:
        return np.zeros(ground.shape, np.float32)
    return opponent(ground, np.array(tone.ratio, np.float32) - 1)


def _shifted(mask: Array, offset: complex) -> Array:
    matrix = np.array(((1, 0, round(offset.real)), (0, 1, round(offset.imag))), float)
    return np.asarray(cv2.warpAffine(mask, matrix, mask.shape[::-1], None, cv2.INTER_NEAREST))
