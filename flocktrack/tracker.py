"""Joins the stages: a frame goes in, a result comes out."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np

from flocktrack.detection.detector import SAMPLES, BackgroundDetector
from flocktrack.detection.pictures import quantile
from flocktrack.detection.scene import SceneModel
from flocktrack.errors import FlocktrackError
from flocktrack.flock.motion import MOVING
from flocktrack.flock.tables import TableTracker
from flocktrack.flock.tracker import FlockTracker, ModelLike, trained_on, with_shape
from flocktrack.ground.arena import view_of
from flocktrack.ground.footprints import Build, learn_build, to_ground
from flocktrack.ground.plane import Ground
from flocktrack.records.detections import Detections, Detector, Status, Survey
from flocktrack.records.flags import UNSOUND, Flag
from flocktrack.records.frame import Frame
from flocktrack.records.results import Result
from flocktrack.robot.tags import TagReader
from flocktrack.settings.calibration import load_calibration
from flocktrack.settings.config import Config, ConfigLike, load_config
from flocktrack.shape.convention import Convention
from flocktrack.shape.model import ShapeModel
from flocktrack.sources import IMAGE_SUFFIXES, Source, SourceLike, open_source, read_still
from flocktrack.sources.recording import Recording
from flocktrack.sources.tracks import open_input
lazy from flocktrack.sources.tracks.table import TrackTable

MIN_PICTURE_SIDE = 16
HEIGHT_PER_GIRTH = 1.8  # a trunk's middle is about this many of its half heights above the ground
FROZEN_S = 0.25  # a picture that is repeated for longer, and for far longer than usual, has frozen
STALE = 0.1  # so has one in which the animals would have gone so many body lengths
RHYTHM_S = 1.0  # before that, nobody knows what is usual: the first repeats of padded footage pass for new pictures
_FLAGS = {
    Status.OBSCURED: (Flag.OBSCURED,),
    Status.CAMERA_MOVED: (Flag.CAMERA_MOVED,),
    Status.LEARNING: (Flag.LEARNING_BACKGROUND,),
}
_EVENTS = {Flag.AFTER_GAP, Flag.REFERENCE_SWITCHED, Flag.REGROUPED, Flag.DAMAGED}  # they belong to one frame alone


class Tracker:
    """Measures the flock in each frame that it is given, in order of time.

    With a `model`, results have shape parameters. Without one, a live tracker learns its own from the first 30 s
    of flock; `learn_model` says otherwise, or asks the same of a recording. A `detector` replaces the built-in one.
    """

    ground: Ground  # from the first frame on
    detections: Detections  # of the last frame, for showing

    def __init__(
        self,
        config: ConfigLike = None,
        model: ModelLike = None,
        learn_model: bool | None = None,
        *,
        detector: Detector | None = None,
    ) -> None:
        self.config, self.detector, self.build = load_config(config), detector, Build()
        self.calibration = load_calibration(self.config.calibration) if self.config.calibration else None
        self.flock_tracker = FlockTracker(self.config, model)
        self.learn_model = learn_model
        self.tags = None if self.config.robot.marker is None else TagReader(self.config.robot.marker)
        self._last: Result | None = None  # of the last frame that was no repeat
        self._intervals: deque[float] = deque([0.0, 0.0], maxlen=5)  # between such frames
        self._first_s = 0.0

    @property
    def model(self) -> ShapeModel | None:
        return self.flock_tracker.model

    @property
    def gap(self) -> float | None:
        return self.flock_tracker.gap

    @property
    def convention(self) -> Convention:
        return self.flock_tracker.convention

    @property
    def scene(self) -> SceneModel | None:
        """What the built-in detector has learnt."""
        return self.detector.scene if isinstance(self.detector, BackgroundDetector) else None

    def measured(self) -> dict[str, float]:
        """What has been found out about the footage, for the run file."""
        found = self.scene.measured() if self.scene else {}
        if size := self.flock_tracker.body_size:
            found |= {"body_length": size.length, "body_width": size.width, "body_area": size.area}
            found |= {"body_girth": self.build.girth}
        return {name: float(f"{value:.4g}") for name, value in found.items()}

    def update(self, frame: Frame) -> Result:
        with one_thread():
            return self._update(frame)

    def _update(self, frame: Frame) -> Result:
        if self._last is None:
            self._begin(frame)
        if frame.grey.shape[::-1] != self.ground.size:
            raise FlocktrackError(f"frame {frame.index}: the picture's size has changed. Use a new Tracker for it.")
        assert self.detector
        found = self.detections = self.detector.detect(frame)
        if self._last and found.status is Status.REPEATED:
            return self._repeated(self._last, frame)
        if found.survey:
            self._learn(found.survey, frame.time_s, found)
        blind = found.status is not Status.SEEN and not len(found.outlines)
        bodies = None if blind else to_ground(found, self.ground, self.build)
        if bodies and not isinstance(self.detector, BackgroundDetector):
            bodies = replace(bodies, cropped=False)  # it knows nothing of the arena
        tag = self.tags.sight(frame, found, self.ground, self._last) if self.tags else None
        flags = frame.flags + _FLAGS.get(found.status, ())
        result = self.flock_tracker.update(frame.time_s, bodies, flags, frame.index, tag=tag)
        if self._last:
            self._intervals.append(frame.time_s - self._last.time_s)
        self._last = replace(result, view=result.view if blind else found.sway, unix_time_s=frame.unix_time_s)
        return self._last

    def _begin(self, frame: Frame) -> None:
        if frame.grey.ndim != 2 or frame.grey.dtype != np.uint8:
            raise FlocktrackError(
                "A frame's `grey` must be a (height, width) array of uint8. Make a colour one with `Frame.from_bgr`."
            )
        height, width = frame.grey.shape
        if min(height, width) < MIN_PICTURE_SIDE:
            raise FlocktrackError(
                f"The picture is {width} x {height}, too small to show a flock. Use at least {MIN_PICTURE_SIDE} a side."
            )
        config, flock, self._first_s = self.config, self.flock_tracker, frame.time_s
        self.ground = Ground(self.calibration, (width, height), config.body_height, config.calibration or "")
        flock.film_on(self.ground)
        flock.learn_model = frame.sample is None if self.learn_model is None else self.learn_model
        if self.model:
            self.model.check(config.outline.landmarks, self.convention, "this run")
        if self.detector is None:
            empty = _empty_ground(config.background.image, frame) if config.background.image else None
            view = view_of(self.ground, config)
            if self.tags and (corners := self.tags.find(frame)) is not None:  # its robot may be parked
                view = view._replace(herders=(*view.herders, complex(corners.mean())))
            self.detector = BackgroundDetector(view, config.threshold, empty)

    def _learn(self, survey: Survey, time_s: float, now: Detections) -> None:
        if not survey.same_size:
            earlier = self.build.evidence
            self.build = learn_build(survey.samples, self.ground, earlier)
            if self.build.girth and not self.ground.body_height and self.ground.camera:
                height = min(HEIGHT_PER_GIRTH * self.build.girth, self.ground.camera.height / 2)
                self.ground = Ground(self.calibration, self.ground.size, float(f"{height:.2g}"))
                self.flock_tracker.film_on(self.ground)
                self.build = learn_build(survey.samples, self.ground, earlier)
        samples = [to_ground(each, self.ground, self.build) for each in (now, *survey.samples)]
        self.flock_tracker.learn(samples[1:], survey.whole, (time_s, samples[0]), survey.same_size, survey.about)

    def _repeated(self, last: Result, frame: Frame) -> Result:
        """The last row again, unless the picture has frozen while the flock was on the move."""
        size, usual = self.flock_tracker.body_size, median(self._intervals)
        speeds = np.hypot(*last.individuals.velocities.T) if last.individuals else np.zeros(1)
        speed = float(np.median(speeds)) / size.length if size else 0.0  # in body lengths a second; NaN if unknown
        elapsed = frame.time_s - last.time_s
        overdue = last.time_s - self._first_s > RHYTHM_S and elapsed > 1.5 * sorted(self._intervals)[-2]
        if (overdue and not elapsed * speed < STALE) or (
            elapsed > max(FROZEN_S, 1.5 * usual) and not speed < MOVING / 2
        ):
            frozen = self.flock_tracker.update(frame.time_s, None, (*frame.flags, Flag.OBSCURED), frame.index)
            return replace(frozen, unix_time_s=frame.unix_time_s)
        flags = tuple(dict.fromkeys((*frame.flags, *(flag for flag in last.flags if flag not in _EVENTS))))
        return replace(last, index=frame.index, time_s=frame.time_s, flags=flags, unix_time_s=frame.unix_time_s)


def tracking(
    source: Source | TrackTable, config: ConfigLike = None, model: ModelLike = None, learn_model: bool | None = None
) -> tuple[Tracker | TableTracker, Iterator[tuple[Any, Result]]]:
    """The tracker for footage or for a table, and its results as they are asked for, each with its frame or moment."""
    if isinstance(source, Source):
        tracker = Tracker(config, model, learn_model)
        if isinstance(source, Recording) and (source.start or source.end) and tracker.gap is None:
            tracker.flock_tracker.gap = _gap_of_whole(source, tracker.config)
        return tracker, ((frame, tracker.update(frame)) for frame in source)
    of_table = TableTracker(source, config, model)
    return of_table, of_table.results()


def track(
    source: SourceLike,
    config: ConfigLike = None,
    model: ModelLike = None,
    *,
    start: float | None = None,
    end: float | None = None,
) -> list[Result]:
    """Every frame's result, in memory. Without a `model`, shapes are fitted with one trained on these results."""
    with open_input(source, config, start=start, end=end) as opened:
        tracker, pairs = tracking(opened, config, model, learn_model=False)
        results = [result for _, result in pairs]
    sound = [result.flock.landmarks for result in results if result.flock and UNSOUND.isdisjoint(result.flags)]
    own = None if model else trained_on(sound, tracker.convention)
    return [with_shape(result, own) for result in results] if own else results


