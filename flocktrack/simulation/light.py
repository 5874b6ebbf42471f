"""Sun, sky and cloud: the shadows on the ground, and the shading of bodies."""

from dataclasses import replace
from math import ceil

import cv2
import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.simulation.paint import Canvas, look_up, mottle
from flocktrack.simulation.raster import SOFTNESS, Fragments, blend, pixels_of
from flocktrack.simulation.scene import Scene, progress
from flocktrack.simulation.solids import Solids, in_space, on_ground

SUNLIGHT = np.array([0.82, 1.0, 1.08], np.float32)  # BGR; what a shadow lacks is warm, so the shadow is blue
SUNRISE_SECONDS = 1.5  # in which the sun comes out
CONTACT_SHADOW = 0.55  # under a body, as a share of a full shadow
PENUMBRA = 0.1  # the width of a shadow's edge, as a share of the distance from what casts it


class Lighting:
    def __init__(self, scene: Scene, canvas: Canvas) -> None:
        self._scene, self._canvas = scene, canvas
        self._away = np.exp(1j * np.radians(scene.shadow_direction))
        self._slant = self._away / np.tan(np.radians(scene.sun_elevation))  # a shadow's reach for each metre of height
        self._to_sun = (in_space(-self._slant, 1) / np.hypot(abs(self._slant), 1)).astype(np.float32)
        self._per_metre = canvas.camera.focal / scene.distance / scene.arena_radius
        rng = np.random.default_rng([scene.seed, 5])
        depth = np.full(canvas.coarse_ground.shape, scene.shadow_darkness)
        if scene.upright:
            uneven = np.tanh(look_up(mottle(rng, 64, 2, 4), canvas.coarse_ground * (14 / scene.arena_radius)))
            depth = (depth * (1 + 0.22 * uneven)).clip(0, 0.88)[..., None] * SUNLIGHT
        self._depth = canvas.enlarge((255 * depth).round().astype(np.uint8)).copy()  # what a full shadow takes, of 255
        if scene.creep:
            self._downsun = np.ascontiguousarray((canvas.ground() / self._away).real, np.float32)

    def sun(self, moment: float) -> float:
        """From 0 under cloud to 1 in full sun."""
        start = self._scene.sun_out
        out = 1.0 if start is None else progress(moment, (start, start + SUNRISE_SECONDS))
        return (
            0.0 if self._scene.is_infrared(moment) else self._scene.sun * out * (1 - progress(moment, self._scene.dusk))
        )

    def shaded(self, ground: Array, solids: Solids, trunks: Solids, moment: float) -> Array:
        """A copy of `ground` with all shadows on it."""
        scene, sun, picture = self._scene, self.sun(moment), ground.copy()
        if scene.creep:
            slope = 255 * self._per_metre / SOFTNESS
            under = cv2.addWeighted(
                self._downsun, -slope, self._downsun, 0, slope * self._edge(moment), dtype=cv2.CV_8U
            )
            under = cv2.merge([under] * 3) if scene.upright else under
            lost = cv2.multiply(self._depth, under, scale=sun / 255)
            picture = cv2.multiply(ground, cv2.bitwise_not(lost), scale=1 / 255)
        if scene.upright:
            self._darken(picture, ground, *self._upright_shadows(solids, trunks, sun))
        elif scene.shadow_length:
            self._darken(picture, ground, seen := self._flat_shadows(solids), sun * seen.cover)
        return picture

    def paint(self, picture: Array, solids: Solids, moment: float, mirror: Array | None = None) -> None:
        """Draw lit solids. A `mirror` is a mask, out of 255, of how strongly they show at each pixel."""
        if not self._scene.upright:
            self._canvas.paint_flat(picture, solids)
            return
        seen = self._canvas.fragments(solids)
        surface, sun = self._canvas.surface(solids, seen), self.sun(moment)
        sunlit = (on_ground(solids.centres) + self._slant * solids.centres[:, 2]) / self._away
        reached = ((sunlit.real - self._edge(moment)) / (0.5 * self._scene.body_length) + 0.5).clip(0, 1)
        pattern, reached, *colours = seen.each(solids.patterns, reached, *solids.colours.reshape(-1, 6).T)
        x, y, z = surface.points
        waves = np.sin(4.1 * x + pattern) + np.sin(2.6 * y + 1.7 * x + 2.3 * pattern) + np.sin(2.4 * z + 3.7 * pattern)
        coat, patches = np.array(colours).reshape(2, 3, -1)
        coat += (patches - coat) * (2.5 * waves).clip(0, 1)
        # The camera's exposure holds level ground at one brightness, however the sun and the sky share the light.
        share = np.float32(sun * 0.8 * self._scene.shadow_darkness) * SUNLIGHT[:, None]
        direct = reached * np.maximum(self._to_sun @ surface.normals, 0) / max(self._to_sun[2], 0.65)
        coat *= (1 - share) * (0.76 + 0.26 * surface.normals[2]) + share * direct
        cover = seen.cover if mirror is None else seen.cover * mirror.ravel()[seen.pixel] / 255
        blend(picture, seen.pixel, cover, np.minimum(coat, 255), surface.depth)

    def _edge(self, moment: float) -> float:
        """How far downsun of the arena's centre a building's shadow reaches."""
        scene = self._scene
        return scene.arena_radius * (0.6 * progress(moment, scene.creep) - 0.4) if scene.creep else -np.inf

    def _upright_shadows(self, solids: Solids, trunks: Solids, sun: float) -> tuple[Fragments, Array]:
        """Those that the sun casts, and the soft one under each body, where it keeps off the sky."""
        solids = solids[np.full(len(solids), sun > 0)]
        cast = solids.mapped(np.array([[1, 0, 0], [0, 1, 0], in_space(self._slant)]))
        contact = trunks.mapped(np.diag([1, 1, 0]))
        blur = np.append(
            PENUMBRA * solids.centres[:, 2] / self._to_sun[2], 1.5 * np.linalg.norm(trunks.axes[:, 1], axis=1)
        )
        seen = self._canvas.fragments(Solids.joined([cast, contact]), SOFTNESS + blur * self._per_metre)
        return seen, seen.cover * np.where(seen.shape < len(cast), sun, CONTACT_SHADOW)

    def _flat_shadows(self, solids: Solids) -> Fragments:
        """A flat body's shadow is its footprint, repeated away from the sun."""
        scene, count = self._scene, ceil(self._scene.shadow_length / 0.25)
        steps = scene.shadow_length * scene.body_length * self._away * np.arange(1, count + 1) / count
        copies = solids.mapped(np.diag([1, 1, 0]))[np.tile(np.arange(len(solids)), count)]
        return self._canvas.fragments(replace(copies, centres=copies.centres + in_space(steps.repeat(len(solids)))))

    def _darken(self, picture: Array, ground: Array, seen: Fragments, strength: Array) -> None:
        """Where shadows overlap, the deepest counts."""
        deepest = np.zeros(len(pixels_of(picture)), np.float32)
        np.maximum.at(deepest, seen.pixel, strength := strength.astype(np.float32))
        pixel = seen.pixel[strength == deepest[seen.pixel]]
        share = deepest[pixel] / 255
        for now, lit, depth in zip(*(pixels_of(each).T for each in (picture, ground, self._depth)), strict=True):
            now[pixel] = np.minimum(now[pixel], lit[pixel] * (1 - share * depth[pixel]) + 0.5)
