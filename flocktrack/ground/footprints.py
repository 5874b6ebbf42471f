"""From silhouettes in the picture to footprints on the ground.

A standing body's silhouette, laid on a plane, is stretched along the line of sight. For an ellipsoid that is `girth`
from its middle to its top, the stretch adds girth / tan(elevation) in quadrature to its reach that way.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import Array, as_complex, as_pairs, ellipse_axes
from flocktrack.records.bodies import Bodies, Upright
from flocktrack.records.compiled import Floats, Ints, Points, compiled
from flocktrack.records.detections import Detections, Interior
from flocktrack.records.polygons import Polygons
from flocktrack.records.sizes import are_round, usual_size

FEWEST_BODIES = 12
SHAPE_DOUBT = 0.012  # how much more evenly another girth must size the bodies, to be believed over a round trunk
FLAT, BETTER = 0.15, 0.65  # the axes of flat bodies differ by less: in widths, and beside those of round trunks
ANIMALS = 0.75  # the share of the single bodies that is surely no herder
MOST_LOST = 0.6  # of a silhouette's area, as its stretch is taken out
BROAD = 1.6  # times an animal's radius
TALL = 2.0  # a body that reaches this many times as far along the line of sight as across it stands at its near end


class Build(NamedTuple):
    """How the animals stand out of the ground, in the calibration's unit."""

    girth: float = 0.0  # half the trunk's height; 0 for flat bodies
    radius: float = 1.0  # of a disc as large as a footprint
    evidence: float = 0.0  # how much more evenly a round trunk sizes the bodies than a flat one

    @property
    def measured(self) -> bool:
        """Whether the footage showed the girth."""
        return abs(self.evidence) > SHAPE_DOUBT

    def stretch(self, sights: Array) -> Array:
        """About how many times its footprint a silhouette is, along these `Ground.sights`."""
        return np.hypot(1, self.girth * np.abs(sights) / self.radius)


def to_ground(detections: Detections, ground: Ground, build: Build = Build()) -> Bodies:  # noqa: B008
    """The footprints of detected bodies. Without a `build` they are taken to be flat."""
    outlines = silhouettes = _laid(detections.outlines, ground)
    places, areas, bases = silhouettes.centres, silhouettes.areas * detections.weights, None
    if build.girth and len(outlines):
        areas = areas / build.stretch(ground.sights(places))
        outlines, (places, bases) = _footprints(silhouettes, ground, build), _feet(silhouettes, ground, build)

    def interior(body: int) -> Interior:
        assert detections.interior
        pixels, colours, area = detections.interior(body)
        scale = silhouettes.areas[body] / detections.outlines.areas[body]
        points = as_complex(ground.to_local(as_pairs(np.asarray(pixels, np.complex64))))
        return Interior(points, np.asarray(colours, np.float32), float(area * scale))

    rest = detections.colours, detections.at_edge, detections.herders, detections.interior and interior
    upright = None if bases is None else Upright(ground.sights, ground.body_height, bases)
    return Bodies(outlines, complex(*ground.origin), places, areas, *rest, upright=upright)


def learn_build(samples: Sequence[Detections], ground: Ground, evidence: float = 0.0) -> Build:
    """From frames in which the animals face various ways, and the `evidence` of earlier ones.

    Bodies turn and the line of sight does not, so the right girth is the one that leaves them all most alike.
    """
    silhouettes = [_laid(detections.outlines, ground) for detections in samples]
    if ground.camera is None or (size := usual_size(silhouettes, [each.areas for each in silhouettes])) is None:
        return Build()
    singles = [each.select(_are_single(each, size.area)) for each in silhouettes]
    moments = np.concatenate([each.moments for each in singles])
    sights = ground.sights(np.concatenate([each.centres for each in singles]))
    if len(moments) < FEWEST_BODIES:
        girth = min(0.4 * size.width, 0.5 * ground.body_height) * (evidence > -SHAPE_DOUBT)
        return Build(girth, float(np.sqrt(size.area / np.pi)), evidence)
    girths = np.linspace(0, 0.7 * size.width, 71)
    axes = ellipse_axes(moments - girths[:, None, None] ** 2 / 4 * np.column_stack([abs(sights) ** 2, sights**2]))
    usual = np.median(axes, axis=1)
    misfits = np.sort(np.abs(axes - usual[:, None]).sum(2), axis=1)
    unevenness = misfits[:, : int(ANIMALS * len(moments))].mean(1) / size.width
    round_ = int(np.argmax(2 * girths >= usual[:, 1]))
    # Pairs and shadows can spoil both fits, and a flock that faces one way suits both. Neither shows it to be flat.
    flat, rounded = float(unevenness[0]), float(unevenness[round_])
    if not ground.body_height or flat > rounded or flat < min(FLAT, BETTER * rounded):
        evidence += flat - rounded
    best = round_ if evidence > (-SHAPE_DOUBT if ground.body_height else SHAPE_DOUBT) else 0
    return Build(float(girths[best]), float(np.sqrt(usual[best].prod()) / 2), evidence)


