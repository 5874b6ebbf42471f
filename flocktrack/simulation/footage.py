"""What the camera sees of a scene, frame by frame."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from flocktrack.records.arrays import Array, as_pairs
from flocktrack.records.frame import Chroma, Frame, split_colour
from flocktrack.simulation import weather
from flocktrack.simulation.cast import Population, Pose
from flocktrack.simulation.light import Lighting
from flocktrack.simulation.motion import Motion, move
from flocktrack.simulation.mount import Mount
from flocktrack.simulation.paint import Canvas, look_up, mottle
from flocktrack.simulation.scene import Scene, during
from flocktrack.simulation.sensor import Sensor
from flocktrack.simulation.solids import Solids, in_space
from flocktrack.simulation.tag import TagPlate
from flocktrack.simulation.terrain import Terrain
from flocktrack.simulation.wall import Wall

OVERCAST = 0.8  # the picture's brightness before the sun comes out
RING = (190, 215, 205)  # BGR of chalk on grass
INFRARED_GROUND = np.tile([-0.1, 1.25, 0.1], (3, 1))  # from BGR: what is green is bright in infrared


class Footage:
    """A scene's frames, rendered on demand and in any order. With `live`, they do not let a tracker look ahead."""

    def __init__(self, scene: Scene, *, live: bool = False, motion: Motion | None = None) -> None:
        self.scene, self.motion, self._live = scene, motion or move(scene), live
        self._moments, self._timestamps, self._shown = scene.moments(), scene.timestamps(), scene.pictures()
        rng = np.random.default_rng([scene.seed, 3])
        phases = rng.uniform(0, 2 * np.pi, 8)
        self._sky, self._wind = mottle(rng, 128, 2.2, 6), np.exp(1j * phases[6])
        self._cast = Population(scene, self.motion, rng, phases[5])
        self._sensor, self._mount = Sensor(scene, rng), Mount(scene, phases)
        self._canvas = Canvas(scene, self._mount.margin)
        self._terrain, self._light = Terrain(scene, self._canvas), Lighting(scene, self._canvas)
        self._tag = None if scene.marker is None else TagPlate(scene, scene.marker, self._canvas)
        self._wall = Wall(scene, self._canvas) if scene.wall else None
        if self._wall:
            self._wall.build(self._terrain.still)

    def __len__(self) -> int:
        return len(self._moments)

    def __iter__(self) -> Iterator[Frame]:
        return map(self.frame, range(len(self)))

    def frame(self, index: int) -> Frame:
        shown = int(self._shown[index])
        grey, chroma = self.shoot(self._cast.pose(shown), self._moments[shown], shown)
        sample = None if self._live else self.sample
        return Frame(index, float(self._timestamps[index]), grey, sample=sample, chroma=chroma)

    def shoot(self, pose: Pose, moment: float, number: int) -> tuple[Array, Chroma | None]:
        """A frame's planes, with the bodies in any `pose`. Each `number` has its own noise and weather."""
        picture = self._staged(self._terrain.at(moment), *self._cast.at(pose), moment)
        if self._tag and np.isfinite(pose.places[0]) and not during(moment, self.scene.marker_hidden):
            self._tag.paint(picture, pose.places[0], pose.headings[0])
        self._add_weather(picture, moment, number)
        return self._sensor.read(self._mount.view(self._exposed(picture, moment), moment), moment, number)

    def paint_ring(self, centre: complex, radius: float) -> None:
        """Mark a circle on the ground, for good."""
        ring = self._canvas.project(in_space(centre + radius * np.exp(2j * np.pi * np.arange(64) / 64)))
        cv2.polylines(self._terrain.still, [np.int32(16 * as_pairs(ring))], True, RING, 1, cv2.LINE_AA, 4)

    def sample(self, count: int) -> list[Frame]:
        indices = np.unique(np.linspace(0, len(self) - 1, count).round().astype(int))
        return [replace(self.frame(index), sample=None) for index in indices.tolist()]

    def empty(self) -> Array:
        """The arena with nobody in it, at the start, from the camera at rest: BGR if the frames have colour."""
        (width, height), margin, fence = self.scene.size, self._mount.margin, self._cast.fence
        picture = self._staged(self._terrain.still, fence, fence[np.empty(0, int)], 0)
        picture = cv2.convertScaleAbs(picture[margin : margin + height, margin : margin + width], alpha=self._day(0))
        return split_colour(picture)[0] if self.scene.monochrome else picture

    def _staged(self, ground: Array, solids: Solids, trunks: Solids, moment: float) -> Array:
        if self.scene.is_infrared(moment):
            ground = cv2.transform(ground, INFRARED_GROUND) if self.scene.upright else ground
            tones = 85 - 0.18 * solids.colours.mean(2, keepdims=True)  # the palest coats turn darkest
            solids = replace(solids, colours=tones.repeat(3, 2))
        picture = self._light.shaded(ground, solids, trunks, moment)
        if self._wall:
            self._light.paint(picture, self._wall.reflected(solids), moment, self._wall.mirror)
        self._light.paint(picture, solids, moment)
        return picture

    def _add_weather(self, picture: Array, moment: float, index: int) -> None:
        scene = self.scene
        if scene.rain or scene.snow or scene.glints:
            weather.fall(picture, scene, np.random.default_rng([scene.seed, 6, index]))
        if scene.leaf and during(moment, [scene.leaf]):  # it hangs where the flock is halfway through
            flock = self.motion.animals[abs(self._moments - np.mean(scene.leaf)).argmin()]
            flock = flock[np.isfinite(flock)] if np.isfinite(flock).any() else np.zeros(1)
            weather.leaf(picture, self._canvas.project(in_space(flock, scene.body_height)), scene.body_pixels, moment)

    def _day(self, moment: float) -> float:
        """The factor on the picture's brightness from a sun that comes out."""
        return 1.0 if self.scene.sun_out is None else OVERCAST + (1 - OVERCAST) * self._light.sun(moment)

    def _exposed(self, picture: Array, moment: float) -> Array:
        scene, gain = self.scene, self._sensor.exposure(moment)[0] * self._day(moment)
        if not scene.clouds:
            return picture if gain == 1 else cv2.convertScaleAbs(picture, alpha=gain)
        blown = complex(0.2 * moment * self._wind)  # in arena radii
        cover = look_up(self._sky, (self._canvas.coarse_ground / scene.arena_radius - blown) * 20)
        light = self._canvas.enlarge((255 * (1 - scene.clouds * (0.5 + 0.5 * np.tanh(2 * cover)))).astype(np.uint8))
        return cv2.multiply(picture, cv2.merge([light] * 3) if scene.upright else light, scale=gain / 255)
