"""Measuring how far the camera has swayed."""

from statistics import median_high

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.segmentation.pose import AT_REST, Pose
from flocktrack.segmentation.probes import SIDE, Probes

REACH = 0.02  # of the picture's longer side; further than this, perspective spoils a mere shift
STILL = 0.15  # samples
AGREEMENT = 0.6  # samples
LIKENESS = 0.55  # the correlation at which a patch counts as found
OVERVIEW_WIDTH = 256


class Steadier:
    """Finds the probes of a reference picture again. Each has its own gain, so light does not matter, and the
    majority decides, so animals do not."""

    def __init__(self, reference: Array, probes: Probes) -> None:
        height, width = reference.shape
        self._probes, self._centres = probes, probes.centres.tolist()
        self._middle, self._reach = complex(width, height) / 2, REACH * max(width, height)
        self._shrink = max(1, min(round(width / OVERVIEW_WIDTH), height // 16))
        self._overview = self._overview_of(reference)
        patches = probes.read(reference, AT_REST).astype(np.float32).reshape(-1, SIDE, SIDE)
        # To first order a patch is gain * (template - slope . shift) + offset, so one matrix solves for all of them.
        down, across = np.gradient(np.array([cv2.GaussianBlur(patch, (0, 0), 0.8) for patch in patches]), axis=(1, 2))
        terms = np.stack([-across, -down, patches, np.ones_like(patches)], -1).reshape(len(patches), -1, 4)
        self._solver = np.linalg.pinv(terms).astype(np.float32)
        self._solver[:, 3] = 1 / SIDE**2  # the offset is of no use, but the mean is
        self._variances = patches.var((1, 2)).tolist()

    def locate(self, grey: Array, last: Pose, patches: Array | None = None) -> Pose | None:
        """The camera's pose, however far it is from `last`; None if the view cannot be matched."""
        if (pose := self.refine(grey, last, patches)) is None:
            overview = self._overview_of(grey)
            pose = self.refine(grey, Pose(1, complex(*cv2.phaseCorrelate(self._overview, overview)[0]) * self._shrink))
            if pose is None and self._likeness(overview, last) > LIKENESS:
                pose = last  # too dark or blurred to measure finely, but it has not moved much
        return pose

    def in_reach(self, pose: Pose) -> bool:
        return abs(self.displacement(pose)) <= self._reach

    def contradicts(self, patches: Array, noise: float) -> bool:
        """Whether the patches with texture well above the noise look different now. Plain ground shows nothing."""
        textured = {
            c for c, variance in zip(self._centres, self._variances, strict=True) if variance > (2 * noise) ** 2
        }
        in_place = {centre for centre, shift in self._shifts(patches, LIKENESS) if abs(shift) < 1.5}
        return len(textured) >= 3 and len(textured & in_place) < 0.4 * len(textured)

    def displacement(self, pose: Pose) -> complex:
        return pose.apply(self._middle) - self._middle

    def refine(self, grey: Array, pose: Pose, patches: Array | None = None) -> Pose | None:
        """Improve a nearby pose, at which `patches` were read if given. None if too few patches agree on one."""
        step = self._probes.step
        for attempt in range(8):
            if attempt or patches is None:
                patches = self._probes.read(grey, pose)
            found = self._shifts(patches, LIKENESS if attempt else LIKENESS / 2)
            if len(found) < len(patches) // 4:
                return None
            usual = complex(median_high([s.real for _, s in found]), median_high([s.imag for _, s in found]))
            strays = [abs(shift - usual) for _, shift in found]
            typical = median_high(strays)
            if pose is AT_REST and abs(usual) < 2 * STILL and typical < AGREEMENT:
                return pose
            limit = max(AGREEMENT, 2 * typical)
            pose = self._moved(pose, [pair for pair, stray in zip(found, strays, strict=True) if stray <= limit])
            if abs(usual) < AGREEMENT and typical < AGREEMENT * (1 if attempt < 3 else 2):
                moved = abs(self.displacement(pose)) + abs((pose.turn - 1) * self._middle) / 2
                return AT_REST if moved < STILL * step else pose
        return None

    def _shifts(self, patches: Array, likeness: float) -> list[tuple[complex, complex]]:
        """The place and the shift, in samples, of each patch that still resembles its template."""
        values = patches.astype(np.float32)[..., None]
        solutions = (self._solver @ values)[..., 0].tolist()
        squares = (values.transpose(0, 2, 1) @ values).ravel().tolist()
        return [
            (centre, complex(across, down) / gain)
            for (across, down, gain, mean), square, variance, centre in zip(
                solutions, squares, self._variances, self._centres, strict=True
            )
            if gain > 0.05 and gain * gain * variance > likeness * likeness * max(square / SIDE**2 - mean * mean, 0.1)
        ]

    def _moved(self, pose: Pose, found: list[tuple[complex, complex]]) -> Pose:
        """The pose after the shift and roll that best explain the patches' shifts."""
        places, shifts = np.array(found).T
        middle, shift = complex(places.sum()) / len(found), complex(shifts.sum()) / len(found)
        places = places - middle
        roll = 1j * float(np.vdot(places, shifts).imag / (np.vdot(places, places).real + self._reach**2))
        step = self._probes.step
        return Pose(pose.turn * (1 + roll * step), pose.apply((shift - roll * middle) * step))

    def _likeness(self, overview: Array, pose: Pose) -> float:
        steadied = Pose(pose.turn, pose.shift / self._shrink).sample(overview, 0j, overview.shape[::-1])
        return float(cv2.matchTemplate(steadied, self._overview, cv2.TM_CCOEFF_NORMED)[0, 0])

    def _overview_of(self, grey: Array) -> Array:
        small = cv2.resize(grey, None, fx=1 / self._shrink, fy=1 / self._shrink, interpolation=cv2.INTER_AREA)
        detail = cv2.divide(small, cv2.blur(cv2.max(small, 1), (9, 9)), dtype=cv2.CV_32F) - 1
        return detail.clip(-0.05, 0.05) * cv2.createHanningWindow(detail.shape[::-1], cv2.CV_32F)
