"""Joins the stages: a frame goes in, a result comes out."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.flock.groups import usual_gap
from flocktrack.flock.observer import Observer
from flocktrack.ground.arena import view_of
from flocktrack.ground.bodies import place_animals, place_robot
from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import Array
from flocktrack.records.detections import Sighting
from flocktrack.records.flags import UNSOUND, Flag
from flocktrack.records.frame import Frame
from flocktrack.records.results import Flock, Result
from flocktrack.segmentation.background import median
from flocktrack.segmentation.watcher import Watcher
from flocktrack.settings.calibration import load_calibration
from flocktrack.settings.config import ConfigLike, load_config
from flocktrack.shape.convention import Convention
from flocktrack.shape.model import ShapeModel, TooFewShapes
from flocktrack.sources import IMAGE_SUFFIXES, open_source, read_still
from flocktrack.storage.files import StrPath

MIN_PICTURE_SIDE = 16
SURVEY_FRAMES = 25
LIVE_SURVEY_S, LIVE_SURVEY_FRAMES = 2.0, 9
MODEL_LEARNING_S = 30.0
GAP_S = 0.5  # a longer pause, which is also far longer than usual, is a gap in the footage

ModelLike = ShapeModel | StrPath | None


class Tracker:
    """Measures the flock in each frame that it is given, in order of time.

    With a `model`, results have shape parameters. Without one, a live tracker learns its own from the first 30 s
    of flock; `learn_model` says otherwise, or asks the same of a recording.
    """

    ground: Ground  # from the first frame on

    def __init__(self, config: ConfigLike = None, model: ModelLike = None, learn_model: bool | None = None) -> None:
        cv2.setNumThreads(1)  # on windows as small as ours, OpenCV's threads cost far more than they give
        self.config = load_config(config)
        self.calibration = load_calibration(self.config.calibration) if self.config.calibration else None
        self.model = model if model is None or isinstance(model, ShapeModel) else ShapeModel.load(model)
        self.gap = self.config.flock.gap
        if self.gap is None and self.model and self.model.convention:
            self.gap = self.model.convention.gap
        self.learn_model = learn_model
        self.watcher: Watcher | None = None
        self._observer: Observer | None = None
        self._first_frames: list[Frame] = []
        self._lessons: list[Array] = []
        self._learnt_s = self._clock = 0.0  # the clock runs on even if the frames' times start again
        self._time = self._usual_step = math.nan

    def update(self, frame: Frame) -> Result:
        if math.isnan(self._time):
            self._begin(frame)
        if frame.grey.shape[::-1] != self.ground.size:
            raise FlocktrackError(f"frame {frame.index}: the picture's size has changed. Use a new Tracker for it.")
        flags = [*frame.flags]
        if self._is_after_gap(frame) and self._observer:
            self._observer.forget()
            flags.append(Flag.AFTER_GAP)
        watcher = self.watcher or self._warm_up(frame)
        seen = watcher.update(frame.grey, self._clock) if watcher else None
        flock = robot = None
        if seen:
            self._observer = observer = self._observer or self._new_observer(seen)
            bodies, place = place_animals(seen, self.ground), place_robot(seen, self.ground)
            flock, robot, observed = observer.update(frame.time_s, bodies, place)
            flags += (*observed, Flag.ROBOT_TOUCHING) if seen.touching else observed
        elif self._observer:
            self._observer.forget()
        sway = watcher.sway if watcher else None
        if sway is None:
            flags.append(Flag.CAMERA_MOVED if watcher else Flag.LEARNING_BACKGROUND)
        elif not seen:
            flags.append(Flag.NO_FLOCK)
        if flock and self.learn_model and not self.model:
            self._learn(flock, flags)
        shift = (math.nan, math.nan) if sway is None else (sway.real, sway.imag)
        result = Result(frame.index, frame.time_s, tuple(dict.fromkeys(flags)), flock, robot, sway=shift)
        return with_shape(result, self.model) if self.model else result

    @property
    def convention(self) -> Convention:
        ground = self.ground
        return Convention(
            reference=self.config.outline.reference, gap=self.gap, unit=ground.unit, handedness=ground.handedness
        )

    @property
    def learning_progress(self) -> float | None:
        """How far learning a model has come, from 0 to 1; None if none is being learnt."""
        return min(1.0, self._learnt_s / MODEL_LEARNING_S) if self.learn_model and not self.model else None

    def background(self) -> Array | None:
        """The ground as it is now believed to look."""
        return self.watcher.segmenter.background.picture.copy() if self.watcher else None

    def mask(self) -> Array | None:
        """The last frame's bodies, white on black."""
        return self.watcher.segmenter.mask() if self.watcher else None

    def _begin(self, frame: Frame) -> None:
        if frame.grey.ndim != 2 or frame.grey.dtype != np.uint8:
            raise FlocktrackError("A frame's `grey` must be a (height, width) array of uint8. Convert it to grey.")
        height, width = frame.grey.shape
        if min(height, width) < MIN_PICTURE_SIDE:
            raise FlocktrackError(
                f"The picture is {width} x {height}, too small to show a flock. Use at least {MIN_PICTURE_SIDE} a side."
            )
        config = self.config
        self.ground = Ground(self.calibration, (width, height), config.body_height, config.calibration or "")
        self._view = view_of(self.ground, config.arena)
        if self.model:
            self.model.check(config.outline.landmarks, self.convention, "this run")
        self._empty = _empty_ground(config.background.image, frame) if config.background.image else None
        if self.learn_model is None:
            self.learn_model = frame.sample is None

    def _warm_up(self, frame: Frame) -> Watcher | None:
        """Survey a recording at once; a live camera, when it has shown enough."""
        if frame.sample:
            samples = [sample for sample in frame.sample(SURVEY_FRAMES) if sample.time_s != frame.time_s]
            pictures = [frame.grey, *(sample.grey for sample in samples)]
        else:
            kept = self._first_frames
            if not kept or frame.time_s - kept[-1].time_s >= LIVE_SURVEY_S / LIVE_SURVEY_FRAMES:
                kept.append(Frame(frame.index, frame.time_s, frame.grey.copy()))
            if self._empty is None and (frame.time_s - kept[0].time_s < LIVE_SURVEY_S or len(kept) < 3):
                return None
            pictures, self._first_frames = [sample.grey for sample in kept], []
        start = self.config.robot.start
        pointed = complex(*self.ground.to_image(np.array([start]))[0]) if start else None
        self.watcher = Watcher(pictures, frame.sample is not None, self._empty, self.config, self._view, pointed)
        return self.watcher

    def _new_observer(self, seen: Sighting) -> Observer:
        if self.gap is None:
            assert self.watcher
            samples = (place_animals(sighting, self.ground) for sighting in self.watcher.surveyed)
            self.gap = usual_gap([bodies for bodies in samples if bodies], seen.size.length)
        return Observer(self.gap, self.config.outline, complex(*self.ground.origin))

    def _is_after_gap(self, frame: Frame) -> bool:
        step, self._time = frame.time_s - self._time, frame.time_s
        self._clock += step if step >= 0 else 1.0
        paused = step > GAP_S and step > 3 * self._usual_step
        self._usual_step = min(step, 1.5 * self._usual_step) if self._usual_step > 0 else step
        return paused or step < 0 or Flag.AFTER_GAP in frame.flags

    def _learn(self, flock: Flock, flags: list[Flag]) -> None:
        if UNSOUND.isdisjoint(flags):
            self._lessons.append(flock.landmarks)
            self._learnt_s += self._usual_step if self._usual_step > 0 else 0
        if self._learnt_s >= MODEL_LEARNING_S:
            try:
                self.model = ShapeModel.train(np.array(self._lessons), convention=self.convention)
                self._lessons = []
                return
            except TooFewShapes:
                self._lessons = self._lessons[-2:]
        flags.append(Flag.LEARNING_MODEL)


