"""The flock's region: its bodies, closed by a disc.

Roll the disc round the outside of the bodies. The region's boundary runs through the points that the disc touches,
and follows the disc's own rim from each to the next. A coarse raster only finds where the disc goes; the boundary
comes from the exact points, so it is as fine as they are.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.flock.groups import Link
from flocktrack.records import Array, as_complex, as_pairs

CELLS_PER_RADIUS = 7
MAX_CELLS = 300
DEEP = 0.5  # half the angle of an arc, in radians


def boundary(points: Array, links: Sequence[Link], radius: float, neck: float, count: int) -> Array:
    """`count` evenly spaced points round the closing of `points`, with positive signed area.

    Where the closing would fall into pieces, it keeps a strip `neck` wide along each link.
    """
    touched = _roll_disc(points, radius)
    for retries in range(3, -1, -1):
        chords = np.concatenate((touched[1:], touched[:1])) - touched
        half_turns = np.arcsin(np.minimum(np.abs(chords) * (0.5 / radius), 1)) + 1e-9
        if (
            not retries
            or half_turns.max() < DEEP
            or (more := _with_missed(touched, chords, half_turns, points)) is None
        ):
            break
        touched = more
    ends = half_turns.cumsum()  # arc length, in diameters
    along = np.arange(count) * (ends[-1] / count)
    arc = ends.searchsorted(along)
    half_turn = half_turns[arc]
    turned = along - ends[arc] + half_turn
    ring = touched[arc] + chords[arc] * (np.sin(turned) / np.sin(half_turn)) * np.exp(1j * (half_turn - turned))
    if links:
        _stop_at_links(ring, touched[arc] + chords[arc] * (turned / half_turn), links, neck)
    return ring


def _roll_disc(points: Array, radius: float) -> Array:
    """The points that the disc touches, in order."""
    xs, ys = points.real, points.imag
    low = complex(xs.min(), ys.min())
    extent = complex(xs.max(), ys.max()) - low
    cell = max(radius / CELLS_PER_RADIUS, extent.real / MAX_CELLS, extent.imag / MAX_CELLS)
    reach = max(radius / cell, 2) + 0.5
    margin = int(reach) + 2
    spots = as_pairs((points - (low - margin * cell * (1 + 1j))) * (1 / cell))
    column, row = (spots + 0.5).astype(np.intp).T

    empty = np.ones((int(extent.imag / cell) + 2 * margin + 2, int(extent.real / cell) + 2 * margin + 2), np.uint8)
    empty[row, column] = 0
    blocked = (cv2.distanceTransform(empty, cv2.DIST_L2, 5) < reach).view(np.uint8)
    path = max(cv2.findContours(blocked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    if len(points) * len(path) > 100_000:  # in a big flock, first drop the points that the disc cannot get near
        depth = cv2.distanceTransform(cv2.fillPoly(blocked, [path], 1), cv2.DIST_L2, 3)
        outer = depth[row, column] < reach + 3
        points, spots = points[outer], spots[outer]

    centres = path[::-1, 0].astype(np.float32)
    nearness = centres @ spots.T
    nearness -= 0.5 * np.einsum("ij,ij->i", spots, spots)
    nearest = nearness.argmax(1)
    arrivals = np.concatenate(([True], nearest[1:] != nearest[:-1]))
    nearest, at = nearest[arrivals], as_complex(spots)[nearest[arrivals]]
    # Where the path turns in a notch, it can waver between two bodies. A step back has the disc on its left.
    back = ((as_complex(centres)[arrivals][1:] - at[1:]) * (at[1:] - at[:-1]).conj()).imag > reach
    if back.any():
        nearest = nearest[~(np.append(back, False) | np.append(False, back))]
    return points[nearest].astype(complex)


def _with_missed(touched: Array, chords: Array, half_turns: Array, points: Array) -> Array | None:
    """In a deep bay, the raster can miss a body that the disc runs into. Add those; None if there are none."""
    deep = (half_turns >= DEEP).nonzero()[0]
    to_centres = chords[deep] * (0.5 - 0.5j / np.tan(half_turns[deep]))
    inside = np.abs(points - (touched[deep] + to_centres)[:, None]) / np.abs(to_centres)[:, None]
    missed = inside.min(1) < 0.995
    return np.insert(touched, deep[missed] + 1, points[inside.argmin(1)[missed]]) if missed.any() else None


def _stop_at_links(ring: Array, feet: Array, links: Sequence[Link], neck: float) -> None:
    """Pull back each point of `ring` whose sag, from its foot on the chord, has gone through a link."""
    starts, ends = np.array([link[1:] for link in links]).T[:, :, None]
    spans = ends - starts + 1e-12
    foot, tip = (feet - starts) / spans, (ring - starts) / spans  # now each link runs from 0 to 1
    half_neck = 0.5 * neck / np.abs(spans)
    sag = tip.imag - foot.imag + 1e-30
    share, slack = -foot.imag / sag, half_neck / np.abs(sag)
    place = foot.real + np.clip(share, 0, 1) * (tip.real - foot.real)
    # A link counts a little past its ends, to meet the next one across the body between them.
    allowed = np.where((share > -slack) & (np.abs(place - 0.5) < 0.5 + 5 * half_neck), share - slack, 1).min(0)
    ring[:] = feet + (ring - feet) * np.clip(allowed, 0, 1)
