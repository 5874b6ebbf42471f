"""Sorts each frame's blobs into animals and robot, learning what it does not know yet as it goes."""

import math
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from flocktrack.config import Config
from flocktrack.records import Array, Blob, Sighting, View
from flocktrack.segmentation.appearance import Appearance, Sample, learn_appearance, noise_thresholds, solid_blobs
from flocktrack.segmentation.look import identify, is_compact, look_of, newcomer
from flocktrack.segmentation.perspective import with_perspective
from flocktrack.segmentation.pose import Rest
from flocktrack.segmentation.robot import Follower, Moment, Split
from flocktrack.segmentation.segmenter import Segmenter
from flocktrack.segmentation.survey import survey
from flocktrack.segmentation.threshold import Thresholds

GLANCE_EVERY_S = 0.1
GLANCES = 5  # a body must differ in this many glances running to be taken for a robot that the survey missed
KEPT_SAMPLES = 12
RELEARN_EVERY_S = 60.0


class Watcher:
    """`pictures` are surveyed first. If they are only the start of the footage, learning goes on afterwards."""

    def __init__(
        self,
        pictures: Sequence[Array],
        whole: bool,
        empty: Array | None,
        config: Config,
        view: View,
        start: complex | None,
    ) -> None:
        self._config, self._view, self._start = config, view, start
        found = survey(pictures, empty, config.threshold, view)
        self.noise, self.used_image = found.noise, found.used_image
        if not view.calibrated:
            blobs = [
                solid_blobs(sample, noise_thresholds(self.noise, config.threshold), view) for sample in found.samples
            ]
            self._view = view = with_perspective(view, blobs)
        self.segmenter = Segmenter(found, view)
        self.appearance: Appearance | None = None
        self.sway: complex | None = None  # in pixels from rest; None while the camera is too far away
        self._rest = Rest(found.swaying)
        self.follower: Follower | None = None
        self.surveyed: list[Sighting] = []  # the animals in the samples from which the appearance was first learnt
        self._samples: deque[Sample] = deque(maxlen=KEPT_SAMPLES)
        self._suspects: list[Blob] = []  # the first and the latest sightings of a body that may be a robot
        self._glanced = self._sampled = -math.inf
        self._interval = 0.1  # between samples; it doubles each time that they are learnt from
        self._learn(found.samples)
        self._settled = whole and self.appearance is not None

    def update(self, grey: Array, time_s: float) -> Sighting | None:
        """The frame's bodies; None until any have been seen, and while the camera is too far from its place."""
        known = self.appearance
        thresholds = self._thresholds(time_s)
        if (blobs := self.segmenter.update(grey, time_s, thresholds, known)) is None:
            self.sway = None
            return None
        self._rest.update(self.segmenter.lookout.displacement, time_s)
        self.sway = self.segmenter.lookout.displacement - self._rest.offset
        if blobs and not self._settled and time_s - self._sampled >= self._interval:
            self._sample(time_s)
        if known is None:
            return None
        if self._start is not None and blobs:
            self._take_pointed(time_s, self._start, blobs)
            self._start = None  # it says where the robot is at first; whatever comes there later is not the robot
        if self.follower is None and self._config.robot.present != "false":
            self._look_for_robot(time_s, blobs)
        if self.follower:
            split = self.follower.split(Moment(time_s, blobs, self.segmenter.patches, known))
        else:
            split = Split([blob for blob in blobs if blob.sign in known.signs])
        at_edge = self.segmenter.at_edge(split.animals)
        return Sighting(split.animals, known.size, at_edge, split.robot, split.touching, self._rest.offset)

    def _thresholds(self, time_s: float) -> Thresholds:
        """Blobs of the sign that neither animals nor robot have are of use only when a robot is looked for."""
        if self.appearance is None:
            return noise_thresholds(self.noise, self._config.threshold)
        signs, thresholds = self.appearance.signs, self.appearance.thresholds
        if self.follower:
            signs = signs | {self.follower.look.sign}
        elif self._start is not None or time_s - self._glanced >= GLANCE_EVERY_S:
            return thresholds
        # Dark bodies are told from shadows with the help of the light ones.
        return (
            thresholds
            if len(signs) == 2 or (thresholds.shade and -1 in signs)
            else thresholds._replace(signs=(*signs,))
        )

    def _sample(self, time_s: float) -> None:
        self._sampled = time_s
        self._samples.append([patch._replace(seen=patch.seen.copy()) for patch in self.segmenter.patches])
        if len(self._samples) >= (KEPT_SAMPLES if self.appearance else 4):
            self._learn(list(self._samples))
            self._samples.clear()
            if self.appearance:
                self._interval = min(2 * self._interval, RELEARN_EVERY_S / KEPT_SAMPLES)

    def _learn(self, samples: Sequence[Sample]) -> None:
        new, old = learn_appearance(samples, self.noise, self._config.threshold, self._view), self.appearance
        if new is None:
            return
        if old and (new.size.area > 1.5 * old.size.area or not new.signs >= old.signs) and self._interval > 1:
            return  # the flock is huddled or away, so these samples teach less than the earlier ones did
        self.appearance = new
        found = [solid_blobs(sample, new.thresholds, self._view) for sample in samples]
        robots: list[Blob] = []
        if (robot := self._config.robot).present != "false":
            robots = identify(found, new, robot.present == "true" or robot.start is not None)
            if robots and not (self.follower and old and old.signs == new.signs):
                self._adopt(robots, [blob for blobs in found for blob in blobs])
        if not self.surveyed:
            taken = set(map(id, robots))
            self.surveyed = [
                Sighting([blob for blob in blobs if blob.sign in new.signs and id(blob) not in taken], new.size)
                for blobs in found
            ]

    def _take_pointed(self, time_s: float, start: complex, blobs: list[Blob]) -> None:
        assert self.appearance
        depths = [cv2.pointPolygonTest(blob.contour, (start.real, start.imag), True) for blob in blobs]
        pointed = blobs[int(np.argmax(depths))]
        if max(depths) > -1.5 * self.appearance.size.length_px and (self.follower is None or is_compact(pointed)):
            self._adopt([pointed], blobs, time_s)

    def _look_for_robot(self, time_s: float, blobs: list[Blob]) -> None:
        assert self.appearance
        if time_s - self._glanced < GLANCE_EVERY_S:
            return
        self._glanced, odd, length = time_s, newcomer(blobs, self.appearance), self.appearance.size.length_px
        if odd is None or (self._suspects and not 0.75 < odd.area / self._suspects[-1].area < 1.33):
            self._suspects = []
        if odd:
            self._suspects = [*self._suspects[:1], *self._suspects[1:][-GLANCES:], odd]
            # Animals at rest can lie in one neat heap, so it must also travel.
            if len(self._suspects) >= GLANCES and math.dist(self._suspects[0].box[:2], odd.box[:2]) > length / 2:
                self._adopt(self._suspects[-GLANCES:], blobs, time_s)

    def _adopt(self, robots: Sequence[Blob], everything: Sequence[Blob], now: float = -math.inf) -> None:
        assert self.appearance
        taken = set(map(id, robots))
        look = look_of(robots, [blob for blob in everything if id(blob) not in taken], self.appearance)
        example = robots[-1] if now > -math.inf else min(robots, key=lambda blob: abs(blob.area - look.area))
        self.follower = Follower(look, self._view, example, now)
