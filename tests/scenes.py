"""Simulated scenes, tracked in memory."""

from flocktrack import Tracker, load_config
from flocktrack.simulation import Footage, Scene, ground_truth, write_settings


def small(**fields):
    return Scene(**{"size": (480, 360), "arena_radius": 4.5, "fps": 15, "duration": 8, "animals": 7} | fields)


def run(scene, folder, *overrides, live=False, frames=None):
    """The results, the truth and the tracker. `frames` may alter the footage."""
    footage = Footage(scene, live=live)
    tracker = Tracker(load_config(write_settings(scene, folder), overrides))
    results = [tracker.update(frame) for frame in (frames(footage) if frames else footage)]
    return results, ground_truth(scene, footage.motion), tracker
