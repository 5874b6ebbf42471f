"""The built-in detector: it learns the scene, subtracts it from each frame, and learns again when that is due."""

import math
from collections.abc import Sequence

from flocktrack.detection.blobs import Blob, fill
from flocktrack.detection.outlines import detections_of
from flocktrack.detection.pictures import Picture, frame_of
from flocktrack.detection.relighting import relit
from flocktrack.detection.repeats import Repeats
from flocktrack.detection.scene import Sample, SceneModel, learn_from, learn_scene
from flocktrack.detection.stabilising import AT_REST, RestPosition, Stabiliser
from flocktrack.detection.subtraction import Subtraction
from flocktrack.records.arrays import Array
from flocktrack.records.detections import Detections, Status, Survey, View
from flocktrack.records.frame import Frame
from flocktrack.records.timer import Every
from flocktrack.settings.config import ThresholdSettings

SURVEY_FRAMES = 25
LIVE_SURVEY_S, SAMPLES = 2.0, 9
SHORTEST_S, LONGEST_S = 0.1, 30.0  # between the samples from which the scene is learnt again
SEARCH_EVERY_S = 0.4
SETTLED_S = 1.5  # the interval between samples from which the size of a flock's animals is taken as known
SURGE = 1.5  # the factor by which the bodies' area must change for the scene to be learnt again at once
COVER = 0.04  # of the picture: a blob this large, and far larger than all the bodies together, is in the way
UNLIKE = 0.15  # the share of the picture that no light explains, from which the ground itself has changed


