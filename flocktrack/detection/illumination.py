"""How each part of the ground is lit, compared with the background."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from flocktrack.detection.gains import DARKEST, enlarge, level, misfits, range_round, ratios, shown_gains, unevenness
from flocktrack.detection.pictures import (
    Box,
    brightness,
    channels_of,
    correlation,
    for_channels,
    quantile,
    rows_of,
    spread_over,
)
from flocktrack.records.arrays import Array

CELLS_ACROSS = 160
OPEN_SHARE = 0.015  # a smooth patch that covers this much of the picture is ground, not a body
ROUGHEST = 0.1  # the step in gain between cells that is an edge, however noisy the picture
MAGENTA = 0.12  # the most by which a change of daylight alters `magenta`
SMOOTHING = np.full(5, 1 / 5, np.float32)  # over cells
BANDED = 0.01  # the step in gain from one row of cells to the next, from which lamps are taken to flicker
SUNNY = 0.75  # the quantile of a place's light over time that is taken for its light without cloud
EVEN = 0.025  # gains within this of 1 are not worth undoing
UNEVEN = 0.1  # the least share by which the light must be in doubt for that to matter


def cell_size(size: tuple[int, ...]) -> int:
    return max(2, min(round(max(size) / CELLS_ACROSS), min(size) // 8))


@dataclass(frozen=True)
class Light:
    """Gains by which the background must be multiplied to look like a frame: one for each cell and channel.

    They are the product of a smooth `field` and of `bands`, one a row, which lamps leave on a rolling shutter.
    """

    cell: int  # pixels
    field: Array
    bands: Array | None = None
    haze: float = 0.0  # grey levels that mist, glare or the camera's contrast control has added all over
    noise: float = 0.0  # the spread of smoothed differences from the ground, once the light is undone

    @classmethod
    def measure(cls, seen: Array, ground: Array, cell: int) -> Self:
        """From a grid of a frame's pixels and the same grid of the background's, and nothing else."""
        haze = _haze(brightness(seen), brightness(ground))
        ratio, bands = _ratios(seen, ground, haze)
        known = _open_ground(ratio, ground)
        field, tolerance = spread_over(ratio, known, (45, 15, 5)), np.maximum(brightness(ground), DARKEST) * 0.06 + 2
        for _ in range(6):  # carry the light in along the ground between the bodies
            fitting = known | (_misfits(ratio, field, 1, ground) < tolerance)
            field = _smoothed(cv2.copyTo(ratio, fitting.view(np.uint8), field))
        return cls(cell, field, bands, haze, _noise(_median(_misfits(ratio, field, 1, ground)), ground))

    def followed(self, seen: Array, ground: Array, tolerance: Array) -> tuple[Light, Array]:
        """The light a moment later, and each cell's distance from the ground under it.

        Cells within `tolerance` of the ground show the gain. The others keep theirs, and smoothing lets the light round
        them seep in, so a cloud passes over a flock without taking it in.
        """
        ratio, bands = _ratios(seen, ground, self.haze)
        step = _median(ratio[::5, ::5] / self.field[::5, ::5], 1)  # of the exposure
        usual = _median(unlike := _misfits(ratio, self.field, step, ground))
        known = unlike, tolerance, brightness(ground), usual, cv2.minMaxLoc(tolerance)[0]
        field = shown_gains(rows_of(ratio), rows_of(self.field), step, *known)
        return Light(self.cell, _smoothed(field.reshape(ratio.shape)), bands, self.haze, _noise(usual, ground)), unlike

    @cached_property
    def gains(self) -> Array:
        return self.field if self.bands is None else self.field * self.bands

    def undo(self, window: Array, box: Box) -> Array:
        """A window of the frame, in the background's light."""
        least, most = range_round(rows_of(self.gains), channels_of(window), self.cell, *box)
        if least > 1 - EVEN and most < 1 + EVEN and not self.haze:
            return window
        rows = level(rows_of(window), rows_of(self.gains), channels_of(window), self.cell, box[0], box[1], self.haze)
        return rows.reshape(window.shape)

    def doubt(self, box: Box) -> Array | None:
        """By what share the light may be off at each pixel of a window; None where that is too little to matter.

        The edge of a shadow is sharper than the cells are.
        """
        least, most = range_round(self._brightness, 1, self.cell, *box)
        if most < (1 + UNEVEN) * least:
            return None
        cells, most = unevenness(self._brightness, self.cell, *box)
        return enlarge(cells, self.cell, *box) if most > UNEVEN else None

    @cached_property
    def _brightness(self) -> Array:
        return brightness(self.field)


