"""Joins the parts of segmentation, and goes on learning where the survey could not see the whole footage."""

import math
from collections.abc import Sequence

from flocktrack.records.arrays import Array
from flocktrack.records.detections import Blob, Sighting, View
from flocktrack.segmentation.appearance import Appearance, Sample, learn_appearance, noise_thresholds, solid_blobs
from flocktrack.segmentation.captions import without_captions
from flocktrack.segmentation.casting import Casting
from flocktrack.segmentation.perspective import with_perspective
from flocktrack.segmentation.pose import Rest
from flocktrack.segmentation.robot import Moment
from flocktrack.segmentation.segmenter import Segmenter
from flocktrack.segmentation.survey import survey
from flocktrack.segmentation.threshold import Thresholds
from flocktrack.settings.config import Config

LARGE = 0.005  # of the picture
FIRST_LESSON, LESSON = 4, 12  # samples
SHORTEST_S, LONGEST_S = 0.1, 5.0  # between samples; the interval doubles with each lesson


class Watcher:
    """`pictures` are surveyed first; `whole` says that they come from all over the footage."""

    def __init__(
        self,
        pictures: Sequence[Array],
        whole: bool,
        empty: Array | None,
        config: Config,
        view: View,
        start: complex | None,
    ) -> None:
        view = without_captions(view, pictures)
        found = survey(pictures, empty, config.threshold, view)
        self.noise, self.used_image = found.noise, found.used_image
        self._chosen, self._rough = config.threshold, noise_thresholds(found.noise, config.threshold)
        if not view.calibrated:
            view = with_perspective(view, [solid_blobs(sample, self._rough, view) for sample in found.samples])
        self.segmenter, self.casting = Segmenter(found, view), Casting(config.robot, view, start)
        self.appearance: Appearance | None = None
        self.surveyed: list[Sighting] = []  # the animals in the samples from which the appearance was learnt
        self.sway: complex | None = None  # in pixels from rest; None while the camera is too far away
        self._view, self._rest = view, Rest(found.swaying)
        self._samples: list[Sample] = []
        self._sampled, self._interval = -math.inf, SHORTEST_S
        self._bodies, self._most_area = 0, math.inf  # in a typical sample, and in a full one
        self._learn(found.samples)
        self._settled = whole and self.appearance is not None

    def update(self, grey: Array, time_s: float) -> Sighting | None:
        """The frame's bodies; None until any have been seen, and while the camera is out of place or blocked."""
        known, segmenter = self.appearance, self.segmenter
        sampling = not self._settled and time_s - self._sampled >= SHORTEST_S
        signs = {1, -1} if sampling else self.casting.signs_to_see(time_s)
        if (blobs := segmenter.update(grey, time_s, self._thresholds(signs), known)) is None:
            self.sway = None
            return None
        self._rest.update(segmenter.lookout.displacement, time_s)
        self.sway = segmenter.lookout.displacement - self._rest.offset
        seen = None
        if known and self._is_blocked(blobs, grey.size):
            self.sway = None
        elif known:
            animals, robot, touching = self.casting.split(Moment(time_s, blobs, segmenter.patches, known))
            seen = Sighting(animals, known.size, segmenter.at_edge(animals), robot, touching, self._rest.offset)
        if sampling and blobs:
            self._sample(time_s, len(blobs))
        return seen

    def measured(self) -> dict[str, float]:
        """What has been found out about the footage, for the run file."""
        found = {"noise": self.noise}
        if animals := self.appearance:
            size, light, dark, shade = animals.size, *animals.thresholds[:3]
            found |= {"contrast": animals.contrast, "body_length": size.length, "body_length_px": size.length_px}
            found |= {"body_area": size.area, "light_weak": light.weak, "light_strong": light.strong}
            found |= {"dark_weak": dark.weak, "dark_strong": dark.strong}
            found |= {"shadow_ratio": shade.ratio} if shade else {}
        found |= {"robot_area": self.casting.follower.look.area} if self.casting.follower else {}
        return {name: float(f"{value:.4g}") for name, value in found.items()}

    def _is_blocked(self, blobs: Sequence[Blob], picture_pixels: int) -> bool:
        """Whether something far larger than all the bodies together is in view: a hand, a lorry, a fade."""
        large = sum([blob.area for blob in blobs if blob.pixels > LARGE * picture_pixels])
        return large > 3 * self._most_area

    def _thresholds(self, also: set[int]) -> Thresholds:
        """For the animals' signs and some others; the rest would be wasted work."""
        if self.appearance is None:
            return self._rough
        signs, thresholds = self.appearance.signs | also, self.appearance.thresholds
        needs_light = thresholds.shade and -1 in signs  # to tell which shadows the light bodies cast
        return thresholds if len(signs) == 2 or needs_light else thresholds._replace(signs=(*signs,))

    def _sample(self, time_s: float, bodies: int) -> None:
        if self._interval > SHORTEST_S and self._is_crowd(bodies):
            self._interval, self._samples = SHORTEST_S, []
        if time_s - self._sampled < self._interval:
            return
        self._sampled = time_s
        self._samples.append([patch._replace(seen=patch.seen.copy()) for patch in self.segmenter.patches])
        if len(self._samples) >= (LESSON if self.appearance else FIRST_LESSON):
            self._learn(self._samples)
            self._samples = []
            if self.appearance:
                self._interval = min(2 * self._interval, LONGEST_S)

    def _is_crowd(self, bodies: int) -> bool:
        """Many more bodies than were learnt from: the flock has arrived, or the sun has brought out shadows."""
        return bodies >= 2 * self._bodies + 2

    def _learn(self, samples: Sequence[Sample]) -> None:
        if (new := learn_appearance(samples, self.noise, self._chosen, self._view)) is None:
            return
        found = [solid_blobs(sample, new.thresholds, self._view) for sample in samples]
        counts = sorted(len(blobs) for blobs in found if blobs)
        if (bodies := counts[len(counts) // 2]) < 0.6 * self._bodies:
            return  # the flock is huddled or away, so these samples teach less than the earlier ones did
        if self.appearance and (self._is_crowd(bodies) or new.signs != self.appearance.signs):
            self.casting.follower = None
        self.appearance, self._bodies = new, bodies
        self._most_area = sorted(sum(blob.area for blob in blobs) for blobs in found)[int(0.85 * len(found))]
        robots = set(map(id, self.casting.study(found, new)))
        animals = ([blob for blob in blobs if blob.sign in new.signs and id(blob) not in robots] for blobs in found)
        self.surveyed = [Sighting(blobs, new.size) for blobs in animals]
