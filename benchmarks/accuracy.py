"""Accuracy against the simulator's truth. The tests gate on the same conditions and measures."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from flocktrack import Result, track
from flocktrack.simulation import Scene, simulate

SECONDS = 12.0
SEEDS = range(9400, 9408)
_CLOUDS = {"clouds": 0.4, "drift": -0.2, "exposure_steps": ((3, 1.3), (7, 0.7))}
_SUN = {"shadow_length": 0.9, "body_height": 0.25}
_REST = {"rest": (0, 8), "robot_still": ((0, 8),)}


def _contact(scene: Scene) -> dict[str, Any]:
    return {"robot": "through", "robot_tone": scene.coat_tone}


def _dog(scene: Scene) -> dict[str, Any]:
    tone = 2 * scene.ground_tone - scene.coat_tone
    return {"robot": "through", "robot_shape": "dog", "robot_size": 1.0, "robot_tone": tone}


# Each takes a random scene, and gives the fields that put it in that condition.
CONDITIONS: dict[str, Callable[[Scene], dict[str, Any]]] = {
    "plain": lambda _: {},
    "no robot, and a split": lambda _: {"robot": "none", "split": (2, 8)},
    "contact, robot as bright as the flock": _contact,
    "contact, small dog": _dog,
    "robot leaves and returns": lambda scene: {"robot_absent": ((3, 7),), "robot_tone": scene.coat_tone},
    "clouds, drift and exposure steps": lambda _: _CLOUDS,
    "shadows, light animals": lambda _: _SUN | {"coat_tone": 220},
    "shadows, dark animals and robot": lambda _: _SUN | {"coat_tone": 35, "robot_tone": 30},
    "rest": lambda _: _REST,
    "sway": lambda _: {"sway": 3},
    "mixed coats": lambda _: {"odd_share": 0.35, "robot_size": 2.0},
    "huddle": lambda _: {"spacing": 0.8, "animals": 20},
    "clouds with contact": lambda scene: _CLOUDS | _contact(scene),
    "shadows with rest": lambda _: _SUN | _REST | {"coat_tone": 220},
    "sway with clouds": lambda _: _CLOUDS | {"sway": 3},
}


def scene_in(condition: str, seed: int) -> Scene:
    return Scene.random(seed, duration=SECONDS, **CONDITIONS[condition](Scene.random(seed)))


class Score(NamedTuple):
    overlap: float  # mean intersection over union of the landmarks' polygon and the true region; 0 if no flock
    centre: float  # median error, in body lengths
    groups: float  # share of frames with the right number
    robot: float  # share of frames with it within half a body length, or rightly absent


def score(results: Sequence[Result], truth: Any) -> Score:
    """Frames in which a small change of the gap would change the flock are left out."""
    body = float(truth["body_length"])
    outlines, centres, counts, robots, whole, clear = (
        truth[key] for key in ("outline", "centre", "groups", "robot", "whole", "clear")
    )
    overlaps, errors, grouped, placed = [], [], [], []
    for result in results:
        k, flock, robot = result.index, result.flock, result.robot
        if whole[k]:
            overlaps.append(overlap(flock.landmarks, outlines[k]) if flock else 0)
            errors.append(np.hypot(*(centres[k] - (flock.x, flock.y))) / body if flock else np.inf)
        if clear[k]:
            grouped.append((flock.groups if flock else 0) == counts[k])
        placed.append(np.hypot(*(robots[k] - (robot.x, robot.y))) < body / 2 if robot else np.isnan(robots[k][0]))
    return Score(*map(float, (np.mean(overlaps), np.median(errors), np.mean(grouped), np.mean(placed))))


def overlap(first: np.ndarray, second: np.ndarray, side: int = 300) -> float:
    both = np.vstack([first, second])
    corner, zoom = both.min(0), (side - 2) / np.ptp(both, axis=0).max()
    layers = np.zeros((2, side, side), np.uint8)
    for layer, polygon in zip(layers, (first, second), strict=True):
        cv2.fillPoly(layer, [np.rint((polygon - corner) * zoom * 8).astype(np.int32)], 1, shift=3)
    return float(layers.min(0).sum() / layers.max(0).sum())


def score_video(scene: Scene, folder: Path) -> Score:
    simulate(scene, folder, overwrite=True)
    return score(track(folder / "video.mp4", folder / "config.yaml"), np.load(folder / "truth.npz"))


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    for condition in CONDITIONS:
        scores = np.array([score_video(scene_in(condition, seed), folder) for seed in SEEDS])
        mean, worst = Score(*scores.mean(0)), Score(*scores.min(0))
        yield (
            condition,
            f"overlap {mean.overlap:.3f} ({worst.overlap:.3f}); centre {mean.centre:.3f}; "
            f"groups {mean.groups:.1%} ({worst.groups:.0%}); robot {mean.robot:.1%} ({worst.robot:.0%})",
        )
