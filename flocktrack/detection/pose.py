"""Following the camera's pose from frame to frame."""

import math
from collections.abc import Sequence

import numpy as np

from flocktrack.detection.stabilising import AT_REST, Stabiliser
from flocktrack.records.arrays import Array
from flocktrack.records.frame import Frame
from flocktrack.records.timer import Every

SWAY = 0.015  # of the picture's longer side; a camera that strays further is drifting
SETTLING_S = 20.0  # over which a swaying camera's mean position is taken
SEARCH_EVERY_S = 0.4
RESTED_S, CHECK_EVERY_S = 1.0, 0.12  # a camera that has rested for so long is checked only so often


class CameraMotion:
    """`poses` are those of the frames from which the scene was learnt.

    A camera that starts still, or drifts, was calibrated where it started. One that sways rests at its mean position.
    Samples at even intervals can beat with the sway, so that mean is taken over the running frames.
    """

    def __init__(self, stabiliser: Stabiliser | None, poses: Sequence[Array], shape: tuple[int, ...]) -> None:
        self.offset = 0j  # from the background's view to the calibrated one
        self._stabiliser, self.last_pose, self._lost = stabiliser, AT_REST, False
        self._searching, self._checking = Every(SEARCH_EVERY_S), Every(CHECK_EVERY_S)
        self._resting, self._moved_s = False, -math.inf
        self._middle, self._reach = np.array([shape[1] / 2, shape[0] / 2, 1]), SWAY * max(shape)
        shifts = np.array([self._shift(pose) for pose in poses])
        path, extent = np.abs(np.diff(shifts)).sum(), np.abs(shifts).max(initial=0)
        swaying = np.count_nonzero(shifts[:4]) >= 2 and extent < self._reach and path > 1.5 * extent
        self._frames, self._until = 0, math.inf if swaying else -math.inf

    def locate(self, frame: Frame) -> Array | None:
        """The frame's pose; None if the camera is lost."""
        if self._stabiliser is None or (self._resting and not self._checking.take(frame.time_s)):
            return AT_REST
        if (pose := self._stabiliser.refine(frame.grey, self.last_pose)) is not None:
            self._searching = Every(SEARCH_EVERY_S)
        elif self._searching.take(frame.time_s) or self._lost:
            pose = self._stabiliser.search(frame.grey, self.last_pose)
        else:  # while the patches stay too blurred to find, the costly search is made only now and then
            pose = self.last_pose
        self._lost, self._until = pose is None, min(self._until, frame.time_s + SETTLING_S)
        self._moved_s = self._moved_s if pose is AT_REST else frame.time_s
        self._resting = frame.time_s - self._moved_s > RESTED_S and frame.time_s > self._until
        if pose is not None:
            before, self.last_pose = self.last_pose, pose
            if frame.time_s < self._until:
                self._settle(self._shift(pose), before)
        return pose

    def _settle(self, shift: complex, before: Array) -> None:
        if abs(shift) < 1.5 * self._reach:
            self._frames += 1
            self.offset += (shift - self.offset) / self._frames
        elif abs(last := self._shift(before)) < 1.5 * self._reach and abs(shift - last) < self._reach / 2:
            self.offset, self._until = 0j, -math.inf  # it was no sway, but a drone's first wobble

    def _shift(self, pose: Array) -> complex:
        x, y, w = pose @ self._middle
        return complex(x / w - self._middle[0], y / w - self._middle[1])
