"""Measuring what the bodies look like, and setting the thresholds from that."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.detections import AnimalSize, Blob, View
from flocktrack.segmentation.background import Patch
from flocktrack.segmentation.shadows import find_shade
from flocktrack.segmentation.threshold import STRONG, WEAK, Levels, Thresholds, find_blobs
from flocktrack.settings.config import ThresholdSettings

Sample = Sequence[Patch]  # the windows of one frame
LEAST_PIXELS = 8
SPECK = 0.15  # of an animal's area
SOLID = 1.5  # the sharpness from which a blob is surely a body


class Appearance(NamedTuple):
    thresholds: Thresholds
    size: AnimalSize
    signs: frozenset[int]  # whether animals are lighter than the ground, darker, or some of each
    contrast: float


def noise_thresholds(noise: float, chosen: ThresholdSettings) -> Thresholds:
    """All that can be said before a body has been seen."""
    levels = _overridden(Levels(max(5.0, 3.5 * noise), max(10.0, 6 * noise)), chosen)
    return Thresholds(levels, levels, blur=True)


def _overridden(measured: Levels, chosen: ThresholdSettings) -> Levels:
    weak = chosen.weak or min(measured.weak, chosen.strong or np.inf)
    return Levels(weak, chosen.strong or max(measured.strong, weak))


def solid_blobs(sample: Sample, thresholds: Thresholds, view: View) -> list[Blob]:
    solid: list[Blob] = []
    for patch in sample:
        if blobs := [blob for blob in find_blobs(patch, thresholds, view) if blob.pixels >= LEAST_PIXELS]:
            solid += (blob for blob, sharp in zip(blobs, patch.sharpness(blobs), strict=True) if sharp > SOLID)
    return solid


def learn_appearance(
    samples: Sequence[Sample], noise: float, chosen: ThresholdSettings, view: View
) -> Appearance | None:
    """None if the samples show too few bodies."""
    floor = noise_thresholds(noise, ThresholdSettings())
    rough = [solid_blobs(sample, noise_thresholds(noise, chosen), view) for sample in samples]
    occupied = [(sample, blobs) for sample, blobs in zip(samples, rough, strict=True) if blobs]
    if len(occupied) < min(3, len(samples)) or not occupied:
        return None
    everything = [blob for blobs in rough for blob in blobs]
    busiest = [
        max(sample, key=lambda p: sum(len(b.contour) for b in blobs if p.holds(b))) for sample, blobs in occupied
    ]
    ground = float(np.median([cv2.mean(patch.ground)[0] for patch in busiest]))
    contrasts = _contrasts(everything, len(occupied), ground)
    reach = 2.5 * np.sqrt(np.median([blob.pixels for blob in everything]))
    shade = find_shade(busiest, max(floor.dark.weak, WEAK * min(contrasts.values())), reach)

    blur = min(contrasts.values()) < 12 * noise
    light, dark = (
        _overridden(Levels(max(WEAK * c, floor.light.weak * 0.7), max(STRONG * c, floor.light.strong * 0.7)), chosen)
        for c in (contrasts[1], contrasts[-1])
    )
    thresholds = Thresholds(light, dark, shade, blur)
    found = [solid_blobs(sample, thresholds, view) for sample, _ in occupied]
    if not any(found):
        return None
    sign = _main_sign(found)
    size = _animal_size([[blob for blob in blobs if blob.sign == sign] for blobs in found], contrasts[sign], view)
    signs = frozenset({1, -1} if _has_both_coats(found, sign, size) else {sign})
    thresholds = thresholds._replace(mend=max(int(blur), int(size.width_px / 20)), least_area=SPECK * size.area)
    return Appearance(thresholds, size, signs, contrasts[sign])


def _contrasts(blobs: Sequence[Blob], samples: int, ground: float) -> dict[int, float]:
    """For each sign, the contrast of the fainter bodies. A kind that is not seen gets a guess from the other."""
    weights = np.array([blob.pixels * blob.contrast for blob in blobs])
    usual = _quantile(np.array([blob.pixels for blob in blobs]), weights, 0.2)
    measured = {}
    for sign in (1, -1):
        kind = [blob for blob in blobs if blob.sign == sign and blob.pixels > usual / 6]
        if len(kind) >= samples / 4 or sum(blob.pixels * blob.contrast for blob in kind) > weights.sum() / 4:
            pixels = np.array([min(blob.pixels, 3 * usual) for blob in kind])
            measured[sign] = _quantile(np.array([blob.contrast for blob in kind]), pixels, 0.3)
    known = max(measured.values(), default=max(blob.contrast for blob in blobs))
    return {1: measured.get(1, known), -1: measured.get(-1, min(known, 0.7 * ground))}


def _quantile(values: Array, weights: Array, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def _main_sign(found: Sequence[Sequence[Blob]]) -> int:
    """Animals outnumber a herder; when they huddle into one blob, they still have the longer edge."""
    blobs = [blob for sample in found for blob in sample]
    return 1 if sum(blob.sign * len(blob.contour) * np.sqrt(blob.contrast) for blob in blobs) >= 0 else -1


def _has_both_coats(found: Sequence[Sequence[Blob]], sign: int, size: AnimalSize) -> bool:
    """Bodies of the other sign are animals if there are several among the rest; a dog and a shepherd keep off."""
    counts = []
    for blobs in filter(None, found):
        others = [blob for blob in blobs if blob.sign != sign and blob.area > size.area / 2]
        flock = [blob for blob in blobs if blob.sign == sign]
        mingling = sum(distance_px(blob.middle, flock) < 2 * size.length_px for blob in others[:4])
        counts.append(len(others) if len(others) > 3 else mingling)
    return bool(np.median(counts) >= 2)


def distance_px(point: complex, blobs: Sequence[Blob]) -> float:
    """To the nearest edge; negative inside a blob."""
    depths = (cv2.pointPolygonTest(blob.contour, (point.real, point.imag), True) for blob in blobs)
    return -max(depths, default=-math.inf)


def _animal_size(samples: Sequence[Sequence[Blob]], contrast: float, view: View) -> AnimalSize:
    """Merged animals make large blobs and specks make faint or tiny ones, so single animals are low among the rest."""
    blobs = [blob for sample in samples for blob in sample]
    blobs = [blob for blob in blobs if blob.contrast >= 0.7 * contrast] or blobs
    huddles = [size for blob in blobs if (size := _size_in_huddle(blob))] if len(blobs) < 4 * len(samples) else []
    if len(huddles) > len(samples) / 2:
        return AnimalSize(*np.median(huddles, axis=0).tolist())
    areas = np.array([blob.area for blob in blobs])
    area = float(np.quantile(areas[areas > np.median(areas) / 8], 0.3, method="lower"))
    singles = [blob for blob in blobs if 0.7 * area <= blob.area <= 1.4 * area]
    singles = singles[:: 1 + len(singles) // 100]
    on_ground = [cv2.minAreaRect(view.to_ground(blob.contour[:, 0].astype(np.float32)))[1] for blob in singles]
    in_picture = np.sort([cv2.minAreaRect(blob.contour)[1] for blob in singles]) + 1
    length = float(np.median(np.max(on_ground, axis=1)))
    return AnimalSize(
        area=area,
        length=length,
        width=min(length, 4 * area / (math.pi * length)),
        length_px=float(np.quantile(in_picture[:, 1], 0.9)),
        width_px=float(np.quantile(in_picture[:, 0], 0.25)),
        perimeter_px=float(np.quantile([len(blob.contour) for blob in singles], 0.25)),
    )


def _size_in_huddle(blob: Blob) -> AnimalSize | None:
    """Where the animals never part, each on the outside still makes one lobe of the edge."""
    corners = cv2.approxPolyDP(blob.contour, 1.2, True)[:, 0].astype(float)
    sides = np.diff(corners, axis=0, append=corners[:2])
    dents = np.count_nonzero(sides[:-1, 0] * sides[1:, 1] > sides[:-1, 1] * sides[1:, 0])
    length = 1.2 * len(blob.contour) / max(int(dents), 1)
    if dents < 5 or blob.pixels < 2 * length**2:
        return None
    scale = float(np.sqrt(blob.area / blob.pixels))
    return AnimalSize(0.4 * (length * scale) ** 2, length * scale, length * scale / 2, length, length / 2, 2.2 * length)
