"""From the light that reaches the camera to a frame's planes."""

from math import prod

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.records.frame import NEUTRAL, Chroma, split_colour
from flocktrack.simulation.scene import Scene, during, progress

NOISE_SLACK = 128  # each frame takes its noise from another place in one field that is this much larger
DUSK_LIGHT, DUSK_NOISE = 0.3, 2.5  # at its end, as factors
DARK_LIGHT, DARK_NOISE = 0.015, 3.0  # with the lights out
INFRARED_NOISE = 1.6
BANDS, BAND_RATE = 2.6, 1.3  # how many are in the picture, and how many pass a row in a second


class Sensor:
    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self._scene, self._end = scene, max(scene.moments()[-1], 1e-9)
        field = rng.standard_normal((scene.size[1] + NOISE_SLACK, scene.size[0] + NOISE_SLACK), np.float32)
        self._noise = (scene.noise * field).round().clip(-127, 127).astype(np.int8)

    def exposure(self, moment: float) -> tuple[float, float]:
        """The factors on the picture's brightness and on its noise."""
        scene = self._scene
        gain = 1 + scene.drift * min(moment / self._end, 1)
        gain *= prod(factor for when, factor in scene.exposure_steps if moment >= when)
        if during(moment, [scene.lights_out]):
            return gain * DARK_LIGHT, DARK_NOISE
        if scene.is_infrared(moment):
            return gain, INFRARED_NOISE
        dusk = progress(moment, scene.dusk)
        return gain * DUSK_LIGHT**dusk, DUSK_NOISE**dusk

    def read(self, picture: Array, moment: float, index: int) -> tuple[Array, Chroma | None]:
        """The brightness and chroma of an exposed picture, with any bands, and with noise."""
        scene, (grey, chroma) = self._scene, split_colour(picture)
        if scene.bands:
            rows = np.linspace(0, BANDS, len(grey))[:, None] - BAND_RATE * moment
            light = (128 * (1 + scene.bands * np.sin(2 * np.pi * rows))).round().astype(np.uint8)
            grey = cv2.multiply(grey, light.repeat(grey.shape[1], 1), scale=1 / 128)
        rng, strength = np.random.default_rng([scene.seed, 4, index]), self.exposure(moment)[1]
        grey = self._noisy(grey, strength, rng)
        if chroma is None or scene.monochrome:
            return grey, None
        if scene.is_infrared(moment):  # the stream is still a colour one
            return grey, (np.full_like(chroma[0], NEUTRAL), np.full_like(chroma[1], NEUTRAL))
        return grey, (self._noisy(chroma[0], 0.6 * strength, rng), self._noisy(chroma[1], 0.6 * strength, rng))

    def _noisy(self, plane: Array, strength: float, rng: np.random.Generator) -> Array:
        x, y = rng.integers(NOISE_SLACK, size=2)
        noise = self._noise[y : y + plane.shape[0], x : x + plane.shape[1]]
        return cv2.add(
            plane, noise if strength == 1 else cv2.addWeighted(noise, strength, noise, 0, 0), dtype=cv2.CV_8U
        )
