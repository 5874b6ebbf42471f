"""Everything that defines a simulated clip."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.settings.config import MAX_PICTURE_SIDE
from flocktrack.simulation import presets
from flocktrack.simulation.camera import SimulatedCamera
from flocktrack.simulation.presets import Coat
from flocktrack.simulation.species import SPECIES

Interval = tuple[float, float]  # from and until, in seconds
Shape = Literal["round", "dog", "person"]
BODY_WIDTH = 0.58  # of a body's length
MAX_ANIMALS = 2000
SMALLEST_BODY = 12  # pixels, in random flat scenes
SMALLEST_UPRIGHT_BODY = 18
_SIZES = ((512, 384), (640, 360), (640, 480), (768, 576), (960, 540), (1280, 720), (1920, 1080), (3840, 2160))


@dataclass(frozen=True, kw_only=True)
class Scene:
    """Lengths are metres, angles degrees, tones grey levels out of 255, and times seconds of the animals' day.

    The animals' motion depends only on the seed and the fields under "Behaviour". Without a `species` the bodies
    are flat grey ellipses; with one they stand upright, in colour. Colours are "#rrggbb".
    """

    seed: int = 0

    # Behaviour
    animals: int = 8
    body_length: float = 0.48
    spacing: float = 1.6  # between neighbours' centres, in body lengths
    arena_radius: float = 6.0
    gap: float = 1.5
    robot: Literal["none", "herding", "through"] = "herding"
    wariness: float = 0.0  # from 0 to 1: how far the flock strings out along its course while a herder is near
    robot_size: float = 1.7  # its length, in body lengths
    robot_absent: tuple[Interval, ...] = ()
    robot_still: tuple[Interval, ...] = ()
    split: Interval | None = None  # a third of the animals leave, and then come back
    rest: Interval | None = None
    arrival: float = 0.0  # if above 0, the flock walks in over the rim at this time
    walker: bool = False  # somebody who walks round outside the arena
    second_herder: Shape | None = None  # it follows the flock from further off
    visit: Interval | None = None  # somebody crosses the arena, and leaves a bucket halfway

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
    monochrome: bool = False
    hover: float = 0.0  # a drone's drift, climb and turn, as shares of the arena's width, its height and a radian
    repeats: int = 1  # how often each picture is sent
    bands: float = 0.0  # the share by which rolling bands change the brightness
    infrared: float | None = None  # from this time on the picture is grey, and bodies are dark
    frozen: Interval | None = None
    leaf: Interval | None = None  # it hides part of the flock

    # Looks
    body_height: float = 0.0  # of the trunk's middle
    body_width: float = BODY_WIDTH
    robot_shape: Shape = "round"
    marker: int | None = None  # the id of a tag on top of a round robot
    marker_hidden: tuple[Interval, ...] = ()

    # Looks of flat scenes
    ground_tone: float = 115.0
    coat_tone: float = 215.0
    coat_spread: float = 6.0  # standard deviation between animals
    odd_share: float = 0.0  # of animals whose coat is on the other side of the ground's tone
    robot_tone: float = 45.0

    # Looks of upright scenes
    species: str | None = None  # one of SPECIES; `Scene.farm` also sets the sizes that go with it
    coat: Coat = "plain"
    coat_colour: str | None = None  # by default the species' palest
    black_animals: int = 0
    robot_colours: tuple[str, str] = presets.ROBOTS[0]  # hull and lid
    grass_colour: str = presets.GRASSES[0]
    mud: float = 0.0  # this and the next two are shares of the arena
    concrete: float = 0.0
    weeds: float = 0.0  # they wave in the wind
    fence: bool = False
    wall: bool = False  # beside the arena; it reflects the bodies

    # Weather, as numbers in each frame
    rain: int = 0
    snow: int = 0
    glints: int = 0

    # Light
    drift: float = 0.0  # the light has changed by this share at the end
    exposure_steps: tuple[tuple[float, float], ...] = ()  # when, and by what factor
    clouds: float = 0.0  # the share of light that they take away
    shadow_length: float = 0.0  # of flat bodies, in body lengths
    shadow_direction: float = -30.0
    shadow_darkness: float = 0.45
    sun: float = 1.0  # 0 under cloud
    sun_elevation: float = 50.0
    sun_out: float | None = None  # until this time it is behind cloud
    creep: Interval | None = None  # a building's shadow moves on from a quarter of the arena to over half
    dusk: Interval | None = None
    lights_out: Interval | None = None

    def __post_init__(self) -> None:
        rules = {
            f"`animals` must be 0 to {MAX_ANIMALS}": 0 <= self.animals <= MAX_ANIMALS,
            f"`size` must be two even numbers from 64 to {MAX_PICTURE_SIDE}": all(
                64 <= side <= MAX_PICTURE_SIDE and side % 2 == 0 for side in self.size
            ),
            "`fps` must be above 0 and at most 1000": 0 < self.fps <= 1000,
            "`duration` must be from one frame to a day": self.duration * self.fps >= 1 and self.duration <= 86400,
            "`seed` must not be negative": self.seed >= 0,
            "`wariness` must be 0 to 1": 0 <= self.wariness <= 1,
            "`tilt` must be 0 to 70": 0 <= self.tilt <= 70,
            "`robot` must be none, herding or through": self.robot in ("none", "herding", "through"),
            f"`species` must be one of {', '.join(SPECIES)}": self.species in (None, *SPECIES),
            f"`coat` must be one of {', '.join(get_args(Coat))}": self.coat in get_args(Coat),
            "a `species` needs a `body_height`, which `Scene.farm` sets": not self.upright or self.body_height > 0,
            "`mud`, `concrete`, `weeds`, `fence`, `wall`, `coat` and `black_animals` need a `species`": self.upright
            or (
                not any((self.mud, self.concrete, self.weeds, self.fence, self.wall, self.black_animals))
                and self.coat == "plain"
            ),
            "`sun_elevation` must be 5 to 90": 5 <= self.sun_elevation <= 90,
            "`marker` must be 0 to 49, on a round robot": self.marker is None
            or (0 <= self.marker < 50 and self.robot_shape == "round"),
            "`repeats` must be at least 1": self.repeats >= 1,
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise FlocktrackError(f"scene: {'; '.join(broken)}.")

    @classmethod
    def random(cls, seed: int, **fixed: Any) -> Scene:
        """A scene with a random camera, coats, flock size, frame rate and resolution, apart from the `fixed` fields.

        The picture is made large enough for the animals, or if `size` is fixed the arena small enough.
        """
        rng = np.random.default_rng([seed, 0])
        return cls(seed=seed, **presets.flat(rng) | fixed)._fitted(fixed, SMALLEST_BODY, 3, rng)

    @classmethod
    def farm(cls, seed: int, **fixed: Any) -> Scene:
        """Upright animals in colour, with a random species, coat, camera, sun and ground, apart from `fixed` fields.

        The picture is the smallest that shows the animals well, or if `size` is fixed the arena is small enough.
        """
        rng = np.random.default_rng([seed, 7])
        return cls(seed=seed, **presets.farm(rng, fixed) | fixed)._fitted(fixed, SMALLEST_UPRIGHT_BODY, 1, rng)

    @classmethod
    def pasture(cls, seed: int, **fixed: Any) -> Scene:
        """A farm that looks the same for every seed: pale animals on fenced grass, in sun, from an ordinary mast."""
        return cls.farm(seed, **presets.pasture() | fixed)

    def _fitted(self, fixed: dict[str, Any], pixels: float, choices: int, rng: np.random.Generator) -> Scene:
        """With a gap, an arena and one of the smallest pictures in which an animal is so many `pixels` long."""
        roomy: dict[str, Any] = {"gap": 3.125 * self.body_length, "arena_radius": self.roomy_radius}
        scene = replace(self, **roomy | fixed)
        if "size" not in fixed:
            enough = [size for size in _SIZES if replace(scene, size=size).body_pixels >= pixels] or _SIZES[-1:]
            return replace(scene, size=enough[rng.integers(min(choices, len(enough)))])
        shrink = 1.0 if "arena_radius" in fixed else min(1.0, scene.body_pixels / pixels)
        return replace(scene, arena_radius=scene.arena_radius * shrink)

    @property
    def upright(self) -> bool:
        return self.species is not None

    @property
    def flock_radius(self) -> float:
        """Of the flock at ease, in body lengths."""
        return 0.5 * self.spacing * self.animals**0.5

    @property
    def roomy_radius(self) -> float:
        """An arena radius that leaves this flock and its herder room to move."""
        return round((9 + 1.6 * self.flock_radius) * self.body_length, 2)

    @property
    def camera(self) -> SimulatedCamera:
        return SimulatedCamera(
            self.size, self.arena_radius, self.tilt, self.azimuth, self.distance, self.zoom, self.distortion
        )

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
        return times[np.arange(len(times)) // self.repeats * self.repeats]

    def timestamps(self) -> Array:
        """The time that the footage gives each frame."""
        return replace(self, cut=self.cut if self.cut_shows_in_time else None, repeats=1).moments()

    def pictures(self) -> Array:
        """For each frame, the first frame with its picture: itself, unless the footage is padded or frozen."""
        moments = self.moments()
        fresh = (np.diff(moments, prepend=-1) > 0) & [not during(moment, [self.frozen]) for moment in moments]
        return np.maximum.accumulate(np.arange(len(moments)) * fresh)

    def is_infrared(self, moment: float) -> bool:
        return self.infrared is not None and moment >= self.infrared


def during(time: float, intervals: Iterable[Interval | None]) -> bool:
    """An interval that starts at 0 takes in the time before."""
    return any(interval[0] <= max(time, 0) < interval[1] for interval in intervals if interval)


def progress(time: float, interval: Interval | None) -> float:
    """From 0 before the interval, or without one, to 1 after it."""
    return min(max((time - interval[0]) / max(interval[1] - interval[0], 1e-9), 0), 1) if interval else 0.0
