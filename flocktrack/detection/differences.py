"""How unlike the ground each pixel is."""

import numpy as np

from flocktrack.detection.pictures import channels_of, opponent, rows_of
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, Shorts, compiled, f32, i16, i32

SIXTEENTHS = 16  # differences are whole numbers of these parts of a grey level


def difference_of(seen: Array, ground: Array, left: int = 0, top: int = 0, blur: bool = True) -> Array:
    """A window less the ground from `left` and `top` on, in sixteenths and with its channels side by side.

    `blur` evens out the sensor's noise, and with it the finest patches of a coat.
    """
    return _subtract(rows_of(seen), rows_of(ground), channels_of(seen), left, top, blur)


def contrast_of(difference: Array, channels: int, per_level: float = 1.0) -> Array:
    """The size of a difference in brightness and colour together: as bytes, with so many to a grey level."""
    return _norm(difference, channels, per_level / SIXTEENTHS)


def distance(first: Array, second: Array, per_level: float = 1.0) -> Array:
    """How unlike two pictures are at each pixel, as `contrast_of` gives it."""
    difference = difference_of(np.ascontiguousarray(first), np.ascontiguousarray(second), blur=False)
    return contrast_of(difference, channels_of(first), per_level)


@compiled
def _subtract(seen: Bytes, ground: Bytes, channels: int, left: int, top: int, blur: bool) -> Array:
    height, width = seen.shape
    raw, result = np.empty((height, width), np.int16), np.empty((height, width), np.int16)
    for y in range(height):
        row, ours, theirs = raw[y], seen[y], ground[top + y, left * channels :]
        for x in range(width):
            row[x] = (i16(ours[x]) - i16(theirs[x])) * i16(1 if blur else SIXTEENTHS)
    if not blur:
        return raw
    sums = np.empty(width + 2 * channels, np.int16)
    middle, after = sums[channels:], sums[2 * channels :]
    for y in range(height):
        above, row, below, out = raw[max(y - 1, 0)], raw[y], raw[min(y + 1, height - 1)], result[y]
        for x in range(width):
            middle[x] = above[x] + 2 * row[x] + below[x]
        for x in range(channels):
            sums[x], middle[width + x] = middle[x], middle[width - channels + x]
        for x in range(width):
            out[x] = sums[x] + 2 * middle[x] + after[x]
    return result


@compiled
def _norm(difference: Shorts, channels: int, gain: float) -> Array:
    flat, size = difference.ravel(), f32(gain)
    result = np.empty(len(flat) // channels, np.uint8)
    if channels == 1:
        for i in range(len(result)):
            result[i] = i32(min(abs(f32(flat[i])) * size + f32(0.5), f32(255)))
        return result.reshape(len(difference), -1)
    for i in range(len(result)):
        y, u, v = opponent(f32(flat[3 * i]), f32(flat[3 * i + 1]), f32(flat[3 * i + 2]))
        result[i] = i32(min(np.sqrt(y * y + u * u + v * v) * size + f32(0.5), f32(255)))
    return result.reshape(len(difference), -1)
