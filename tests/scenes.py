"""Simulated scenes, tracked in memory."""

from collections import UserDict
from functools import cache, cached_property, lru_cache

from flocktrack import Tracker, load_config
from flocktrack.simulation import Footage, Scene, ground_truth, write_settings


def small(**fields):
    return Scene(**{"size": (480, 360), "arena_radius": 4.5, "fps": 15, "duration": 8, "animals": 7} | fields)


class _Truth(UserDict):
    """Worked out when it is first read, which takes as long as the tracking."""

    def __init__(self, scene, motion):
        self._of = scene, motion

    @cached_property
    def data(self):
        return ground_truth(*self._of)


@lru_cache(maxsize=4)  # a test's cases often share their scene
def _filmed(scene, live):
    footage = Footage(scene, live=live)
    footage.frame = cache(footage.frame)
    return footage, _Truth(scene, footage.motion)


def run(scene, folder, *overrides, live=False, frames=None):
    """The results, the truth and the tracker. `frames` may alter the footage."""
    footage, truth = _filmed(scene, live)
    tracker = Tracker(load_config(write_settings(scene, folder), overrides))
    results = [tracker.update(frame) for frame in (frames(footage) if frames else footage)]
    return results, truth, tracker
