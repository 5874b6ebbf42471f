"""Ground that was only guessed, as animals seemed to rest on it. A wrong guess shows as a body that never stirs."""

from collections.abc import Sequence
from itertools import compress

import cv2
import numpy as np

from flocktrack.detection.blobs import Blob
from flocktrack.detection.differences import distance
from flocktrack.detection.morphology import dilated, disc
from flocktrack.detection.pictures import within
from flocktrack.detection.segmenter import Segmenter
from flocktrack.records.arrays import Array

# Shares of a blob's pixels:
GUESSED = 0.5  # with so many on guessed ground, it may be a wrong guess
STILL, WALKING = 0.06, 0.7  # so many change from one look to the next: at most in ground, and at least in a walker


class Guesses:
    """`mask` marks them. A still blob with about the `spared` area is left alone, as an animal that lies there."""

    def __init__(self, mask: Array, spared: float) -> None:
        self.mask, self._spared = mask, spared
        self._before: Sequence[Blob] = ()

    def put_right(self, segmenter: Segmenter, blobs: Sequence[Blob]) -> bool:
        """Take for ground the blobs on guesses that have not changed since the last look, while most others walked.

        Returns whether there were any.
        """
        before, self._before = self._before, blobs
        doubtful = [*map(self._is_doubtful, blobs)]
        if not any(doubtful) or all(doubtful):
            return False
        changes = np.array([_change(blob, before, segmenter.thresholds.weak) for blob in blobs])
        wrong = (changes < STILL) & doubtful
        if not wrong.any() or np.mean(changes[~wrong] > WALKING) < 2 / 3 or np.count_nonzero(changes > WALKING) < 3:
            return False
        for blob in compress(blobs, wrong):
            mask = dilated(blob.mask(), disc(5))
            segmenter.background.blend(blob.crop(blob.region.seen), blob.box, mask, 1)
            self.mask[within(blob.box)] &= ~mask
        return True

    def _is_doubtful(self, blob: Blob) -> bool:
        guessed = self.mask[within(blob.box)]
        if cv2.countNonZero(guessed) < GUESSED * blob.pixels or self._spared / 2 < blob.area < 2 * self._spared:
            return False
        return cv2.countNonZero(guessed & blob.mask()) > GUESSED * blob.pixels


def _change(blob: Blob, before: Sequence[Blob], weak: float) -> float:
    """The share of its pixels that were otherwise in the windows of the blobs `before`."""
    left, top, right, bottom = blob.box
    for (x, y, u, v), seen, _, _ in (each.region for each in before):
        if x <= left and y <= top and right <= u and bottom <= v:
            unlike = distance(blob.crop(blob.region.seen), seen[top - y : bottom - y, left - x : right - x])
            return cv2.countNonZero(cv2.compare(unlike, weak, cv2.CMP_GT) & blob.mask()) / blob.pixels
    return 1.0
