"""What the camera sees of a scene, frame by frame."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, prod

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.frame import Frame
from flocktrack.simulation.motion import move
from flocktrack.simulation.paint import Canvas, empty_arena, look_up, mottle
from flocktrack.simulation.scene import BODY_WIDTH, Scene

# A herder's ellipses, in its own lengths: how far ahead of its centre of area, half length and half width.
ROBOT_PARTS = {
    "round": np.array([[0, 0.5, 0.42]]),
    "dog": np.array([[-0.03, 0.34, 0.15], [0.36, 0.14, 0.09], [-0.4, 0.12, 0.035]]),
}
NOISE_SLACK = 128  # each frame takes its noise from another place in one field that is this much larger


class Footage:
    """A scene's frames, rendered on demand and in any order. With `live`, they do not let a tracker look ahead."""

    def __init__(self, scene: Scene, *, live: bool = False) -> None:
        self.scene, self.motion, self._live = scene, move(scene), live
        self._moments, self._timestamps = scene.moments(), scene.timestamps()
        self._margin = ceil(2 * scene.sway + (max(map(abs, scene.knock[1:])) if scene.knock else 0))
        self._canvas = Canvas(scene, self._margin)
        self._ground = empty_arena(scene, self._canvas)
        rng = np.random.default_rng([scene.seed, 3])
        self._phases = rng.uniform(0, 2 * np.pi, 8)
        self._sky = mottle(rng, 128, 2.2, 6)
        self._coats = scene.coat_tone + scene.coat_spread * rng.standard_normal(scene.animals).clip(-2, 2)
        odd = rng.permutation(scene.animals)[: round(scene.odd_share * scene.animals)]
        self._coats[odd] = 2 * scene.ground_tone - self._coats[odd]
        self._coats = self._coats.clip(15, 245)
        field = rng.standard_normal((scene.size[1] + NOISE_SLACK, scene.size[0] + NOISE_SLACK), np.float32)
        self._noise = (scene.noise * field).round().clip(-127, 127).astype(np.int8)

    def __len__(self) -> int:
        return len(self._moments)

    def __iter__(self) -> Iterator[Frame]:
        return map(self.frame, range(len(self)))

    def frame(self, index: int) -> Frame:
        moment = self._moments[index]
        picture = self._lit(self._with_bodies(index), moment)
        if self._margin:
            picture = cv2.warpAffine(picture, self.shake(moment), self.scene.size)
        width, height = self.scene.size
        x, y = np.random.default_rng([self.scene.seed, 4, index]).integers(NOISE_SLACK, size=2)
        picture = cv2.add(picture, self._noise[y : y + height, x : x + width], dtype=cv2.CV_8U)
        return Frame(index, float(self._timestamps[index]), picture, sample=None if self._live else self.sample)

    def sample(self, count: int) -> list[Frame]:
        indices = np.unique(np.linspace(0, len(self) - 1, count).round().astype(int))
        return [replace(self.frame(index), sample=None) for index in indices.tolist()]

    def empty(self) -> Array:
        """The arena with nobody in it, in plain light, from the camera at rest."""
        (width, height), margin = self.scene.size, self._margin
        return self._ground[margin : margin + height, margin : margin + width].copy()

    def shake(self, moment: float) -> Array:
        """The 2 x 3 map from the canvas to the picture of a camera that sways and may have been knocked."""
        scene = self.scene
        waves = np.sin(2 * np.pi * moment * np.array([0.45, 1.3, 0.6, 1.7, 0.8]) + self._phases[:5])
        shift = scene.sway * np.array([0.7 * waves[0] + 0.3 * waves[1], 0.5 * waves[2] + 0.2 * waves[3]])
        if scene.knock and moment >= scene.knock[0]:
            shift += scene.knock[1:]
        roll = np.degrees(0.25 * scene.sway * waves[4] / (scene.size[0] / 2))
        matrix = cv2.getRotationMatrix2D((self._canvas.size[0] / 2, self._canvas.size[1] / 2), roll, 1)
        matrix[:, 2] += shift - self._margin
        return matrix

    def _with_bodies(self, index: int) -> Array:
        scene, motion, body = self.scene, self.motion, self.scene.body_length
        ahead, long, wide = ROBOT_PARTS[scene.robot_shape].T * scene.robot_size * body * motion.robot_heading[index]
        axes = motion.headings[index] * body / 2
        kinds = [
            (motion.robot[index] + ahead, long, 1j * wide, np.full(len(long), scene.robot_tone)),
            (motion.animals[index], axes, 1j * BODY_WIDTH * axes, self._coats),
        ]
        if scene.walker:
            turn = np.exp(1j * (self._phases[5:6] + self._moments[index] * 2 * body / scene.arena_radius))
            place = turn * (scene.arena_radius + 1.5 * body)
            kinds.append((place, 0.65 * body * turn, 0.45j * body * turn, np.array([0.35 * scene.ground_tone])))
        picture = self._ground.copy()
        if scene.shadow_length:
            for places, long, wide, _ in kinds:
                self._cast_shadows(picture, places, long, wide)
        for places, long, wide, tones in kinds:
            self._canvas.paint(picture, places, long, wide, tones, scene.body_height)
        return picture

    def _cast_shadows(self, picture: Array, places: Array, half_lengths: Array, half_widths: Array) -> None:
        """A shadow is the body's footprint, swept away from the sun."""
        scene, count = self.scene, ceil(self.scene.shadow_length / 0.25)
        reach = scene.shadow_length * scene.body_length * np.exp(1j * np.radians(scene.shadow_direction))
        swept = (places + reach * np.arange(1, count + 1)[:, None] / count).ravel()
        shapes = self._canvas.ellipses(swept, np.tile(half_lengths, count), np.tile(half_widths, count), 0)
        for _, window, cover, _ in shapes:
            shaded = self._ground[window] * (1 - scene.shadow_darkness * cover) + 0.5
            picture[window] = np.minimum(picture[window], shaded)

    def _lit(self, picture: Array, moment: float) -> Array:
        scene = self.scene
        gain = 1 + scene.drift * moment / max(self._moments[-1], 1e-9)
        gain *= prod(factor for when, factor in scene.exposure_steps if moment >= when)
        if not scene.clouds:
            return picture if gain == 1 else cv2.convertScaleAbs(picture, alpha=gain)
        blown = complex(0.2 * moment * np.exp(1j * self._phases[6]))  # in arena radii
        cover = look_up(self._sky, (self._canvas.coarse_ground / scene.arena_radius - blown) * 20)
        light = 255 * (1 - scene.clouds * (0.5 + 0.5 * np.tanh(2 * cover)))
        return cv2.multiply(picture, self._canvas.enlarge(light.astype(np.uint8)), scale=gain / 255)
