"""Laying the frames from which a scene is learnt on one view."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from flocktrack.detection.pictures import enlargement, quantile
from flocktrack.detection.stabilising import AT_REST, Stabiliser
from flocktrack.records.arrays import Array
from flocktrack.records.frame import Frame


def register(
    pictures: Sequence[Array], empty: Array | None, calibrated: bool, opening: Array | None = None
) -> tuple[Stabiliser | None, list[Array | None], bool]:
    """A stabiliser, if the ground has the texture for one; each picture's pose, None for those of another view; and
    whether the view is that of `empty`. Otherwise it is that of the first sound picture.

    If they begin later in a recording, its `opening` picture sets the view, as it does for the whole of it.
    """
    ground = quantile(few := pictures[:: 1 + len(pictures) // 5])
    if empty is None and len(few) > 2:  # from a still camera the median is best, having no animals, rain or noise
        stabiliser = Stabiliser(ground, few)
        poses = [stabiliser.refine(picture, AT_REST) for picture in pictures]
        if all(pose is AT_REST for pose in poses) and all(stabiliser.is_sure(picture, AT_REST) for picture in few):
            return stabiliser, poses, False
    for reference in empty, opening, *pictures[:4]:  # a recording may open on a fade or a hand
        if reference is None:
            continue
        stabiliser = Stabiliser(reference, [] if reference is empty else [ground])
        poses = [stabiliser.locate(picture, AT_REST) for picture in pictures]
        if reference is opening and poses[0] is None:  # the camera has been knocked since, and calibrated anew
            continue
        others = [(p, pose) for p, pose in zip(pictures, poses, strict=True) if p is not reference]
        matched = [(picture, pose) for picture, pose in others if pose is not None][:6]
        unmatched = [picture for picture, pose in others if pose is None]
        sure = matched and sum(stabiliser.is_sure(*pair) for pair in matched) >= 0.6 * len(matched)
        # A calibration is for the first view, as far as is known. Without one, a view that is soon left is no use.
        fleeting = not calibrated and reference is not empty and len(unmatched) > 0.75 * len(pictures)
        # A drone soon leaves the first view far behind, but shows by small steps that its ground can be followed.
        drifting = any(pose is not AT_REST and stabiliser.is_sure(picture, pose) for picture, pose in matched[:2])
        if not fleeting and (drifting or (sure and _are_other_views(unmatched))):
            return stabiliser, poses, reference is empty
    return None, [AT_REST] * len(pictures), empty is not None


def in_view_of(opening: Frame, frame: Frame) -> Frame:
    """A later frame with the camera's movement since the `opening` undone, as far as that can be followed."""
    stabiliser = Stabiliser(opening.grey)
    pose = stabiliser.locate(frame.grey, AT_REST)
    if pose is None or pose is AT_REST or not stabiliser.is_sure(frame.grey, pose):
        return frame

    def steadied(plane: Array, scale: int) -> Array:
        matrix, flags = enlargement(1 / scale) @ pose @ enlargement(scale), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpPerspective(plane, matrix, plane.shape[::-1], None, flags, cv2.BORDER_REPLICATE))

    chroma = frame.chroma and (steadied(frame.chroma[0], 2), steadied(frame.chroma[1], 2))
    return replace(frame, grey=steadied(frame.grey, 1), chroma=chroma)


def _are_other_views(unmatched: Sequence[Array]) -> bool:
    """After a knock the pictures match each other. If they do not, the ground is too plain for matching."""
    pairs = list(pairwise(unmatched))[:4]
    alike = sum(Stabiliser(first).refine(second, AT_REST) is not None for first, second in pairs)
    return len(unmatched) < 3 or alike >= len(pairs) / 2
