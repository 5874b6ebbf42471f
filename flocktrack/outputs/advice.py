"""Saying when a run's numbers cannot be trusted, why, and what to change."""

import numpy as np

from flocktrack.detection.scene import SceneModel
from flocktrack.records.flags import Flag
from flocktrack.storage.runfile import Counts
from flocktrack.tracker import Tracker

FEW_PIXELS = 8  # long
FAINT = 10  # times the noise
LEAST_CONTRAST = 20  # grey levels
OFTEN = 1 / 3
NOTABLE = 0.03  # an error in area that is worth a setting
MOST_LISTED = 3


def warnings(tracker: Tracker, counts: Counts, split: int) -> dict[str, str]:
    """Each under a name for its kind. `split` is the number of frames with more than one group."""
    found = _of_view(counts) | _of_flock(tracker, counts, split) | _of_herders(tracker, counts)
    if tracker.scene:
        found |= _of_scene(tracker, tracker.scene, counts)  # which may know better why rows are obscured
    return found | (_of_height(tracker) if counts.with_flock else {})


def _of_view(counts: Counts) -> dict[str, str]:
    found = {}
    if moved := counts.flags.get(Flag.CAMERA_MOVED):
        found["camera"] = (
            f"The camera was too far from its first view to follow in {moved} frames. They are flagged camera_moved "
            "and left empty. Calibrate for the new view, and track that stretch with --start."
        )
    if hidden := counts.flags.get(Flag.OBSCURED):
        found["obscured"] = (
            f"The picture was dark, frozen or partly covered, animals were missing, or a newcomer was among them, in "
            f"{hidden} frames. They are flagged obscured, and no model learns from them. Look at them with "
            "`flocktrack replay`."
        )
    if (cut := counts.flags.get(Flag.AT_IMAGE_EDGE, 0)) > OFTEN * counts.with_flock:
        found["edge"] = (
            f"The image edge or a caption cut the flock in {cut / counts.with_flock:.0%} of frames. They are flagged "
            "at_image_edge, and no model learns from them. Widen the view so that it holds the whole arena."
        )
    return found


def _of_flock(tracker: Tracker, counts: Counts, split: int) -> dict[str, str]:
    found, config, unit = {}, tracker.config, tracker.ground.unit
    if (config.threshold.weak or config.threshold.strong) and counts.with_flock < counts.frames / 2:
        found["threshold"] = (
            "The flock was seldom found under the `threshold` settings. Remove them, to have them measured."
        )
    elif not counts.with_flock and counts.flags.get(Flag.NO_FLOCK):
        found["none"] = (
            "No flock was found. If there is one, it is outside `arena`, has almost no contrast with the ground, is "
            "only a few pixels in size, or never moves. Check `arena`, film closer or on plainer ground, or point "
            "the animals out with `flock.still`."
        )
    single = tracker.flock_tracker.most_animals == 1 and not counts.with_robot
    if counts.with_flock and single and config.robot.present != "false":
        found["single"] = (
            "The flock is a single body. If that is the robot, point it out with `robot.start`. If other animals "
            "never move, point them out with `flock.still`. If it is one animal, set `robot.present` to false."
        )
    if split > OFTEN * counts.with_flock:
        found["split"] = (
            f"The flock was split in {split / counts.with_flock:.0%} of frames, and the shape is only that of its "
            f"largest group. If these animals belong together, raise `flock.gap` from {tracker.gap:g} {unit}."
        )
    return found


def _of_herders(tracker: Tracker, counts: Counts) -> dict[str, str]:
    found, roles, unit = {}, tracker.flock_tracker.roles, tracker.ground.unit
    if roles and roles.missed_starts:
        found["start"] = f"No body was at `robot.start` at first, so it was not used. Give it in {unit}."
    elif tracker.config.robot.present == "true" and counts.with_flock and not counts.with_robot:
        found["robot"] = (
            "No body could be told apart as the robot, so it counts as an animal. Point it out with `robot.start`."
        )
    return found


def _of_scene(tracker: Tracker, scene: SceneModel, counts: Counts) -> dict[str, str]:
    found = {}
    if tracker.config.background.image and not scene.used_empty:
        found["image"] = (
            "`background.image` shows another view than the footage, so the ground was learnt instead. Take it again."
        )
    if not (animals := scene.appearance) or not counts.with_flock:
        return found
    if scene.confused:
        found["obscured"] = (
            "Without colour, these animals cannot be told from shadows, so rows are flagged obscured and no model "
            "learns from them. Film in colour, or in a light that casts none. If an --overlay shows the right "
            f"outline, accept it by setting `threshold.strong` to {scene.segmenter.thresholds.strong:.0f}."
        )
    if (length := animals.size.length / animals.pixel) < FEW_PIXELS:
        found["small"] = (
            f"The animals are only about {length:.0f} pixels long, so outlines are coarse and animals may "
            "be missed. Move the camera closer, zoom in or raise the resolution."
        )
    if animals.contrast < max(FAINT * (noise := scene.segmenter.background.noise), LEAST_CONTRAST):
        found["faint"] = (
            f"The animals have little contrast with the ground ({animals.contrast:.0f} grey levels against noise of "
            f"{noise:.1f}), so they may be missed. Use more light, or ground of another colour."
        )
    if things := scene.lookalikes:
        places = ", ".join(f"({x:.0f}, {y:.0f})" for x, y in things[:MOST_LISTED])
        found["still"] = (
            f"Things that look like the animals but never stirred are left out: {len(things)} of them, the largest at "
            f"pixel {places}. If they are animals, point them out in `flocktrack calibrate ground` (`flock.still`)."
        )
    return found


def _of_height(tracker: Tracker) -> dict[str, str]:
    ground, build, size = tracker.ground, tracker.build, tracker.flock_tracker.body_size
    if tracker.config.body_height or not ground.camera or not size or (build.measured and not build.girth):
        return {}
    if build.measured:
        error = 0.6 * ground.body_height / ground.camera.height  # an estimate is good to about a third
        cause = f"`body_height` is estimated at {ground.body_height:g} {ground.unit}, so areas may be off by"
    else:
        # As if round trunks were taken for flat, in a flock four body lengths deep.
        slope = float(np.abs(ground.sights(ground.to_local(np.array([ground.size], float) / 2) @ (1, 1j)))[0])
        error = 2 * size.width / ground.camera.height + size.width * (np.hypot(1, slope) - 1) / (4 * size.length)
        cause = "The footage does not show how tall the animals are. If they stand up, areas may be too large by"
    remedy = "Set `body_height` to the height of the middle of their bodies."
    return {"height": f"{cause} about {error:.0%}. {remedy}"} if error > NOTABLE else {}
