"""Between what is pointed out in the picture and the settings on the ground, both ways.

A setting that the user has not touched stays as it is, unless the ground under it changes: then it is carried over by
way of the picture, so that it keeps its place and size in another unit or about another origin.
"""

from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from flocktrack.errors import FlocktrackError
from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import Array
from flocktrack.settings.calibration import Calibration, Mark, same_shape
from flocktrack.settings.checking import validate
from flocktrack.settings.config import Arena, Config, Point
from flocktrack.viewer.drawing import arena_through
from flocktrack.viewer.messages import arena_rim

KEYS = {
    "height": "body_height",
    "gap": "flock.gap",
    "arena": "arena",
    "ignore": "ignore",
    "herders": "robot.start",
    "still": "flock.still",
}
SAME_GROUND = 0.02  # of the marks' spread: calibrations that agree so well are one, refined
SAME_PIXEL = 3.0


class Area(msgspec.Struct):
    points: list[Point]
    round: bool


class Length(msgspec.Struct):
    """A length as it was typed, with the unit and the ground's length for a pixel at that time."""

    text: str
    unit: str
    scale: float


class Parts(msgspec.Struct):
    """The settings that can be pointed out or typed. Places are pixels. None is a part that is untouched."""

    height: Length | None = None
    gap: Length | None = None
    arena: Area | None = None
    ignore: list[Area] | None = None
    herders: list[Point] | None = None
    still: list[Point] | None = None

    def whole(self) -> Parts:
        """Without the lengths, and with no area that has too few points yet."""
        arena = self.arena and (self.arena if self.arena.points[2:] else Area([], self.arena.round))
        ignore = self.ignore and [area for area in self.ignore if area.points[2:]]
        return replace(self, height=None, gap=None, arena=arena, ignore=ignore)


class Plane:
    """A calibration, or none, for pictures of one size. The arena is on the floor, and the rest at body height."""

    def __init__(self, calibration: Calibration | None, size: tuple[int, int]) -> None:
        self.calibration, self.size, self.floor = calibration, size, Ground(calibration, size)
        self.marks = marks_for(calibration, size)
        self.pixels = np.array([mark.image for mark in self.marks] or np.array(size) * [[0.3, 0.7], [0.7, 0.9]])
        # Taken where the ground is sure to be, and at the same pixel for every calibration of one view.
        low = np.array(size) * (0.5, 0.7) + [[0, 0], [1, 0], [0, 1]]
        corners = self.floor.to_world(low)
        self.scale = float(np.sqrt(abs(np.linalg.det(corners[1:] - corners[0]))))

    def raised(self, height: float | None) -> Ground:
        return Ground(self.calibration, self.size, height) if height else self.floor

    def shares_world_with(self, other: Plane) -> bool:
        """Whether coordinates mean the same in both: the marks were only refined, or moved along with the camera."""
        if self.floor.unit != other.floor.unit:
            return False
        ours, theirs = self.floor.to_world(self.pixels), other.floor.to_world(self.pixels)
        if abs(ours - theirs).max() <= SAME_GROUND * np.ptp(ours, axis=0).max():
            return True
        stayed = np.linalg.norm(self.pixels[:, None] - other.pixels, axis=2).min(1) <= SAME_PIXEL
        return stayed.sum() < 3 <= len({mark.world for mark in self.marks} & {mark.world for mark in other.marks})

    def parts_of(self, config: Config) -> Parts:
        raised = self.raised(config.body_height if self.calibration else 0)
        height, gap = (
            Length(f"{value:g}" if value else "", self.floor.unit, self.scale)
            for value in (config.body_height, config.flock.gap)
        )
        arena = _area(config.arena, self.floor) if config.arena else Area([], True)
        ignore = [_area(place, raised) for place in config.ignore]
        spots = (_seen(np.reshape(places, (-1, 2)), raised) for places in (config.robot.starts, config.flock.still))
        return Parts(height, gap, arena, ignore, *spots)

    def setting(self, part: str, value: Any, height: float | None) -> Any:
        """What goes into the config for one of the `Parts`; None for nothing."""
        if part in ("height", "gap"):
            return self._length(value, part) if self.calibration or part == "gap" else None
        if part == "arena":
            return _place(value, self.floor, "The arena")
        ground = self.raised(height)
        if part == "ignore":
            return [*filter(None, (_place(area, ground, "An ignored place") for area in value))] or None
        places = _on_ground(ground, value, "A herder or an animal").round(4).tolist() if value else None
        return places[0] if places and part == "herders" and not places[1:] else places

    def _length(self, typed: Length, what: str) -> float | None:
        if not typed.text.strip():
            return None
        try:
            value = validate(typed.text, float, what)
        except FlocktrackError:
            value = -1
        if value < 0 or (what == "gap" and not value):
            raise FlocktrackError(f"Type the {what} as a number above 0, such as 1.5, or leave it empty.")
        ratio = self.scale / typed.scale if typed.scale > 0 else 1
        # Mending a mark changes the scale a little, but not what the user meant by a metre.
        converted = abs(np.log(ratio)) > (SAME_GROUND if typed.unit != self.floor.unit else np.log(2))
        return (float(f"{value * ratio:.3g}") if converted else value) or None


