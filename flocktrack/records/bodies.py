"""The bodies of one frame, on the ground."""

from collections.abc import Sequence
from dataclasses import dataclass

from flocktrack.records.arrays import Array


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
