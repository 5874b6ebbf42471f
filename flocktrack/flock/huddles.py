"""Placing the animals that share an outline, by k-means on its area (Lloyd's algorithm)."""

import math

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Floats, Ints, Points, compiled, nearest, squared, subroutine
from flocktrack.records.polygons import Polygons

CELLS_PER_ANIMAL, MOST_CELLS = 40, 4000  # in the raster of a huddle
SETTLING = 6  # rounds for a huddle that has gained an animal from nowhere


def spread_out(outlines: Polygons, counts: Array, expected: Array, width: float) -> Array:
    """A place for each animal, outline by outline. Those in a huddle begin from the `expected` places that are in it,
    or within a quarter of an animal's `width`."""
    return _spread_out(outlines.points, outlines.starts, outlines.centres, outlines.areas, counts, expected, width / 4)


@subroutine
def _cells_in(ring: Array, side: float, most: int) -> Array:
    """Points of a square grid that are inside a polygon, or else one of its corners."""
    left = right = ring[0].real
    top = bottom = ring[0].imag
    for point in ring:
        left, right = min(left, point.real), max(right, point.real)
        top, bottom = min(top, point.imag), max(bottom, point.imag)
    crossings = np.zeros((int((bottom - top) / side) + 2, int((right - left) / side) + 2), np.uint8)
    for i in range(len(ring)):
        a, b = (ring[i - 1] - complex(left, top)) * (1 / side), (ring[i] - complex(left, top)) * (1 / side)
        for y in range(math.ceil(min(a.imag, b.imag)), math.ceil(max(a.imag, b.imag))):
            crossings[y, max(math.ceil(a.real + (b.real - a.real) * (y - a.imag) / (b.imag - a.imag)), 0)] ^= 1
    cells, count = np.empty(most, np.complex64), 0
    cells[0] = ring[0]
    for y in range(crossings.shape[0]):
        inside = 0
        for x in range(crossings.shape[1]):
            inside ^= crossings[y, x]
            if inside and count < most:
                cells[count], count = complex(left + x * side, top + y * side), count + 1
    return cells[: max(count, 1)]


@subroutine
def _settle(seeds: Array, cells: Array) -> None:
    """Move each seed to the middle of the cells that are nearest to it."""
    sums, owned = np.zeros(len(seeds), np.complex128), np.zeros(len(seeds))
    for cell in cells:
        owner = nearest(cell, seeds)[0]
        sums[owner], owned[owner] = sums[owner] + cell, owned[owner] + 1
    for i in range(len(seeds)):
        seeds[i] = sums[i] * (1 / owned[i]) if owned[i] else seeds[i]


@subroutine
def _add_seeds(seeds: Array, known: int, cells: Array) -> None:
    """Each after the `known` ones has come from nowhere, and begins as far from the others as it can."""
    apart, furthest = np.full(len(cells), math.inf), 0
    for seed in range(len(seeds)):
        seeds[seed] = seeds[seed] if seed < known else cells[furthest]
        furthest = 0
        for i in range(len(cells)):
            apart[i] = min(apart[i], squared(cells[i] - seeds[seed]))
            furthest = i if apart[i] > apart[furthest] else furthest


@compiled
def _spread_out(
    points: Points, starts: Ints, centres: Points, areas: Floats, counts: Ints, expected: Points, slack: float
) -> Array:
    total = first = 0
    for count in counts:
        total += count
    places, misses = np.empty(total, np.complex64), np.empty(len(expected))
    for body, count in enumerate(counts):
        seeds, first = places[first : first + count], first + count
        if count == 1:
            seeds[0] = centres[body]
        if count <= 1:
            continue
        wanted = min(count * CELLS_PER_ANIMAL, max(MOST_CELLS, 6 * count))
        side = math.sqrt(areas[body] / wanted)
        cells, reach, known = _cells_in(points[starts[body] : starts[body + 1]], side, 2 * wanted), 0.0, 0
        for cell in cells:
            reach = max(reach, squared(cell - centres[body]))
        for i, place in enumerate(expected):
            close = squared(place - centres[body]) <= (math.sqrt(reach) + slack) ** 2
            misses[i] = nearest(place, cells)[1] if close else math.inf
        for seed in range(count):
            best = -1
            for i in range(len(expected)):
                best = i if misses[i] < (misses[best] if best >= 0 else (slack + side / 2) ** 2) else best
            if best < 0:
                break
            seeds[seed], misses[best], known = expected[best], math.inf, known + 1
        if known < count:
            _add_seeds(seeds, known, cells)
        for _ in range(1 if known == count else SETTLING):
            _settle(seeds, cells)
    return places
