"""Learning a scene from a few of its frames, with the animals in view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.detection.appearance import (
    FAINTEST,
    Appearance,
    blobs_of,
    chosen_over,
    learn_appearance,
    solid,
    with_shade,
)
from flocktrack.detection.background import Background
from flocktrack.detection.blobs import Blob
from flocktrack.detection.captions import without_captions
from flocktrack.detection.foreground import Region
from flocktrack.detection.ghosts import heal_ghosts
from flocktrack.detection.illumination import Light, cell_size, common_light
from flocktrack.detection.morphology import disc
from flocktrack.detection.perspective import with_perspective
from flocktrack.detection.pictures import Format, Picture, distance, has_colour, quantile
from flocktrack.detection.registering import register
from flocktrack.detection.resting import Coats, clear_stirring
from flocktrack.detection.segmenter import Segmenter, region
from flocktrack.detection.stabilising import AT_REST, Stabiliser
from flocktrack.records.arrays import Array
from flocktrack.records.detections import View
from flocktrack.records.frame import Frame, halved
from flocktrack.settings.config import ThresholdSettings

FIRST_SIDE = 1000  # pixels; the first look is at a picture no larger than this
WORKING_WIDTH = 10  # pixels; the picture is halved for as long as an animal stays this wide


class Sample(NamedTuple):
    frame: Frame
    pose: Array


@dataclass(frozen=True)
class SceneModel:
    """The ground's colour and spread, and what the animals look like on it."""

    form: Format
    segmenter: Segmenter
    stabiliser: Stabiliser | None  # None over ground too plain to show that the camera moves
    appearance: Appearance | None  # None until some body has been seen
    poses: Sequence[Array]  # of the samples
    found: Sequence[Sequence[Blob]] = ()  # their blobs
    lookalikes: Sequence[tuple[float, float]] = ()  # the pixels of things that look like the animals, but never stir
    used_empty: bool = False

    def after(self, earlier: "SceneModel") -> "SceneModel":
        """This model as the successor of an `earlier` one of the same view."""
        return replace(self, stabiliser=earlier.stabiliser, used_empty=earlier.used_empty)

    def measured(self) -> dict[str, float]:
        """For the run file; in grey levels."""
        thresholds, animals = self.segmenter.thresholds, self.appearance
        found = {"noise": self.segmenter.background.noise}
        if animals:
            found |= {"contrast": animals.contrast, "weak": thresholds.weak, "strong": thresholds.strong}
            found |= {"body_length_px": animals.length_px}
        tone = thresholds.shade and thresholds.shade.elsewhere
        return found | ({"shadow_ratio": float(np.mean(tone.ratio))} if tone else {})


def learn_scene(
    samples: Sequence[Frame],
    view: View | None = None,
    chosen: ThresholdSettings = ThresholdSettings(),  # noqa: B008
    empty: Frame | None = None,
) -> SceneModel:
    """From frames of one view: the first sets it, and the rest are in order of time.

    `view` is the arena, by default the whole picture. `empty` shows it with nobody in it, and is used if it matches.
    """
    height, width = samples[0].grey.shape
    view = view or View(np.full((height, width), 255, np.uint8), np.ones((1, 1)), max(height, width), False)
    samples = _in_first_light(samples)
    view = without_captions(view, [frame.grey for frame in samples])
    stabiliser, poses, used_empty = register([frame.grey for frame in samples], empty and empty.grey, view.calibrated)
    posed = [Sample(frame, pose) for frame, pose in zip(samples, poses, strict=True) if pose is not None]
    scale = 1 << max(0, int(np.ceil(np.log2(max(height, width) / FIRST_SIDE))))
    scene = learn_from(posed, view, chosen, empty if used_empty else None, scale)
    return replace(scene, stabiliser=stabiliser, used_empty=used_empty)


