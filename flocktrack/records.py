"""The records that pass between stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

Array = np.ndarray[Any, Any]
TIME_LAPSE_S = 0.3  # between frames further apart than this, bodies can go anywhere


class Flag(StrEnum):
    """The words in the `flags` column, which separates them with spaces."""

    NO_FLOCK = "no_flock"
    ROBOT_TOUCHING = "robot_touching"
    AT_IMAGE_EDGE = "at_image_edge"
    REFERENCE_SWITCHED = "reference_switched"
    IMPLAUSIBLE = "implausible"
    DAMAGED = "damaged"
    AFTER_GAP = "after_gap"
    CAMERA_MOVED = "camera_moved"
    LEARNING_BACKGROUND = "learning_background"
    LEARNING_MODEL = "learning_model"


UNSOUND = frozenset({Flag.DAMAGED, Flag.AT_IMAGE_EDGE, Flag.CAMERA_MOVED})  # outlines that no model should learn from


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture: upright, with square pixels, as (height, width) uint8 that may be a read-only, padded view."""

    index: int
    time_s: float
    grey: Array = field(repr=False)
    flags: tuple[Flag, ...] = ()
    levels: tuple[int, int] = (0, 255)  # black and white; video mostly spans (16, 235)
    arrived: float | None = None  # time.monotonic() when a live frame came in
    # A recording lets the tracker look ahead: called with a count, this gives frames from all over it, in order.
    sample: Callable[[int], Sequence["Frame"]] | None = field(default=None, repr=False)


class View(NamedTuple):
    """What segmentation needs to know of the ground."""

    arena: Array  # a mask of the picture
    pixel_areas: Array  # the ground that a pixel covers, 0 outside the arena; one value a cell
    cell: int  # in pixels
    to_ground: Callable[[Array], Array]
    calibrated: bool
    captions: tuple[tuple[int, int, int, int], ...] = ()  # left, top, right, bottom; not part of the arena


class Blob(Struct, frozen=True, gc=False):  # far quicker to make than a named tuple, and a frame can have hundreds
    """Connected pixels that are all lighter (sign 1) or all darker (sign -1) than the ground."""

    contour: Array  # (n, 1, 2) pixels of the background
    box: tuple[int, int, int, int]  # x, y, width, height
    sign: int
    contrast: float  # its greatest difference from the ground, in grey levels
    tone: int  # its grey level there
    pixels: float
    area: float  # on the ground

    @property
    def middle(self) -> complex:
        """Of its box."""
        x, y, width, height = self.box
        return complex(x + width / 2, y + height / 2)


class AnimalSize(NamedTuple):
    """A typical animal: on the ground, and in pixels."""

    area: float
    length: float
    width: float
    length_px: float  # of the larger ones, near the camera
    width_px: float  # of the smaller ones
    perimeter_px: float


class Sighting(NamedTuple):
    """The bodies of one frame, in pixels."""

    animals: Sequence[Blob]
    size: AnimalSize
    at_edge: Sequence[int] = ()  # the animals that the picture's edge cuts
    robot: complex | None = None
    touching: bool = False
    offset: complex = 0j  # add this to reach the picture of the camera at rest


@dataclass(frozen=True, slots=True)
class Bodies:
    """The animals of one frame on the ground, as complex numbers x + iy. Animals that touch are one body."""

    points: Array  # along the edge of each body in turn
    starts: Array  # where each body's points start, and then their count
    centres: Array
    radii: Array  # from each centre to its furthest point
    areas: Array
    at_edge: Sequence[int]  # the bodies that the picture's edge cuts
    animal_length: float
    animal_width: float

    def edge(self, body: int) -> Array:
        return self.points[self.starts[body] : self.starts[body + 1]]


def as_complex(pairs: Array) -> Array:
    """(..., 2) floats as (...) complex numbers, without a copy if possible."""
    return np.ascontiguousarray(pairs).view(np.complex64 if pairs.dtype == np.float32 else np.complex128)[..., 0]


def as_pairs(points: Array) -> Array:
    """The inverse of `as_complex`."""
    return points[:, None].view(points.real.dtype)
