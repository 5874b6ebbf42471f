"""What the page is sent. A live run and a replay both describe themselves through these, from rows of the track."""

import secrets
from dataclasses import replace
from itertools import count, takewhile
from typing import Any

import cv2
import numpy as np

from flocktrack.ground.plane import Ground
from flocktrack.outputs.meanings import MEANINGS
from flocktrack.outputs.overlay import in_picture
from flocktrack.records.arrays import Array
from flocktrack.records.flags import Flag
from flocktrack.records.frame import Frame, halved
from flocktrack.records.results import Row
from flocktrack.settings.config import Arena, Config
from flocktrack.shape.model import ShapeModel

Message = dict[str, Any]
_FIGURES = ("flock", "robot", "robot2")
PLOTTED = (
    "time_s",
    *(f"{who}_{axis}" for who in _FIGURES for axis in "xy"),
    "flock_area",
    "flock_speed",
    "b1",
    "b2",
    "b3",
)
SHOWN = (*PLOTTED, "frame", "flock_heading", "animals", "groups", "robot_distance")
MAX_PLOTTED_ROWS = 2000
_BREAKS = {Flag.REFERENCE_SWITCHED, Flag.AFTER_GAP}


def setup(mode: str, name: str, ground: Ground, config: Config, interval: float) -> Message:
    """What stays the same for a whole run. `interval` is the usual time between frames."""
    rim = arena_rim(config.arena) if config.arena else None
    extent = _ground_in_view(ground) if rim is None else rim
    return {
        "id": secrets.token_hex(4),  # by which an open page notices that another run has taken over the port
        "mode": mode,
        "name": name,
        "size": ground.size,
        "unit": ground.unit,
        "y_up": ground.handedness == "right",
        "arena": rim,
        "ignored": [arena_rim(place) for place in config.ignore],
        "meanings": {str(flag): words for flag, words in MEANINGS.items()},
        "bounds": [extent.min(0), extent.max(0)],
        "interval": interval,
        "window": min(max(20, 100 * interval), MAX_PLOTTED_ROWS * interval),  # seconds across a plot
    }


def moment(row: Row, ground: Ground, config: Config, picture: bytes | None) -> Message:
    """One frame's picture with all that is drawn on it, so that the two cannot get out of step."""
    numbers = takewhile(lambda i: f"x{i}" in row, count(1))
    landmarks = np.array([(row[f"x{i}"], row[f"y{i}"]) for i in numbers], float).reshape(-1, 2)
    centre, *herders = (np.array([row.get(f"{who}_x"), row.get(f"{who}_y")], float) for who in _FIGURES)
    heading, area = np.array([row.get("flock_heading"), row.get("flock_area")], float)
    ahead = centre + 0.6 * np.sqrt(abs(area)) * np.array([np.cos(heading), np.sin(heading)])
    world, guides = np.vstack([centre, ahead, *herders, landmarks]), _guides(row, ground)
    seen = {name: in_picture(points, row, ground).round(2) for name, points in guides.items()}
    return {
        "values": {name: row.get(name) for name in SHOWN},
        "flags": row["flags"].lower().split(),
        "picture": picture,
        "in_picture": _figures(in_picture(world, row, ground).round(2)) | borders(config, ground, row) | seen,
        "on_ground": _figures(world) | guides,
    }


def borders(config: Config, ground: Ground, row: Row) -> Message:
    """The edges of the arena and of the ignored places, in the picture of this row."""

    def edge(place: Arena) -> Array:
        corners = arena_rim(place)  # a lens bends the sides, so each is drawn in pieces
        sides = np.linspace(corners, np.roll(corners, -1, 0), max(120 // len(corners), 1), endpoint=False, axis=1)
        return in_picture(sides.reshape(-1, 2), row, ground).round(1)

    return {"arena": edge(config.arena) if config.arena else None, "ignored": [*map(edge, config.ignore)]}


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


def _guides(row: Row, ground: Ground) -> dict[str, Array]:
    """Those that the row has of: the forecast's circle, and a short line along each herder's heading."""
    guides = {}
    if radius := row.get("forecast_radius"):
        guides["forecast"] = arena_rim(Arena(centre=(row["forecast_x"], row["forecast_y"]), radius=radius))[::4]
    for who in _FIGURES[1:]:
        if (heading := row.get(f"{who}_heading")) is not None:
            place = np.array([row[f"{who}_x"], row[f"{who}_y"]], float)
            step = np.hypot(*(ground.to_world(ground.to_image(place[None]) + np.array([10, 0]))[0] - place))
            guides[f"{who}_facing"] = np.array([place, place + step * np.array([np.cos(heading), np.sin(heading)])])
    return guides


def _figures(points: Array) -> Message:
    parts = {"centre": points[0], "ahead": points[1], "robot": points[2], "robot2": points[3], "landmarks": points[4:]}
    return {name: part if part.size and np.isfinite(part).all() else None for name, part in parts.items()}


def _ground_in_view(ground: Ground) -> Array:
    """Points that span the ground in the picture, without the far distance if the horizon is in it."""
    pixels = np.dstack(np.meshgrid(*(np.linspace(0, side - 1, 24) for side in ground.size))).reshape(-1, 2)
    below = ground.below_horizon(pixels)
    return np.percentile(ground.to_world(pixels[below]), [0, 100] if below.all() else [10, 90], axis=0)
