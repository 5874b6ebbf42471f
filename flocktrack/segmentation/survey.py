"""Learning the ground from frames in which the animals are present."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.detections import View
from flocktrack.segmentation.appearance import Sample, noise_thresholds
from flocktrack.segmentation.background import Background, median
from flocktrack.segmentation.ghosts import cover, find_ghosts, looks_the_same
from flocktrack.segmentation.light import Light, cell_size, measure_gains
from flocktrack.segmentation.pose import AT_REST, Pose
from flocktrack.segmentation.probes import Probes
from flocktrack.segmentation.sway import Steadier
from flocktrack.segmentation.threshold import Thresholds, find_blobs
from flocktrack.segmentation.windows import windows
from flocktrack.settings.config import ThresholdSettings

SUNNY = 0.75  # the quantile of a place's light over time that is taken for its light without cloud
UNEVEN = 0.15


class Survey(NamedTuple):
    background: Background
    trackable: bool  # whether the ground has the texture to show sway
    swaying: bool  # from the start, so that the background's view is just one of many
    noise: float
    samples: list[Sample]
    used_image: bool


def survey(pictures: Sequence[Array], empty: Array | None, chosen: ThresholdSettings, view: View) -> Survey:
    """The first picture sets the view, and the rest are in order of time. `empty` serves if it shows that view."""
    poses, trackable = _register(pictures, empty, view.calibrated)
    if empty is not None and not trackable and (alone := _register(pictures, None, view.calibrated))[1]:
        empty, (poses, trackable) = None, alone
    whole = 0, 0, pictures[0].shape[1], pictures[0].shape[0]
    steadied = [pose.crop(picture, whole) for picture, pose in zip(pictures, poses, strict=True) if pose]
    levelled = _level(steadied, empty)
    background = Background(median(levelled) if empty is None else empty)
    noise = _noise(levelled, background.picture, view)
    thresholds = noise_thresholds(noise, chosen)
    if empty is None:
        _clear_resting(levelled, background, noise, thresholds, view)
    samples = [_differences(picture, background, thresholds, view) for picture in levelled]
    swaying = empty is None and sum(pose not in (None, AT_REST) for pose in poses[:4]) >= 2
    return Survey(background, trackable, swaying, noise, samples, empty is not None)


def _clear_resting(
    pictures: Sequence[Array], background: Background, noise: float, thresholds: Thresholds, view: View
) -> None:
    """A median takes a resting flock for ground. Pictures in which it has moved show the real ground there."""
    weak = thresholds.light.strong
    for picture in (pictures[-1], *pictures):
        others = [other for other in pictures if other is not picture]
        at_an_end = any(picture is end for end in (*pictures[:2], pictures[-1]))
        for patch in _differences(picture, background, thresholds, view):
            ghosts = find_ghosts(patch, find_blobs(patch, thresholds, view), weak, noise)
            # What is there before and after one single picture has not moved: something has passed over it.
            ghosts = [g for g in ghosts if at_an_end or any(looks_the_same(patch, g, o, weak / 2) for o in others)]
            if ghosts:
                background.absorb(patch, cover(patch, ghosts, weak))


def _register(pictures: Sequence[Array], empty: Array | None, calibrated: bool) -> tuple[list[Pose | None], bool]:
    """Each picture's pose, None for those of another view; and whether poses can be measured at all."""
    probes = Probes(median(pictures[:: 1 + len(pictures) // 5]) if empty is None else empty)  # not on the animals
    for reference in pictures[:4] if empty is None else [empty]:  # a recording may open on a fade or a hand
        steadier = Steadier(reference, probes)
        found = (steadier.locate(picture, AT_REST) for picture in pictures)
        poses = [pose if pose and steadier.in_reach(pose) else None for pose in found]
        matched = [(p, pose) for p, pose in zip(pictures, poses, strict=True) if pose and p is not reference][:6]
        sure = matched and sum(bool(steadier.refine(*pair)) for pair in matched) >= 0.8 * len(matched)
        # A calibration is for the first view, as far as is known. Without one, a view that is soon left is no use.
        fleeting = not calibrated and empty is None and poses.count(None) > 0.75 * len(poses)
        if (
            sure
            and not fleeting
            and _are_other_views([p for p, pose in zip(pictures, poses, strict=True) if not pose], probes)
        ):
            return poses, True
    return [AT_REST] * len(pictures), False


def _are_other_views(unmatched: Sequence[Array], probes: Probes) -> bool:
    """After a knock the pictures match each other. If they do not, the ground is too plain for matching."""
    if len(unmatched) < 3:
        return True
    pairs = list(pairwise(unmatched))[:4]
    return sum(bool(Steadier(first, probes).locate(second, AT_REST)) for first, second in pairs) > len(pairs) * 0.7


def _level(pictures: Sequence[Array], empty: Array | None) -> list[Array]:
    """The pictures, all in one light: that of `empty`, or else their usual exposure without clouds."""
    cell = cell_size(pictures[0].shape)
    grids = [AT_REST.cells(picture, cell) for picture in pictures]
    if empty is None:
        gains = _against_each_other(grids)
    else:
        reference = AT_REST.cells(empty, cell)
        gains = np.array([measure_gains(grid, reference) for grid in grids])
    whole = 0, 0, pictures[0].shape[1], pictures[0].shape[0]
    return [Light(cell, gain).correction(whole, 0.01).apply(p) for gain, p in zip(gains, pictures, strict=True)]


def _against_each_other(grids: Sequence[Array]) -> Array:
    """Measure the gains against one picture, then take out the clouds that it had."""
    usual = grids[int(np.argsort([grid.mean() for grid in grids])[len(grids) // 2])]
    gains = np.array([measure_gains(grid, usual) for grid in grids])
    exposures = np.quantile(gains[:, ::4, ::4], SUNNY, axis=(1, 2), keepdims=True)
    shapes = gains / exposures
    gains /= cv2.blur(np.sort(shapes, axis=0)[int(SUNNY * (len(gains) - 1))] * np.median(exposures), (5, 5))
    if np.ptp(shapes) < UNEVEN:
        return gains
    # That picture's animals hid some of its clouds, so measure again, against the ground that is now known.
    ground = median([cv2.divide(grid, gain, dtype=cv2.CV_8U) for grid, gain in zip(grids, gains, strict=True)])
    return np.array([measure_gains(grid, ground) for grid in grids])


def _noise(pictures: Sequence[Array], background: Array, view: View) -> float:
    """The standard deviation of bare ground, from a quantile that the bodies do not reach."""
    step = cell_size(background.shape)
    sparse = np.s_[::step, ::step]
    inside = view.arena[sparse] > 0
    counts = sum(np.bincount(cv2.absdiff(p[sparse], background[sparse])[inside], minlength=256) for p in pictures)
    return max(1.0, float(np.interp(0.68, np.cumsum(counts) / max(1, int(np.sum(counts))), np.arange(256) + 0.5)))


def _differences(picture: Array, background: Background, thresholds: Thresholds, view: View) -> Sample:
    """The windows in which a picture clearly differs from the background."""
    whole = background.patch(0, 0, picture)
    beyond = cv2.max(cv2.subtract(picture, whole.upper), cv2.subtract(whole.lower, picture))
    small = cv2.resize(beyond & view.arena, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    hints = cv2.threshold(small, thresholds.light.strong, 255, cv2.THRESH_BINARY)[1]
    hints = cv2.resize(hints, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    boxes = windows(hints, 8, 2, picture.shape[::-1])
    return [background.patch(left, top, picture[top:bottom, left:right].copy()) for left, top, right, bottom in boxes]
