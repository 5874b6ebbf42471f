"""The steps of learning a scene, at one working scale.

Each measure needs the others. A size needs whole bodies without their shadows, those need thresholds and a clean
background, and that needs the animals' colours and size. So the frames are looked at again after each step.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.detection.appearance import FAINTEST, Appearance, chosen_over, measure_appearance, solid
from flocktrack.detection.background import Background
from flocktrack.detection.blobs import Blob, by_region
from flocktrack.detection.coats import Coats
from flocktrack.detection.differences import distance
from flocktrack.detection.ghosts import heal_ghosts, heal_mixed
from flocktrack.detection.glow import learn_glow
from flocktrack.detection.illumination import Light, cell_size, common_light
from flocktrack.detection.levelled import Levelled, median_of
from flocktrack.detection.monochrome import are_confused, are_light, best_paired
from flocktrack.detection.morphology import CROSS, dilated, eroded, square
from flocktrack.detection.perspective import with_perspective
from flocktrack.detection.pictures import Format, Picture, has_colour, within
from flocktrack.detection.pointing import lift
from flocktrack.detection.resting import clear_stirring
from flocktrack.detection.segmenter import Segmenter
from flocktrack.detection.stabilising import AT_REST
from flocktrack.detection.sunlight import Patch, learn_shade
from flocktrack.records.arrays import Array
from flocktrack.records.frame import Frame, halved
from flocktrack.records.sizes import BodySize
from flocktrack.records.view import View
from flocktrack.settings.config import ThresholdSettings

BOLD = 0.7  # of the animals' contrast; a thin body with so much, and an outline of its own, is no restless ground
PIECES = 40  # several like bodies that fall into so many each are patterned animals, and no flocks
GENTLE_WIDTH = 7  # pixels; until the size is sure, smoothing is for animals no wider than this


class Sample(NamedTuple):
    frame: Frame
    pose: Array

    def kept(self) -> Sample:
        """With pixels of its own, and without planes of colour that hold none."""
        frame = self.frame if has_colour([self.frame]) else replace(self.frame, chroma=None)
        return self._replace(frame=frame.copy())

    def picture(self, form: Format) -> Picture:
        return Picture(self.frame, form, None if self.pose is AT_REST else self.pose)


class Material(NamedTuple):
    """What there is to learn from."""

    samples: Sequence[Sample]
    view: View
    chosen: ThresholdSettings
    empty: Frame | None = None  # the ground, if it is known
    size: BodySize | None = None  # of an animal, if it is known
    about: float | None = None  # its area, as it looked at another scale
    glow: complex = 0j  # the hue of a lamp, if that has shown at another scale or time


class Study:
    """Making one gives a first background and `appearance`, which is None if no body shows. `finish` does the rest."""

    def __init__(self, material: Material, form: Format) -> None:
        self.form, self._material = form, material
        pictures = [sample.picture(form) for sample in material.samples]
        empty, cell = Picture(material.empty, form) if material.empty else None, cell_size(pictures[0].size)
        grids = [picture.grid(cell, cell // 2, cell // 2) for picture in pictures]
        reference = empty.grid(cell, cell // 2, cell // 2) if empty else common_light(grids, cell)
        lights = (Light.measure(grid, reference, cell) for grid in grids)
        self._levelled = [*map(Levelled, pictures, lights, strict=True)]
        self._halves = [each.half for each in self._levelled]
        background = Background.of(empty.window() if empty else median_of(self._levelled), self._halves)
        if empty:  # an animal that rests on it throughout would pass for restless ground
            background = background._replace(spread=np.minimum(background.spread, 2 * background.noise))
        self._median = background.ground.copy()
        thresholds = chosen_over(FAINTEST, material.chosen)._replace(width=material.size.width if material.size else 0)
        self.segmenter = Segmenter(background, thresholds, material.view, form.scale)
        lift(self.segmenter, self._levelled[0], material.view.herders)
        self._look()
        self.guessed = np.zeros_like(self.segmenter.arena)
        self.lookalikes: list[tuple[float, float]] = []
        self.paired = 0.0  # without colour, the share of bodies and shadows that one displacement pairs
        self.appearance = measure_appearance(self.segmenter, self.found, material.size, material.about)
        if material.view.still and not (self.appearance and self.appearance.flock):
            # Too little moves to show the animals' colours.
            lift(self.segmenter, self._levelled[0], material.view.still)
            self._look()
            self.appearance = measure_appearance(self.segmenter, self.found, material.size, material.about)
        if self.appearance:
            self._find_whole_bodies(self.appearance)

    def finish(self) -> None:
        """Take the animals that hardly move out of the background, and then measure everything again."""
        if (animals := self.appearance) is None:
            return
        self._clear_resting(animals)
        self._look()
        self._adopt(measure_appearance(self.segmenter, self.found, self._material.size, animals.size.area) or animals)
        self._look()

    def is_confused(self, was: bool) -> bool:
        """Whether animals cannot be told from shadows, as perhaps it `was` in the scene before."""
        if not self.appearance or self._material.chosen.strong:  # whoever sets a threshold has looked
            return False
        times, ground = [sample.frame.time_s for sample in self._material.samples], self.segmenter.background.ground
        confused = are_confused(self.paired, self.found, max(times) - min(times))
        return confused and (was or not are_light(self.found, ground, self.appearance.contrast))

    def _clear_resting(self, animals: Appearance) -> None:
        segmenter, ground, least = self.segmenter, self.segmenter.background.ground, 0.4 * animals.size.area
        sure = [solid(segmenter, [blob for blob in blobs if blob.area > least]) for blobs in self.found]
        if not any(sure):
            return
        coats = Coats.learn(sure, ground, segmenter.arena)
        masks = [coats.mask(half) for half in self._halves]
        self.lookalikes, self.guessed = clear_stirring(segmenter, coats, self._levelled, masks, sure, self._median)
        lift(segmenter, self._levelled[0], segmenter.view.still)
        small = halved(ground)
        for i, blobs in enumerate(self.found):
            bold = solid(segmenter, [blob for blob in blobs if blob.contrast > animals.contrast * BOLD])
            masks[i] = self._bodies(small, self._halves[i], masks[i], bold)
        del sure, self.found, self._median  # this is a run's peak of memory
        self.segmenter = replace(segmenter, background=Background.of(ground, self._halves, masks))

    def _find_whole_bodies(self, first: Appearance) -> None:
        """Heal the ghosts, take out the shadows, and measure what is left."""
        self._adopt(first, gently=self._material.size is None)
        for blobs in self.segmenter.search(self._levelled[::-1]):
            heal_mixed(self.segmenter, blobs)
        bodies = [heal_ghosts(self.segmenter, blobs) for blobs in self.segmenter.search(self._levelled[::-1])]
        patches = [self._busiest(blobs) for blobs in bodies if blobs]
        shade = learn_shade(patches, self.segmenter.background.noise) if patches else None
        if patches and not self.form.colour:
            shade, self.paired = best_paired(patches, shade, self.segmenter.background.noise)
        glow = self._material.glow or learn_glow([(patch.seen, patch.ground) for patch in patches])
        self.segmenter = replace(self.segmenter, thresholds=self.segmenter.thresholds._replace(shade=shade, glow=glow))
        del bodies, patches
        self._look()
        if not (self.segmenter.view.calibrated or self._material.size):
            whole = [[blob for blob in blobs if blob.area > first.size.area / 4] for blobs in self.found]
            self.segmenter = replace(self.segmenter, view=with_perspective(self.segmenter.view, whole, self.form.scale))
        animals = measure_appearance(self.segmenter, self.found, self._material.size, self._material.about) or first
        in_pieces = first.bodies > 2 and animals.size.area < first.size.area / PIECES
        self._adopt(first if in_pieces else animals)

    def _adopt(self, animals: Appearance, gently: bool = False) -> None:
        known = self.segmenter.thresholds
        thresholds = animals.thresholds(self._material.chosen)._replace(shade=known.shade, glow=known.glow)
        if gently:
            widest = GENTLE_WIDTH * self.segmenter.pixel_length(self.segmenter.arena_box)
            thresholds = thresholds._replace(width=min(animals.size.width, widest), least_area=0)
        self.appearance, self.segmenter = animals, replace(self.segmenter, thresholds=thresholds)

    def _look(self) -> None:
        self.found: list[list[Blob]] = []  # blobs hold their windows, so the last ones go first
        self.found += self.segmenter.search(self._levelled)

    def _busiest(self, blobs: Sequence[Blob]) -> Patch:
        blob = max(by_region(blobs), key=lambda each: sum(blob.area for blob in each))[0]
        box, segmenter = blob.region.box, self.segmenter
        ground = segmenter.background.ground[within(box)].copy()
        return Patch(blob.region.seen, ground, blob.foreground.changed, segmenter.width_px(box))

    def _bodies(self, ground: Array, picture: Array, coated: Array, bold: Sequence[Blob]) -> Array:
        """A generous mask of what has the animals' colours, differs all over, or is `bold`, as weeds are not.

        The pictures and masks are of half the size.
        """
        segmenter = self.segmenter
        side = int(segmenter.width_px(segmenter.arena_box) / 4) | 1
        unlike = distance(picture, ground) > segmenter.thresholds.strong
        thick = eroded(unlike.view(np.uint8) * 255, square(max(side, 3)))
        coats = eroded(coated, CROSS)
        cv2.drawContours(thick, [blob.contour // 2 for blob in bold], -1, 255, cv2.FILLED)
        return dilated(thick | coats, square(2 * side + 3))
