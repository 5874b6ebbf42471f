"""The right answers for a scene, worked out plainly from the animals' trunks, as seen from above, on a fine raster."""

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.simulation.motion import NOWHERE, Motion, move
from flocktrack.simulation.scene import Scene, during

OUTLINE_POINTS = 96
CELLS_PER_BODY = 28
DOUBT = 0.1  # a frame is clear if changing the gap by this share leaves the groups as they are
RECOVERY = 1.0  # seconds after a hidden frame that are not judged
_TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)


def ground_truth(scene: Scene, motion: Motion | None = None) -> dict[str, Array]:
    """Arrays with one row a frame, in metres, NaN where there is nothing.

    `time`; `animals` (n, 2); `robot` and `robot2` (2), of which the first keeps nearer the flock;
    the flock's `outline` (96, 2), `centre` and `area`; the number of `groups`;
    which animals are a `member` of the flock; whether the groups are `clear`; and whether the flock is also `whole`:
    plainly the largest group, and in one piece without links. `body_length` is a single number.
    A frame is `hidden` if it is frozen, dark or under the leaf, and `judged` unless it is that or in the second after.
    """
    motion = motion or move(scene)
    frames, body, gap = len(motion.robot), scene.body_length, scene.gap / scene.body_length
    outline, centre = np.full((frames, OUTLINE_POINTS, 2), np.nan), np.full((frames, 2), np.nan)
    area, groups = np.full(frames, np.nan), np.zeros(frames, int)
    member, clear, whole = np.zeros(motion.animals.shape, bool), np.zeros(frames, bool), np.zeros(frames, bool)
    trunk = (np.cos(_TURN) + 1j * scene.body_width * np.sin(_TURN)) / 2
    for k, (places, headings) in enumerate(zip(motion.animals / body, motion.headings, strict=True)):
        beyond_rim = abs(places) - scene.arena_radius / body
        inside = np.flatnonzero(beyond_rim < 0)
        clear[k] = not (abs(beyond_rim) < 0.5).any()
        if not len(inside):
            continue
        places, headings = places[inside], headings[inside]
        links = _shortest_links(_clearances(places, headings, scene.body_width))
        labels = np.zeros(len(places), int)
        for old, new, length in links:
            labels[new] = labels[old] if length <= gap else labels.max() + 1
        # Between groups of one size, the flock stays the one that it was.
        sizes = np.bincount(labels)
        chosen = labels == (sizes + 0.5 * (np.bincount(labels, member[k - 1, inside]) / sizes)).argmax()
        joins = [(places[old], places[new]) for old, new, length in links if length <= gap and chosen[new]]
        border, in_one_piece = _region(places[chosen, None] + headings[chosen, None] * trunk, joins, gap)
        moments = cv2.moments(_pairs(border * body))
        outline[k], area[k] = _pairs(_evenly(border) * body), moments["m00"]
        centre[k] = moments["m10"] / area[k], moments["m01"] / area[k]
        groups[k], member[k, inside] = len(sizes), chosen
        clear[k] &= all(abs(length / gap - 1) > DOUBT for _, _, length in links)
        whole[k] = clear[k] and in_one_piece and (sizes > 0.8 * sizes.max()).sum() == 1
    time, (robot, robot2) = scene.timestamps(), _herders(motion)
    hidden = np.array([during(moment, [scene.frozen, scene.leaf, scene.lights_out]) for moment in scene.moments()])
    return {
        "time": time,
        "animals": _pairs(motion.animals),
        "robot": _pairs(robot),
        "robot2": _pairs(robot2),
        "outline": outline.astype(np.float32),
        "centre": centre.astype(np.float32),
        "area": area.astype(np.float32),
        "groups": groups,
        "member": member,
        "clear": clear,
        "whole": whole,
        "hidden": hidden,
        "judged": time - np.maximum.accumulate(np.where(hidden, time, -np.inf)) > RECOVERY + 1e-9,
        "body_length": np.array(body),
    }


def _herders(motion: Motion) -> list[Array]:
    """The places of both, first the one that is on average nearer its nearest animal."""

    def distance(places: Array) -> float:
        nearest = abs(motion.animals - places[:, None]).min(1, initial=np.inf)
        return float(nearest[known].mean()) if (known := np.isfinite(nearest)).any() else np.inf

    second = motion.others["robot2"][0] if "robot2" in motion.others else np.full(len(motion.robot), NOWHERE)
    return sorted([motion.robot, second], key=distance)


def _clearances(places: Array, headings: Array, width: float) -> Array:
    """The distance between each two bodies, which is the width of the widest strip that fits between them."""
    between = places - places[:, None]
    widest = np.zeros(between.shape)
    for direction in np.exp(1j * (np.angle(between) + np.linspace(-0.3, 0.3, 7)[:, None, None])):
        first, second = direction / headings[:, None], direction / headings
        taken = (np.hypot(first.real, width * first.imag) + np.hypot(second.real, width * second.imag)) / 2
        widest = np.maximum(widest, (between / direction).real - taken)
    return widest


def _shortest_links(distances: Array) -> list[tuple[int, int, float]]:
    """Prim's spanning tree from body 0, as (body already reached, new body, distance)."""
    nearest, via, reached = distances[0].copy(), np.zeros(len(distances), int), np.arange(len(distances)) == 0
    links = []
    while not reached.all():
        new = int(np.where(reached, np.inf, nearest).argmin())
        links.append((int(via[new]), new, float(nearest[new])))
        reached[new] = True
        via[distances[new] < nearest] = new
        nearest = np.minimum(nearest, distances[new])
    return links


def _region(bodies: Array, joins: list[tuple[complex, complex]], gap: float) -> tuple[Array, bool]:
    """The border of the closing of `bodies`, anticlockwise, and whether it held together without the `joins`."""
    radius = gap * CELLS_PER_BODY
    corner = complex(bodies.real.min(), bodies.imag.min()) - (gap + 0.1) * (1 + 1j)
    cells = _pairs((bodies - corner) * CELLS_PER_BODY)
    width, height = (cells.max((0, 1)) + radius + 4).astype(int)
    free = np.ones((height, width), np.uint8)
    for polygon in (cells * 256).round().astype(np.int32):
        cv2.fillConvexPoly(free, polygon, 0, shift=8)
    grown = cv2.distanceTransform(free, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= radius
    closed = (cv2.distanceTransform(grown.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) > radius).view(np.uint8)
    pieces = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if len(pieces) > 1:
        lines = _pairs((np.array(joins).reshape(-1, 2) - corner) * CELLS_PER_BODY).round().astype(np.int32)
        cv2.polylines(closed, list(lines), False, 1, 2)
    # Drawing takes in the cells that an edge crosses, and this border runs through their centres: the two cancel.
    border = max(cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    border = border[::-1] if cv2.contourArea(border, oriented=True) < 0 else border
    return border.reshape(-1, 2) @ np.array([1, 1j]) / CELLS_PER_BODY + corner, len(pieces) == 1


def _evenly(border: Array) -> Array:
    ring = np.append(border, border[0])
    lengths = np.append(0, abs(np.diff(ring)).cumsum())
    return np.interp(np.linspace(0, lengths[-1], OUTLINE_POINTS, endpoint=False), lengths, ring)


def _pairs(points: Array) -> Array:
    return np.stack([points.real, points.imag], axis=-1, dtype=np.float32)