def common_light(grids: Sequence[Array], cell: int) -> Array:
    """The ground of several frames' grids, in their usual exposure and without their clouds and bands."""
    usual = grids[int(np.argsort([grid.mean() for grid in grids])[len(grids) // 2])]
    lights = [Light.measure(grid, usual, cell) for grid in grids]
    grids = [cv2.addWeighted(grid, 1, grid, 0, -light.haze) for grid, light in zip(grids, lights, strict=True)]
    gains = np.array([light.gains for light in lights])
    exposures = np.array([_median(gain) for gain in gains], np.float32).reshape(-1, *[1] * usual.ndim)
    sunny = np.sort(gains / exposures, axis=0)[int(SUNNY * (len(grids) - 1))] * np.median(exposures)
    gains /= cv2.blur(sunny, (3, 3))
    return quantile([cv2.divide(grid, gain, dtype=cv2.CV_8U) for grid, gain in zip(grids, gains, strict=True)])


def _haze(seen: Array, ground: Array) -> float:
    """What is left of the frame's brightness once the ground's is scaled to match the depth of their patterns."""
    small = [
        cv2.resize(np.float32(each), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for each in (seen, ground)
    ]
    ours, theirs = ((each - cv2.medianBlur(each, 5)).ravel() for each in small)
    plain = np.abs(ours) + np.abs(theirs) < 4 * _median((np.abs(ours) + np.abs(theirs))[None])  # not bodies
    ours, theirs = ours[plain], theirs[plain]
    first, second = float(ours @ ours) + 1, float(theirs @ theirs) + 1
    slope, gain = (first / second) ** 0.5, _median(small[0]) / max(_median(small[1]), 1)
    low, high = np.quantile(cv2.blur(small[0], (9, 9)) / cv2.blur(small[1] + 1, (9, 9)), (0.1, 0.9))
    sure = high < 1.3 * low and correlation(ours, theirs) > 0.75 and abs(slope - gain) > 0.15 * gain
    return (gain - slope) * _median(small[1]) if sure else 0.0


def _ratios(seen: Array, ground: Array, haze: float) -> tuple[Array, Array | None]:
    """The frame's ratios to the ground, without bands; and the bands, if there are any."""
    ratio = ratios(rows_of(seen), rows_of(ground), haze).reshape(seen.shape)
    columns = brightness(np.ascontiguousarray(ratio[:, :: 1 + ratio.shape[1] // 24]))
    steps = np.sort(columns[1:] / columns[:-1], axis=1)
    middle, spread = steps[:, steps.shape[1] // 2], steps[:, -steps.shape[1] // 4] - steps[:, steps.shape[1] // 4]
    if np.abs(middle - 1).sum() < max(BANDED * len(middle), 0.4 * spread.sum()):
        return ratio, None
    bands = np.append(np.float32(1), middle).cumprod()[:, None]
    bands = for_channels((bands / cv2.blur(bands, (1, 31))).repeat(ratio.shape[1], 1), ratio)
    return ratio / bands, bands


def _misfits(ratio: Array, field: Array, step: float, ground: Array) -> Array:
    return misfits(rows_of(ratio), rows_of(field), step, rows_of(ground), channels_of(ground))


def _smoothed(field: Array) -> Array:
    return np.asarray(cv2.sepFilter2D(field, -1, SMOOTHING, SMOOTHING))  # cv2.blur takes three times as long


def _noise(distance: float, ground: Array) -> float:
    """The spread that this median distance of single pixels leaves after smoothing. Three channels make it longer."""
    return distance * (0.8 if ground.ndim == 2 else 0.55)


def magenta(ratio: Array) -> Array:
    """For (..., 3) gains, that of red and blue together over that of green."""
    return np.asarray((0.35 * ratio[..., 0] + 0.65 * ratio[..., 2]) / ratio[..., 1])


def _median(cells: Array, step: int = 5) -> float:
    few = np.sort(cells[::step, ::step], axis=None)
    return float(few[len(few) // 2])


def _open_ground(ratio: Array, ground: Array) -> Array:
    """The cells of large smooth patches. Light varies softly; bodies are small and fenced in by sharp edges."""
    soft = cv2.blur(ratio, (3, 3))
    roughness = _misfits(ratio, soft, 1, ground) / (brightness(ground) + np.float32(20))
    few = np.sort(roughness[::5, ::5], axis=None)
    rough = (roughness > min(max(0.02, 5 * float(few[len(few) // 3])), ROUGHEST)).view(np.uint8)
    if ratio.ndim == 3:  # sun and sky differ from red to blue, and not towards magenta
        tint = magenta(soft)
        rough |= np.abs(tint / _median(tint) - 1) > MAGENTA
    labels = cv2.connectedComponents(1 - cv2.dilate(rough, None), connectivity=4)[1]
    sizes = np.bincount(labels.ravel(), minlength=2)
    sizes[0] = 0
    large = sizes >= OPEN_SHARE * rough.size
    if sizes[large].sum() < rough.size / 4:  # a flock that fills the picture leaves the ground in scraps
        usual = np.median(ratio[::3, ::3], axis=(0, 1)) * np.ones_like(ratio)
        return np.asarray(_misfits(ratio, usual, 1, ground) < 0.12 * brightness(ground) + 2)
    return large.take(labels)
