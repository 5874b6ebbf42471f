"""The ground under a wholly new light, such as infrared."""

from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.detection.differences import distance
from flocktrack.detection.morphology import dilated, disc
from flocktrack.detection.pictures import Box, Format, Picture, frame_of, has_colour, within
from flocktrack.detection.segmenter import Segmenter
from flocktrack.detection.stabilising import AT_REST
from flocktrack.detection.study import Sample
from flocktrack.detection.windows import windows
from flocktrack.records.frame import Frame

SETTLED = 0.15  # the share of the picture that may still be changing
REACH = 10  # in an animal's widths: how far the bodies may have gone since they were last seen
EXPLAINED = 0.15  # the share of the new picture's variance that the old ground must explain


def relit(segmenter: Segmenter, samples: Sequence[Sample], bodies: Sequence[Box]) -> Frame | None:
    """The first sample, with its bodies painted out; None while the picture still changes, or shows something else.

    Near the boxes where `bodies` last were, whatever differs from a linear map of the old ground's colours is a body.
    """
    form = Format(segmenter.scale, has_colour([sample.frame for sample in samples]))
    first, last = (
        Picture(frame, form, None if pose is AT_REST else pose).window() for frame, pose in (samples[0], samples[-1])
    )
    if np.mean(distance(cv2.blur(first, (5, 5)), cv2.blur(last, (5, 5))) > segmenter.thresholds.weak) > SETTLED:
        return None
    old = np.dstack([cv2.blur(segmenter.background.ground, (3, 3)), np.ones(first.shape[:2], np.float32)])
    known, wanted = old[::4, ::4].reshape(-1, old.shape[2]), cv2.blur(first, (3, 3))[::4, ::4]
    wanted = wanted.reshape(len(known), -1).astype(np.float32)
    misfit = np.abs(known @ np.linalg.lstsq(known, wanted)[0] - wanted).sum(1)
    known, wanted = (each[misfit <= np.quantile(misfit, 0.9)] for each in (known, wanted))  # without the bodies
    mapping = np.linalg.lstsq(known, wanted)[0]
    left = known @ mapping - wanted
    if left.var(0).sum() > (1 - EXPLAINED) * wanted.var(0).sum() and left.std() > segmenter.thresholds.weak / 3:
        return None
    ground, width = first.copy(), segmenter.width_px(segmenter.arena_box)
    for box in windows(bodies, round(REACH * width), segmenter.size):
        seen = first[within(box)]
        expected = (old[within(box)] @ mapping).clip(0, 255).astype(np.uint8).reshape(seen.shape)
        unlike = cv2.blur(distance(seen, expected), (3, 3))
        odd = dilated(cv2.compare(unlike, 3 * float(np.median(unlike)) + 2, cv2.CMP_GT), disc(5 + width / 2))
        ground[within(box)] = cv2.copyTo(expected, odd, seen.copy())
    return frame_of(ground, samples[0].frame.grey.shape, samples[0].frame.levels)
