"""The connected parts of a mask, as runs of pixels along its rows. Corners connect."""

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, IntRows, compiled, i64, index, subroutine

_ACROSS, _DOWN = (1, 1, 0, -1, -1, -1, 0, 1), (0, -1, -1, -1, 0, 1, 1, 1)  # to a pixel's neighbours, anticlockwise


@subroutine
def _root(runs: Array, run: int) -> int:
    while runs[run, 3] != run:
        runs[run, 3] = run = runs[runs[run, 3], 3]
    return run


@compiled
def flips(mask: Bytes) -> Array:
    """The flat places at which a mask turns on and off, in turn. They are few, so it is read eight bytes at a time."""
    flat = mask.ravel()
    marks, before, after = np.empty(len(flat) // 8 * 8 + 8, np.uint8), flat[:-1], flat[1:]
    words, inner = marks.view(np.uint64), marks[1:]
    words[-1] = 0
    marks[0], marks[len(flat)] = flat[0] > 0, flat[-1] > 0
    for i in range(len(after)):
        inner[i] = (after[i] > 0) != (before[i] > 0)
    busy, count = np.empty(len(words), np.int32), 0
    for i in range(len(words)):
        busy[index(count)], count = i, count + (words[i] > 0)
    places, total = np.empty(8 * count + 1, np.int32), 0
    for word in busy[:count]:
        for place in range(8 * word, 8 * word + 8):
            places[index(total)], total = place, total + marks[index(place)]
    return places[:total]


@compiled
def find_parts(mask: Bytes) -> tuple[Array, Array]:
    """The runs, as rows of y, first x, end x and part; and the parts, as rows of left, top, right, bottom, pixels and
    the x of their first pixel."""
    turns, width = flips(mask), mask.shape[1]
    runs, count, above, y = np.empty((len(turns) // 2 + len(mask), 4), np.int32), 0, 0, 0
    for pair in range(len(turns) // 2):
        on, off = i64(turns[2 * pair]), turns[2 * pair + 1]
        while on < off:  # it may go on in the next row
            while on >= (y + 1) * width:
                y += 1
            start, end = on - y * width, min(off - y * width, width)
            runs[count, 0], runs[count, 1], runs[count, 2], runs[count, 3] = y, start, end, count
            while runs[above, 0] < y - 1 or (runs[above, 0] < y and runs[above, 2] < start):
                above += 1
            other = above
            while runs[other, 0] < y and runs[other, 1] <= end:
                ours, theirs = _root(runs, count), _root(runs, other)
                runs[max(ours, theirs), 3], other = min(ours, theirs), other + 1
            on, count = y * width + end, count + 1

    parts, found = np.zeros((count, 6), np.int32), 0
    for run in range(count):  # each points at an earlier run of its part, or at itself
        y, start, end, earlier = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        runs[run, 3] = part = found if earlier == run else runs[earlier, 3]
        if earlier == run:
            parts[part, 0], parts[part, 1], parts[part, 5], found = start, y, start, found + 1
        parts[part, 0], parts[part, 2], parts[part, 3] = min(parts[part, 0], start), max(parts[part, 2], end), y + 1
        parts[part, 4] += end - start
    return runs[:count], parts[:found]


@compiled
def trace(mask: Bytes, parts: IntRows, left: int, top: int) -> tuple[Array, Array, Array]:
    """The parts' outer contours by Moore's method: (n, 2) pixels from `left` and `top`, where each contour starts among
    them, and how many pixels each encloses."""
    (height, width), most = mask.shape, 0
    for part in range(len(parts)):
        most += 4 * parts[part, 4]
    points, count = np.empty((most, 2), np.int32), 0
    starts, enclosed = np.zeros(len(parts) + 1, np.int64), np.zeros(len(parts))
    for part in range(len(parts)):
        x, y, way, first_way, twice = i64(parts[part, 5]), i64(parts[part, 1]), 7, -1, 0
        while True:
            for turn in range(6, 14):
                onwards = (way + turn) & 7
                to_x, to_y = x + _ACROSS[onwards], y + _DOWN[onwards]
                if 0 <= to_x < width and 0 <= to_y < height and mask[to_y, to_x]:
                    break
            if onwards == first_way and x == parts[part, 5] and y == parts[part, 1]:
                break
            points[count, 0], points[count, 1], count = x + left, y + top, count + 1
            if parts[part, 4] == 1:
                break
            first_way, twice = onwards if first_way < 0 else first_way, twice + x * to_y - y * to_x
            x, y, way = to_x, to_y, onwards
        starts[part + 1], enclosed[part] = count, (abs(twice) + count - starts[part]) / 2 + 1  # Pick's theorem
    return points[:count].copy(), starts, enclosed
