"""What a tag and the bodies' own shapes add to the herders: which is the robot, and the way that each faces."""

from collections import defaultdict
from dataclasses import replace

from flocktrack.flock.motion import VelocityEstimate
from flocktrack.ground.plane import Ground
from flocktrack.records.bodies import Bodies
from flocktrack.records.results import Robot
from flocktrack.robot.heading import BodyHeading
from flocktrack.robot.tagged import TaggedRobot
from flocktrack.robot.tags import Tag
from flocktrack.roles.classifier import RoleClassifier, Roles
from flocktrack.settings.config import RobotSettings

Robots = tuple[Robot | None, ...]


class Herders:
    """The `ground` is that of the camera, if there is one. A `tag` is the moment's sighting of it, or None."""

    def __init__(self, settings: RobotSettings, ground: Ground | None = None) -> None:
        self._ground = ground
        self._tagged = None if settings.marker is None else TaggedRobot(settings.marker_height)
        self._headings: dict[int, BodyHeading] = defaultdict(BodyHeading)
        self._velocity = VelocityEstimate()

    def roles(self, time_s: float, bodies: Bodies, classifier: RoleClassifier, tag: Tag | None) -> Roles:
        self._velocity = VelocityEstimate()
        if self._tagged is None:
            return classifier.update(time_s, bodies)
        return self._tagged.update(time_s, bodies, classifier, tag, self._ground)

    def facing(self, time_s: float, bodies: Bodies, robots: Robots, tag: Tag | None) -> Robots:
        """With their headings. A robot with a tag has the tag's or none, so that it is always as exact."""
        faced = list(robots)
        for number, robot in enumerate(robots):
            if robot and number == 0 and self._tagged:
                faced[0] = replace(robot, heading=tag.heading) if tag else robot
            elif robot and not bodies.single:  # a table's box or point does not turn with the body
                place, velocity = complex(robot.x, robot.y) - bodies.origin, complex(robot.vx, robot.vy)
                heading = self._headings[number].update(time_s, bodies, place, velocity, self._ground)
                faced[number] = replace(robot, heading=heading)
        return tuple(faced)

    def by_tag_alone(self, time_s: float, tag: Tag | None) -> Robots:
        """For a moment in which no bodies are known."""
        if not (self._tagged and tag):
            self._velocity = VelocityEstimate()
            return ()
        velocity = self._velocity.update(time_s, place := self._tagged.place(tag, self._ground))
        return (Robot(place.real, place.imag, velocity.real, velocity.imag, heading=tag.heading),)
