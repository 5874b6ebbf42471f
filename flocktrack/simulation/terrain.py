"""The ground with nobody on it, in full light."""

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.simulation.paint import Canvas, look_up, mottle
from flocktrack.simulation.raster import SOFTNESS, pixels_of
from flocktrack.simulation.scene import Scene
from flocktrack.simulation.solids import Solids, bgr, flat_ellipse, in_space

WIND_RATES = np.array([0.7, 1.9, 3.1])  # swings a second
WEED_SWING = 0.09  # body lengths
_ROW = 1024  # OpenCV takes a long list of pixels only as a picture


class Terrain:
    """`still` is the picture without wind: grey under flat bodies, BGR under upright ones."""

    def __init__(self, scene: Scene, canvas: Canvas) -> None:
        rng, ground = np.random.default_rng([scene.seed, 2]), canvas.ground()
        self._scene, self._canvas, self._rng, self._ground = scene, canvas, rng, ground
        self._per_metre = canvas.camera.focal / scene.distance / scene.arena_radius  # pixels, in the middle
        self._patches = look_up(mottle(rng, 256, 1.5, 2), ground * (64 / scene.arena_radius))
        self._blades = look_up(mottle(rng, 512, 0.6, 1.5), ground * (self._per_metre * 0.7))
        self._waving = np.empty(0, int)
        self.still = self._farm() if scene.upright else self._lawn()

    def at(self, moment: float) -> Array:
        """With the weeds where the wind has them."""
        picture = self.still.copy()
        if len(self._waving):
            turns = 2 * np.pi * WIND_RATES * moment
            weights = np.append(np.cos(turns), np.sin(turns)).astype(np.float32)
            moved = self._roots + (weights[:, None] * self._swings).sum(0)
            pixels_of(picture)[self._waving] = look_up(self.still, moved.reshape(-1, _ROW)).reshape(-1, 3)
        return picture

    def _lawn(self) -> Array:
        """Grass, a painted rim and a few stones."""
        scene, rng, radius, body = self._scene, self._rng, self._scene.arena_radius, self._scene.body_length
        picture = scene.ground_tone * (1 + 0.055 * self._patches + 0.035 * self._blades)
        outside = abs(self._ground) - radius - 0.12 * body
        rim = _where(0.1 * body - abs(outside), outside)
        picture = np.clip(picture + rim * 0.6 * (250 - picture), 0, 255).astype(np.uint8)
        places = 1.3 * radius * np.sqrt(rng.random(16)) * np.exp(2j * np.pi * rng.random(16))
        sizes, headings = body * rng.uniform(0.1, 0.26, 16), np.exp(2j * np.pi * rng.random(16))
        tones = scene.ground_tone * rng.choice([0.6, 1.4], 16)
        stones = [flat_ellipse(0, 0, size, 0.65 * size, tone) for size, tone in zip(sizes, tones, strict=True)]
        self._canvas.paint_flat(picture, Solids.joined(stones).placed(places, headings))
        return picture

    def _farm(self) -> Array:
        """Grass with dry and lush patches, and any mud, concrete and weeds."""
        scene, patches, blades = self._scene, self._patches, self._blades
        tufts, grass = self._noise(0.22, 1.1), bgr(scene.grass_colour)
        picture = grass * (1 + 0.05 * patches + 0.04 * tufts + 0.045 * blades)[..., None]
        dry = self._noise(1.6, 1.6) + 0.3 * tufts
        _lay(picture, (0.3 * dry).clip(0, 0.7), "#a39a5a", 1 + 0.06 * blades)
        if scene.mud:
            wet = self._largest(self._noise(1.8, 1.9) + 0.1 * tufts, scene.mud)
            _lay(picture, (6 * wet + 0.5).clip(0, 1), "#5b4632", 1 + 0.09 * tufts + 0.05 * blades)
        if scene.concrete:
            turned = self._ground * complex(np.exp(2j * np.pi * self._rng.random()))
            joints = 0.04 * scene.body_length - abs(turned.imag % (5 * scene.body_length) - 2.5 * scene.body_length)
            grain = 1 + 0.035 * patches + 0.02 * blades - 0.25 * _where(joints, turned.imag)
            _lay(picture, _where(self._largest(turned.real, scene.concrete), turned.real), "#b5b0a4", grain)
        if scene.weeds:
            clumps, leaves = self._largest(self._noise(1.3, 0.8, 9), scene.weeds), self._noise(0.07, 0.3, 3)
            cover = (4 * clumps + 0.5 * leaves + 0.3).clip(0, 1) * (clumps > -0.2)
            _lay(picture, cover, "#44702f", 1 + 0.3 * leaves.clip(-2, 2))
            _lay(picture, cover * (2 * leaves - 1.6).clip(0, 1), "#cfd58a", 1 + 0.05 * blades)
            self._plant((5 * clumps + 1.2).clip(0, 1))
        return picture.clip(0, 255).astype(np.uint8)

    def _plant(self, looseness: Array) -> None:
        """Let each pixel swing by this share of `WEED_SWING`, in step with its neighbours."""
        waving = np.flatnonzero(looseness)
        self._waving = np.resize(waving, -(-len(waving) // _ROW) * _ROW)
        y, x = np.divmod(self._waving, looseness.shape[1])
        self._roots, body = (x + 1j * y).astype(np.complex64), self._scene.body_length
        places = self._ground.ravel()[self._waving]
        ends = self._canvas.project(in_space(np.array([places, places + WEED_SWING * body])))
        gusts = (2 * np.pi / body / self._rng.uniform(1, 4, (6, 1))) * np.exp(2j * np.pi * self._rng.random((6, 1)))
        swings = np.exp(1j * (places * gusts).real) * abs(ends[1] - ends[0]) * looseness.ravel()[self._waving] / 2
        self._swings = swings.astype(np.complex64)

    def _noise(self, grain: float, roughness: float, finest: float = 2) -> Array:
        """A new texture on the ground, with ten cells to `grain` body lengths, but none finer than a pixel."""
        cells = min(10 / grain / self._scene.body_length, self._per_metre)
        return look_up(mottle(self._rng, 256, roughness, finest), self._ground * cells)

    def _largest(self, field: Array, share: float) -> Array:
        """`field`, shifted to be positive on this share of the arena's pixels."""
        return field - float(np.quantile(field[abs(self._ground) < self._scene.arena_radius], 1 - share))


def _where(inside: Array, ruler: Array) -> Array:
    """A soft-edged mask of where `inside` is positive. `ruler` changes as fast, and has no kinks."""
    return np.clip(inside / (np.hypot(*np.gradient(ruler)) + 1e-9) / SOFTNESS + 0.5, 0, 1)


def _lay(picture: Array, cover: Array, colour: str, grain: Array) -> None:
    layer = cv2.merge([grain.astype(np.float32) * level for level in bgr(colour)])
    cv2.blendLinear(layer, picture, cover := cover.astype(np.float32), 1 - cover, picture)
