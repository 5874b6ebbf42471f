"""Taking cast shadows out of the foreground.

Shade moves a pixel along a line from the lit ground towards a darker, bluer copy of it, and may stop anywhere on it.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.detection.differences import SIXTEENTHS
from flocktrack.detection.morphology import dilated, opened, square
from flocktrack.detection.pictures import OPPONENT, channels_of, rows_of
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, FloatRows, Shorts, compiled, f32, i32, i64, index, subroutine

GREEN, OLIVE = 8, 4  # levels by which grass has more green than blue, and may have less green than red

DEEP = 0.5  # the ratio to the ground below which shade is far from any half tone
SUNLIT = 10.0  # the widest tolerance for a patch of sun, which a pale coat resembles
DIM = 110  # on ground with less green than this, colours differ less, and the tolerance shrinks with them
BLACK = 0.22  # of the lit ground: no shade is darker
FULL_DEPTH = 100


class Tone(NamedTuple):
    """One line of shade."""

    ratio: tuple[float, ...]  # of the deepest shade to the lit ground, by channel
    tolerance: float  # how far off the line a shaded pixel may be, in opponent levels


class Shade(NamedTuple):
    """No animal is green, so on green ground shade can be told by its colour. Elsewhere it must have been shown."""

    on_green: Tone | None
    elsewhere: Tone | None
    offset: complex = 0j  # from a body to its shadow, in an animal's widths; 0 unless the ground is grey

    def explains(self, difference: Array, ground: Array, left: int, top: int, changed: Array) -> tuple[Array, Array]:
        """A mask of the `changed` pixels whose `difference` is only light; and its depth there, up to `FULL_DEPTH`.

        They are a window that begins at `left` and `top` of the ground.
        """
        lines, tolerance = _lines(self.elsewhere, self.on_green)
        light, depth, green = _explain(
            difference,
            rows_of(ground),
            channels_of(ground),
            left,
            top,
            changed,
            lines,
            OPPONENT / SIXTEENTHS,
            tolerance,
            1 / SIXTEENTHS,
        )
        if self.elsewhere and sum(self.elsewhere.ratio) < DEEP * len(
            self.elsewhere.ratio
        ):  # a half tone is a grey coat, or a shadow's rim
            light &= dilated(deeper(depth, 0.55) & light, square(5)) | green
        return light, depth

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


@subroutine
def _is_green(blue: int, green: int, red: int) -> bool:
    return green > max(blue + GREEN, red - OLIVE)


@compiled
def are_green(colours: Bytes) -> Array:
    """For (n, 3) BGR."""
    green = np.empty(len(colours), np.bool_)
    for i in range(len(colours)):
        green[i] = _is_green(i64(colours[i, 0]), i64(colours[i, 1]), i64(colours[i, 2]))
    return green


@lru_cache(maxsize=16)
def _lines(elsewhere: Tone | None, on_green: Tone | None) -> tuple[Array, float]:
    """For each tone, by how many sixteenths the deepest shade changes a level of each channel; and the tolerance."""
    ratios = [np.broadcast_to(tone.ratio if tone else 1, 3) for tone in (elsewhere, on_green)[: 2 if on_green else 1]]
    return (np.array(ratios, np.float32) - 1) * SIXTEENTHS, max(
        tone.tolerance for tone in (elsewhere, on_green) if tone
    )


@subroutine
def _opponent(weights: Array, blue: float, green: float, red: float) -> tuple[float, float, float]:
    return (
        weights[0, 0] * blue + weights[0, 1] * green + weights[0, 2] * red,
        weights[1, 0] * blue + weights[1, 1] * green + weights[1, 2] * red,
        weights[2, 0] * blue + weights[2, 1] * green + weights[2, 2] * red,
    )


@subroutine
def _is_grass(blue: float, green: float, red: float, seen_blue: float, seen_green: float, seen_red: float) -> bool:
    """Whether green ground of the first colour is still as green in the second, however bright or dark that is."""
    kept, reddened = (
        (seen_green - seen_blue) * green / ((green - blue) * seen_green),
        seen_red / seen_green - red / green,
    )
    if seen_green > green:
        return kept > 0.85 and abs(reddened) < 0.2
    return seen_green > BLACK * green and 0.5 < kept < 1.15 and -0.2 < reddened < 0.03


@compiled
def _explain(
    difference: Shorts,
    ground: Bytes,
    channels: int,
    left: int,
    top: int,
    changed: Bytes,
    lines: FloatRows,
    weights: FloatRows,
    tolerance: float,
    unit: float,
) -> tuple[Array, Array, Array]:
    """The mask of light, its depth, and the mask of green ground. A grey pixel is read as three equal channels."""
    light, depth = np.zeros(changed.shape, np.uint8), np.zeros(changed.shape, np.uint8)
    on_green, step = np.zeros(changed.shape, np.uint8), index(channels // 3)
    for y in range(len(changed)):
        marks, moved, lit = changed[y], difference[y], ground[top + y, left * channels :]
        for x in range(len(marks)):
            if not marks[x]:
                continue
            b = index(x * channels)
            g, r = b + step, b + step + step
            tone = index(len(lines) > 1 and _is_green(i64(lit[b]), i64(lit[g]), i64(lit[r])))
            ours = _opponent(weights, moved[b], moved[g], moved[r])
            line = _opponent(weights, lit[b] * lines[tone, 0], lit[g] * lines[tone, 1], lit[r] * lines[tone, 2])
            along = ours[0] * line[0] + ours[1] * line[1] + ours[2] * line[2]
            along /= line[0] * line[0] + line[1] * line[1] + line[2] * line[2] + f32(1)
            along = min(max(along, -f32(tone)), f32(1))  # on green, a patch of sun too
            first, second, third = ours[0] - along * line[0], ours[1] - along * line[1], ours[2] - along * line[2]
            allowed = f32(tolerance if along >= 0 else min(tolerance, SUNLIT))
            allowed *= min(max(lit[g] * f32(1 / DIM), f32(0.6)), f32(1))
            explained = first * first + second * second + third * third <= allowed * allowed
            if tone and not explained:
                blue, green, red = f32(lit[b]), f32(lit[g]), f32(lit[r])
                explained = _is_grass(
                    blue, green, red, blue + moved[b] * unit, green + moved[g] * unit, red + moved[r] * unit
                )
            light[y, x] = 255 * explained
            depth[y, x], on_green[y, x] = i32(max(along, f32(0)) * FULL_DEPTH), 255 * tone
    return light, depth, on_green


def _shifted(mask: Array, offset: complex) -> Array:
    matrix = np.array(((1, 0, round(offset.real)), (0, 1, round(offset.imag))), float)
    return np.asarray(cv2.warpAffine(mask, matrix, mask.shape[::-1], None, cv2.INTER_NEAREST))
