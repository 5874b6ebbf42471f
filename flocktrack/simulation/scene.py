"""Everything that defines a simulated clip."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.settings.config import MAX_PICTURE_SIDE
from flocktrack.simulation.camera import Camera

Interval = tuple[float, float]  # from and until, in seconds
BODY_WIDTH = 0.58  # of a body's length
MAX_ANIMALS = 2000
SMALLEST_BODY = 12  # pixels, in random scenes
_SIZES = ((512, 384), (640, 360), (640, 480), (768, 576), (960, 540), (1280, 720), (1920, 1080), (3840, 2160))


@dataclass(frozen=True, kw_only=True)
class Scene:
    """Lengths are metres, angles degrees, tones grey levels out of 255, and times seconds of the animals' day.

    The animals' motion depends only on the seed and the fields under "Behaviour".
    """

    seed: int = 0

    # Behaviour
    animals: int = 8
    body_length: float = 0.48
    spacing: float = 1.6  # between neighbours' centres, in body lengths
    arena_radius: float = 6.0
    gap: float = 1.5
    robot: Literal["none", "herding", "through"] = "herding"
    robot_size: float = 1.7  # its length, in body lengths
    robot_absent: tuple[Interval, ...] = ()
    robot_still: tuple[Interval, ...] = ()
    split: Interval | None = None  # a third of the animals leave, and then come back
    rest: Interval | None = None
    arrival: float = 0.0  # if above 0, the flock walks in over the rim at this time
    walker: bool = False  # somebody who walks round outside the arena

    # Camera
    size: tuple[int, int] = (640, 480)
    fps: float = 25.0
    duration: float = 10.0  # of the footage, without what `cut` takes out
    tilt: float = 40.0  # from straight down
    azimuth: float = 0.0
    distance: float = 3.0  # from the arena's centre, in arena radii
    zoom: float = 1.0  # at 1 the arena just fits the picture
    distortion: float = 0.0  # k1; a wide lens has about -0.2
    noise: float = 2.5
    sway: float = 0.0  # pixels
    knock: tuple[float, float, float] | None = None  # when, and by how many pixels right and down
    cut: Interval | None = None
    cut_shows_in_time: bool = True  # otherwise the timestamps run on as if nothing were missing

    # Looks
    body_height: float = 0.0
    ground_tone: float = 115.0
    coat_tone: float = 215.0
    coat_spread: float = 6.0  # standard deviation between animals
    odd_share: float = 0.0  # of animals whose coat is on the other side of the ground's tone
    robot_tone: float = 45.0
    robot_shape: Literal["round", "dog"] = "round"

    # Light
    drift: float = 0.0  # the light has changed by this share at the end
    exposure_steps: tuple[tuple[float, float], ...] = ()  # when, and by what factor
    clouds: float = 0.0  # the share of light that they take away
    shadow_length: float = 0.0  # in body lengths
    shadow_direction: float = -30.0
    shadow_darkness: float = 0.45

    def __post_init__(self) -> None:
        rules = {
            f"`animals` must be 0 to {MAX_ANIMALS}": 0 <= self.animals <= MAX_ANIMALS,
            f"`size` must be two even numbers from 64 to {MAX_PICTURE_SIDE}": all(
                64 <= side <= MAX_PICTURE_SIDE and side % 2 == 0 for side in self.size
            ),
            "`fps` must be above 0 and at most 1000": 0 < self.fps <= 1000,
            "`duration` must be from one frame to a day": self.duration * self.fps >= 1 and self.duration <= 86400,
            "`seed` must not be negative": self.seed >= 0,
            "`tilt` must be 0 to 70": 0 <= self.tilt <= 70,
            "`robot` must be none, herding or through": self.robot in ("none", "herding", "through"),
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise FlocktrackError(f"scene: {'; '.join(broken)}.")

    @classmethod
    def random(cls, seed: int, **fixed: Any) -> "Scene":
        """A scene with a random camera, coats, flock size, frame rate and resolution, apart from the `fixed` fields.

        The picture is made large enough for the animals, or if `size` is fixed the arena small enough.
        """
        rng = np.random.default_rng([seed, 0])
        ground, side = rng.uniform(100, 150), rng.choice([-1, 1])
        drawn: dict[str, Any] = {
            "animals": int(rng.integers(6, 25)),
            "spacing": rng.uniform(1.4, 1.8),
            "robot_size": rng.uniform(1.5, 2.0),
            "fps": float(rng.choice([12.5, 15, 20, 25, 30])),
            "tilt": rng.uniform(10, 50),
            "azimuth": rng.uniform(0, 360),
            "distance": rng.uniform(2.5, 4),
            "distortion": float(rng.choice([0, rng.uniform(-0.2, -0.05)])),
            "noise": rng.uniform(1.5, 3.5),
            "ground_tone": ground,
            "coat_tone": float(ground + side * rng.uniform(60, 90)),
            "coat_spread": rng.uniform(2, 8),
            "robot_tone": float(ground + rng.choice([-1, 1]) * rng.uniform(55, 85)),
            "shadow_direction": rng.uniform(0, 360),
        }
        scene = cls(seed=seed, **drawn | fixed)
        roomy: dict[str, Any] = {"gap": 3.125 * scene.body_length, "arena_radius": scene.roomy_radius}
        scene = replace(scene, **roomy | fixed)
        if "size" not in fixed:
            enough = [size for size in _SIZES if replace(scene, size=size).body_pixels >= SMALLEST_BODY] or _SIZES[-1:]
            return replace(scene, size=enough[rng.integers(min(3, len(enough)))])
        shrink = 1.0 if "arena_radius" in fixed else min(1.0, scene.body_pixels / SMALLEST_BODY)
        return replace(scene, arena_radius=scene.arena_radius * shrink)

    @property
    def flock_radius(self) -> float:
        """Of the flock at ease, in body lengths."""
        return 0.5 * self.spacing * self.animals**0.5

    @property
    def roomy_radius(self) -> float:
        """An arena radius that leaves this flock and its herder room to move."""
        return round((9 + 1.6 * self.flock_radius) * self.body_length, 2)

    @property
    def camera(self) -> Camera:
        return Camera(self.size, self.arena_radius, self.tilt, self.azimuth, self.distance, self.zoom, self.distortion)

    @property
    def body_pixels(self) -> float:
        """How long an animal looks in the far part of the arena, averaged over its headings."""
        far = 0.7j * self.arena_radius * np.exp(1j * np.radians(self.azimuth))
        centre, *ends = self.camera.project(far + self.body_length * np.array([0, 1, 1j]))
        return float(abs(((ends[0] - centre).conjugate() * (ends[1] - centre)).imag) ** 0.5)

    def moments(self) -> Array:
        """When each frame was taken."""
        times = np.arange(round(self.duration * self.fps)) / self.fps
        if self.cut:
            times[times >= self.cut[0]] += round((self.cut[1] - self.cut[0]) * self.fps) / self.fps
        return times

    def timestamps(self) -> Array:
        """The time that the footage gives each frame."""
        return (self if self.cut_shows_in_time else replace(self, cut=None)).moments()
