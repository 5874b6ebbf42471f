"""Giving a body the part of the robot: from the survey, by the user's pointing, or when it arrives later."""

import math
from collections.abc import Sequence

from flocktrack.records.detections import Blob, View
from flocktrack.segmentation.appearance import Appearance, distance_px
from flocktrack.segmentation.look import identify, is_compact, look_of, newcomer
from flocktrack.segmentation.robot import Follower, Moment, Split
from flocktrack.settings.config import RobotSettings

GLANCE_EVERY_S = 0.1
GLANCES = 5  # a body must differ in this many glances running to be taken for a robot that the survey missed


class Casting:
    """`start` is the pixel that the user pointed at."""

    def __init__(self, settings: RobotSettings, view: View, start: complex | None) -> None:
        self.follower: Follower | None = None
        self.missed_start = False
        self._view, self._start = view, start
        self._wanted, self._insist = settings.present != "false", settings.present == "true" or start is not None
        self._suspects: list[Blob] = []  # the first and the latest sightings of a body that may be a robot
        self._glanced = -math.inf

    def study(self, samples: Sequence[Sequence[Blob]], animals: Appearance) -> list[Blob]:
        """Look for the robot in samples, and return its blobs."""
        robots = identify(samples, animals, self._insist) if self._wanted else []
        if robots and self.follower is None:
            self._follow(robots, [blob for blobs in samples for blob in blobs], animals)
        return robots

    def signs_to_see(self, time_s: float) -> set[int]:
        if self._start is not None or self._glance_is_due(time_s):
            return {1, -1}
        return {self.follower.look.sign} if self.follower else set()

    def split(self, now: Moment) -> Split:
        if self._start is not None and now.blobs:
            self._take_pointed(now, self._start)
            self._start = None  # it says where the robot is at first; whatever comes there later is not the robot
        if self._glance_is_due(now.time_s):
            self._glance(now)
        if self.follower:
            return self.follower.split(now)
        return Split([blob for blob in now.blobs if blob.sign in now.animals.signs])

    def _glance_is_due(self, time_s: float) -> bool:
        return self._wanted and self.follower is None and time_s - self._glanced >= GLANCE_EVERY_S

    def _take_pointed(self, now: Moment, start: complex) -> None:
        pointed = min(now.blobs, key=lambda blob: distance_px(start, [blob]))
        near = distance_px(start, [pointed]) < 1.5 * now.animals.size.length_px
        self.missed_start = not near
        if near and (self.follower is None or is_compact(pointed)):
            self._follow([pointed], now.blobs, now.animals, now.time_s)

    def _glance(self, now: Moment) -> None:
        self._glanced, odd = now.time_s, newcomer(now.blobs, now.animals)
        if odd is None or (self._suspects and not 0.75 < odd.area / self._suspects[-1].area < 1.33):
            self._suspects = []
        if odd:
            self._suspects = [*self._suspects[:1], *self._suspects[1:][-GLANCES:], odd]
            travelled = abs(odd.middle - self._suspects[0].middle)  # animals at rest can lie in one neat heap
            if len(self._suspects) >= GLANCES and travelled > now.animals.size.length_px / 2:
                self._follow(self._suspects[-GLANCES:], now.blobs, now.animals, now.time_s)

    def _follow(
        self, robots: Sequence[Blob], bodies: Sequence[Blob], animals: Appearance, now: float = -math.inf
    ) -> None:
        """If `now` is given, the last of `robots` is from that moment."""
        taken = set(map(id, robots))
        look = look_of(robots, [blob for blob in bodies if id(blob) not in taken], animals)
        example = robots[-1] if now > -math.inf else min(robots, key=lambda blob: abs(blob.area - look.area))
        self.follower = Follower(look, self._view, example, now)
