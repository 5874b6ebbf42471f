"""What the camera sees of the ground."""

from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array


class View(NamedTuple):
    """What background subtraction needs to know of the ground."""

    arena: Array  # a mask of the picture
    pixel_areas: Array  # the ground that a pixel covers, 0 outside the arena; one value a cell
    cell: int  # in pixels
    calibrated: bool
    captions: tuple[tuple[int, int, int, int], ...] = ()  # left, top, right, bottom; not part of the arena
    herders: tuple[complex, ...] = ()  # pixels at which the user has pointed out a herder
    still: tuple[complex, ...] = ()  # and an animal that never moves


class Sway(NamedTuple):
    """How the picture is off the calibrated view: a shift in pixels, and a turn and zoom about its middle."""

    x: float = 0.0
    y: float = 0.0
    turn: float = 0.0
    zoom: float = 1.0

    def apply(self, pixels: Array, size: tuple[int, int]) -> Array:
        """Where (n, 2) pixels of the calibrated view are in the picture, whose size is (width, height)."""
        middle, cos, sin = (np.array(size) - 1) / 2, np.cos(self.turn), np.sin(self.turn)
        return np.asarray((pixels - middle) @ [[cos, sin], [-sin, cos]] * self.zoom + middle + (self.x, self.y))
