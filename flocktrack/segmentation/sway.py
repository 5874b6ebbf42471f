"""Measuring how far the camera has swayed from its place at rest."""

from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records import Array, as_pairs

PATCH = 16  # samples a side
COLUMNS, ROWS = 6, 4  # one patch from each part of the picture
REACH = 0.02  # of the picture's longer side; further than this, perspective spoils a mere shift
STILL = 0.15  # samples
AGREEMENT = 0.6  # samples
LIKENESS = 0.55  # the correlation at which a patch counts as found
OVERVIEW_WIDTH = 256
SETTLING_S = 20.0


class Pose(NamedTuple):
    """The point z = x + iy of the picture at rest is seen at turn * z + shift."""

    turn: complex = 1 + 0j
    shift: complex = 0j

    def apply(self, point: complex) -> complex:
        return self.turn * point + self.shift

    def sample(self, grey: Array, corner: complex, size: tuple[int, int], step: int = 1) -> Array:
        """A window of the picture as the camera at rest would see it, taking every `step`th pixel."""
        along, start = self.turn * step, self.apply(corner)
        matrix = np.array(((along.real, -along.imag, start.real), (along.imag, along.real, start.imag)))
        return cv2.warpAffine(grey, matrix, size, None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE)


AT_REST = Pose()


class Rest:
    """Where the camera rests, as seen from the background's view.

    A camera that starts still rests right there, whatever knocks it later. One that sways rests at its mean
    position; frames sampled at even intervals can beat with the sway, so the mean is taken over running frames.
    """

    def __init__(self, swaying: bool) -> None:
        self.offset = 0j
        self._frames, self._until = 0, np.inf if swaying else -np.inf

    def update(self, displacement: complex, time_s: float) -> None:
        self._until = min(self._until, time_s + SETTLING_S)
        if time_s < self._until:
            self._frames += 1
            self.offset += (displacement - self.offset) / self._frames


