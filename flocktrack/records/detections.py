"""The bodies of one frame, in pixels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct

from flocktrack.records.arrays import Array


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
