"""What comes between the scene and the lens."""

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.simulation.raster import SOFTNESS, Fragments, blend
from flocktrack.simulation.scene import Scene
from flocktrack.simulation.solids import bgr

NEAR_FLAKES = 0.07  # the share that are so close to the lens that they are blurred, and as large as an animal


def fall(picture: Array, scene: Scene, rng: np.random.Generator) -> None:
    """Draw one frame's rain streaks, snow flakes and glints."""
    (height, width), body = picture.shape[:2], scene.body_pixels
    rain, snow, glint = np.eye(3).repeat([scene.rain, scene.snow, scene.glints], 1)
    x, y, size, strength, nearness = rng.random((5, len(rain)))
    near = snow * (nearness < NEAR_FLAKES)
    radii = 0.55 * rain + body * (0.5 + size) * (0.08 * snow + 0.25 * near + 0.07 * glint)
    slant = 1j * np.exp(1j * (0.25 * np.sin(scene.seed + 1) + 0.1 * nearness))
    sweeps = slant * body * (0.5 + size) * (0.7 * rain + 0.05 * snow)
    axes = radii[:, None] * np.array([1, 1j])
    seen = Fragments((width, height), x * width + 1j * y * height, axes, sweeps, SOFTNESS + near * radii)
    (opacity,) = seen.each(glint + (0.6 + 0.4 * strength) * (0.55 * rain + snow - 0.25 * near))
    blend(picture, seen.pixel, seen.cover * opacity, np.full((3, len(opacity)), 250), seen.shape)


def leaf(picture: Array, flock: Array, body_pixels: float, moment: float) -> None:
    """Draw a fluttering leaf, out of focus, over the left half of the animals at `flock`: complex pixels."""
    reach = abs(flock - flock.mean()).max() + body_pixels
    upward = 1j * np.exp(0.12j * np.sin(5 * moment))
    centre = flock.mean() - 0.75 * reach + 0.04 * reach * np.sin(7 * moment)
    axes = reach * upward * np.array([[1.35, 0.75j]])
    seen = Fragments(picture.shape[1::-1], np.array([centre]), axes, np.zeros(1), 0.3 * body_pixels)
    veins = 1 + 0.12 * np.sin(14 * (seen.v - abs(seen.u))) + 0.15 * seen.u
    blend(picture, seen.pixel, seen.cover, bgr("#4d5a22")[:, None] * veins, seen.shape)
