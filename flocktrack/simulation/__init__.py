"""Rendered flocks with known answers. Nothing here uses the tracker's geometry, so that it can be held against it."""

from flocktrack.simulation.conditions import CONDITIONS, with_conditions
from flocktrack.simulation.folder import simulate, write_settings
from flocktrack.simulation.footage import Footage
from flocktrack.simulation.scene import Scene
from flocktrack.simulation.truth import ground_truth

__all__ = ["CONDITIONS", "Footage", "Scene", "ground_truth", "simulate", "with_conditions", "write_settings"]
