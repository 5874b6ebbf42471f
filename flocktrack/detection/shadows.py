"""Taking cast shadows out of the foreground.

Shade moves a pixel along a line from the lit ground towards a darker, bluer copy of it, and may stop anywhere on it.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.detection.differences import SIXTEENTHS
from flocktrack.detection.morphology import dilated, opened, square
from flocktrack.detection.parts import flips
from flocktrack.detection.pictures import channels_of, opponent, rows_of
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, FloatRows, Shorts, compiled, f32, i32, index, subroutine

GREEN, OLIVE = 8, 4  # levels by which grass has more green than blue, and may have less green than red

DEEP = 0.5  # the ratio to the ground below which shade is far from any half tone
HALF_TONE = 0.55  # of its depth
SUNLIT = 10.0  # the widest tolerance for a patch of sun, which a pale coat resembles
DIM = 110  # on ground with less green than this, colours differ less, and the tolerance shrinks with them
BLACK = 0.2  # of the lit ground: no shade is darker
PALEST, PUREST = 0.45, 1.15  # the excess green of shaded grass, over that of the same grass in sun
FADED = 0.15  # with less than this it is a black coat, however near the line of shade
BLUEST, REDDEST = -0.35, 0.03  # by which shade changes its ratio of red to green
SKYLIT = 1.05  # the ratio of blue to red from which shade can be told from a grey coat by its hue
ON_GREY = 0.5  # the share of the tolerance that such shade then has on grey ground, whose hue hardly varies
DEEPER = 1.2  # and how much deeper than it was learnt it may be, on any ground but grass
COLOURED = 1.3  # the ratio between channels from which ground is not grey
FULL_DEPTH = 100

Colour = tuple[float, float, float]  # blue, green and red


class Tone(NamedTuple):
    """One line of shade."""

    ratio: tuple[float, ...]  # of the deepest shade to the lit ground, by channel
    tolerance: float  # how far off the line a shaded pixel may be, in opponent levels
    stays_green: bool = True  # on grass; deep shade loses its hue in some cameras


class Shade(NamedTuple):
    """No animal is green, so on green ground shade can be told by its colour. Elsewhere it must have been shown."""

    on_green: Tone | None
    elsewhere: Tone | None
    offset: complex = 0j  # from a body to its shadow, in an animal's widths; 0 unless the ground is grey

    def explains(self, difference: Array, ground: Array, left: int, top: int, changed: Array) -> tuple[Array, Array]:
        """A mask of the `changed` pixels whose `difference` is only light; and its depth there, up to `FULL_DEPTH`.

        They are a window that begins at `left` and `top` of the ground.
        """
        tones = _tones(self.elsewhere, self.on_green)
        return _explained(difference, rows_of(ground), channels_of(ground), left, top, changed, *tones)

    def remove(self, difference: Array, ground: Array, left: int, top: int, changed: Array, width_px: float) -> Array:
        """The mask `changed`, less what shade explains."""
        light, depth = self.explains(difference, ground, left, top, changed)
        bodies = changed ^ light
        if self.offset:
            bodies |= self._uncast(light & deeper(depth, 0.4), bodies, width_px)
        return np.asarray(bodies)

    def _uncast(self, dark: Array, bodies: Array, width_px: float) -> Array:
        """On grey ground, a dark patch that no body casts is a body as dark as shade, together with its own shadow."""
        offset, bodies = self.offset * width_px, opened(bodies, width_px)
        cast = dilated(_shifted(bodies, offset) | _shifted(bodies, offset / 2), square(7))
        count, labels = cv2.connectedComponents(dark)
        free = np.full(count, 255, np.uint8)
        free[0] = free[labels[cast > 0]] = 0
        dark = free.take(labels) if free.any() else np.zeros_like(dark)
        return dark & _shifted(dark, -offset)


def deeper(depth: Array, share: float) -> Array:
    return np.asarray(cv2.threshold(depth, share * FULL_DEPTH, 255, cv2.THRESH_BINARY)[1])


@lru_cache(maxsize=16)
def _tones(elsewhere: Tone | None, on_green: Tone | None) -> tuple[Array, float, bool, float]:
    """Their ratios as (2, 3); their tolerance; whether one is on green, and the least of that which shade keeps."""
    ratios = np.array([np.broadcast_to(tone.ratio if tone else 1, 3) for tone in (elsewhere, on_green)], np.float32)
    tolerance = max(tone.tolerance for tone in (elsewhere, on_green) if tone)
    return ratios, tolerance, on_green is not None, FADED if on_green and on_green.stays_green else -math.inf


@subroutine
def _is_green(blue: float, green: float, red: float) -> bool:
    return green > max(blue + f32(GREEN), red - f32(OLIVE))


@compiled
def are_green(colours: Bytes) -> Array:
    """For (n, 3) BGR."""
    green = np.empty(len(colours), np.bool_)
    for i in range(len(colours)):
        green[i] = _is_green(f32(colours[i, 0]), f32(colours[i, 1]), f32(colours[i, 2]))
    return green


@subroutine
def _gather(
    difference: Shorts, ground: Bytes, channels: int, left: int, top: int, changed: Bytes
) -> tuple[Array, Array]:
    """The changed pixels' flat places, and (6, n) their ground and their differences. Grey is three equal channels."""
    places, count, step, width = np.empty(changed.size + 1, np.uint32), 0, channels // 3, changed.shape[1]
    turns = flips(changed)
    for pair in range(len(turns) // 2):
        for place in range(turns[2 * pair], turns[2 * pair + 1]):
            places[index(count)], count = place, count + 1
    pixels, moved, lit, y = np.empty((6, count), np.float32), difference.ravel(), ground.ravel(), 0
    for i in range(count):
        while places[i] >= (y + 1) * width:
            y += 1
        ours, theirs = places[i] * channels, (top + y) * ground.shape[1] + (left + places[i] - y * width) * channels
        for channel in range(3):
            pixels[channel, i] = lit[index(theirs + channel * step)]
            pixels[3 + channel, i] = moved[index(ours + channel * step)] * f32(1 / SIXTEENTHS)
    return places[:count], pixels


@subroutine
def _excess_green(colour: Colour) -> float:
    """The vegetation index. Shade is bluer and less red than sun, which leaves it alone."""
    blue, green, red = colour
    return (green + green - blue - red) / green


@subroutine
def _is_grass(lit: Colour, shaded: Colour) -> bool:
    """Whether these are one green ground in two lights."""
    (blue, green, red), (_, dim_green, dim_red) = lit, shaded
    kept = _excess_green(shaded) / _excess_green(lit)
    reddened = dim_red / dim_green - red / green
    darker = _is_green(blue, green, red) & (dim_green > f32(BLACK) * green)
    return darker & (kept > f32(PALEST)) & (kept < f32(PUREST)) & (reddened > f32(BLUEST)) & (reddened < f32(REDDEST))


@subroutine
def _judge(pixels: FloatRows, ratios: FloatRows, green_is_known: bool, faded: float, tolerance: float) -> Array:
    """For each of the pixels, in one number: its depth, 256 if it is light, and 512 if its ground is not grey."""
    verdicts, one = np.empty(pixels.shape[1], np.int32), f32(1)
    blues, greens, reds, to_blue, to_green, to_red = pixels[0], pixels[1], pixels[2], pixels[3], pixels[4], pixels[5]
    elsewhere, on_green = (ratios[0, 0], ratios[0, 1], ratios[0, 2]), (ratios[1, 0], ratios[1, 1], ratios[1, 2])
    on_grey, deepest = (f32(ON_GREY), f32(DEEPER)) if ratios[0, 0] > SKYLIT * ratios[0, 2] else (one, one)
    for i in range(len(verdicts)):
        blue, green, red = blues[i], greens[i], reds[i]
        grassy = green_is_known & _is_green(blue, green, red)
        ratio = on_green if grassy else elsewhere
        y, u, v = opponent(to_blue[i], to_green[i], to_red[i])
        a, b, c = opponent(blue * (ratio[0] - one), green * (ratio[1] - one), red * (ratio[2] - one))
        along = (y * a + u * b + v * c) / (a * a + b * b + c * c + one)
        along = min(max(along, -f32(grassy)), one if grassy else deepest)  # on green, a patch of sun too
        y, u, v = y - along * a, u - along * b, v - along * c
        allowed = f32(tolerance) if along >= 0 else f32(min(tolerance, SUNLIT))
        allowed *= min(max(green * f32(1 / DIM), f32(0.6)), one)
        coloured = grassy | (max(blue, green, red) > f32(COLOURED) * min(blue, green, red))
        allowed *= one if coloured else on_grey
        light = y * y + u * u + v * v <= allowed * allowed
        ground, seen = (blue, green, red), (blue + to_blue[i], green + to_green[i], red + to_red[i])
        # The background can be the one in shade, where the edge of a shadow has moved since it was learnt.
        lit, shaded = (seen, ground) if to_green[i] > 0 else (ground, seen)
        light &= ~grassy | (_excess_green(seen) > f32(faded) * _excess_green(ground))
        light |= green_is_known & _is_grass(lit, shaded)
        verdicts[i] = i32(min(max(along, f32(0)), one) * f32(FULL_DEPTH)) + 256 * light + 512 * coloured
    return verdicts


@compiled
def _explained(
    difference: Shorts,
    ground: Bytes,
    channels: int,
    left: int,
    top: int,
    changed: Bytes,
    ratios: FloatRows,
    tolerance: float,
    green_is_known: bool,
    faded: float,
) -> tuple[Array, Array]:
    """The mask of light, and its depth."""
    places, pixels = _gather(difference, ground, channels, left, top, changed)
    verdicts = _judge(pixels, ratios, green_is_known, faded, tolerance)
    light, depth, core = np.zeros(changed.size, np.uint8), np.zeros(changed.size, np.uint8), np.zeros_like(changed)
    for i, place in enumerate(places):
        light[place], depth[place] = -(verdicts[i] >> 8 & 1), verdicts[i]
    if ratios[0, 0] + ratios[0, 1] + ratios[0, 2] < 3 * DEEP:  # on grey ground, a half tone is a coat or a shadow's rim
        flat = core.ravel()
        for place in places:
            flat[place] = light[place] * (depth[place] > HALF_TONE * FULL_DEPTH)
        flat = dilated(core, square(5.0)).ravel()
        for i, place in enumerate(places):
            light[place] &= flat[place] | -(verdicts[i] >> 9)
    return light.reshape(changed.shape), depth.reshape(changed.shape)


def _shifted(mask: Array, offset: complex) -> Array:
    matrix = np.array(((1, 0, round(offset.real)), (0, 1, round(offset.imag))), float)
    return np.asarray(cv2.warpAffine(mask, matrix, mask.shape[::-1], None, cv2.INTER_NEAREST))
