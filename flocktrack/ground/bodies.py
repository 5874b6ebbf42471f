"""Taking bodies from the picture to the ground."""

from itertools import accumulate

import numpy as np

from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import as_complex, as_pairs
from flocktrack.records.bodies import Bodies
from flocktrack.records.detections import Sighting

POINTS_PER_ANIMAL = 28  # more do not change the outline


def place_animals(seen: Sighting, ground: Ground) -> Bodies | None:
    if not seen.animals:
        return None
    stride = max(1, round(seen.size.perimeter_px / POINTS_PER_ANIMAL))
    edges = [blob.contour[:: stride if len(blob.contour) > 8 * stride else 1] for blob in seen.animals]
    starts = np.array([0, *accumulate(map(len, edges))])
    counts = starts[1:] - starts[:-1]
    pixels = as_complex(np.concatenate(edges, dtype=np.float32)[:, 0]) + seen.offset
    points = as_complex(ground.to_local(as_pairs(pixels)))
    centres = np.add.reduceat(points, starts[:-1]) / counts.astype(np.float32)
    radii = np.maximum.reduceat(np.abs(points - centres.repeat(counts)), starts[:-1])
    areas = np.array([blob.area for blob in seen.animals])
    return Bodies(points, starts, centres, radii, areas, seen.at_edge, seen.size.length, seen.size.width)


def place_robot(seen: Sighting, ground: Ground) -> complex | None:
    if seen.robot is None:
        return None
    return as_complex(ground.to_local(as_pairs(np.array([seen.robot + seen.offset])))).item()
