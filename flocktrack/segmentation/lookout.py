"""Keeps track of the camera and the light, and says where in the picture bodies may be."""

import math

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.segmentation.background import SQUARE, Background
from flocktrack.segmentation.light import Light, cell_size
from flocktrack.segmentation.pose import AT_REST
from flocktrack.segmentation.probes import Probes
from flocktrack.segmentation.sway import Steadier
from flocktrack.segmentation.threshold import Thresholds

SWEEP_EVERY_S = 0.1
LOCATE_EVERY_S = 0.5  # even when the probes look the same, since a slow creep hides in the noise
RELIT = 0.04  # a change of light by this share, at a few probes, calls for a sweep at once
PLASTIC = 1.324717957  # steps of its inverse powers spread over a square as evenly as any


class Lookout:
    """Every frame gets a glance at the probes. Ten times a second, and whenever the probes show a change, a sparse
    grid sweeps the whole picture; it is placed differently each time, so that small bodies cannot slip through."""

    def __init__(self, background: Background, arena: Array, trackable: bool, noise: float) -> None:
        self._background, self._trackable, self._noise = background, trackable, noise
        self.light = Light(cell := cell_size(background.picture.shape))
        self.arena_cells = cv2.dilate(AT_REST.cells(arena, cell), SQUARE)
        self.pose, self._usual_change = AT_REST, noise
        self.displacement = 0j  # of the picture's middle from the background's
        self._sweeps, self._swept, self._located = 0, -math.inf, -math.inf
        self.aim()

    def aim(self) -> None:
        """Choose probes in the background as it is now."""
        picture = self._background.picture
        self._probes = Probes(picture)
        self._steadier = Steadier(picture, self._probes) if self._trackable else None
        self._patches = self._patches_at_sweep = np.zeros_like(self._probes.read(picture, AT_REST))
        self._unchanged = False

    def steady(self, grey: Array, time_s: float) -> bool:
        """Follow the camera; False if it has moved too far."""
        self._patches = patches = self._probes.read(grey, self.pose)
        change = cv2.norm(patches, self._patches_at_sweep, cv2.NORM_L1) / patches.size
        self._unchanged = change < 1.2 * self._usual_change * self.light.exposure and self.pose is AT_REST
        if self._steadier and not (self._unchanged and time_s - self._located < LOCATE_EVERY_S):
            self._located = time_s
            pose = self._steadier.locate(grey, self.pose, patches)
            if pose is None and not self._steadier.contradicts(patches, self._noise / self.light.exposure):
                pose = self.pose
            if pose is None or not self._steadier.in_reach(pose):
                self._swept = self._located = -math.inf
                return False
            if pose is AT_REST:  # so this change was only noise
                self._usual_change += 0.1 * (min(change / self.light.exposure, 2 * self._noise) - self._usual_change)
            self.pose, self.displacement = pose, self._steadier.displacement(pose)
        return True

    def is_due(self, time_s: float) -> bool:
        if time_s - self._swept >= SWEEP_EVERY_S - 1e-6:
            return True
        if self._unchanged:
            return False
        now, then = (
            cv2.reduce(p, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32F) for p in (self._patches, self._patches_at_sweep)
        )
        return int(np.count_nonzero(np.abs(now - then) > RELIT * then)) > 3

    def sweep(self, grey: Array, time_s: float, thresholds: Thresholds) -> Array | None:
        """Measure the light, and mark the cells in which a body shows. None if too little can be seen."""
        cell = self.light.cell
        spot = complex(*(int((0.5 + self._sweeps / PLASTIC**power) % 1 * cell) for power in (1, 2)))
        ground, seen = AT_REST.cells(self._background.picture, cell, spot), self.pose.cells(grey, cell, spot)
        difference = self.light.update(seen, ground, thresholds.bare, time_s)
        if self.light.is_blind(seen, ground):
            self.light.gain, self._swept = None, -math.inf
            return None
        self._sweeps, self._swept, self._patches_at_sweep = self._sweeps + 1, time_s, self._patches
        return cv2.subtract(self.arena_cells, cv2.inRange(difference, -thresholds.dark.strong, thresholds.light.strong))
