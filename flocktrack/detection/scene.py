"""Learning a scene from a few of its frames, with the animals in view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from flocktrack.detection.appearance import Appearance
from flocktrack.detection.blobs import Blob
from flocktrack.detection.captions import without_captions
from flocktrack.detection.pictures import Format, has_colour
from flocktrack.detection.registering import register
from flocktrack.detection.segmenter import Segmenter
from flocktrack.detection.stabilising import Stabiliser
from flocktrack.detection.study import Material, Sample, Study
from flocktrack.records.arrays import Array
from flocktrack.records.frame import Frame
from flocktrack.records.view import View
from flocktrack.settings.config import ThresholdSettings

FIRST_SIDE = 1000  # pixels; the first look is at a picture no larger than this
WORKING_WIDTH = 10  # pixels; the picture is halved for as long as an animal stays this wide
MEASURED = ThresholdSettings()


@dataclass(frozen=True)
class SceneModel:
    """The ground's colour and spread, and what the animals look like on it."""

    form: Format
    segmenter: Segmenter  # holds the background and the thresholds
    appearance: Appearance | None  # None until some body has been seen
    poses: Sequence[Array]  # of the samples
    found: Sequence[Sequence[Blob]]  # their blobs
    lookalikes: Sequence[tuple[float, float]]  # the pixels of things that look like the animals, but never stir
    guessed: Array  # a mask of the ground that was never seen, as animals seemed to rest on it
    in_colour: bool  # the animals have been seen so, now or earlier
    confused: bool  # they never have, and cannot be told from shadows
    stabiliser: Stabiliser | None = None  # None over ground too plain to show that the camera moves
    used_empty: bool = False

    def relearnt(self, material: Material) -> SceneModel:
        """Its successor, from later frames of the same view."""
        scene = _learn(material._replace(glow=self.segmenter.thresholds.glow), self.form.scale, self)
        return replace(scene, stabiliser=self.stabiliser, used_empty=self.used_empty)

    def measured(self) -> dict[str, float]:
        """For the run file; in grey levels and pixels."""
        thresholds, animals = self.segmenter.thresholds, self.appearance
        found = {"noise": self.segmenter.background.noise}
        if animals:
            found |= {"contrast": animals.contrast, "weak": thresholds.weak, "strong": thresholds.strong}
            found |= {"body_length_px": animals.size.length / animals.pixel}
        tone = thresholds.shade and thresholds.shade.elsewhere
        return found | ({"shadow_ratio": float(np.mean(tone.ratio))} if tone else {})


def learn_scene(
    samples: Sequence[Frame], view: View | None = None, chosen: ThresholdSettings = MEASURED, empty: Frame | None = None
) -> SceneModel:
    """From frames of one view: the first is tracked first, and the rest are in order of time. The earliest sets it.

    `view` is the arena, by default the whole picture. `empty` shows it with nobody in it, and is used if it matches.
    """
    height, width = samples[0].grey.shape
    view = view or View(np.full((height, width), 255, np.uint8), np.ones((1, 1)), max(height, width), False)
    samples = _in_first_light(samples)
    greys = [frame.grey for frame in samples]
    opening = greys[1] if samples[1:] and samples[1].time_s < samples[0].time_s else None
    stabiliser, poses, used_empty = register(greys, empty.grey if empty else None, view.calibrated, opening)
    posed = [Sample(frame, pose) for frame, pose in zip(samples, poses, strict=True) if pose is not None]
    material = Material(posed, without_captions(view, greys), chosen, empty if used_empty else None)
    scene = _learn(material, 1 << max(0, int(np.ceil(np.log2(max(height, width) / FIRST_SIDE)))))
    return replace(scene, stabiliser=stabiliser, used_empty=used_empty)


def _learn(material: Material, scale: int, old: SceneModel | None = None) -> SceneModel:
    """Starts at `scale`, and ends at the one that suits the animals, unless their size is known."""
    frames = [sample.frame for sample in material.samples]
    colour = has_colour(frames) and (material.empty is None or has_colour([material.empty]))
    study = Study(material, Format(scale, colour))
    if material.size is None:
        if study.appearance and study.appearance.bodies < 1.5 and scale > 1:  # a flock may have blurred into one
            study = Study(material, Format(scale // 2, colour))
        if animals := study.appearance:
            fitting = 1 << max(0, int(np.log2(animals.size.width / animals.pixel / WORKING_WIDTH + 1e-9)))
            material = material._replace(about=animals.size.area if animals.flock and animals.bodies > 1.5 else None)
            material = material._replace(glow=study.segmenter.thresholds.glow)
            if fitting != study.form.scale:
                del study  # and its pictures, before the next are made
                study = Study(material, Format(fitting, colour))
    study.finish()
    poses = [sample.pose for sample in material.samples]
    in_colour = colour or bool(old and old.in_colour)
    confused = not in_colour and study.is_confused(bool(old and old.confused))
    learnt = study.segmenter, study.appearance, poses, study.found, study.lookalikes, study.guessed
    return SceneModel(study.form, *learnt, in_colour, confused)


def _in_first_light(samples: Sequence[Frame]) -> list[Frame]:
    """Without the frames that are nearly dark, or that have lost or gained their colour since the first."""
    levels = np.array([frame.grey[::8, ::8].mean() - frame.levels[0] for frame in samples])
    bright = [frame for frame, level in zip(samples, levels, strict=True) if level >= 0.4 * np.median(levels[:5])]
    bright = bright or [*samples]
    return [frame for frame in bright if has_colour([frame]) == has_colour(bright[:1])]
