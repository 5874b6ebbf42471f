"""Bodies that the user has pointed out, and that are in the background because they have never moved."""

from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.detection.background import surroundings
from flocktrack.detection.differences import distance
from flocktrack.detection.levelled import Levelled
from flocktrack.detection.morphology import closed, dilated, disc, opened
from flocktrack.detection.pictures import Box, within
from flocktrack.detection.segmenter import Segmenter
from flocktrack.detection.windows import windows
from flocktrack.records.arrays import Array

PLAIN = 16.0  # grey levels by which a body at least differs from the ground round it
LEAST_REACH, GROWTH = 6, 1.4  # of the windows that are tried: in pixels, and from one to the next


def lift(segmenter: Segmenter, first: Levelled, pixels: Sequence[complex]) -> None:
    """Paint over the thing at each of these pixels of the frame, unless the `first` picture shows a body there."""
    if not pixels:
        return
    background, size = segmenter.background, segmenter.size
    ground, hidden, reaches = background.ground.copy(), np.zeros(size[::-1], np.uint8), []
    for pixel in pixels:
        x, y = round(pixel.real / segmenter.scale), round(pixel.imag / segmenter.scale)
        if not (0 <= x < size[0] and 0 <= y < size[1]):
            continue
        (near,) = windows([(x, y, x + 1, y + 1)], 2, size)
        if np.median(distance(first.window(near), ground[within(near)])) < PLAIN and (thing := _thing_at(ground, x, y)):
            box, mask = thing
            width = 2 * float(cv2.distanceTransform(mask, cv2.DIST_L2, 3).max())
            hidden[within(box)] |= dilated(mask, disc(5 + width / 3))
            reaches.append((box, width))
    for box, width in reaches:
        mask = hidden[within(box)]
        background.blend(surroundings(ground[within(box)], mask | ~segmenter.arena[within(box)], width), box, mask, 1)


def _thing_at(ground: Array, x: int, y: int) -> tuple[Box, Array] | None:
    """A window and a mask. The thing's size is unknown, so windows of all sizes are tried for the plainest island."""
    size, best, most = ground.shape[1::-1], None, 0.0
    for reach in LEAST_REACH * GROWTH ** np.arange(np.log(min(size) / 3 / LEAST_REACH) / np.log(GROWTH)):
        (box,) = windows([(x, y, x + 1, y + 1)], round(reach), size)
        window, (column, row) = cv2.blur(ground[within(box)], (3, 3)), (x - box[0], y - box[1])
        rim = np.pad(np.zeros(np.array(window.shape[:2]) - 2, bool), 1, constant_values=True)
        unlike = distance(window, np.full_like(window, np.median(window[rim], axis=0)))
        level = float(np.quantile(unlike[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3], 0.75))
        marked = cv2.compare(unlike, max(level / 2, PLAIN / 2), cv2.CMP_GT)
        marked = opened(closed(marked, disc(3)), reach / 8)
        for contour in cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            if level > PLAIN and cv2.pointPolygonTest(contour, (column, row), False) >= 0:
                mask = cv2.drawContours(np.zeros_like(marked), [contour], 0, 255, cv2.FILLED)
                ring = dilated(mask, disc(7)) & ~dilated(mask, disc(3))
                step = cv2.mean(unlike, mask)[0] - cv2.mean(unlike, ring)[0]
                plainness = step * np.sqrt(cv2.contourArea(contour))
                if plainness > most and np.count_nonzero(mask[rim]) < 0.05 * rim.sum():
                    best, most = (box, mask), plainness
    return best
