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
def find_parts(mask: Bytes) -> tuple[Array, Array]:
    """The runs, as rows of y, first x, end x and part; and the parts, as rows of left, top, right, bottom, pixels and
    the x of their first pixel."""
    (height, width), flat, most = mask.shape, mask.ravel(), len(mask)
    before, after = flat[:-1], flat[1:]
    for i in range(len(after)):
        most += after[i] > before[i]
    runs, count, above = np.empty((most, 4), np.int32), 0, 0
    for y in range(height):
        row, x, first = mask[y], 0, count
        words = row[: width & ~7].view(np.uint64)
        while x < width:
            while x < width and not row[index(x)]:
                x += 1
                while not x & 7 and x >> 3 < len(words) and not words[index(x >> 3)]:  # eight at a time
                    x += 8
            start = x
            while x < width and row[index(x)]:
                x += 1
            if x > start:
                runs[count, 0], runs[count, 1], runs[count, 2], runs[count, 3] = y, start, x, count
                while above < first and runs[above, 2] < start:
                    above += 1
                for other in range(above, first):
                    if runs[other, 1] > x:
                        break
                    ours, theirs = _root(runs, count), _root(runs, other)
                    runs[max(ours, theirs), 3] = min(ours, theirs)
                count += 1
        above = first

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
