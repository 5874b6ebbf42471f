"""The loops behind `Light`. Gains are float32 grids with one value for each cell and channel, side by side in a row."""

import math

import numpy as np

from flocktrack.detection.pictures import opponent
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, FloatRows, compiled, f32, i32, i64, index, subroutine

DARKEST = 12  # below this grey level, ratios are noise
FOLLOWED = 0.08  # the most by which the light is taken to have changed since the last look
GENTLE = 0.7  # of the tolerance: a body's edge makes a larger step from cell to cell, and a cloud's a smaller
SEEPING = 8  # cells


@compiled
def ratios(seen: Bytes, ground: Bytes, haze: float) -> Array:
    ours, theirs, result, darkest = seen.ravel(), ground.ravel(), np.empty(seen.size, np.float32), f32(DARKEST)
    for i in range(len(result)):
        result[i] = max(f32(ours[i]) - f32(haze), darkest) / max(f32(theirs[i]), darkest)
    return result.reshape(seen.shape)


@compiled
def misfits(ratio: FloatRows, field: FloatRows, step: float, ground: Bytes, channels: int) -> Array:
    """Each cell's distance from the ground, if the gains are `step` times `field`."""
    shown, gains, levels, apart = ratio.ravel(), field.ravel(), ground.ravel(), np.empty(ratio.size, np.float32)
    for i in range(len(apart)):
        off = shown[i] / (gains[i] * f32(step)) - f32(1)
        apart[i] = off * max(f32(levels[i]), f32(DARKEST))
    result = np.empty(len(apart) // channels, np.float32)
    if channels == 1:
        for i in range(len(result)):
            result[i] = abs(apart[i])
        return result.reshape(len(ratio), -1)
    for i in range(len(result)):
        y, u, v = opponent(apart[3 * i], apart[3 * i + 1], apart[3 * i + 2])
        result[i] = np.sqrt(y * y + u * u + v * v)
    return result.reshape(len(ratio), -1)


@subroutine
def _range_beside(cells: Array, row: int, column: int) -> tuple[float, float]:
    """The least and the greatest of a cell and its neighbours."""
    least = most = cells[row, column]
    for y in range(max(row - 1, 0), min(row + 2, cells.shape[0])):
        for x in range(max(column - 1, 0), min(column + 2, cells.shape[1])):
            least, most = min(least, cells[y, x]), max(most, cells[y, x])
    return least, most


@subroutine
def _step_round(ratio: Array, channels: int, row: int, column: int) -> float:
    """The most by which a cell's ratio differs from a neighbour's, in any channel."""
    most = f32(0)
    for y in range(max(row - 1, 0), min(row + 2, len(ratio))):
        for x in range(max(column - 1, 0), min(column + 2, ratio.shape[1] // channels)):
            for channel in range(channels):
                most = max(most, abs(ratio[y, x * channels + channel] - ratio[row, column * channels + channel]))
    return most


@compiled
def shown_gains(
    ratio: FloatRows,
    field: FloatRows,
    step: float,
    unlike: FloatRows,
    tolerance: FloatRows,
    bright: Bytes,
    usual: float,
    weak: float,
) -> Array:
    """The `ratio` where the ground shows it, and `step` times the old `field` elsewhere.

    Where the light has outrun the field, `unlike` rises gently from cell to cell. Where the field still holds a shadow
    that has gone, the ratio is even. At a body both leap. `weak` is the tolerance of quiet ground.
    """
    (height, width), channels = unlike.shape, ratio.size // unlike.size
    turns, hidden, count = np.zeros(unlike.shape, np.float32), np.empty((unlike.size, 2), np.int64), 0
    for y in range(height):
        for x in range(width):
            if unlike[y, x] >= 3 * usual and unlike[y, x] >= min(
                tolerance[y, x], FOLLOWED * max(bright[y, x], DARKEST)
            ):
                turns[y, x], hidden[count, 0], hidden[count, 1], count = math.inf, y, x, count + 1
    for turn in range(1, SEEPING + 1):
        for cell in range(count):
            y, x = hidden[cell, 0], hidden[cell, 1]
            if turns[y, x] > turn and _range_beside(turns, y, x)[0] == turn - 1:
                least, most = _range_beside(unlike, y, x)
                rise = min(most - least, 2 * _step_round(ratio, channels, y, x) * max(bright[y, x], DARKEST))
                turns[y, x] = turn if rise < max(GENTLE * min(tolerance[y, x], 1.5 * weak), 5 * usual) else math.inf
    gains = ratio.copy()
    for cell in range(count):
        y, x = hidden[cell, 0], hidden[cell, 1]
        if turns[y, x] > SEEPING:
            for i in range(x * channels, (x + 1) * channels):
                gains[y, i] = field[y, i] * step
    return gains


@subroutine
def _between(pixel: int, cell: int, cells: int) -> tuple[int, int, float]:
    """The two cells whose middles a pixel lies between, and its share of the way."""
    place = min(max((pixel + 0.5) / cell - 0.5, 0), cells - 1)
    return int(place), min(int(place) + 1, cells - 1), f32(place - int(place))


@subroutine
def _across(cells: Array, channels: int, cell: int, left: int, top: int, right: int, bottom: int) -> tuple[Array, int]:
    """The rows of cells round a window, interpolated at its columns; and the number of the first."""
    first, last = _between(top, cell, len(cells))[0], _between(bottom - 1, cell, len(cells))[1]
    rows = np.empty((last + 1 - first, (right - left) * channels), np.float32)
    for x in range(right - left):
        before, after, share = _between(left + x, cell, cells.shape[1] // channels)
        for channel in range(channels):
            a, b = index(before * channels + channel), index(after * channels + channel)
            for y in range(len(rows)):
                row = index(first + y)
                rows[y, index(x * channels + channel)] = cells[row, a] + share * (cells[row, b] - cells[row, a])
    return rows, first


@compiled
def range_round(
    gains: FloatRows, channels: int, cell: int, left: int, top: int, right: int, bottom: int
) -> tuple[float, float]:
    """The least and the greatest in the cells round a window."""
    least, most = f32(math.inf), f32(0)
    for y in range(max(top // cell - 1, 0), min(bottom // cell + 2, len(gains))):
        for gain in gains[y, max(left // cell - 1, 0) * channels : (right // cell + 2) * channels]:
            least, most = min(least, gain), max(most, gain)
    return least, most


@compiled
def level(window: Bytes, gains: FloatRows, channels: int, cell: int, left: int, top: int, haze: float) -> Array:
    """A window without the haze, and divided by the gains."""
    result = np.empty(window.shape, np.uint8)
    rows, first = _across(gains, channels, cell, left, top, left + window.shape[1] // channels, top + len(window))
    for y in range(len(window)):
        before, after, share = _between(top + y, cell, len(gains))
        above, below, seen, out = rows[before - first], rows[after - first], window[y], result[y]
        for x in range(len(out)):
            lit = (f32(seen[x]) - f32(haze)) / (above[x] + share * (below[x] - above[x]))
            out[x] = i32(min(max(lit + f32(0.5), f32(0)), f32(255)))
    return result


@compiled
def enlarge(cells: FloatRows, cell: int, left: int, top: int, right: int, bottom: int) -> Array:
    """One value a cell, interpolated at a window's pixels."""
    result = np.empty((bottom - top, right - left), np.float32)
    rows, first = _across(cells, i64(1), cell, left, top, right, bottom)
    for y in range(len(result)):
        before, after, share = _between(top + y, cell, len(cells))
        above, below, out = rows[before - first], rows[after - first], result[y]
        for x in range(len(out)):
            out[x] = above[x] + share * (below[x] - above[x])
    return result


@compiled
def unevenness(gains: FloatRows, cell: int, left: int, top: int, right: int, bottom: int) -> tuple[Array, float]:
    """For the cells round a window, the range of the gains round each as a share of its own; and the greatest."""
    result, greatest = np.empty(gains.shape, np.float32), 0.0
    for y in range(max(top // cell - 1, 0), min(bottom // cell + 2, gains.shape[0])):
        for x in range(max(left // cell - 1, 0), min(right // cell + 2, gains.shape[1])):
            least, most = _range_beside(gains, y, x)
            result[y, x] = (most - least) / max(gains[y, x], 0.01)
            greatest = max(greatest, result[y, x])
    return result, greatest
