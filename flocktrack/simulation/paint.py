"""The surface that is painted on, and the textures that are painted with."""

from dataclasses import dataclass

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.simulation.camera import SimulatedCamera
from flocktrack.simulation.raster import SOFTNESS, Fragments, blend
from flocktrack.simulation.scene import Scene
from flocktrack.simulation.solids import Solids, on_ground

COARSE = 8  # pixels between the points at which the camera's rays are traced


@dataclass(frozen=True)
class Surface:
    """What the camera's ray meets in each fragment."""

    points: Array  # (3, m), on the unit ball that the solid is made from, so they turn with the body
    normals: Array  # (3, m), in the world
    depth: Array  # along the camera's axis


class Canvas:
    """The camera's picture with a margin all round, into which a moving camera looks."""

    def __init__(self, scene: Scene, margin: int) -> None:
        self.camera: SimulatedCamera = scene.camera
        self._corner = complex(margin, margin)
        self.size = (scene.size[0] + 2 * margin, scene.size[1] + 2 * margin)
        # One more cell on each side, because resizing does not extrapolate.
        x, y = ((np.arange(-1, side // COARSE + 2) + 0.5) * COARSE - 0.5 for side in self.size)
        self.coarse_ground = self.camera.ground_under(x + 1j * y[:, None] - self._corner).astype(np.complex64)

    def enlarge(self, coarse: Array) -> Array:
        fine = cv2.resize(coarse, None, fx=COARSE, fy=COARSE)
        return fine[COARSE : COARSE + self.size[1], COARSE : COARSE + self.size[0]]

    def ground(self) -> Array:
        """The place on the ground under each pixel."""
        return self.enlarge(self.coarse_ground.real) + 1j * self.enlarge(self.coarse_ground.imag)

    def project(self, points: Array) -> Array:
        return self.camera.project(on_ground(points), points[..., 2]) + self._corner

    def fragments(self, solids: Solids, softness: Array | float = SOFTNESS) -> Fragments:
        """The solids' silhouettes. Each is small beside its distance, so the camera is taken as affine across it."""
        centres, spans = solids.centres[:, None], np.concatenate([solids.axes, solids.sweeps[:, None]], 1)
        plus, minus = self.project(np.array([centres + spans, centres - spans]))
        halves = (plus - minus) / 2
        return Fragments(self.size, (plus + minus)[:, :2].mean(1) / 2, halves[:, :3], halves[:, 3], softness)

    def surface(self, solids: Solids, seen: Fragments) -> Surface:
        # Where a solid is made of unit balls, u and v run across the picture and w towards the camera.
        inverse, towards = np.linalg.inv(solids.axes), np.cross(seen.u_axes, seen.v_axes)
        towards *= np.sign(towards[:, None] @ solids.axes @ (self.camera.place - solids.centres)[..., None])[:, 0]
        frames = np.stack([seen.u_axes, seen.v_axes, towards], 1)
        across = np.hypot(seen.u_sweeps, seen.v_sweeps) + 1e-6
        rise = (solids.sweeps[:, None] @ inverse @ towards[..., None]).ravel()
        du, dv, across, slope = seen.each(seen.u_sweeps, seen.v_sweeps, across, rise / np.hypot(across, rise))
        # Of the balls along the sweep, the one that the ray meets first.
        chord = np.sqrt(np.maximum(1 - ((seen.u * dv - seen.v * du) / across) ** 2, 0))
        along = (((seen.u * du + seen.v * dv) / across + chord * slope) / across).clip(-1, 1)
        u, v = seen.u - along * du, seen.v - along * dv
        w = np.sqrt(np.maximum(1 - u * u - v * v, 0))

        ahead = self.camera.ahead
        maps = np.concatenate([frames, frames @ inverse.swapaxes(1, 2), frames @ solids.axes @ ahead[:, None]], 2)
        by_u, by_v, by_w = seen.each(*maps.reshape(-1, 21).T).reshape(3, 7, -1)
        points, normals, (depth,) = np.split(by_u * u + by_v * v + by_w * w, [3, 6])
        middle, slide = seen.each(solids.centres @ ahead, solids.sweeps @ ahead)
        return Surface(points, normals / (np.sqrt((normals**2).sum(0)) + 1e-9), depth + middle + along * slide)

    def paint_flat(self, picture: Array, solids: Solids) -> None:
        """Each over those before it, and slightly domed."""
        seen = self.fragments(solids)
        tones = seen.each(*solids.colours[:, 0].T) * (1.03 - 0.07 * np.minimum(seen.radius, 1) ** 2)
        blend(picture, seen.pixel, seen.cover, np.minimum(tones, 255), -seen.shape)


def mottle(rng: np.random.Generator, side: int, roughness: float, finest: float) -> Array:
    """A square of natural-looking noise that tiles, with a standard deviation of 1."""
    waves = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    strengths = (waves + 2 / side) ** -roughness * np.exp(-((waves * finest) ** 2))
    strengths[0, 0] = 0
    field = np.fft.irfft2(strengths * np.exp(2j * np.pi * rng.random(waves.shape)))
    return (field / field.std()).astype(np.float32)


def look_up(tile: Array, places: Array) -> Array:
    places = places.astype(np.complex64, copy=False)
    return cv2.remap(tile, places.real.copy(), places.imag.copy(), cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
