"""How brightly each part of the ground is lit, compared with the background."""

from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.segmentation.background import Box

CELLS_ACROSS = 160
DARKEST = 16  # below this grey level, ratios are noise
SMOOTHING = (5, 5)
GROUND_SHARE = 0.04  # a smooth patch that covers this much of the picture is ground, not a body
RESTLESS = 0.03  # a change of gain between sweeps
CHECK_EVERY_S = 0.4
CLIPPING = 235
_UNIT = 64  # gains are rounded to 1/64 of the exposure when they are applied


def cell_size(shape: tuple[int, ...]) -> int:
    return max(2, round(max(shape) / CELLS_ACROSS))


def measure_gains(seen: Array, background: Array) -> Array:
    """From one grid of pixels alone."""
    ratio = _floored(seen) / _floored(background)
    return _fill(ratio, _open_ground(ratio))


class Correction(NamedTuple):
    """Brings a window to the background's light."""

    field: Array | None  # to divide by, unless the light is even
    scale: float
    white: float  # where the camera clips, afterwards

    def apply(self, window: Array) -> Array:
        if self.field is None:
            return window if self.scale == 1 else cv2.convertScaleAbs(window, alpha=self.scale)
        return cv2.divide(window, self.field, scale=self.scale)


class Light:
    """A smooth field of gains, one a cell, from one pixel a cell.

    Cells that match the expected ground show the gain. Those on bodies keep their last value, and smoothing lets
    the light round them seep in, so clouds pass over a flock without taking it in.
    """

    def __init__(self, cell: int, gain: Array | None = None) -> None:
        self.cell, self.gain = cell, gain
        self.exposure = 1.0 if gain is None else _median(gain)
        self._checked, self._odd_cells = -np.inf, 0

    def update(self, seen: Array, background: Array, tolerance: float, time_s: float) -> Array:
        """Follow the light in a grid of pixels; return their differences from the background with the light undone."""
        ground = _floored(background)
        ratio = _floored(seen) / ground
        gain = measure_gains(seen, background) if self.gain is None else self.gain
        change = ratio / gain
        step = _median(change)  # a sudden change of exposure
        gain = gain * step
        difference = (change * (1 / step) - 1) * ground
        odd = np.abs(difference) > tolerance
        odd_cells = int(np.count_nonzero(odd))
        if time_s - self._checked > CHECK_EVERY_S or odd_cells > self._odd_cells * 1.2 + odd.size / 200:
            # Light that changed too fast to follow looks like one huge body; its smoothness gives it away.
            open_ground = _open_ground(ratio)
            if np.count_nonzero(open_ground & odd) > odd.size / 200:
                gain = _fill(ratio, open_ground)
                difference = (ratio / gain - 1) * ground
                odd = np.abs(difference) > tolerance
            self._checked, self._odd_cells = time_s, int(np.count_nonzero(odd))
        self.gain = cv2.blur(cv2.copyTo(gain, odd.view(np.uint8), ratio.copy()), SMOOTHING)
        if np.count_nonzero(cv2.absdiff(self.gain, gain) > RESTLESS * gain) > odd.size / 100:  # clouds are passing
            self.gain = _seep(self.gain, ratio, tolerance / ground, 8)
        self.exposure = _median(self.gain)
        return difference

    def is_blind(self, seen: Array, background: Array) -> bool:
        """Whether the picture is nearly black, or a large part of it is darker than any cloud makes it."""
        assert self.gain is not None
        black = self.exposure < 0.5 and _median(seen) < 2 * DARKEST < _median(background)
        return black or bool(np.count_nonzero(self.gain < 0.3 * self.exposure) > GROUND_SHARE * self.gain.size)

    def correction(self, box: Box, slack: float) -> Correction:
        """For a window whose corner is a cell's. Gains that are off by the share `slack` are close enough."""
        assert self.gain is not None
        (left, top, right, bottom), cell = box, self.cell
        gains = self.gain[top // cell : -(-bottom // cell), left // cell : -(-right // cell)]
        least, most, *_ = cv2.minMaxLoc(gains)
        white = CLIPPING / most if most > 1.1 else 255
        if most - least < 2 * slack * least:
            return Correction(None, 1 if 1 - slack < least <= most < 1 + slack else 2 / (least + most), white)
        coded = cv2.convertScaleAbs(gains, alpha=_UNIT / self.exposure)
        field = cv2.resize(coded, None, fx=cell, fy=cell)[: bottom - top, : right - left]
        return Correction(field, _UNIT / self.exposure, white)


def _floored(grid: Array) -> Array:
    return cv2.max(grid, DARKEST).astype(np.float32)


def _median(cells: Array) -> float:
    few = np.sort(cells[::5, ::5], axis=None)
    return float(few[len(few) // 2])


def _open_ground(ratio: Array) -> Array:
    """The cells of large smooth patches. Light varies softly; bodies are small and fenced in by sharp edges."""
    soft = cv2.blur(ratio, (3, 3))
    roughness = cv2.absdiff(ratio, soft) / soft
    usual = np.sort(roughness[::5, ::5], axis=None)
    rough = (roughness > max(0.02, 6 * float(usual[len(usual) // 3]))).view(np.uint8)
    smooth = 1 - cv2.dilate(rough, None)
    _, labels = cv2.connectedComponents(smooth, connectivity=4)
    sizes = np.bincount(labels.ravel(), minlength=2)
    sizes[0] = 0
    large = sizes >= GROUND_SHARE * ratio.size
    if sizes[large].sum() < ratio.size / 4:  # a flock that fills the picture leaves the ground in scraps
        return np.asarray(np.abs(ratio / _median(ratio) - 1) < 0.1)
    return large.take(labels)


def _fill(ratio: Array, known: Array) -> Array:
    """A smooth field through the known cells, reaching as far as it must to cover the others."""
    weights = known.astype(np.float32)
    values = ratio * weights
    field = np.full_like(ratio, _median(ratio))
    for side in (45, 15, 5):
        share = cv2.blur(weights, (side, side))
        field = (cv2.blur(values, (side, side)) + 0.02 * field) / (share + 0.02)
    return _seep(field, ratio, np.where(known, np.inf, 0.06).astype(np.float32), 15)


def _seep(field: Array, ratio: Array, tolerance: Array, steps: int) -> Array:
    """Carry the light in under the bodies, and along the ground between them. `tolerance` is a share of the gain."""
    for _ in range(steps):
        fitting = cv2.compare(cv2.absdiff(ratio, field), tolerance * field, cv2.CMP_LT)
        field = cv2.blur(cv2.copyTo(ratio, fitting, field), SMOOTHING)
    return field