class Steadier:
    """Finds small patches of a reference picture again. Each has its own gain, so light does not matter, and the
    majority decides, so animals do not."""

    def __init__(self, reference: Array) -> None:
        height, width = reference.shape
        self._step = max(1, round(max(width, height) / 1300))
        self._middle, self._reach = complex(width, height) / 2, REACH * max(width, height)
        self._shrink = max(1, min(round(width / OVERVIEW_WIDTH), height // 16))
        self._overview = self._overview_of(reference)
        self._centres = _textured_spots(reference, PATCH * self._step) if min(height, width) > 4 * PATCH else None
        if self._centres is None:
            return
        offsets = (np.arange(PATCH) - PATCH // 2) * self._step
        grid = self._centres[:, None, None] + offsets + 1j * offsets[:, None]
        self._grid = grid.reshape(-1).astype(np.complex64)
        patches = self._patches(reference, AT_REST)[..., 0]
        # To first order a patch is gain * (template - slope . shift) + offset, so one matrix solves for all of them.
        soft = np.array([cv2.GaussianBlur(patch.reshape(PATCH, PATCH), (0, 0), 0.8) for patch in patches])
        down, across = np.gradient(soft, axis=(1, 2))
        terms = np.stack([-across, -down, patches.reshape(soft.shape), np.ones_like(soft)], -1)
        self._solver = np.linalg.pinv(terms.reshape(len(soft), -1, 4))[:, :3].astype(np.float32)
        self._variances = patches.var(1)

    def locate(self, grey: Array, last: Pose) -> Pose | None:
        """The camera's pose, or None if it is out of reach or the view is another one."""
        if (pose := self.refine(grey, last)) is None:
            overview = self._overview_of(grey)
            pose = self.refine(grey, Pose(1, complex(*cv2.phaseCorrelate(self._overview, overview)[0]) * self._shrink))
            if pose is None and self._likeness(overview, last) > LIKENESS:
                pose = last  # too dark or blurred to measure finely, but it has not moved much
        return pose if pose and abs(self.displacement(pose)) <= self._reach else None

    def displacement(self, pose: Pose) -> complex:
        return pose.apply(self._middle) - self._middle

    def refine(self, grey: Array, pose: Pose) -> Pose | None:
        """Improve a nearby pose; None if too few patches agree on one."""
        if self._centres is None:
            return None
        for attempt in range(8):
            patches = self._patches(grey, pose)
            across, down, gains = (self._solver @ patches)[..., 0].T
            flat = patches[..., 0] - patches[:, :1, 0]
            variances = np.einsum("ij,ij->i", flat, flat) / PATCH**2 - (flat.sum(1) / PATCH**2) ** 2
            likeness = LIKENESS if attempt else LIKENESS / 2
            found = (gains > 0.05) & (gains * gains * self._variances > likeness**2 * variances)
            if (count := int(np.count_nonzero(found))) < len(found) // 4:
                return None
            shifts = (across[found] + 1j * down[found]) / gains[found]
            usual = complex(np.sort(shifts.real)[count // 2], np.sort(shifts.imag)[count // 2])
            strays = np.abs(shifts - usual)
            typical = float(np.sort(strays)[count // 2])
            if pose is AT_REST and abs(usual) < STILL and typical < 2 * STILL:
                return pose
            kept = strays <= max(AGREEMENT, 2 * typical)
            places, shifts = self._centres[found][kept], shifts[kept] * self._step
            middle, shift = places.mean(), shifts.mean()
            places = places - middle
            roll = 1j * float(np.vdot(places, shifts).imag / (np.vdot(places, places).real + self._reach**2))
            pose = Pose(pose.turn * (1 + roll), pose.apply(complex(shift - roll * middle)))
            if abs(usual) < AGREEMENT and typical < AGREEMENT * (1 if attempt < 3 else 2):
                moved = abs(self.displacement(pose)) + abs((pose.turn - 1) * self._middle) / 2
                return AT_REST if moved < STILL * self._step else pose
        return None

    def _likeness(self, overview: Array, pose: Pose) -> float:
        steadied = Pose(pose.turn, pose.shift / self._shrink).sample(overview, 0j, overview.shape[::-1])
        return float(cv2.matchTemplate(steadied, self._overview, cv2.TM_CCOEFF_NORMED)[0, 0])

    def _patches(self, grey: Array, pose: Pose) -> Array:
        places = as_pairs(self._grid if pose is AT_REST else self._grid * pose.turn + pose.shift)
        samples = cv2.remap(grey, places.reshape(-1, PATCH**2, 2), None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
        return samples.astype(np.float32)[..., None]

    def _overview_of(self, grey: Array) -> Array:
        small = cv2.resize(grey, None, fx=1 / self._shrink, fy=1 / self._shrink, interpolation=cv2.INTER_AREA)
        detail = cv2.divide(small, cv2.blur(cv2.max(small, 1), (9, 9)), dtype=cv2.CV_32F) - 1  # type: ignore[call-overload]
        return detail.clip(-0.05, 0.05) * cv2.createHanningWindow(detail.shape[::-1], cv2.CV_32F)


def _textured_spots(picture: Array, side: int) -> Array:
    """In each part of the picture, the centre of the patch whose texture best fixes a shift in both directions."""
    shrink = side // 8
    small = cv2.resize(picture, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    margin = 4 + int(REACH * max(small.shape) / 2)
    margin = min(margin, min(small.shape) // 4)
    texture = cv2.cornerMinEigenVal(small, 6)[margin:-margin, margin:-margin]
    height, width = texture.shape[0] // ROWS, texture.shape[1] // COLUMNS
    spots = []
    for top in range(0, ROWS * height, height):
        for left in range(0, COLUMNS * width, width):
            x, y = cv2.minMaxLoc(texture[top : top + height, left : left + width])[3]
            spots.append(complex(left + x + margin, top + y + margin) * shrink)
    return np.array(spots)
