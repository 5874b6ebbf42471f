"""Named conditions that make a scene harder. Any of them can be combined."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from flocktrack.errors import FlocktrackError
from flocktrack.simulation.scene import Interval, Scene

LONGEST_FAILURE = 2.5  # seconds for which the view fails


def _part(scene: Scene, start: float, end: float) -> Interval:
    return start * scene.duration, end * scene.duration


def _failure(scene: Scene, start: float) -> Interval:
    return start * scene.duration, start * scene.duration + min(0.12 * scene.duration, LONGEST_FAILURE)


# The fields that each one changes in a scene.
CONDITIONS: dict[str, Callable[[Scene], dict[str, Any]]] = {
    # The animals
    "split": lambda scene: {"split": _part(scene, 0.2, 0.6)},
    "rest": lambda scene: {"rest": _part(scene, 0, 0.7)},
    "late": lambda scene: {"arrival": 0.3 * scene.duration},
    "wary": lambda _: {"wariness": 1.0},
    "patched": lambda _: {"coat": "patched", "coat_colour": None},
    "mixed": lambda _: {"coat": "mixed"},
    "dark-faces": lambda _: {"coat": "dark-faced", "coat_colour": None},
    "black-sheep": lambda _: {"black_animals": 1, "coat": "plain", "coat_colour": None},
    # Herders and others
    "no-robot": lambda _: {"robot": "none"},
    "dog": lambda _: {"robot_shape": "dog", "marker": None},
    "marker": lambda _: {"marker": 0, "robot_shape": "round"},
    "contact": lambda _: {"robot": "through"},
    "parked": lambda scene: {"robot_still": (_part(scene, 0, 0.7),)},
    "shepherd": lambda _: {"second_herder": "person"},
    "second-robot": lambda _: {"second_herder": "round"},
    "walker": lambda _: {"walker": True},
    "visitor": lambda scene: {"visit": _part(scene, 0.1, 0.8)},
    "reflection": lambda _: {"wall": True},
    # Ground and weather
    "yard": lambda _: {"mud": 0.12, "concrete": 0.35},
    "weeds": lambda _: {"weeds": 0.06},
    "rain": lambda _: {"rain": 40},
    "snow": lambda _: {"snow": 70},
    "glints": lambda _: {"glints": 15},
    # Light
    "overcast": lambda _: {"sun": 0.0},
    "clouds": lambda scene: {"clouds": 0.4, "drift": -0.15, "exposure_steps": ((0.5 * scene.duration, 1.15),)},
    "shadows": lambda scene: (
        {"sun": 1.0, "sun_elevation": 24.0} if scene.upright else {"shadow_length": 0.8, "body_height": 0.25}
    ),
    "creep": lambda scene: {"sun": 1.0, "creep": _part(scene, 0, 1)},
    "late-sun": lambda scene: {"sun": 1.0, "sun_out": 0.65 * scene.duration},
    "dusk": lambda scene: {"dusk": _part(scene, 0.1, 0.7)},
    "infrared": lambda scene: {"infrared": 0.7 * scene.duration},
    "bands": lambda _: {"bands": 0.12},
    # The camera
    "monochrome": lambda _: {"monochrome": True},
    "sway": lambda _: {"sway": 3},
    "knock": lambda scene: {"knock": (0.6 * scene.duration, 40, -25)},
    "drone": lambda scene: {"hover": 0.04, "distortion": 0.0, "zoom": min(scene.zoom, 0.85)},
    "cut": lambda scene: {"cut": (0.5 * scene.duration, 0.5 * scene.duration + 5)},
    "padded": lambda scene: {"repeats": max(2, round(scene.fps / 5))},
    "frozen": lambda scene: {"frozen": _failure(scene, 0.25)},
    "leaf": lambda scene: {"leaf": _failure(scene, 0.5)},
    "lights-out": lambda scene: {"lights_out": _failure(scene, 0.75)},
}


def with_conditions(scene: Scene, *names: str) -> Scene:
    """`scene` under these `CONDITIONS`. Where two set the same field, the later one holds."""
    for name in names:
        if name not in CONDITIONS:
            raise FlocktrackError(f"scene: there is no condition `{name}`. Choose from {', '.join(CONDITIONS)}.")
        scene = replace(scene, **CONDITIONS[name](scene))
    return scene
