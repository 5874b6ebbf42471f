"""Rendered flocks with known answers. Nothing here uses the tracker's geometry, so that it can be held against it."""

from flocktrack.simulation.conditions import CONDITIONS, with_conditions
from flocktrack.simulation.folder import simulate, write_settings
from flocktrack.simulation.footage import Footage
from flocktrack.simulation.scene import Scene
from flocktrack.simulation.steering import Command, Simulator, herding_scene
from flocktrack.simulation.truth import ground_truth

__all__ = [
    "CONDITIONS",
    "Command",
    "Footage",
    "Scene",
    "Simulator",
    "ground_truth",
    "herding_scene",
    "simulate",
    "with_conditions",
    "write_settings",
]
