"""Measuring how the camera has moved, from patches of textured ground (Lucas and Kanade)."""

from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.detection.patches import AGREEMENT, SIDE, fit_terms, read_patches, shifts_of
from flocktrack.detection.pictures import corners_of, enlargement
from flocktrack.records.arrays import Array

COLUMNS, ROWS = 6, 4  # one patch from each part of the picture
STILL = 0.15  # samples; a smaller movement is none
LIKENESS = 0.55  # the correlation at which a patch counts as found
IN_PLACE = 0.25  # the correlation of two overviews from which they show one view
UNMOVED = 0.8  # and from which they lie within a pixel or so
REACH = 0.15  # of the picture's longer side; further than this, too little of the first view is left
OVERVIEW_WIDTH = 400
AT_REST = np.eye(3)


class Stabiliser:
    """Finds the patches of a reference picture again. A pose is the 3 x 3 map from that picture to another.

    Each patch has its own gain, so light does not matter, and the majority decides, so animals do not. One linear
    step solves for each, which takes a twentieth of the time of OpenCV's pyramids. Those are the fallback.
    """

    def __init__(self, reference: Array, others: Sequence[Array] = ()) -> None:
        """Patches are chosen where it agrees with the `others`, so that they are not on animals or weeds."""
        height, width = reference.shape
        self._step = step = max(1, round(max(width, height) / 1000))  # pixels between samples
        self._centres = _textured_spots(reference, others, step).astype(np.int32)
        self._corners = corners_of(0, 0, width, height)
        self._reach = REACH * max(width, height)
        self._shrink = max(1, min(round(max(width, height) / OVERVIEW_WIDTH), min(width, height) // 16))
        self._overview = self._overview_of(reference)

        # To first order a patch is gain * (template - slope . shift) + offset.
        patches = read_patches(reference, self._centres, step, AT_REST).reshape(-1, SIDE, SIDE)
        down, across = np.gradient(np.array([cv2.GaussianBlur(patch, (0, 0), 0.8) for patch in patches]), axis=(1, 2))
        terms = np.stack([-across, -down, patches, np.ones_like(patches)], -1).reshape(len(patches), -1, 4)
        self._solver = np.linalg.pinv(terms)[:, :3].reshape(-1, SIDE**2).astype(np.float32)
        self._variances = patches.var((1, 2))

        # How each patch moves under the eight small changes of a homography: shift, turn, zoom, and four of shear
        # and tilt.
        self._unit = np.array([[width / 2, 0, width / 2], [0, width / 2, height / 2], [0, 0, 1]])
        (x, y), one = ((self._centres - (width / 2, height / 2)) / (width / 2)).T, np.ones(len(self._centres))
        self._jacobian = (
            np.array([[one, 0 * x, -y, x, x, y, x * x, x * y], [0 * x, one, x, y, -y, x, x * y, y * y]])
            .transpose(2, 0, 1)
            .reshape(-1, 8)
        )
        self._from_pixels = np.linalg.inv(self._unit)

    def locate(self, grey: Array, last: Array) -> Array | None:
        """The pose of `grey`, however far it is from `last`; None if the view cannot be matched."""
        pose = self.refine(grey, last)
        return self.search(grey, last) if pose is None else self._within_reach(pose)

    def search(self, grey: Array, last: Array) -> Array | None:
        """The same, for a picture whose patches are not near `last`."""
        pose = None
        overview = self._overview_of(grey)
        likeness = self._likeness(overview, last)
        if likeness < UNMOVED and (rough := self._rough_pose(overview)) is not None:
            pose = self.refine(grey, rough)
            if pose is None:  # too dark, blurred or compressed to measure finely
                pose = last if self.distance(rough, last) < 0.6 * self._shrink else rough
        if pose is None and likeness > IN_PLACE:  # animals cover the patches
            pose = last
        return None if pose is None else self._within_reach(pose)

    def _within_reach(self, pose: Array) -> Array | None:
        return pose if pose is AT_REST or self.distance(pose) < self._reach else None

    def refine(self, grey: Array, pose: Array) -> Array | None:
        """Improve a nearby pose. None if too few patches agree on one."""
        for attempt in range(8):
            found, shifts, lengths = self._shifts(grey, pose, LIKENESS if attempt else LIKENESS / 2)
            if len(found) < len(self._centres) // 4:
                return None
            lengths.sort()
            if pose is AT_REST and lengths[len(found) * 2 // 3] < 2 * STILL:
                return pose
            change, strays = self._fit(found, shifts)
            pose = pose.dot(change)
            if lengths[len(found) // 2] < AGREEMENT and strays < AGREEMENT * (1 if attempt < 3 else 2):
                return AT_REST if self.distance(pose) < 3 * max(STILL, strays) * self._step else pose
        return None

    def is_sure(self, grey: Array, pose: Array) -> bool:
        """Whether half the patches are where `pose` has them."""
        lengths = self._shifts(grey, pose, LIKENESS)[2]
        return bool(np.count_nonzero(lengths < 2 * AGREEMENT) >= len(self._centres) / 2)

    def distance(self, pose: Array, other: Array = AT_REST) -> float:
        """How far apart two poses put the picture's corners on average, in pixels."""
        apart = cv2.perspectiveTransform(self._corners, pose) - cv2.perspectiveTransform(self._corners, other)
        return float(np.hypot(*apart[0].T).sum()) / 4

    def _shifts(self, grey: Array, pose: Array, likeness: float) -> tuple[Array, Array, Array]:
        return shifts_of(read_patches(grey, self._centres, self._step, pose), self._solver, self._variances, likeness)

    def _fit(self, found: Array, shifts: Array) -> tuple[Array, float]:
        """The small homography that explains most shifts, and the median of what it leaves."""
        terms, strays = fit_terms(self._jacobian, found, shifts)
        x, y, turn, zoom, wide, shear, tilt_x, tilt_y = (terms * (self._step / self._unit[0, 0])).tolist()
        change = np.array(
            [[1 + zoom + wide, shear - turn, x], [shear + turn, 1 + zoom - wide, y], [-tilt_x, -tilt_y, 1]]
        )
        return self._unit.dot(change).dot(self._from_pixels), strays

    def _rough_pose(self, overview: Array) -> Array | None:
        """A rough pose from small copies of the two pictures, by pyramidal optical flow and RANSAC."""
        corners = cv2.goodFeaturesToTrack(self._overview, 150, 0.01, max(overview.shape) / 30)
        if corners is None or len(corners) < 12:
            return None
        window = cv2.createHanningWindow(overview.shape[::-1], cv2.CV_32F)
        shift = cv2.phaseCorrelate(np.float32(self._overview) - 128, np.float32(overview) - 128, window)[0]
        for guess in corners.copy(), corners + np.float32(shift):
            moved, tracked, _ = cv2.calcOpticalFlowPyrLK(
                self._overview, overview, corners, guess, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
            )
            if (tracked := tracked.ravel() > 0).sum() < 12:
                continue
            matrix, agreeing = _commonest_move(corners[tracked], moved[tracked])
            if agreeing > len(corners) / 3:
                return enlargement(self._shrink) @ matrix @ enlargement(1 / self._shrink)
        return None

    def _likeness(self, overview: Array, pose: Array) -> float:
        """The correlation of the overviews, if this one has that pose."""
        matrix = enlargement(1 / self._shrink) @ pose @ enlargement(self._shrink)
        steadied = cv2.warpPerspective(overview, matrix, overview.shape[::-1], None, cv2.WARP_INVERSE_MAP, 0, 128)
        return float(cv2.matchTemplate(steadied, self._overview, cv2.TM_CCOEFF_NORMED)[0, 0])

    def _overview_of(self, grey: Array) -> Array:
        """Its texture, in a measure that does not depend on the light."""
        small = cv2.resize(grey, None, fx=1 / self._shrink, fy=1 / self._shrink, interpolation=cv2.INTER_AREA)
        detail = cv2.divide(small, cv2.blur(cv2.max(small, 1), (9, 9)), dtype=cv2.CV_32F) - 1
        return np.asarray(128 + 2000 * detail.clip(-0.06, 0.06), np.uint8)


def _commonest_move(before: Array, after: Array) -> tuple[Array, int]:
    """The 3 x 3 map on which most points agree, and their number.

    A shift, turn and zoom are the steadier fit. But a drone that looks aslant sees near ground move more than far.
    """
    plain, agreeing = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=1)
    full, agreeing_fully = cv2.findHomography(before, after, cv2.RANSAC, 1, maxIters=300)
    if full is not None and agreeing_fully.sum() > 1.5 * agreeing.sum():
        return full, int(agreeing_fully.sum())
    return (AT_REST, 0) if plain is None else (np.vstack([plain, (0, 0, 1)]), int(agreeing.sum()))


def _textured_spots(picture: Array, others: Sequence[Array], step: int) -> Array:
    """In each part of the picture, the (x, y) of the patch whose texture best fixes a shift in both directions."""
    shrink = 2 * step if min(picture.shape) > 64 * step else 1
    small, *rest = (
        cv2.resize(each, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        for each in (picture, *others)
    )
    changes = (cv2.subtract(small, other, dtype=cv2.CV_32F) for other in rest or [small])
    unrest = cv2.blur(
        sum((change - cv2.blur(change, (5, 5))) ** 2 for change in changes) / max(len(rest), 1), (SIDE - 1,) * 2
    )
    margin = min(4 + max(small.shape) // 100, min(small.shape) // 4)
    texture = (cv2.cornerMinEigenVal(small, SIDE // 2 - 1) / (unrest + np.median(unrest[::4, ::4]) + 1) ** 1.5)[
        margin:-margin, margin:-margin
    ]
    height, width = texture.shape[0] // ROWS, texture.shape[1] // COLUMNS
    parts = [(left, top) for top in range(0, ROWS * height, height) for left in range(0, COLUMNS * width, width)]
    best = [cv2.minMaxLoc(texture[top : top + height, left : left + width])[3] for left, top in parts]
    return np.asarray((np.array(parts) + best + margin) * shrink)
