"""Saying when a run's numbers cannot be trusted, and what to change."""

from collections.abc import Iterator

import numpy as np

from flocktrack.records.flags import Flag
from flocktrack.storage.runfile import Counts
from flocktrack.tracker import Tracker

FEW_PIXELS = 8  # long
FAINT = 10  # times the noise
LEAST_CONTRAST = 30  # grey levels
OFTEN = 1 / 3


def warnings(tracker: Tracker, counts: Counts, split: int) -> Iterator[str]:
    """`split` is the number of frames with more than one group."""
    watcher, config, flocks = tracker.watcher, tracker.config, max(counts.with_flock, 1)
    if moved := counts.flags.get(Flag.CAMERA_MOVED):
        yield (
            f"The camera was knocked out of place, covered or in the dark in {moved} frames. They are flagged "
            "camera_moved and left empty. If it has moved, calibrate for the new view and track that stretch with "
            "--start."
        )
    if watcher and config.background.image and not watcher.used_image:
        yield "`background.image` shows another view than the footage, so the ground was learnt instead. Take it again."
    if not counts.with_flock:
        yield (
            "No flock was found. If there is one, it is outside `arena`, has almost no contrast with the ground, is "
            "only a few pixels in size, or never moves. Check `arena`, film closer or on plainer ground, or give a "
            "`background.image`."
        )
    elif watcher and (animals := watcher.appearance):
        lone = [s for s in watcher.surveyed if len(s.animals) == 1 and s.animals[0].area < 2 * animals.size.area]
        if len(lone) > len(watcher.surveyed) / 2 or max((len(s.animals) for s in watcher.surveyed), default=2) == 0:
            yield (
                "The flock is a single body. It may be the robot, with animals that never move or are too few to tell "
                "it by. Check an --overlay; give a `background.image`, or point out the robot with `robot.start`."
            )
        if animals.size.length_px < FEW_PIXELS:
            yield (
                f"The animals are only about {animals.size.length_px:.0f} pixels long, so outlines are coarse and "
                "animals may be missed. Move the camera closer, zoom in or raise the resolution."
            )
        if animals.contrast < max(FAINT * watcher.noise, LEAST_CONTRAST):
            yield (
                f"The animals have little contrast with the ground ({animals.contrast:.0f} grey levels against noise "
                f"of {watcher.noise:.1f}), so they may be missed. Use more light, or ground of another tone."
            )
        if (shade := animals.thresholds.shade) and shade.coat and -1 in animals.signs:
            ground = float(np.median(watcher.segmenter.background.picture[::8, ::8]))
            if shade.coat > 0.8 * shade.ratio * ground:
                yield (
                    "The animals are nearly as dark as their shadows, so the paler ones may be missed. Film under "
                    "cloud or a high sun, or on lighter ground."
                )
    if (config.threshold.weak or config.threshold.strong) and counts.with_flock < counts.frames / 2:
        yield "The flock was seldom found under the `threshold` settings. Remove them, to have them measured."
    if watcher and watcher.casting.missed_start:
        yield f"No body was at `robot.start` at first, so it was not used. Give it in {tracker.ground.unit}."
    if split > OFTEN * flocks:
        yield (
            f"The flock was split in {split / flocks:.0%} of frames, and the shape is only that of its largest group. "
            f"If these animals belong together, raise `flock.gap` from {tracker.gap:g} {tracker.ground.unit}. "
            "If some are not animals, shut them out with `arena`."
        )
    if (cut := counts.flags.get(Flag.AT_IMAGE_EDGE, 0)) > OFTEN * flocks:
        yield (
            f"The image edge or a caption cut the flock in {cut / flocks:.0%} of frames. They are flagged "
            "at_image_edge, and no model learns from them. Widen the view so that it holds the whole arena."
        )
    if (config.robot.present == "true" or config.robot.start) and counts.with_flock and not counts.with_robot:
        yield "No body could be told apart as the robot, so it counts as an animal. Point it out with `robot.start`."