class BackgroundDetector:
    """Finds bodies by background subtraction. A recording is sampled at once, and a camera watched for two seconds.

    After that both are treated alike. Frames are kept at intervals, and when there are enough the scene is learnt from
    them again. The interval doubles each time, and falls back whenever the bodies or the ground suddenly change.
    """

    def __init__(
        self, view: View | None = None, chosen: ThresholdSettings = ThresholdSettings(), empty: Frame | None = None
    ) -> None:
        self.scene: SceneModel | None = None
        self._view, self._chosen, self._empty = view, chosen, empty
        self._subtraction: Subtraction | None = None
        self._samples: list[Sample] = []
        self._sampling = Every(LIVE_SURVEY_S / SAMPLES)
        self._pose, self._rest, self._repeats = AT_REST, RestPosition([]), Repeats()
        self._usual_area, self._settled = 0.0, False
        self._searching, self._lost = Every(SEARCH_EVERY_S), False
        self._survey: Survey | None = None
        self._surge_s = self._changed_s = math.inf
        self._last_boxes: Sequence[tuple[int, int, int, int]] = ()

    def detect(self, frame: Frame) -> Detections:
        if self.scene is None:
            self._begin(frame)
        if self.scene is None or self._subtraction is None:
            return Detections((), Status.LEARNING)
        scene, time_s = self.scene, frame.time_s
        if self._repeats.is_repeat(frame):
            return Detections((), Status.REPEATED)
        pose = self._locate(frame, scene.stabiliser) if scene.stabiliser else AT_REST
        picture = Picture(frame, scene.form, None if pose is None or pose is AT_REST else pose)
        if pose is None:
            return Detections((), Status.OBSCURED if self._subtraction.is_dark(picture) else Status.CAMERA_MOVED)
        self._pose, offset = pose, self._rest.update(pose, time_s)
        blobs, scan = self._subtraction.update(picture, time_s), self._subtraction.scan
        if scan.dark:
            return Detections((), Status.OBSCURED)
        if scan.unlike > UNLIKE + self._usual_share or (scene.form.colour and scan.grey):
            return self._wait_for_new_light(frame, pose)
        self._changed_s = math.inf
        largest = max(COVER * picture.size[0] * picture.size[1], 0)
        bodies = [blob for blob in blobs if blob.pixels < largest or blob.area < 3 * self._usual_area]
        self._last_boxes = [blob.box for blob in bodies] or self._last_boxes
        self._repeats.watch(frame, bodies, scene.form.scale)
        status, survey, self._survey = Status.SEEN if len(bodies) == len(blobs) else Status.OBSCURED, self._survey, None
        found = detections_of(
            bodies if scene.appearance else [], self._subtraction.segmenter, pose, offset, status, survey
        )
        if status is Status.SEEN:
            self._keep_learning(frame, pose, bodies)
        return found

    def background(self) -> Frame | None:
        """The ground as it is now believed to look."""
        if self.scene is None or self._subtraction is None:
            return None
        segmenter = self._subtraction.segmenter
        return frame_of(segmenter.background.ground, segmenter.view.arena.shape, self._levels)

    def mask(self) -> Frame | None:
        """The last frame's bodies, white on black."""
        if self._subtraction is None:
            return None
        segmenter = self._subtraction.segmenter
        return frame_of(fill(self._subtraction.blobs, (0, 0, *segmenter.size)), segmenter.view.arena.shape, (0, 255))

    def _locate(self, frame: Frame, stabiliser: Stabiliser) -> Array | None:
        """While the patches stay too blurred to find, the costly search for the pose is made only now and then."""
        if (pose := stabiliser.refine(frame.grey, self._pose)) is not None:
            self._searching = Every(SEARCH_EVERY_S)
        elif self._searching.take(frame.time_s) or self._lost:
            pose = stabiliser.locate(frame.grey, self._pose)
        else:
            pose = self._pose
        self._lost = pose is None
        return pose

    def _begin(self, frame: Frame) -> None:
        self._levels = frame.levels
        if frame.sample:
            frames = [frame, *(sample for sample in frame.sample(SURVEY_FRAMES) if sample.time_s != frame.time_s)]
        else:
            if self._sampling.take(frame.time_s):
                self._samples.append(Sample(frame.copy(), AT_REST))
            frames = [sample.frame for sample in self._samples]
            if self._empty is None and (frame.time_s - frames[0].time_s < LIVE_SURVEY_S or len(frames) < 3):
                return
        scene = learn_scene(frames, self._view, self._chosen, self._empty)
        self._rest = RestPosition([] if scene.used_empty else scene.poses, frame.grey.shape)
        self._sampling = Every(LONGEST_S if frame.sample and scene.appearance else SHORTEST_S, frame.time_s)
        self._adopt(scene, frame.sample is not None)

    def _adopt(self, scene: SceneModel, whole: bool = False, same_size: bool = False) -> None:
        self.scene, self._subtraction, self._samples = scene, Subtraction(scene), []
        areas = sorted(sum(blob.area for blob in blobs) for blobs in scene.found) or [0.0]
        self._usual_area, self._least_area = areas[int(0.85 * len(areas))], areas[int(0.15 * len(areas))]
        pixels = max((sum(blob.pixels for blob in blobs) for blobs in scene.found), default=0)
        self._usual_share = 2 * pixels / scene.segmenter.background.spread.size
        samples = [
            detections_of(blobs, scene.segmenter, pose) for pose, blobs in zip(scene.poses, scene.found, strict=False)
        ]
        self._survey = Survey(samples, whole, same_size) if scene.appearance else None
        self._settled |= bool(
            scene.appearance
            and self._usual_area > 3 * scene.appearance.size.area
            and self._sampling.seconds > SETTLED_S
        )

    def _keep_learning(self, frame: Frame, pose: Array, bodies: Sequence[Blob]) -> None:
        assert self.scene
        time_s, area = frame.time_s, sum([blob.area for blob in bodies])
        self._surge_s = min(self._surge_s, time_s) if area > SURGE * self._usual_area else math.inf
        if time_s - self._surge_s > 0.3 and self._sampling.seconds > SHORTEST_S:
            self._sampling, self._samples = Every(SHORTEST_S), []
        if bodies and self._sampling.take(time_s):
            self._samples.append(Sample(frame.copy(), pose))
        if len(self._samples) >= (SAMPLES if self.scene.appearance else SAMPLES // 2):
            self._relearn(self._samples, self.background())

    def _wait_for_new_light(self, frame: Frame, pose: Array) -> Detections:
        """The ground looks different all over, as when a camera goes over to infrared. Learn it again once it settles."""
        assert self.scene
        assert self._subtraction
        if self._changed_s == math.inf:
            self._changed_s, self._samples, self._sampling = frame.time_s, [], Every(SHORTEST_S)
        if self._sampling.take(frame.time_s):
            self._samples = [*self._samples[-3:], Sample(frame.copy(), pose)]
        if len(self._samples) > 3:
            ground = relit(self._subtraction.segmenter, self._samples, self._last_boxes)
            if ground is not None:
                self._relearn(self._samples[1:], ground, surely=True)
                self._changed_s = math.inf
        return Detections((), Status.OBSCURED)

    def _relearn(self, samples: Sequence[Sample], ground: Frame | None, surely: bool = False) -> None:
        assert self.scene
        old = self.scene
        known = old.appearance if self._settled or (surely and old.appearance) else None
        new = learn_from(samples, old.segmenter.view, self._chosen, ground, old.form.scale, known)
        self._samples = []
        self._sampling.seconds = min(2 * self._sampling.seconds, LONGEST_S)
        # Samples in which the flock is huddled or away teach less than the earlier ones did.
        if (
            surely
            or not old.appearance
            or (new.appearance and (known or new.appearance.bodies >= 0.6 * old.appearance.bodies))
        ):
            self._adopt(new.after(old), same_size=known is not None)
