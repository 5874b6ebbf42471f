"""The flock's region: its bodies, closed by a disc.

Roll the disc round the outside of the bodies. The region's boundary runs through the points that the disc touches,
and follows the disc's own rim from each to the next. A coarse raster only finds where the disc goes; the boundary
comes from the exact points, so it is as fine as they are.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.flock.groups import Link
from flocktrack.records.arrays import Array, as_complex, as_pairs

CELLS_PER_RADIUS = 9
MAX_CELLS = 300
DEEP = 0.5  # half the angle of an arc, in radians


def boundary(points: Array, links: Sequence[Link], radius: float, neck: float, count: int) -> Array:
    """`count` evenly spaced points round the closing of `points`, with positive signed area.

    Where the closing would fall into pieces, it keeps a strip `neck` wide along each link.
    """
    touched = _roll_disc(points, radius)
    chords, half_turns = _arcs(touched, radius)
    for _ in range(3):
        if half_turns.max() < DEEP or len(more := _with_missed(touched, chords, half_turns, points)) == len(touched):
            break
        touched, (chords, half_turns) = more, _arcs(more, radius)
    ends = half_turns.cumsum()  # arc length, in diameters
    along = np.arange(0.5, count, dtype=np.float32) * (ends[-1] / count)
    arc = ends.searchsorted(along)
    start, chord, half_turn = touched[arc], chords[arc], half_turns[arc]
    left = ends[arc] - along
    turned = half_turn - left
    ring = start + chord * (np.sin(turned) / np.sin(half_turn)) * (np.cos(left) + 1j * np.sin(left))
    if links:
        _stop_at_links(ring, start + chord * (turned / half_turn), links, neck)
    return ring


def _arcs(touched: Array, radius: float) -> tuple[Array, Array]:
    """The chord from each point to the next, and half the angle of the disc's rim over it."""
    chords = np.concatenate((touched[1:], touched[:1])) - touched
    return chords, np.arcsin(np.minimum(np.abs(chords) * (0.5 / radius), 1)) + 1e-6


def _roll_disc(points: Array, radius: float) -> Array:
    """The points that the disc touches, in order."""
    reach = CELLS_PER_RADIUS + 0.5
    spots = (points - points[0]) * (CELLS_PER_RADIUS / radius)
    left, top, width, height = cv2.boundingRect(as_pairs(spots))
    if (shrink := MAX_CELLS / max(width, height)) < 1:  # the gap is tiny beside the flock
        spots, reach = spots * shrink, max(CELLS_PER_RADIUS * shrink, 2) + 0.5
        left, top, width, height = cv2.boundingRect(as_pairs(spots))
    margin = int(reach) + 2
    spots += complex(margin - left + 0.5, margin - top + 0.5)  # so that truncating rounds
    column, row = as_pairs(spots).astype(np.intp).T

    empty = np.ones((height + 2 * margin, width + 2 * margin), np.uint8)
    empty[row, column] = 0
    blocked = (cv2.distanceTransform(empty, cv2.DIST_L2, 5) < reach).view(np.uint8)
    path = max(cv2.findContours(blocked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    if len(points) * len(path) > 100_000:  # in a big flock, first drop the points that the disc cannot get near
        depth = cv2.distanceTransform(cv2.fillPoly(blocked, [path], 1), cv2.DIST_L2, 3)
        outer = depth[row, column] < reach + 3
        points, spots = points[outer], spots[outer]

    centres = as_complex(path[::-1, 0].astype(np.float32)) + (0.5 + 0.5j)
    nearest = nearest_of(centres, spots)
    # Where the path turns in a notch, it can waver between two bodies. A step back has the disc on its left.
    at = spots[nearest]
    back = ((centres[1:] - at[1:]) * (at[1:] - at[:-1]).conj()).imag > reach
    if back.any():
        runs = np.append(0, nearest[1:] != nearest[:-1]).cumsum()
        nearest = nearest[~np.isin(runs, [runs[:-1][back], runs[1:][back]])]
    return points[nearest]


def nearest_of(these: Array, those: Array) -> Array:
    """For each of these points, which of those is nearest: the one with the greatest a . b - b . b / 2."""
    first, second = np.ones((len(these), 3), np.float32), np.empty((3, len(those)), np.float32)
    first[:, :2], second[:2], second[2] = as_pairs(these), as_pairs(those).T, np.abs(those) ** 2 * -0.5
    return first.dot(second).argmax(1)


def _with_missed(touched: Array, chords: Array, half_turns: Array, points: Array) -> Array:
    """In a deep bay, the raster can miss a body that the disc runs into."""
    deep = (half_turns >= DEEP).nonzero()[0]
    to_centres = chords[deep] * (0.5 - 0.5j / np.tan(half_turns[deep]))
    apart = np.abs(points - (touched[deep] + to_centres)[:, None])
    missed = apart.min(1) < 0.995 * np.abs(to_centres)
    return np.insert(touched, deep[missed] + 1, points[apart.argmin(1)[missed]]) if missed.any() else touched


def _stop_at_links(ring: Array, feet: Array, links: Sequence[Link], neck: float) -> None:
    """Pull back each point of `ring` whose sag, from its foot on the chord, has gone through a link."""
    starts, ends = np.array([link[1:] for link in links], np.complex64).T[:, :, None]
    spans = ends - starts + 1e-9 * neck
    foot, tip = (feet - starts) / spans, (ring - starts) / spans  # now each link runs from 0 to 1
    half_neck = 0.5 * neck / np.abs(spans)
    sag = tip.imag - foot.imag + 1e-20
    share, slack = -foot.imag / sag, half_neck / np.abs(sag)
    place = foot.real + np.minimum(np.maximum(share, 0), 1) * (tip.real - foot.real)
    # A link counts a little past its ends, to meet the next one across the body between them.
    allowed = np.where((share > -slack) & (np.abs(place - 0.5) < 0.5 + 5 * half_neck), share - slack, 1).min(0)
    ring[:] = feet + (ring - feet) * np.minimum(np.maximum(allowed, 0), 1)
