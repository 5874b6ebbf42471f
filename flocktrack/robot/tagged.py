"""The herder that carries the tag: which body it is, and where it stands."""

from collections import deque
from statistics import median

import numpy as np

from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import Array
from flocktrack.records.bodies import Bodies
from flocktrack.robot.tags import Tag
from flocktrack.roles.classifier import RoleClassifier, Roles
from flocktrack.roles.learning import VARYING
from flocktrack.roles.looks import looks_of, unlikeness
from flocktrack.roles.tracks import Track

NEAR = 1.5  # tag sides within which a body's centre is that of the tag's robot
COMPACT = 0.75  # a robot alone is at least this compact; with animals against it, it is less so
OBLIQUE = 0.2  # the tangent of the line of sight from the vertical, above which it shows the tag's height
HEIGHTS = 50  # the latest estimates of that height, whose median is used


class TaggedRobot:
    """Once the tag has been seen, its robot is the first herder, and no other body takes that place.

    The tag rides above the plane on which bodies are measured, so it appears beyond where the robot stands. Unless
    its `height` above the ground is given, that is measured from how far it appears beyond the body.
    """

    def __init__(self, height: float | None) -> None:
        self._height, self._rises = height, deque[float](maxlen=HEIGHTS)
        self._track: Track | None = None
        self._seen = self._followed = False
        self._offset = 0j  # from the body's place to the tag's, so that nothing jumps when the tag is hidden

    def place(self, tag: Tag, ground: Ground | None) -> complex:
        """Where the robot stands in the world."""
        if not (ground and ground.camera):
            return tag.place
        rise = median(self._rises or [0]) if self._height is None else self._height - ground.body_height
        return tag.place - rise * _sight(tag, ground)

    def update(
        self, time_s: float, bodies: Bodies, classifier: RoleClassifier, tag: Tag | None, ground: Ground | None
    ) -> Roles:
        """What `classifier.update` gives, with the tag's robot first among the herders."""
        if tag and not self._followed:
            self._point_out(time_s, bodies, classifier, tag)
        roles = classifier.update(time_s, bodies)
        self._seen |= tag is not None
        if not self._seen:
            return roles
        if bodies.herders is not None:  # the detector has told them, and there are no tracks
            own = self.place(tag, ground) - bodies.origin if tag else None
            rest = (at for at in roles.herders if at is None or not (tag and _is_near(at, tag, bodies)))
            return roles._replace(herders=(own, *rest)) if tag else roles
        places = dict(zip(classifier.herders, roles.herders, strict=True))
        near = [track for track in places if tag and places[track] is not None and _is_near(track.place, tag, bodies)]
        if near and self._track not in near:
            self._track = near[0]
        body = places.pop(self._track, None) if self._track else None
        self._followed = bool(near) if tag else body is not None
        own = None if body is None else body + self._offset
        if tag:
            if self._track and near and self._track.alone_s == time_s and self._track.area > tag.side**2:
                self._measure_rise(tag, self._track.place + self._track.feet + bodies.origin, ground)
            own = self.place(tag, ground) - bodies.origin
            self._offset = own - body if near and body is not None else 0j
        return roles._replace(herders=(own, *(at for track, at in places.items() if track not in near)))

    def _point_out(self, time_s: float, bodies: Bodies, classifier: RoleClassifier, tag: Tag) -> None:
        """The body under the tag is the robot's, whatever it looks like, if it stands alone."""
        if not len(bodies) or bodies.herders is not None:
            return
        apart = np.abs(bodies.outlines.centres - (tag.place - bodies.origin))
        body = int(apart.argmin())
        if (
            apart[body] < min(NEAR * tag.side, bodies.outlines.radii[body])
            and bodies.outlines.compactness[body] > COMPACT
        ):
            look = looks_of(bodies)[body]
            # The classifier may know it already: from this very place, or by its looks from other frames.
            known = [track for track in classifier.herders if _may_be(track, time_s, look, tag, bodies)]
            track = self._track = self._track or (known[0] if known else Track(look[None]))
            if unlikeness(look[None], track.looks).min() > VARYING:  # only a part had been seen, or another body
                track.looks, track.recent = look[None], look
            track.take(time_s, bodies, look, body)
            classifier.put_first(track)

    def _measure_rise(self, tag: Tag, body: complex, ground: Ground | None) -> None:
        if ground and ground.camera and abs(sight := _sight(tag, ground)) > OBLIQUE:
            self._rises.append(((tag.place - body) / sight).real)


def _may_be(track: Track, time_s: float, look: Array, tag: Tag, bodies: Bodies) -> bool:
    expected = track.expected(time_s)
    return unlikeness(look[None], track.looks).min() < VARYING if expected is None else _is_near(expected, tag, bodies)


def _is_near(place: complex, tag: Tag, bodies: Bodies) -> bool:
    return abs(place + bodies.origin - tag.place) < NEAR * tag.side


def _sight(tag: Tag, ground: Ground) -> complex:
    return complex(ground.sights(np.array(tag.place - complex(*ground.origin))))
