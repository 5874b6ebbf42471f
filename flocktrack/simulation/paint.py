"""Painting the ground and the bodies on it."""

from collections.abc import Iterator

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.simulation.camera import Camera
from flocktrack.simulation.scene import Scene

SOFTNESS = 1.4  # pixels over which an edge fades
COARSE = 8  # pixels between the points at which the camera's rays are traced


class Canvas:
    """The camera's picture with a margin all round, into which a swaying camera looks."""

    def __init__(self, scene: Scene, margin: int) -> None:
        self.camera: Camera = scene.camera
        self._corner = complex(margin, margin)
        self.size = (scene.size[0] + 2 * margin, scene.size[1] + 2 * margin)
        # One more cell on each side, because resizing does not extrapolate.
        x, y = ((np.arange(-1, side // COARSE + 2) + 0.5) * COARSE - 0.5 for side in self.size)
        self.coarse_ground = self.camera.ground_under(x + 1j * y[:, None] - self._corner).astype(np.complex64)

    def enlarge(self, coarse: Array) -> Array:
        fine = cv2.resize(coarse, None, fx=COARSE, fy=COARSE)
        return fine[COARSE : COARSE + self.size[1], COARSE : COARSE + self.size[0]]

    def ellipses(
        self, places: Array, half_lengths: Array, half_widths: Array, height: float
    ) -> Iterator[tuple[int, tuple[slice, slice], Array, Array]]:
        """For each flat ellipse in view: its number, its window, how far it covers each pixel, and a dome's shading.

        Places and the two half axes are complex numbers on the ground.
        """
        shown = np.flatnonzero(np.isfinite(places))
        if not len(shown):
            return
        axes = np.array([half_lengths, -half_lengths, half_widths, -half_widths])
        ends = self.camera.project((places + axes)[:, shown, None, None], height) + self._corner
        centres, along, across = ends.mean(0), (ends[0] - ends[1]) / 2, (ends[2] - ends[3]) / 2
        reach = int(np.hypot(abs(along), abs(across)).max() + SOFTNESS + 1)
        steps, corners = np.arange(2 * reach + 1), centres.round() - reach * (1 + 1j)
        offsets = (corners - centres + steps + 1j * steps[:, None]).astype(np.complex64)
        area = (along.conj() * across).imag
        du, dv = (-1j * across / area).astype(np.complex64), (1j * along / area).astype(np.complex64)
        u, v = (offsets * du.conj()).real, (offsets * dv.conj()).real
        radii = np.hypot(u, v) + 1e-6
        depths = (1 - radii) * radii / (abs(u * du + v * dv) + 1e-9)  # pixels inside the edge
        covers, domes = np.clip(depths / SOFTNESS + 0.5, 0, 1), 1.03 - 0.07 * np.minimum(radii, 1) ** 2
        for number, corner, cover, dome in zip(shown, corners.ravel(), covers, domes, strict=True):
            x, y = int(corner.real), int(corner.imag)
            left, top = max(x, 0), max(y, 0)
            right, bottom = min(x + len(steps), self.size[0]), min(y + len(steps), self.size[1])
            if left < right and top < bottom:
                part = np.s_[top - y : bottom - y, left - x : right - x]
                yield int(number), np.s_[top:bottom, left:right], cover[part], dome[part]

    def paint(
        self, picture: Array, places: Array, half_lengths: Array, half_widths: Array, tones: Array, height: float = 0
    ) -> None:
        for number, window, cover, dome in self.ellipses(places, half_lengths, half_widths, height):
            under = picture[window]
            picture[window] = under + cover * (np.minimum(tones[number] * dome, 255) - under) + 0.5


def mottle(rng: np.random.Generator, side: int, roughness: float, finest: float) -> Array:
    """A square of natural-looking noise that tiles, with a standard deviation of 1."""
    waves = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    strengths = (waves + 2 / side) ** -roughness * np.exp(-((waves * finest) ** 2))
    strengths[0, 0] = 0
    field = np.fft.irfft2(strengths * np.exp(2j * np.pi * rng.random(waves.shape)))
    return (field / field.std()).astype(np.float32)


def look_up(tile: Array, places: Array) -> Array:
    return cv2.remap(tile, places.real.copy(), places.imag.copy(), cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def empty_arena(scene: Scene, canvas: Canvas) -> Array:
    """Grass, a painted rim and a few stones."""
    rng, radius, body = np.random.default_rng([scene.seed, 2]), scene.arena_radius, scene.body_length
    ground = canvas.enlarge(canvas.coarse_ground.real) + 1j * canvas.enlarge(canvas.coarse_ground.imag)
    patches = look_up(mottle(rng, 256, 1.5, 2), ground * (64 / radius))
    blades = look_up(mottle(rng, 512, 0.6, 1.5), ground * (canvas.camera.focal / scene.distance / radius * 0.7))
    picture = scene.ground_tone * (1 + 0.055 * patches + 0.035 * blades)
    outside = abs(ground) - radius - 0.12 * body
    per_pixel = np.hypot(*np.gradient(outside)) + 1e-9
    rim = np.clip((0.1 * body - abs(outside)) / per_pixel / SOFTNESS + 0.5, 0, 1)
    picture = np.clip(picture + rim * 0.6 * (250 - picture), 0, 255).astype(np.uint8)
    places = 1.3 * radius * np.sqrt(rng.random(16)) * np.exp(2j * np.pi * rng.random(16))
    axes = body * rng.uniform(0.1, 0.26, 16) * np.exp(2j * np.pi * rng.random(16))
    canvas.paint(picture, places, axes, 0.65j * axes, scene.ground_tone * rng.choice([0.6, 1.4], 16))
    return picture