def _are_single(silhouettes: Polygons, area: float) -> Array:
    """Which are one animal each. One or two round ones may be robots."""
    single = (np.abs(np.log(silhouettes.areas / area)) < 0.45) & (silhouettes.compactness > 0.9)
    round_ = single & are_round(silhouettes)
    return np.asarray(single if round_.sum() > 2 else single & ~round_)


def _footprints(silhouettes: Polygons, ground: Ground, build: Build) -> Polygons:
    points, normals, sights = silhouettes.points, silhouettes.normals(), ground.sights(silhouettes.points)
    moved = silhouettes.moved(_unstretched(points, silhouettes.starts, normals, sights, build.girth, build.radius))
    sound = (moved.signed_areas / silhouettes.signed_areas > 0.25) & (moved.axes[:, 1] > silhouettes.axes[:, 1] / 4)
    # Legs alone have no trunk to be stretched, and would cross over.
    return moved if sound.all() else moved.moved(np.where(sound.repeat(moved.sizes), moved.points, points))


@compiled
def _unstretched(points: Points, starts: Ints, normals: Points, sights: Points, girth: float, radius: float) -> Array:
    """Each point goes where it would if the body were round there, and the stretch were taken out of it."""
    moved = np.empty(len(points), np.complex64)
    for body in range(len(starts) - 1):
        area = loss = 0.0
        for i in range(starts[body], starts[body + 1]):
            sweep = girth * sights[i]
            facing = (normals[i].conjugate() * sweep).real
            reach = math.sqrt(radius**2 + facing**2)
            moved[i] = normals[i] * (radius - radius**2 / reach) - sweep * (facing / reach)
            before = points[i - 1 if i > starts[body] else starts[body + 1] - 1]
            area += ((before - points[starts[body]]).conjugate() * (points[i] - before)).imag / 2
            loss += (moved[i].conjugate() * (points[i] - before)).imag
        share = min(1, MOST_LOST * abs(area) / (abs(loss) + 1e-30))  # a scrap would be turned inside out
        for i in range(starts[body], starts[body + 1]):
            moved[i] = points[i] + moved[i] * share
    return moved


def _laid(outlines: Polygons, ground: Ground) -> Polygons:
    return outlines.moved(as_complex(ground.to_local(as_pairs(outlines.points))))


def _feet(silhouettes: Polygons, ground: Ground, build: Build) -> tuple[Array, Array]:
    """Where each body stands, and where it would if its near end were on the ground, as a person's or a robot's is."""
    sights, points, starts = ground.sights(silhouettes.centres), silhouettes.points, silhouettes.starts
    return _near_ends(
        points, starts, silhouettes.centres, silhouettes.compactness, sights, ground.body_height, build.radius
    )


@compiled
def _near_ends(
    points: Points, starts: Ints, centres: Points, compactness: Floats, sights: Points, height: float, radius: float
) -> tuple[Array, Array]:
    places, bases = centres.copy(), centres.copy()
    for body in range(len(places)):
        away = sights[body] * (1 / (abs(sights[body]) + 1e-9))
        near = far = left = right = 0.0
        for point in points[starts[body] : starts[body + 1]]:
            offset = (point - centres[body]) * away.conjugate()
            near, far = min(near, offset.real), max(far, offset.real)
            left, right = min(left, offset.imag), max(right, offset.imag)
        across = (right - left) / 2
        beyond = -near - height * abs(sights[body]) - across
        bases[body] -= away * beyond
        if beyond > 0 and (far - near > 2 * TALL * across or (across > BROAD * radius and compactness[body] > 0.94)):
            places[body] = bases[body]
    return places, bases
