"""The built-in detector: it learns the scene, subtracts it from each frame, and learns again when that is due."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2

from flocktrack.detection.appearance import Appearance
from flocktrack.detection.blobs import Blob, fill
from flocktrack.detection.outlines import detections_of
from flocktrack.detection.pictures import Box, frame_of
from flocktrack.detection.pose import CameraMotion
from flocktrack.detection.relighting import relit
from flocktrack.detection.repeats import Repeats
from flocktrack.detection.scene import MEASURED, SceneModel, learn_scene
from flocktrack.detection.stabilising import AT_REST
from flocktrack.detection.study import Material, Sample
from flocktrack.detection.subtraction import Subtraction
from flocktrack.records.detections import Detections, Status, Survey
from flocktrack.records.frame import Frame
from flocktrack.records.sizes import BodySize
from flocktrack.records.timer import Every
from flocktrack.records.view import View
from flocktrack.settings.config import ThresholdSettings

SURVEY_FRAMES = 25  # from all over a recording
LIVE_SURVEY_S, SAMPLES = 2.0, 9
SHORTEST_S, LONGEST_S = 0.1, 30.0  # between the samples from which the scene is learnt again
SETTLED_S = 1.5  # the interval between samples from which the size of a flock's animals is taken as known
SURGE, SURGE_S = 1.5, 0.3  # the growth of the bodies' area, and for how long, at which the scene is learnt again
SEVERAL = 4  # like bodies in a frame, from which their size is not that of herders
COVER = 0.04  # of the picture: a blob this large, and far larger than all the bodies together, is in the way
UNLIKE = 0.15  # the share of the picture that no light explains, from which the ground itself has changed


class BackgroundDetector:
    """Finds bodies by background subtraction. A recording is sampled at once, and a camera watched for two seconds.

    After that both are treated alike. Frames are kept at intervals, and when there are enough the scene is learnt from
    them again. The interval doubles each time, and falls back whenever the bodies or the ground suddenly change.
    """

    scene: SceneModel | None = None
    _subtraction: Subtraction  # these two from when there is a scene
    _camera: CameraMotion

    def __init__(
        self, view: View | None = None, chosen: ThresholdSettings = MEASURED, empty: Frame | None = None
    ) -> None:
        self._view, self._chosen, self._empty = view, chosen, empty
        self._samples: list[Sample] = []
        self._sampling, self._repeats = Every(LIVE_SURVEY_S / SAMPLES), Repeats()
        self._survey: Survey | None = None  # still to be handed on
        self._boxes: Sequence[Box] = ()  # where bodies were last seen
        self._levels = (0, 255)
        self._usual_area = self._usual_share = 0.0  # of the bodies together: in the view's unit, and of the picture
        self._relit_s = -math.inf
        self._surge_s, self._relighting, self._settled = math.inf, False, False
        self._agreed = False  # the last two scenes did, on that size
        self._last_size: BodySize | None = None  # as it last came out
        self._confirmed = False  # the animals' size has been learnt from a whole recording, or twice alike

    def detect(self, frame: Frame) -> Detections:
        if (scene := self.scene or self._begin(frame)) is None:
            return Detections((), Status.LEARNING)
        if self._repeats.is_repeat(frame):
            return Detections((), Status.REPEATED)
        subtraction, pose = self._subtraction, self._camera.locate(frame)
        # A flock that fills the picture hides the stabiliser's patches, but not all of the ground.
        if pose is None and subtraction.is_in_place(Sample(frame, self._camera.last_pose).picture(scene.form)):
            pose = self._camera.last_pose
        sample = Sample(frame, AT_REST if pose is None else pose)
        picture = sample.picture(scene.form)
        if pose is None:
            return Detections((), Status.OBSCURED if subtraction.is_dim(picture) else Status.CAMERA_MOVED)
        blobs, scan = subtraction.update(picture, frame.time_s), subtraction.scan
        if scan.dark:
            return Detections((), Status.OBSCURED)
        if subtraction.corrected:
            return Detections((), Status.LEARNING)
        if scan.unlike > UNLIKE + 2 * self._usual_share or scan.faded:
            self._await_new_light(scene, sample)
            return Detections((), Status.OBSCURED)

        cover = COVER * picture.size[0] * picture.size[1]
        bodies = [blob for blob in blobs if blob.pixels < cover or blob.area < 3 * self._usual_area]
        self._boxes, self._relighting = [blob.box for blob in bodies] or self._boxes, False
        self._repeats.watch(frame, bodies, scene.form.scale)
        covered = len(bodies) < len(blobs) or subtraction.is_covered()
        guessed = frame.time_s - self._relit_s < SAMPLES * SHORTEST_S  # the ground in a new light is so in part
        status, survey, self._survey = Status.OBSCURED if covered or guessed else Status.SEEN, self._survey, None
        learning = status is Status.SEEN or not scene.appearance
        if status is Status.SEEN and bodies and scene.appearance and not self._is_sure(scene.appearance):
            status = Status.LEARNING
        elif scene.confused:
            status = Status.OBSCURED
        shown = bodies if scene.appearance else []
        found = detections_of(shown, subtraction.segmenter, pose, self._camera.offset, status, survey)
        if learning:
            self._keep_learning(scene, sample, blobs)
        return found

    def background(self) -> Frame | None:
        """The ground as it is now believed to look."""
        if self.scene is None:
            return None
        segmenter = self._subtraction.segmenter
        return frame_of(segmenter.background.ground, segmenter.view.arena.shape, self._levels)

    def mask(self) -> Frame | None:
        """The last frame's bodies, white on black."""
        if self.scene is None:
            return None
        segmenter = self._subtraction.segmenter
        return frame_of(fill(self._subtraction.blobs, (0, 0, *segmenter.size)), segmenter.view.arena.shape, (0, 255))

    def _begin(self, frame: Frame) -> SceneModel | None:
        if frame.sample:
            frames = [frame, *(sample for sample in frame.sample(SURVEY_FRAMES) if sample.time_s != frame.time_s)]
        else:
            if self._sampling.take(frame.time_s):
                self._samples.append(Sample(frame, AT_REST).kept())
            frames = [sample.frame for sample in self._samples]
            if self._empty is None and (frame.time_s - frames[0].time_s < LIVE_SURVEY_S or len(frames) < 3):
                return None
        scene, self._levels = learn_scene(frames, self._view, self._chosen, self._empty), frame.levels
        self._camera = CameraMotion(scene.stabiliser, [] if scene.used_empty else scene.poses, frame.grey.shape)
        self._sampling = Every(LONGEST_S if frame.sample and scene.appearance else SHORTEST_S, frame.time_s)
        self._confirmed = bool(frame.sample or scene.used_empty)
        self._adopt(scene, whole=frame.sample is not None)
        return scene

    def _adopt(self, scene: SceneModel, whole: bool = False, same_size: bool = False) -> None:
        if self.scene:
            earlier = cv2.resize(self._subtraction.guesses.mask, scene.segmenter.size, interpolation=cv2.INTER_NEAREST)
            scene = replace(scene, guessed=scene.guessed | earlier)
        self._subtraction, self._samples = Subtraction(scene, hasty=not (whole or same_size)), []
        self.scene = replace(scene, found=())  # the samples' pictures need not be kept
        if (animals := scene.appearance) is None:
            return
        totals = sorted((sum(b.area for b in blobs), sum(b.pixels for b in blobs)) for blobs in scene.found)
        self._usual_area, pixels = totals[int(0.85 * len(totals))]
        self._usual_share = pixels / scene.segmenter.background.spread.size
        self._settled |= animals.flock and self._sampling.seconds > SETTLED_S
        samples = [
            detections_of(blobs, scene.segmenter, pose) for blobs, pose in zip(scene.found, scene.poses, strict=True)
        ]
        self._survey = Survey(samples, whole, same_size, animals.size.area if animals.flock else None)

    def _is_sure(self, animals: Appearance) -> bool:
        """Whether the scene can be trusted. It cannot if it was learnt from one body, and many have come or stirred."""
        return self._confirmed and (animals.flock or self._surge_s == math.inf)

    def _keep_learning(self, scene: SceneModel, sample: Sample, blobs: Sequence[Blob]) -> None:
        time_s, area = sample.frame.time_s, sum([blob.area for blob in blobs])
        self._surge_s = min(self._surge_s, time_s) if area > SURGE * self._usual_area else math.inf
        if time_s - self._surge_s > SURGE_S and self._sampling.seconds > SHORTEST_S:
            self._sampling, self._samples = Every(SHORTEST_S), []
        if blobs and self._sampling.take(time_s):
            self._samples.append(sample.kept())
        if len(self._samples) >= (SAMPLES if scene.appearance else SAMPLES // 2):
            self._relearn(scene, self._samples, self.background(), self._settled)

    def _await_new_light(self, scene: SceneModel, sample: Sample) -> None:
        """The ground looks different all over, as when a camera goes over to infrared. Learn it once it has settled."""
        if not self._relighting:
            self._relighting, self._samples, self._sampling = True, [], Every(SHORTEST_S)
        if self._sampling.take(sample.frame.time_s):
            self._samples = [*self._samples[-3:], sample.kept()]
            if len(self._samples) > 3 and (ground := relit(self._subtraction.segmenter, self._samples, self._boxes)):
                self._relearn(scene, self._samples[1:], ground, True)
                self._relighting, self._relit_s, self._sampling = False, sample.frame.time_s, Every(SHORTEST_S)

    def _relearn(self, old: SceneModel, samples: Sequence[Sample], ground: Frame | None, same_size: bool) -> None:
        animals, view = old.appearance, old.segmenter.view._replace(herders=(), still=())
        known, size = self._confirmed and animals and animals.flock, animals.size if animals and same_size else None
        new = old.relearnt(material := Material(samples, view, self._chosen, ground, size))
        if known and animals and animals.bodies >= SEVERAL and new.appearance:
            # One set of frames can show a huddle or a leaf, so another size must come out twice running.
            sizes, self._last_size = (animals.size, self._last_size or animals.size), new.appearance.size
            if not any(map(new.appearance.size.agrees_with, sizes)):
                new = old.relearnt(material._replace(size=(size := animals.size)))
        self._samples, self._sampling.seconds = [], min(2 * self._sampling.seconds, LONGEST_S)
        # Frames in which the flock is huddled or away teach less about its size than the earlier ones did.
        fewest = 0 if size or not old.appearance else min(0.6 * old.appearance.bodies, 4)
        if self._relighting or (new.appearance and new.appearance.bodies >= fewest):
            agreed = old.appearance and new.appearance and old.appearance.size.agrees_with(new.appearance.size)
            # One or two bodies may be herders, beside a flock that has yet to get going.
            several = new.appearance and new.appearance.bodies >= SEVERAL
            self._confirmed, self._agreed = bool(known or (agreed and (several or self._agreed))), bool(agreed)
            self._adopt(new, same_size=size is not None)
        else:
            self._confirmed = True
