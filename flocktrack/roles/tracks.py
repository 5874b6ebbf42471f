"""One body that is no animal, as it is followed from frame to frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Bodies
from flocktrack.records.frame import TIME_LAPSE_S
from flocktrack.records.sizes import BodySize
from flocktrack.records.timer import Every
from flocktrack.roles.cutting import Silhouette
from flocktrack.roles.looks import BULKY, area_of
from flocktrack.roles.stature import Stature
from flocktrack.roles.traces import FLEETING_S, ONE_FRAME

MEMORY_S = 0.5  # for this long after losing it, a body is looked for where it was heading
LOOK_SMOOTHING = 0.1  # the share of each sighting
VELOCITY_SMOOTHING_S = 0.2
SIZEABLE = 0.6  # of an animal's area: a smaller herder shows no build, and flakes or scraps can pass for it
LAPSES, STEPS = 4, 3  # one that has leapt or been lost so often needs so many unbroken steps for each such lapse
PROVEN = 15  # steps in which it was not doubted, after which it is not judged again
SWERVE, SWERVE_SPEED = 0.25, 6.0  # the most by which it leaves its course: in roots of its area, and those a second
SILHOUETTE_EVERY_S, SEARCH_EVERY_S = 0.3, 0.15


@dataclass(eq=False)
class Track:
    looks: Array  # (n, 4): as it has been seen, the most typical first
    silhouette: Silhouette | None = None
    herder: bool = True  # a stranger is given less credit
    vouched: bool = False  # the user or a tag has pointed it out
    doubted: bool = True  # something else may have passed for it when it was last seen
    place: complex = 0j  # of the centre of its outline
    feet: complex = 0j  # where it stands, from there
    velocity: complex = 0j
    seen_s: float = -math.inf
    alone_s: float = -math.inf
    sure_s: float = -math.inf  # when it was last seen and not doubted
    confirmed_s: float = -math.inf
    steps: int = 0
    lapses: int = 0
    first_s: float = math.inf
    stature: Stature = field(default_factory=Stature)
    outlining: Every = field(default_factory=lambda: Every(SILHOUETTE_EVERY_S))
    searching: Every = field(default_factory=lambda: Every(SEARCH_EVERY_S))

    def __post_init__(self) -> None:
        self.recent = self.looks[0]

    @property
    def area(self) -> float:
        return area_of(self.recent[0])

    @property
    def usual_area(self) -> float:
        """Of late, or when it was learnt if it showed more of itself then."""
        return max(self.area, area_of(self.looks[0, 0]))

    @property
    def credible(self) -> bool:
        return self.vouched or self.lapses < LAPSES or self.steps > STEPS * self.lapses

    def confirm(self, step_s: float, size: BodySize) -> bool:
        """Whether to believe its last sighting, `step_s` after the frame before."""
        # One that has only ever been cut out of other bodies may be a patch of their coats.
        unbroken = self.seen_s - self.confirmed_s < ONE_FRAME * step_s and self.first_s < math.inf
        self.confirmed_s, self.sure_s = self.seen_s, self.sure_s if self.doubted else self.seen_s
        exempt = self.vouched or self.steps > PROVEN or self.area > BULKY * size.area or step_s > TIME_LAPSE_S
        if not (self.doubted or (exempt and self.credible)):
            self.steps, self.lapses = self.steps + unbroken, self.lapses + (not unbroken)
        return self.credible and (exempt or unbroken or self.area > SIZEABLE * size.area)

    def expected(self, time_s: float) -> complex | None:
        elapsed = time_s - self.seen_s
        return self.place + self.velocity * elapsed if elapsed < MEMORY_S else None

    def reach(self, time_s: float, length: float) -> float:
        """How far it may be from where it is expected."""
        return length * (0.3 + 4 * (time_s - self.seen_s))

    def move(self, time_s: float, place: complex) -> None:
        elapsed = time_s - self.seen_s
        if elapsed >= MEMORY_S:
            self.velocity, self.confirmed_s = 0j, -math.inf
        elif elapsed > 0:
            # Now one piece of a small body shows and now another, so a sudden swerve is followed only in part.
            swerve = place - (expected := self.place + self.velocity * elapsed)
            most = math.sqrt(self.area) * (SWERVE + SWERVE_SPEED * elapsed)
            place = expected + swerve * (most / max(abs(swerve), most))
            step = (place - self.place) / elapsed
            self.velocity += (step - self.velocity) * -math.expm1(-elapsed / VELOCITY_SMOOTHING_S)
        self.place, self.seen_s = place, time_s

    def study(self, sightings: Sequence[tuple[Bodies, int]], animal_area: float) -> None:
        """Learn its build from the bodies that it was in some frames, the most typical first."""
        for bodies, body in sightings:
            self.stature.place(bodies, body, self.usual_area, self.area > SIZEABLE * animal_area)
        bodies, body = sightings[0]
        if bodies.interior:
            self.silhouette = Silhouette.of(bodies.interior(body))

    def take(self, time_s: float, bodies: Bodies, look: Array, body: int, animal_area: float = 0.0) -> None:
        """It has been seen alone, as that body, among animals of that area."""
        self.recent = self.recent + (look - self.recent) * LOOK_SMOOTHING
        self.move(time_s, centre := complex(bodies.outlines.centres[body]))
        if self.herder:
            self.feet = self.stature.place(bodies, body, self.usual_area, self.area > SIZEABLE * animal_area) - centre
        self.alone_s, self.first_s = time_s, min(self.first_s, time_s)
        typical = abs(look[0] - self.recent[0]) < 0.5 or self.silhouette is None
        lasting = self.herder or time_s - self.first_s > FLEETING_S
        if bodies.interior and typical and lasting and self.outlining.take(time_s):
            self.silhouette = Silhouette.of(bodies.interior(body))
