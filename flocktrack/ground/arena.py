"""The arena, as the camera sees it."""

from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import Array, as_complex, as_pairs
from flocktrack.records.view import View
from flocktrack.settings.config import Arena, Config, Point

CELL = 4  # pixels


def view_of(ground: Ground, config: Config) -> View:
    """Which pixels show the arena, and how much ground each covers. Every cell is taken to the ground and tested
    there, which also works where the arena runs out of the picture or behind the camera."""
    width, height = ground.size
    axes = (np.arange(0, side + CELL, CELL, dtype=np.float32) for side in (width, height))
    pixels = np.dstack(np.meshgrid(*axes))
    flat = pixels.reshape(-1, 2)
    local = ground.to_local(flat).reshape(pixels.shape)
    across, down = local[:-1, 1:] - local[:-1, :-1], local[1:, :-1] - local[:-1, :-1]
    pixel_area = np.abs(across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]) / CELL**2
    inside = ground.below_horizon(flat).reshape(pixels.shape[:2])[:-1, :-1]
    middles = local[:-1, :-1] + (across + down) / 2
    if config.arena:
        inside = inside & _within(config.arena, ground.origin, middles, "arena")
    if not inside.any():
        raise FlocktrackError(
            f"`arena` lies outside the picture, or is tiny. Give it in world coordinates ({ground.unit})."
        )
    for place in config.ignore:
        inside = inside & ~_within(place, ground.origin, middles, "ignore")
    if not inside.any():
        raise FlocktrackError("`ignore` covers the whole arena. Make its places smaller.")
    mask = cv2.resize(inside.astype(np.uint8) * 255, None, fx=CELL, fy=CELL, interpolation=cv2.INTER_NEAREST)
    herders, still = (_pixels_of(places, ground) for places in (config.robot.starts, config.flock.still))
    return View(mask[:height, :width], pixel_area * inside, CELL, ground.calibrated, herders=herders, still=still)


def _pixels_of(places: Sequence[Point], ground: Ground) -> tuple[complex, ...]:
    return tuple(complex(x, y) for x, y in ground.to_image(np.array(places)) if np.isfinite(x)) if places else ()


def depth_in(config: Config, points: Array) -> Array:
    """How far each complex world point is inside the arena and clear of the ignored places; negative if not."""
    depths = _depth(config.arena, points) if config.arena else np.full(len(points), np.inf)
    for place in config.ignore:
        depths = np.minimum(depths, -_depth(place, points))
    return depths


def _depth(arena: Arena, points: Array) -> Array:
    if arena.centre and arena.radius:
        return np.asarray(arena.radius - np.abs(points - complex(*arena.centre)))
    return signed_distances(as_complex(np.array(arena.polygon, float)), points)


def signed_distances(corners: Array, points: Array) -> Array:
    """From each complex point to the edge of the polygon with these complex corners; positive inside."""
    ring = as_pairs(corners - corners[0]).astype(np.float32)  # which OpenCV needs, and a survey grid would overtax
    return np.array([cv2.pointPolygonTest(ring, (at.real, at.imag), True) for at in (points - corners[0]).tolist()])


def _within(arena: Arena, origin: Array, points: Array, key: str) -> Array:
    x, y = points[..., 0], points[..., 1]
    if arena.centre and arena.radius:
        centre_x, centre_y = (arena.centre - origin).tolist()
        return (x - centre_x) ** 2 + (y - centre_y) ** 2 <= arena.radius**2
    corners = (np.array(arena.polygon) - origin).tolist()
    _refuse_crossing(np.array([complex(*corner) for corner in corners]), key)
    inside = np.zeros(x.shape, bool)
    for (x0, y0), (x1, y1) in zip(corners, corners[1:] + corners[:1], strict=True):
        if y0 != y1:  # a ray towards +x crosses an odd number of sides
            inside ^= ((y < y0) != (y < y1)) & (x < x0 + (y - y0) * ((x1 - x0) / (y1 - y0)))
    return inside


def _refuse_crossing(corners: Array, key: str) -> None:
    sides = np.roll(corners, -1) - corners
    ends_of_others = [
        ((ends - corners[:, None]) * sides.conj()[:, None]).imag for ends in (corners, np.roll(corners, -1))
    ]
    straddles = ends_of_others[0] * ends_of_others[1] < -1e-9 * np.abs(sides).max() ** 4
    if (straddles & straddles.T).any():
        raise FlocktrackError(f"The sides of `{key}.polygon` cross. List its corners in order round the edge.")
