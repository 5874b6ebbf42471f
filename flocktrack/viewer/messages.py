"""What the page is sent. A live run and a replay both describe themselves through these, from rows of the track."""

import secrets
from dataclasses import replace
from itertools import count, takewhile
from typing import Any

import cv2
import numpy as np

from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import Array
from flocktrack.records.flags import Flag
from flocktrack.records.frame import Frame, halved
from flocktrack.records.results import Row
from flocktrack.settings.config import Arena
from flocktrack.shape.model import ShapeModel

Message = dict[str, Any]
PLOTTED = ("time_s", "flock_x", "flock_y", "robot_x", "robot_y", "flock_area", "flock_speed", "b1", "b2", "b3")
SHOWN = (*PLOTTED, "frame", "flock_heading", "groups", "robot_distance")
MAX_PLOTTED_ROWS = 2000
_BREAKS = {Flag.REFERENCE_SWITCHED, Flag.AFTER_GAP}


def setup(mode: str, name: str, ground: Ground, arena: Arena | None, interval: float) -> Message:
    """What stays the same for a whole run. `interval` is the usual time between frames."""
    rim = arena_rim(arena) if arena else None
    extent = _ground_in_view(ground) if rim is None else rim
    return {
        "id": secrets.token_hex(4),  # by which an open page notices that another run has taken over the port
        "mode": mode,
        "name": name,
        "size": ground.size,
        "unit": ground.unit,
        "y_up": ground.handedness == "right",
        "arena": rim,
        "bounds": [extent.min(0), extent.max(0)],
        "interval": interval,
        "window": min(max(20, 100 * interval), MAX_PLOTTED_ROWS * interval),  # seconds across a plot
    }


def moment(row: Row, ground: Ground, picture: bytes | None) -> Message:
    """One frame's picture with all that is drawn on it, so that the two cannot get out of step."""
    numbers = takewhile(lambda i: f"x{i}" in row, count(1))
    landmarks = np.array([(row[f"x{i}"], row[f"y{i}"]) for i in numbers], float).reshape(-1, 2)
    centre, robot, sway = (np.array([row.get(f"{p}_x"), row.get(f"{p}_y")], float) for p in ("flock", "robot", "sway"))
    heading, area = np.array([row.get("flock_heading"), row.get("flock_area")], float)
    ahead = centre + 0.6 * np.sqrt(abs(area)) * np.array([np.cos(heading), np.sin(heading)])
    world = np.vstack([centre, ahead, robot, landmarks])
    return {
        "values": {name: row.get(name) for name in SHOWN},
        "flags": row["flags"].split(),
        "picture": picture,
        "in_picture": _figures((ground.to_image(world) + np.nan_to_num(sway)).round(2)),
        "on_ground": _figures(world),
    }


def modes(model: ShapeModel | None) -> Message:
    """What each plotted b means, if the model says."""
    meanings = enumerate(model.meanings[:3] if model else (), 1)
    return {f"b{i}": {"name": each.name, "words": f"{each.description} {each.symmetry}"} for i, each in meanings}


def plot_point(row: Row) -> Message:
    return {name: row.get(name) for name in PLOTTED} | {"breaks": sorted(_BREAKS.intersection(row["flags"].split()))}


def jpeg(frame: Frame, width: float, quality: int = 80) -> bytes:
    """The picture from black to white, halved for as long as it stays `width` pixels wide."""
    while frame.grey.shape[1] >= 2 * max(width, 160) and frame.grey.shape[0] > 1:
        chroma = frame.chroma and (halved(frame.chroma[0]), halved(frame.chroma[1]))
        frame = replace(frame, grey=halved(frame.grey), chroma=chroma)
    return cv2.imencode(".jpg", frame.bgr(), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def arena_rim(arena: Arena) -> Array:
    if arena.polygon:
        return np.array(arena.polygon)
    turn = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    return np.array(arena.centre) + np.array(arena.radius) * np.c_[np.cos(turn), np.sin(turn)]


def _figures(points: Array) -> Message:
    parts = {"centre": points[0], "ahead": points[1], "robot": points[2], "landmarks": points[3:]}
    return {name: part if part.size and np.isfinite(part).all() else None for name, part in parts.items()}


def _ground_in_view(ground: Ground) -> Array:
    """Points that span the ground in the picture, without the far distance if the horizon is in it."""
    pixels = np.dstack(np.meshgrid(*(np.linspace(0, side - 1, 24) for side in ground.size))).reshape(-1, 2)
    below = ground.below_horizon(pixels)
    return np.percentile(ground.to_world(pixels[below]), [0, 100] if below.all() else [10, 90], axis=0)
