"""The bodies of one frame, on the ground."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array, as_complex, as_pairs
from flocktrack.records.detections import Interior, checked_herders, per_body
from flocktrack.records.polygons import LEAST_POINTS, Polygons
from flocktrack.records.sizes import BodySize

PAIR = 1.65  # in animals' areas, from which an outline holds two
PACKING = 0.87  # the share of a huddle's outline that is animals, and not the cracks between them


@dataclass(frozen=True, slots=True, eq=False)
class Bodies:
    """The footprints of whatever is in the arena. Make them with `from_polygons`, `from_boxes` or `from_points`.

    Places are complex numbers, x + iy, less `origin`, which keeps them small enough for float32. The other fields are
    those of `Detections`.
    """

    outlines: Polygons
    origin: complex
    places: Array  # where each stands: its centre, unless it is tall
    areas: Array  # without holes, and comparable between near and far
    colours: Array
    at_edge: Array
    herders: tuple[int, ...] | None = None
    interior: Callable[[int], Interior] | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.outlines)

    @classmethod
    def from_polygons(
        cls, polygons: Sequence[Array], *, herders: Sequence[int] | None = None, colours: Array | None = None
    ) -> Self:
        """From (n, 2) arrays of x and y. `herders` numbers those that are; left out, they are told by their looks."""
        first = np.asarray(polygons[0], float).ravel()[:2] if len(polygons) else np.zeros(2)
        origin = complex(*np.nan_to_num(first, posinf=0, neginf=0))
        outlines = Polygons.checked(polygons, origin)
        count = len(outlines)
        colours = per_body("colours", colours, np.zeros((count, 3), np.float32))
        herders = checked_herders(herders, count)
        return cls(outlines, origin, outlines.centres, outlines.areas, colours, np.zeros(count, bool), herders)

    @classmethod
    def from_boxes(cls, boxes: Array, *, herders: Sequence[int] | None = None) -> Self:
        """From (n, 4) least x and y and greatest x and y. A body is the ellipse that fits in its box."""
        corners = as_complex(_rows("boxes", boxes, 4).reshape(-1, 2, 2))
        sides = corners[:, 1] - corners[:, 0]
        if not ((sides.real > 0) & (sides.imag > 0)).all():
            raise FlocktrackError("`boxes`: one has no area. Give each as least x, least y, greatest x, greatest y.")
        return cls._from_ellipses(corners.mean(1), sides, herders)

    @classmethod
    def from_points(cls, points: Array, body_length: float, *, herders: Sequence[int] | None = None) -> Self:
        """From (n, 2) x and y. A body is a disc that is `body_length` across."""
        if not 0 < body_length < np.inf:
            raise FlocktrackError(f"`body_length` is {body_length}. Give an animal's length, above 0.")
        centres = as_complex(_rows("points", points, 2))
        return cls._from_ellipses(centres, np.full(len(centres), body_length * (1 + 1j)), herders)

    @classmethod
    def _from_ellipses(cls, centres: Array, sides: Array, herders: Sequence[int] | None) -> Self:
        turn = np.linspace(0, 2 * np.pi, LEAST_POINTS, endpoint=False)
        rings = centres[:, None] + (sides.real[:, None] * np.cos(turn) + 1j * sides.imag[:, None] * np.sin(turn)) / 2
        return cls.from_polygons([as_pairs(ring) for ring in rings], herders=herders)

    def about(self, origin: complex) -> "Bodies":
        """The same bodies, with their places taken from another origin."""
        if origin == self.origin:
            return self
        shift, interior = self.origin - origin, self.interior

        def moved(body: int) -> Interior:
            assert interior
            inside = interior(body)
            return inside._replace(points=inside.points + shift)

        outlines, rest = self.outlines.moved(self.outlines.points + shift), (self.colours, self.at_edge, self.herders)
        return Bodies(outlines, origin, self.places + shift, self.areas, *rest, interior and moved)


class Animals(NamedTuple):
    """The bodies that are animals. Those that touch share an outline."""

    outlines: Polygons
    areas: Array
    at_edge: Array
    size: BodySize  # of one

    @property
    def counts(self) -> Array:
        """How many each outline holds."""
        shares = self.areas / self.size.area
        single = shares < PAIR + 3 * (self.outlines.compactness - 0.9).clip(0)  # a neat outline is one large animal
        return np.where(single, 1, np.rint(1 + PACKING * (shares - 1)))


def _rows(name: str, values: Array, width: int) -> Array:
    rows = np.asarray(values, float)
    if rows.size and (rows.ndim != 2 or rows.shape[1] != width or not np.isfinite(rows).all()):
        raise FlocktrackError(f"`{name}` must be rows of {width} finite numbers. Leave out bodies that were not seen.")
    return rows.reshape(-1, width)