def learn_from(
    samples: Sequence[Sample],
    view: View,
    chosen: ThresholdSettings,
    empty: Frame | None,
    scale: int,
    known: Appearance | None = None,
) -> SceneModel:
    """From frames whose poses are known. It starts at `scale`, and ends at the one that suits the animals.

    Animals that are `known` keep their size and scale.
    """
    colour = has_colour([sample.frame for sample in samples]) and (empty is None or has_colour([empty]))
    scene = _learn_at(Format(scale, colour), samples, view, chosen, empty, known)
    if known:
        return scene
    if scene.appearance and scene.appearance.bodies < 1.5 and scale > 1:  # a flock may have blurred into one
        scene = _learn_at(Format(scale := scale // 2, colour), samples, view, chosen, empty)
    if scene.appearance:
        fitting = 1 << max(0, int(np.log2(scene.appearance.width_px / WORKING_WIDTH)))
        if fitting != scale:
            return _learn_at(Format(fitting, colour), samples, view, chosen, empty)
    return scene


def _learn_at(
    form: Format,
    samples: Sequence[Sample],
    view: View,
    chosen: ThresholdSettings,
    empty: Frame | None,
    known: Appearance | None = None,
) -> SceneModel:
    pictures = [Picture(frame, form, None if pose is AT_REST else pose) for frame, pose in samples]
    poses = [pose for _, pose in samples]
    cell, bare = cell_size(pictures[0].size), Picture(empty, form) if empty else None
    grids = [picture.grid(cell, cell // 2, cell // 2) for picture in pictures]
    reference = bare.grid(cell, cell // 2, cell // 2) if bare else common_light(grids, cell)
    lights = [Light.measure(grid, reference, cell) for grid in grids]
    regions = [region(picture, light, (0, 0, *picture.size)) for picture, light in zip(pictures, lights, strict=True)]
    levelled = [each.seen for each in regions]
    background = Background.of(bare.window() if bare else quantile(levelled), levelled)
    if bare:  # an animal that rests on it throughout would pass for restless ground
        background = background._replace(spread=np.minimum(background.spread, 2 * background.noise))
    segmenter = Segmenter(background, chosen_over(FAINTEST, chosen), view, form.scale)

    if known:
        segmenter = replace(segmenter, thresholds=segmenter.thresholds._replace(width=known.size.width))

    # Each measure needs the others: a size needs whole bodies without shadows, and those need thresholds and a size.
    if (learnt := learn_appearance(segmenter, _look(segmenter, regions), chosen, known)) is None:
        return SceneModel(form, segmenter, None, None, poses)
    segmenter, appearance = learnt
    segmenter = replace(
        segmenter,
        thresholds=segmenter.thresholds._replace(
            width=min(appearance.size.width, 7 * segmenter.pixel_length(segmenter.arena_box)), least_area=0
        ),
    )
    for sample in regions[::-1]:
        heal_ghosts(segmenter, blobs_of(segmenter, sample))
    segmenter = with_shade(segmenter, _look(segmenter, regions))
    found = _look(segmenter, regions)
    if not (view.calibrated or known):
        segmenter = replace(
            segmenter,
            view=with_perspective(
                view, [[blob for blob in blobs if blob.area > appearance.size.area / 4] for blobs in found], form.scale
            ),
        )
    segmenter, appearance = learn_appearance(segmenter, found, chosen, known) or learnt
    lookalikes: list[tuple[float, float]] = []
    sure = [solid(segmenter, [blob for blob in blobs if blob.area > 0.4 * appearance.size.area]) for blobs in found]
    if any(sure):
        coats = Coats.learn(sure, background.ground, segmenter.arena)
        coated = [coats.mask(picture) for picture in levelled]
        lookalikes = clear_stirring(segmenter, coats, levelled, coated)
        bodies = [_bodies(segmenter, *pair) for pair in zip(levelled, coated, strict=True)]
        segmenter = replace(segmenter, background=Background.of(background.ground, levelled, bodies))
    segmenter, appearance = learn_appearance(segmenter, _look(segmenter, regions), chosen, known) or (
        segmenter,
        appearance,
    )
    found = _look(segmenter, regions)
    return SceneModel(form, segmenter, None, appearance, poses, found, lookalikes)


def _in_first_light(samples: Sequence[Frame]) -> list[Frame]:
    """Without the frames that are nearly dark, or that have lost or gained their colour since the first."""
    levels = np.array([frame.grey[::8, ::8].mean() - frame.levels[0] for frame in samples])
    bright = [frame for frame, level in zip(samples, levels, strict=True) if level >= 0.4 * np.median(levels[:5])]
    return [frame for frame in bright or samples if has_colour([frame]) == has_colour((bright or samples)[:1])]


def _bodies(segmenter: Segmenter, picture: Array, coated: Array) -> Array:
    """A generous mask of whatever has the animals' colours, or differs from the ground all over, as weeds do not."""
    side = int(segmenter.width_px(segmenter.arena_box) / 4) | 1
    small = halved(picture), halved(segmenter.background.ground)
    unlike = cv2.erode(
        cv2.compare(distance(*small), segmenter.thresholds.strong, cv2.CMP_GT), np.ones((max(side, 3),) * 2, np.uint8)
    )
    return np.asarray(cv2.dilate(unlike | cv2.erode(halved(coated), disc(2)), np.ones((2 * side + 3,) * 2, np.uint8)))


def _look(segmenter: Segmenter, regions: Sequence[Region]) -> list[list[Blob]]:
    return [blobs_of(segmenter, sample) for sample in regions]