@contextmanager
def one_thread() -> Iterator[None]:
    """On windows as small as ours, OpenCV's threads cost far more than they give. The caller gets its own back."""
    if (threads := cv2.getNumThreads()) > 1:
        cv2.setNumThreads(1)
    try:
        yield
    finally:
        if threads > 1:
            cv2.setNumThreads(threads)


def _gap_of_whole(recording: Recording, config: Config) -> float | None:
    """The gap that tracking all of a recording would measure, so that its stretches have shapes of one kind."""
    whole = Tracker(config)
    whole.update(recording.opening())
    return whole.gap


def _empty_ground(path: str, like: Frame) -> Frame:
    """`background.image`, which is a picture or a clip of the empty arena."""
    if Path(path).suffix.lower() in IMAGE_SUFFIXES:
        picture = read_still(path, like.levels)
    else:
        with open_source(path, {"fps": 1}) as clip:
            frames = clip.sample(SAMPLES)
        planes = [quantile(each) for each in zip(*((f.grey, *(f.chroma or ())) for f in frames), strict=True)]
        picture = replace(frames[0], grey=planes[0], chroma=(planes[1], planes[2]) if planes[1:] else None)
    if picture.grey.shape != like.grey.shape:
        ours, theirs = ("{1} x {0}".format(*grey.shape) for grey in (picture.grey, like.grey))
        raise FlocktrackError(
            f"{path}: the background is {ours}, but the footage is {theirs}. "
            "Take it with the same camera setting, or remove `background.image` to have it learnt."
        )
    return picture
