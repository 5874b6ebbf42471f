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

    def explains(self, difference: Array, ground: Array, changed: Array) -> tuple[Array, Array]:
        """A mask of the `changed` pixels whose opponent `difference` is only light; and its depth there, up to 1."""
        light, depth = np.zeros_like(changed), np.zeros(changed.shape, np.float32)
        if not len(places := np.flatnonzero(changed.view(np.int8) < 0)):
            return light, depth
        # They are few, so they are taken out as one row. OpenCV would take a row of four or less for a scalar.
        places = places if len(places) > 4 else places.repeat(5)
        difference, ground = (each.reshape(-1, *each.shape[2:]).take(places, 0)[None] for each in (difference, ground))
        green = is_green(ground) if self.on_green else np.zeros((1, len(places)), np.uint8)
        line = _line(ground, self.elsewhere)
        line = cv2.copyTo(_line(ground, self.on_green), green, line) if self.on_green else line
        along = dot(difference, line) / (dot(line, line) + 1)
        shaded = cv2.copyTo(along.clip(-1, 1), green, along.clip(0, 1))  # on green, a patch of sun too
        tolerance = max(tone.tolerance for tone in (self.on_green, self.elsewhere) if tone)
        explained = (norm(difference - line * for_channels(shaded, line)) <= tolerance)[0] * np.uint8(255)
        light.ravel()[places], depth.ravel()[places] = explained, shaded[0]
        if self.elsewhere and max(self.elsewhere.ratio) < DEEP:  # a half tone is a grey coat, or a shadow's rim
            rims = cv2.dilate(light & cv2.compare(depth, 0.55, cv2.CMP_GT), _RIM)
            light.ravel()[places] &= rims.take(places) | green[0]
        return light, depth

    def remove(self, difference: Array, ground: Array, changed: Array, width_px: float) -> Array:
        """The mask `changed`, less what shade explains."""
        light, depth = self.explains(difference, ground, changed)
        bodies = changed & ~light
        if self.offset:
            bodies |= self._uncast(light & cv2.compare(depth, 0.4, cv2.CMP_GT), bodies, width_px)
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
