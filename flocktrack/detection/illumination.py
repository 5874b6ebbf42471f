"""How each part of the ground is lit, compared with the background."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from flocktrack.detection.pictures import (
    SQUARE,
    Box,
    brightness,
    distance,
    for_channels,
    norm,
    opponent,
    quantile,
    spread_over,
)
from flocktrack.records.arrays import Array

CELLS_ACROSS = 160
DARKEST = 12  # below this grey level, ratios are noise
OPEN_SHARE = 0.015  # a smooth patch that covers this much of the picture is ground, not a body
ROUGHEST = 0.1  # the step in gain between cells that is an edge, however noisy the picture
MAGENTA = 0.12  # the most by which a change of daylight alters `magenta`
SMOOTHING = (5, 5)  # cells
BANDED = 0.01  # the step in gain from one row of cells to the next, from which lamps are taken to flicker
FOLLOWED = 0.08  # the most by which the light is taken to have changed since the last look
SEEPING = 4  # cells
SUNNY = 0.75  # the quantile of a place's light over time that is taken for its light without cloud
_UNIT = 64  # gains are applied in steps of 1/64 of the exposure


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
        ground, ratio, bands = _ratios(seen, ground, haze)
        known = _open_ground(ratio, ground)
        field = spread_over(ratio, known, (45, 15, 5))
        for _ in range(6):  # carry the light in along the ground between the bodies
            fitting = known | (norm(opponent((ratio / field - 1) * ground)) < 0.06 * brightness(ground) + 2)
            field = cv2.blur(cv2.copyTo(ratio, fitting.view(np.uint8), field), SMOOTHING)
        return cls(cell, field, bands, haze, _noise(distance(ratio / field * ground, ground), ground))

    def followed(self, seen: Array, ground: Array, tolerance: Array) -> tuple["Light", Array]:
        """The light a moment later, and each cell's distance from the ground under it.

        Cells within `tolerance` of the ground show the gain. The others keep theirs, and smoothing lets the light round
        them seep in, so a cloud passes over a flock without taking it in.
        """
        ground, ratio, bands = _ratios(seen, ground, self.haze)
        change = ratio / self.field
        step = _median(change)  # of the exposure
        unlike = distance(change * ground * (1 / step), ground)
        usual = _median(unlike)
        shown = cv2.compare(unlike, cv2.max(cv2.min(tolerance, FOLLOWED * brightness(ground)), 3 * usual), cv2.CMP_LT)
        # Where the light has outrun the field, the distance rises gently from cell to cell. At a body it leaps.
        gentle = cv2.compare(
            cv2.dilate(unlike, SQUARE) - cv2.erode(unlike, SQUARE), cv2.max(0.7 * tolerance, 5 * usual), cv2.CMP_LT
        )
        for _ in range(SEEPING):
            shown |= cv2.dilate(shown, SQUARE) & gentle
        field = cv2.copyTo(ratio, shown, self.field * step)
        return Light(self.cell, cv2.blur(field, SMOOTHING), bands, self.haze, _noise(unlike, ground)), unlike

    @cached_property
    def gains(self) -> Array:
        return self.field if self.bands is None else self.field * self.bands

    @cached_property
    def exposure(self) -> float:
        return _median(self.field)

    @cached_property
    def unevenness(self) -> Array:
        """For each cell, by what share the light may be off: the edge of a shadow is sharper than the cells are."""
        level = brightness(self.field)
        return np.asarray(cv2.morphologyEx(level, cv2.MORPH_GRADIENT, SQUARE) / np.maximum(level, 0.01))

    def undo(self, window: Array, box: Box) -> Array:
        """A window of the frame, in the background's light."""
        gains = self.gains[self._cells(box)]
        window = cv2.addWeighted(window, 1, window, 0, -self.haze) if self.haze else window
        least, most = cv2.minMaxLoc(gains.reshape(len(gains), -1))[:2]
        if most < 1.05 * least:
            return window if least < 1 < most else np.asarray(cv2.convertScaleAbs(window, alpha=2 / (least + most)))
        coded = self.enlarged(cv2.convertScaleAbs(gains, alpha=_UNIT / self.exposure), box)
        return np.asarray(cv2.divide(window, coded, scale=_UNIT / self.exposure))

    def doubt(self, box: Box) -> Array | None:
        """`unevenness` at each pixel of a window; None where that is too little to matter."""
        cells = self.unevenness[self._cells(box)]
        return self.enlarged(cells, box) if cv2.minMaxLoc(cells)[1] > 0.1 else None

    def enlarged(self, cells: Array, box: Box) -> Array:
        """Values for the cells round a window, interpolated at its pixels."""
        (left, top, right, bottom), (rows, columns), cell = box, self._cells(box), self.cell
        x, y = (left + 0.5) / cell - 0.5 - columns.start, (top + 0.5) / cell - 0.5 - rows.start
        matrix, flags = np.array(((1 / cell, 0, x), (0, 1 / cell, y))), cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        return np.asarray(
            cv2.warpAffine(cells, matrix, (right - left, bottom - top), None, flags, cv2.BORDER_REPLICATE)
        )

    def _cells(self, box: Box) -> tuple[slice, slice]:
        left, top, right, bottom = (edge // self.cell for edge in box)
        return np.s_[max(top - 1, 0) : bottom + 2, max(left - 1, 0) : right + 2]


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
    both, first, second = float(ours @ theirs), float(ours @ ours) + 1, float(theirs @ theirs) + 1
    slope, gain = (first / second) ** 0.5, _median(small[0]) / max(_median(small[1]), 1)
    low, high = np.quantile(cv2.blur(small[0], (9, 9)) / cv2.blur(small[1] + 1, (9, 9)), (0.1, 0.9))
    sure = high < 1.3 * low and both > 0.75 * (first * second) ** 0.5 and abs(slope - gain) > 0.15 * gain
    return (gain - slope) * _median(small[1]) if sure else 0.0


def _ratios(seen: Array, ground: Array, haze: float) -> tuple[Array, Array, Array | None]:
    """The ground as float32; the frame's ratios to it, without bands; and the bands, if there are any."""
    ground = np.maximum(ground, DARKEST, dtype=np.float32)
    ratio = np.maximum(seen - np.float32(haze), DARKEST) / ground
    columns = brightness(np.ascontiguousarray(ratio[:, :: 1 + ratio.shape[1] // 24]))
    steps = np.sort(columns[1:] / columns[:-1], axis=1)
    middle, spread = steps[:, steps.shape[1] // 2], steps[:, -steps.shape[1] // 4] - steps[:, steps.shape[1] // 4]
    if np.abs(middle - 1).sum() < max(BANDED * len(middle), 0.4 * spread.sum()):
        return ground, ratio, None
    bands = np.append(np.float32(1), middle).cumprod()[:, None]
    bands /= cv2.blur(bands, (1, 31))
    bands = for_channels(bands.repeat(ratio.shape[1], 1), ratio)
    return ground, ratio / bands, bands


def _noise(distances: Array, ground: Array) -> float:
    """The spread that these distances of single pixels leave after smoothing. Three channels make them longer."""
    return _median(distances) * (0.8 if ground.ndim == 2 else 0.55)


def magenta(ratio: Array) -> Array:
    """For (..., 3) gains, that of red and blue together over that of green."""
    return np.asarray((0.35 * ratio[..., 0] + 0.65 * ratio[..., 2]) / ratio[..., 1])


def _median(cells: Array) -> float:
    few = np.sort(cells[::5, ::5], axis=None)
    return float(few[len(few) // 2])


def _open_ground(ratio: Array, ground: Array) -> Array:
    """The cells of large smooth patches. Light varies softly; bodies are small and fenced in by sharp edges."""
    soft = cv2.blur(ratio, (3, 3))
    roughness = norm(opponent((ratio / soft - 1) * ground)) / (brightness(ground) + 20)
    usual = np.sort(roughness[::5, ::5], axis=None)
    rough = (roughness > min(max(0.02, 5 * float(usual[len(usual) // 3])), ROUGHEST)).view(np.uint8)
    if ratio.ndim == 3:  # sun and sky differ from red to blue, and not towards magenta
        tint = magenta(soft)
        rough |= np.abs(tint / _median(tint) - 1) > MAGENTA
    labels = cv2.connectedComponents(1 - cv2.dilate(rough, None), connectivity=4)[1]
    sizes = np.bincount(labels.ravel(), minlength=2)
    sizes[0] = 0
    large = sizes >= OPEN_SHARE * rough.size
    if sizes[large].sum() < rough.size / 4:  # a flock that fills the picture leaves the ground in scraps
        level = brightness(ratio)
        return np.asarray(np.abs(level / _median(level) - 1) < 0.1)
    return large.take(labels)
