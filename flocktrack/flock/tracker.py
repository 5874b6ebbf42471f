"""From bodies on the ground to a result: roles, the flock's outline and measures, and its shape."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from flocktrack.flock.census import Census
from flocktrack.flock.follower import FlockFollower
from flocktrack.flock.groups import usual_gap
from flocktrack.flock.headcount import Headcount
from flocktrack.flock.herders import Herders
from flocktrack.flock.occlusions import complete, is_spoilt
from flocktrack.ground.arena import depth_in
from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Animals, Bodies
from flocktrack.records.flags import UNSOUND, Flag
from flocktrack.records.results import Flock, Result
from flocktrack.records.sizes import BodySize
from flocktrack.records.timer import Every, Lingering
from flocktrack.robot.tags import Tag
from flocktrack.roles.classifier import RoleClassifier, Roles
from flocktrack.roles.looks import COMPACT
from flocktrack.settings.config import ConfigLike, load_config
from flocktrack.shape.convention import Convention
from flocktrack.shape.model import ShapeModel, TooFewShapes
from flocktrack.storage.files import StrPath
from flocktrack.storage.runfile import Handedness

MODEL_LEARNING_S = 30.0
GAP_S = 0.5  # a longer pause, which is also far longer than usual, is a gap in the footage
LINGERING_S = 0.25  # the signs that a row is spoilt come and go, while their cause lasts
REMEASURED = 0.15  # a change in the logarithm of an animal's area, after which counting starts afresh
SAMPLES, LONGEST_S = 12, 60.0  # for learning from its own frames: how many are kept, and how far apart at most

ModelLike = ShapeModel | StrPath | None


class FlockTracker:
    """Measures the flock among the bodies of each moment, given in order of time.

    It learns the animals' size and the herders' looks from the bodies as they come, unless `learn` has shown it some.
    With a `model`, results have shape parameters; with `learn_model` it trains its own on the first 30 s of flock.
    """

    def __init__(
        self,
        config: ConfigLike = None,
        model: ModelLike = None,
        learn_model: bool = False,
        *,
        unit: str = "m",
        handedness: Handedness = "right",
    ) -> None:
        self.config, self.learn_model = load_config(config), learn_model
        self.model = model if model is None or isinstance(model, ShapeModel) else ShapeModel.load(model)
        self.gap = self.config.flock.gap or (
            self.model.convention.gap if self.model and self.model.convention else None
        )
        self.unit, self.handedness = unit, handedness
        self.roles: RoleClassifier | None = None
        self._herders = Herders(self.config.robot)
        self.most_animals = 0  # in any of the frames from which it has learnt
        self._several = False  # more than one has been tracked
        self._gap_length = 0.0  # of an animal, when the gap was measured
        self._bounded = bool(self.config.arena or self.config.ignore)
        self._origin: complex | None = None
        self._follower: FlockFollower | None = None
        self._census, self._headcount = Census(), Headcount()
        self._past = self.model.forecast.history() if self.model and self.model.forecast else None
        self._samples: list[Bodies] = []
        self._sampling: Every | None = Every(0.05)
        self._outlines: list[Array] = []
        self._count, self._learnt_s = 0, 0.0
        self._doubt = Lingering(LINGERING_S)
        self._time = self._usual_step = math.nan

    @property
    def body_size(self) -> BodySize | None:
        return self.roles.flock.size if self.roles and self.roles.flock else None

    @property
    def convention(self) -> Convention:
        reference = self.config.outline.reference
        return Convention(reference=reference, gap=self.gap, unit=self.unit, handedness=self.handedness)

    @property
    def learning_progress(self) -> float | None:
        """How far learning a model has come, from 0 to 1; None if none is being learnt."""
        return min(1.0, self._learnt_s / MODEL_LEARNING_S) if self.learn_model and not self.model else None

    def film_on(self, ground: Ground) -> None:
        """The bodies will be those that a camera sees on this ground, and in its unit."""
        self.unit, self.handedness, self._herders = ground.unit, ground.handedness, Herders(self.config.robot, ground)

    def learn(
        self,
        samples: Sequence[Bodies],
        whole: bool = True,
        now: tuple[float, Bodies] | None = None,
        same_size: bool = False,
        about: float | None = None,
    ) -> None:
        """Learn sizes, looks and the gap from the bodies of some frames; `whole` if they are from all over the footage.

        `now` is the time and the bodies of the next update, in which herders may have been pointed out.
        With `same_size` the animals keep the size that they have; otherwise their area may be known `about`.
        """
        self._sampling = None
        self._learn([*map(self._in_arena, samples)], whole, now, same_size, about)

    def update(
        self,
        time_s: float,
        bodies: Bodies | None,
        flags: Iterable[Flag] = (),
        index: int | None = None,
        *,
        tag: Tag | None = None,
    ) -> Result:
        """The result for one moment. `bodies` is None if the arena could not be seen, and `flags` then say why."""
        result = self._measure(float(time_s), bodies, flags, index, tag)
        if self._past and self.model and self.model.forecast:
            return replace(result, forecast=self.model.forecast.of_result(self._past, result))
        return result

    def _measure(
        self, time_s: float, bodies: Bodies | None, flags: Iterable[Flag], index: int | None, tag: Tag | None
    ) -> Result:
        flags, index = [*flags], self._count if index is None else index
        self._count += 1
        if self._is_after_gap(time_s) or Flag.AFTER_GAP in flags:
            self._forget()
            flags += [Flag.AFTER_GAP] * bool(self._follower)
        if bodies is None:
            self._forget()
            if Flag.LEARNING_BACKGROUND in flags:  # what was counted so far may have been ground
                self._census, self._headcount = Census(), Headcount()
            return Result(index, time_s, tuple(dict.fromkeys(flags)), herders=self._herders.by_tag_alone(time_s, tag))
        bodies = self._in_arena(bodies)
        if self._sampling and len(bodies) and self._sampling.take(time_s):
            self._samples = [*self._samples[1 - SAMPLES :], bodies]
            self._sampling.seconds = min(1.3 * self._sampling.seconds, LONGEST_S)
            self._learn(self._samples, False, (time_s, bodies))
        if self.roles is None:
            return Result(
                index, time_s, (*dict.fromkeys(flags), Flag.NO_FLOCK), herders=self._herders.by_tag_alone(time_s, tag)
            )
        origin = self._origin or 0j
        self._follower = self._follower or FlockFollower(self.config.outline, origin)
        roles = self._herders.roles(time_s, local := bodies.about(origin), self.roles, tag)
        at_exit, missing = self._at_exit(roles.animals, origin), None
        # Whoever gives ids knows who is missing.
        doubtful = bodies.ids is None and self._census.is_off(time_s, roles.animals, at_exit, roles.foreign)
        if not bodies.single:
            doubtful |= self._may_be_a_robot(roles)
            if (animals := roles.animals) and (hidden := roles.hidden):
                near_exit = hidden.at_edge | self._near_boundary(hidden.places, origin, animals.size.length)
                animals, missing = complete(animals, hidden, near_exit)
            roles = roles._replace(
                animals=animals and self._headcount.counted(time_s, animals, bool(np.count_nonzero(at_exit)))
            )
        flock, herders, observed, individuals = self._follower.update(time_s, roles, self.gap)
        if flock and roles.animals:
            doubtful |= is_spoilt(flock.landmarks, origin, missing, roles, roles.animals.size.length)
        flags += [Flag.OBSCURED] * self._doubt.holds(time_s, doubtful)
        flags, herders = flags + observed, self._herders.facing(time_s, local, herders, tag)
        if flock and self.learn_model and not self.model:
            self._learn_shape(flock, flags)
        count = len(individuals.ids) if individuals else 0
        unique = tuple(dict.fromkeys(flags))
        result = Result(index, time_s, unique, flock, herders, animals=count, individuals=individuals)
        return with_shape(result, self.model) if self.model else result

    def _learn(
        self,
        samples: Sequence[Bodies],
        whole: bool,
        now: tuple[float, Bodies] | None,
        same_size: bool = False,
        about: float | None = None,
    ) -> None:
        origin = self._origin = samples[0].origin if self._origin is None else self._origin
        if self.roles is None:
            starts = [complex(*start) - origin for start in self.config.robot.starts]
            self.roles = RoleClassifier(self.config.robot, starts)
        if now:
            self.roles.point_out(now[0], now[1].about(origin))
        known = self.body_size
        animals = self.roles.learn([bodies.about(origin) for bodies in samples], whole, same_size, about)
        if known and self.body_size and abs(math.log(self.body_size.area / known.area)) > REMEASURED:
            self._census, self._headcount = Census(), Headcount()  # their numbers were in another unit
        if known and self.body_size and not known.agrees_with(self.body_size):
            self.most_animals = 0
        self.most_animals = max([self.most_animals, *(int(each.counts.sum()) for each in animals)])
        # A gap that was measured on fragments, or on the robot alone, goes with the size on which it rested.
        size, before = self.body_size, self._gap_length
        if (
            animals
            and size
            and (self.gap is None or (before and not self.model and not 0.6 < size.length / before < 1.6))
        ):
            self.gap, self._gap_length = usual_gap(animals), size.length
            self._outlines, self._learnt_s = [], 0.0

    def _may_be_a_robot(self, roles: Roles) -> bool:
        """Whether the flock is one neat body, and has been so far. The animals may yet have to come, or to stir."""
        self._several = self.most_animals > 1 and (
            self._several or bool(roles.animals and roles.animals.counts.sum() > 1)
        )
        lone = not (self._several or roles.herders) and self.config.robot.present != "false"
        outlines = roles.animals.outlines if lone and roles.animals else None
        return bool(outlines is not None and len(outlines) == 1 and outlines.compactness[0] > COMPACT)

    def _at_exit(self, animals: Animals | None, origin: complex) -> Array:
        """Which animals are at the edge of the picture or of the arena."""
        if not (animals and self._bounded):
            return animals.at_edge if animals else np.zeros(0, bool)
        outlines, margin = animals.outlines, animals.size.length / 2
        return np.asarray(animals.at_edge | self._near_boundary(outlines.centres, origin, outlines.radii + margin))

    def _near_boundary(self, places: Array, origin: complex, reach: Array | float) -> Array:
        return np.asarray(depth_in(self.config, places + np.complex128(origin)) < reach)

    def _in_arena(self, bodies: Bodies) -> Bodies:
        if bodies.cropped or not self._bounded or not len(bodies):
            return bodies
        inside = depth_in(self.config, bodies.places + np.complex128(bodies.origin)) >= 0
        return bodies if inside.all() else bodies.select(inside)

    def _forget(self) -> None:
        if self._follower and self.roles:
            self._follower.forget()
            self.roles.forget()

    def _is_after_gap(self, time_s: float) -> bool:
        step, self._time = time_s - self._time, time_s
        paused = step > GAP_S and step > 3 * self._usual_step
        self._usual_step = min(step, 1.5 * self._usual_step) if self._usual_step > 0 else step
        return paused or step < 0

    def _learn_shape(self, flock: Flock, flags: list[Flag]) -> None:
        if UNSOUND.isdisjoint(flags):
            self._outlines.append(flock.landmarks)
            self._learnt_s += self._usual_step if self._usual_step > 0 else 0
        if self._learnt_s >= MODEL_LEARNING_S:
            self.model, self._outlines = trained_on(self._outlines, self.convention), self._outlines[-2:]
        if not self.model:
            flags.append(Flag.LEARNING_MODEL)


def trained_on(outlines: Sequence[Array], convention: Convention) -> ShapeModel | None:
    """A run's own, from the landmarks of its sound frames; None if they are too few."""
    with suppress(TooFewShapes):
        return ShapeModel.train(np.array(outlines), convention=convention)
    return None


def with_shape(result: Result, model: ShapeModel) -> Result:
    if result.flock is None:
        return result
    flock, robot = result.flock, (result.robot.x, result.robot.y) if result.robot else (math.nan, math.nan)
    shape = model.fit(flock.landmarks, motion=(flock.x, flock.y, flock.vx, flock.vy, *robot))
    return replace(result, shape=shape, flags=result.flags if shape.plausible else (*result.flags, Flag.IMPLAUSIBLE))