def track(
    source: StrPath | int,
    config: ConfigLike = None,
    model: ModelLike = None,
    *,
    start: float | None = None,
    end: float | None = None,
) -> list[Result]:
    """Every frame's result, in memory. Without a `model`, shapes are fitted with one trained on these results."""
    tracker = Tracker(config, model, learn_model=False)
    with open_source(source, tracker.config, start=start, end=end) as frames:
        results = [tracker.update(frame) for frame in frames]
    if model is None:
        with suppress(TooFewShapes):
            sound = [result.flock.landmarks for result in results if result.flock and UNSOUND.isdisjoint(result.flags)]
            own = ShapeModel.train(np.array(sound), convention=tracker.convention)
            return [with_shape(result, own) for result in results]
    return results


def with_shape(result: Result, model: ShapeModel) -> Result:
    if result.flock is None:
        return result
    flock, robot = result.flock, (result.robot.x, result.robot.y) if result.robot else (math.nan, math.nan)
    shape = model.fit(flock.landmarks, motion=(flock.x, flock.y, flock.vx, flock.vy, *robot))
    return replace(result, shape=shape, flags=result.flags if shape.plausible else (*result.flags, Flag.IMPLAUSIBLE))


def _empty_ground(path: str, like: Frame) -> Array:
    """`background.image`, which is a picture or a clip of the empty arena."""
    if Path(path).suffix.lower() in IMAGE_SUFFIXES:
        picture = read_still(path, like.levels).grey
    else:
        with open_source(path, {"fps": 1}) as clip:
            picture = median([frame.grey for frame in clip.sample(LIVE_SURVEY_FRAMES)])
    if picture.shape != like.grey.shape:
        ours, theirs = ("{1} x {0}".format(*grey.shape) for grey in (picture, like.grey))
        raise FlocktrackError(
            f"{path}: the background is {ours}, but the footage is {theirs}. "
            "Take it with the same camera setting, or remove `background.image` to have it learnt."
        )
    return picture