def marks_for(calibration: Calibration | None, size: tuple[int, int]) -> list[Mark]:
    """Its marks in a picture of this size; none if that has another shape."""
    if calibration is None or not same_shape(calibration.image_size, size):
        return []
    growth = np.divide(size, calibration.image_size)
    return [
        replace(mark, image=tuple(((np.add(mark.image, 0.5) * growth) - 0.5).round(2).tolist()))
        if tuple(calibration.image_size) != size
        else mark
        for mark in calibration.points
    ]


def changes_for(
    touched: Parts, stored: Config, earlier: Calibration | None, plane: Plane, is_locked: Callable[[str], bool]
) -> tuple[dict[str, Any], list[str]]:
    """The changes to the `stored` config, by key, and notes on what became of the settings that were not touched."""
    old = None
    if earlier or not stored.calibration:
        with suppress(FlocktrackError):  # it is faulty, or for another shape of picture
            old = Plane(earlier if stored.calibration else None, plane.size)
    moved = old is not None and not plane.shares_world_with(old)
    carried, changes, notes = old.parts_of(stored) if old else Parts(), dict[str, Any](), dict[bool, list[str]]()
    for part, key in KEYS.items():
        value, height = getattr(touched, part), changes.get("body_height", stored.body_height)
        if value is not None and is_locked(key):
            raise FlocktrackError(f"The config already sets `{key}`. Pass --overwrite to change it.")
        if value is None and attrgetter(key)(stored):
            lifted = part in ("ignore", "herders", "still") and (height or 0) != stored.body_height
            value = getattr(carried, part) if (moved or lifted) and not is_locked(key) else None
            if moved or (old is None and earlier):
                notes.setdefault(value is not None, []).append(key)
        if value is not None:
            changes[key] = plane.setting(part, value, height)
    if changes.get("robot.start") and stored.robot.present == "false":
        changes["robot.present"] = True
    unit = plane.floor.unit
    words = {
        True: f"converted to the new coordinates ({unit}).",
        False: f"now read in {unit}, unchanged." + " Pass --overwrite to have that converted from pixels." * moved,
    }
    return changes, [f"{', '.join(keys)}: {words[converted]}" for converted, keys in notes.items()]


def _area(place: Arena, ground: Ground) -> Area:
    rim = arena_rim(place)
    if place.polygon:
        if len(corners := _seen(rim, ground)) == len(rim):
            return Area(corners, False)
        return Area(_seen(np.linspace(rim, np.roll(rim, -1, 0), 8, False, axis=1).reshape(-1, 2), ground), False)
    points = _seen(rim, ground)
    in_view = [(x, y) for x, y in points if 0 <= x < ground.size[0] and 0 <= y < ground.size[1]]
    points = in_view if len(in_view) >= len(rim) / 4 else points
    return Area(points[:: max(-(-len(points) // 4), 1)], True)


def _seen(world: Array, ground: Ground) -> list[Point]:
    pixels = ground.to_image(world) if len(world) else world
    pixels = pixels[np.isfinite(pixels).all(1)]
    return [(x, y) for x, y in pixels[ground.below_horizon(pixels)].round(3).tolist()] if len(pixels) else []


def _place(area: Area, ground: Ground, what: str) -> Arena | None:
    if 0 < len(area.points) < 3:
        raise FlocktrackError(f"{what} needs three points or more. Add some, or remove it.")
    return arena_through(_on_ground(ground, area.points, what), area.round, what) if area.points else None


def _on_ground(ground: Ground, pixels: list[Point], what: str) -> Array:
    if not ground.below_horizon(np.array(pixels, float)).all():
        raise FlocktrackError(f"{what} is above the horizon. Move it onto the ground.")
    return ground.to_world(np.array(pixels))
