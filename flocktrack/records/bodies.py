"""The bodies of one frame, on the ground."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array, as_complex
from flocktrack.records.compiled import Floats, compiled
from flocktrack.records.detections import Interior, checked_herders, per_body
from flocktrack.records.polygons import LEAST_POINTS, Measures, Polygons
from flocktrack.records.sizes import BodySize

PAIR = 1.65  # in animals' areas, from which an outline holds two
PACKING = 0.87  # the share of a huddle's outline that is animals, and not the cracks between them
_TURN = np.exp(2j * np.pi * np.arange(LEAST_POINTS) / LEAST_POINTS).astype(np.complex64)
_INSCRIBED = LEAST_POINTS / 2 * float(_TURN[1].imag)  # the area of those corners' polygon

Herders = Sequence[int | None]


class Ellipses:
    """Outlines of the form centre + along * cos + across * sin, from complex arrays. Their measures need no sums."""

    def __init__(self, centres: Array, along: Array, across: Array) -> None:
        centres, along, across = (each.astype(np.complex64) for each in (centres, along, across))
        self._rings = centres[:, None] + along[:, None] * _TURN.real + across[:, None] * _TURN.imag
        signed = _INSCRIBED * (along.conj() * across).imag
        size, stretch = abs(along) ** 2 + abs(across) ** 2, along**2 + across**2
        moments = (np.column_stack([size, stretch]) / 4).astype(np.complex64)
        self._measures = Measures(signed, centres, np.sqrt((size + abs(stretch)) / 2), moments)
        self._starts = np.arange(len(centres) + 1) * LEAST_POINTS

    def between(self, start: int, end: int) -> Polygons:
        measures = tuple([each[start:end] for each in self._measures])
        return Polygons(self._rings[start:end].ravel(), self._starts[: end - start + 1], measures)


class Upright(NamedTuple):
    """How a camera sees bodies that stand."""

    sights: Callable[[Array], Array]  # `Ground.sights`
    height: float  # of the plane on which their outlines lie
    bases: Array  # where each would stand if it reached down to the ground all round


@dataclass(frozen=True, slots=True, eq=False)
class Bodies:
    """The footprints of whatever is in the arena. Make them with `from_polygons`, `from_boxes` or `from_points`.

    Each takes `herders`, the numbers of the bodies that are herders, in an order that stays the same from one moment
    to the next, with None for one that is absent. Left out, herders are told by their looks. `ids` name the bodies,
    if you follow them yourself.

    Places are complex numbers, x + iy, less `origin`, which keeps them small enough for float32. The other fields are
    those of `Detections`.
    """

    outlines: Polygons
    origin: complex
    places: Array  # where each stands: its centre, unless it is tall
    areas: Array  # without holes, and comparable between near and far
    colours: Array
    at_edge: Array
    herders: tuple[int | None, ...] | None = None
    interior: Callable[[int], Interior] | None = field(default=None, repr=False)
    ids: Array | None = None
    single: bool = False  # each body is one animal, whatever its size
    cropped: bool = True  # whatever found them kept to the arena
    upright: Upright | None = field(default=None, repr=False)  # None for flat bodies

    def __len__(self) -> int:
        return len(self.outlines)

    @classmethod
    def from_polygons(
        cls,
        polygons: Sequence[Array],
        *,
        herders: Herders | None = None,
        colours: Array | None = None,
        ids: Sequence[Hashable] | None = None,
    ) -> Self:
        """From (n, 2) arrays of x and y. Without `ids`, animals that touch may share one."""
        first = np.asarray(polygons[0], float).ravel()[:2] if len(polygons) else np.zeros(2)
        origin = complex(*np.nan_to_num(first, posinf=0, neginf=0))
        outlines = Polygons.checked(polygons, origin)
        bodies = cls.of_singles(outlines, origin, *_checked(herders, ids, len(outlines)))
        return replace(bodies, colours=per_body("colours", colours, bodies.colours), single=ids is not None)

    @classmethod
    def from_boxes(cls, boxes: Array, *, herders: Herders | None = None, ids: Sequence[Hashable] | None = None) -> Self:
        """From (n, 4) least x and y and greatest x and y. A body is one animal: the ellipse that fits in its box."""
        corners = as_complex(_rows("boxes", boxes, 4).reshape(-1, 2, 2))
        sides = corners[:, 1] - corners[:, 0]
        if not ((sides.real > 0) & (sides.imag > 0)).all():
            raise FlocktrackError("`boxes`: one has no area. Give each as least x, least y, greatest x, greatest y.")
        return cls._from_ellipses(corners.mean(1), sides, herders, ids)

    @classmethod
    def from_points(
        cls, points: Array, body_length: float, *, herders: Herders | None = None, ids: Sequence[Hashable] | None = None
    ) -> Self:
        """From (n, 2) x and y. A body is one animal: a disc that is `body_length` across."""
        if not 0 < body_length < np.inf:
            raise FlocktrackError(f"`body_length` is {body_length}. Give an animal's length, above 0.")
        centres = as_complex(_rows("points", points, 2))
        return cls._from_ellipses(centres, np.full(len(centres), body_length * (1 + 1j)), herders, ids)

    @classmethod
    def _from_ellipses(
        cls, centres: Array, sides: Array, herders: Herders | None, ids: Sequence[Hashable] | None
    ) -> Self:
        origin = complex(centres[0]) if len(centres) else 0j
        outlines = Ellipses(centres - origin, sides.real / 2, 0.5j * sides.imag).between(0, len(centres))
        return cls.of_singles(outlines, origin, *_checked(herders, ids, len(centres)))

    @classmethod
    def of_singles(
        cls, outlines: Polygons, origin: complex, herders: tuple[int | None, ...] | None, ids: Array | None
    ) -> Self:
        """From outlines that are known to be sound, and to hold one body each."""
        plain = np.zeros((len(outlines), 3), np.float32), np.zeros(len(outlines), bool)
        return cls(outlines, origin, outlines.centres, outlines.areas, *plain, herders, None, ids, True, False)

    def about(self, origin: complex) -> Bodies:
        """The same bodies, with their places taken from another origin."""
        if origin == self.origin:
            return self
        shift, interior = self.origin - origin, self.interior

        def moved(body: int) -> Interior:
            assert interior
            inside = interior(body)
            return inside._replace(points=inside.points + shift)

        outlines, places = self.outlines.moved(self.outlines.points + shift), self.places + shift
        upright = (was := self.upright) and Upright(
            lambda points: was.sights(points - shift), was.height, was.bases + shift
        )
        return replace(
            self, outlines=outlines, origin=origin, places=places, interior=interior and moved, upright=upright
        )

    def select(self, chosen: Array) -> Bodies:
        """Those for which `chosen` is true, without their interiors. A herder that is not chosen is absent."""
        numbers = chosen.cumsum() - 1
        herders = self.herders and tuple(int(numbers[k]) if k is not None and chosen[k] else None for k in self.herders)
        each = self.places[chosen], self.areas[chosen], self.colours[chosen], self.at_edge[chosen]
        ids = None if self.ids is None else self.ids[chosen]
        return Bodies(self.outlines.select(chosen), self.origin, *each, herders, None, ids, self.single, self.cropped)

    def animals(self, size: BodySize) -> Animals | None:
        """All that are not among `herders`, if there are any."""
        rest = self
        if herders := [body for body in self.herders or () if body is not None]:
            chosen = np.ones(len(self), bool)
            chosen[herders] = False
            rest = self.select(chosen)
        return Animals.of(rest.outlines, rest.areas, rest.at_edge, size, rest.ids, rest.single) if len(rest) else None


class Animals(NamedTuple):
    """The bodies that are animals. Those that touch share an outline."""

    outlines: Polygons
    areas: Array
    at_edge: Array
    size: BodySize  # of one
    counts: Array  # how many each outline holds
    ids: Array | None = None
    single: bool = False  # none shares its outline

    @classmethod
    def of(
        cls,
        outlines: Polygons,
        areas: Array,
        at_edge: Array,
        size: BodySize,
        ids: Array | None = None,
        single: bool = False,
    ) -> Self:
        """With the counts that their areas suggest."""
        counts = np.ones(len(areas), np.int64) if single else _counts(areas, outlines.compactness, size.area)
        return cls(outlines, areas, at_edge, size, counts, ids, single)


@compiled
def _counts(areas: Floats, compactness: Floats, usual: float) -> Array:
    counts = np.ones(len(areas), np.int64)
    for body in range(len(areas)):
        if areas[body] >= usual * (PAIR + 3 * max(compactness[body] - 0.9, 0)):  # a neat outline is one large animal
            counts[body] = round(1 + PACKING * (areas[body] / usual - 1))
    return counts


def _rows(name: str, values: Array, width: int) -> Array:
    rows = np.asarray(values, float)
    if rows.size and (rows.ndim != 2 or rows.shape[1] != width or not np.isfinite(rows).all()):
        raise FlocktrackError(f"`{name}` must be rows of {width} finite numbers. Leave out bodies that were not seen.")
    return rows.reshape(-1, width)


def _checked(
    herders: Herders | None, ids: Sequence[Hashable] | None, count: int
) -> tuple[tuple[int | None, ...] | None, Array | None]:
    checked_herders([body for body in (() if herders is None else herders) if body is not None], count)
    if ids is not None and not len(ids) == len(set(ids)) == count:
        raise FlocktrackError(f"`ids` must name each of the {count} bodies once.")
    # Whoever follows the bodies knows which are herders: none, unless they say.
    told = None if herders is None and ids is None else tuple(() if herders is None else herders)
    return told, None if ids is None else np.fromiter(ids, object, count)
