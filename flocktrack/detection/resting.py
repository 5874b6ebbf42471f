"""Animals that have got into the background by hardly moving. They are known by the colours of those that do move."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.detection.background import surroundings
from flocktrack.detection.blobs import Blob, fill
from flocktrack.detection.coats import Coats
from flocktrack.detection.differences import distance
from flocktrack.detection.levelled import Levelled
from flocktrack.detection.morphology import SQUARE, dilated, disc, eroded, opened
from flocktrack.detection.pictures import Box, as_colours, mean_colour, quantile, within
from flocktrack.detection.segmenter import Segmenter
from flocktrack.detection.windows import windows
from flocktrack.records.arrays import Array

OFTEN = 0.3  # the share of frames in which a place must have such a colour, to be looked at
STIRRED = 0.12  # a thing must have bared a strip this many widths wide along one side, at some time or other
LOOKALIKE = 1.0  # the area of the smallest thing worth reporting, in an animal's widths squared
TRODDEN = 0.15  # the share of frames with a walking animal on it, from which a thing may be ground after all
LEFT = 0.15  # of its area: a passer-by can make no more of it seem bare
MOST_THINGS = 200


class Thing(NamedTuple):
    """Something in the background that has the animals' colours, within a window."""

    box: Box  # of that window
    mask: Array
    ground: Array
    guess: Array  # at the ground under it
    strong: float  # the threshold
    width: float  # of an animal, in pixels

    @property
    def pixels(self) -> int:
        return cv2.countNonZero(self.mask)

    @property
    def middle(self) -> tuple[float, float]:
        x, y, across, down = cv2.boundingRect(self.mask)
        return self.box[0] + x + across / 2, self.box[1] + y + down / 2

    @property
    def is_pale(self) -> bool:
        """Beside the ground round it."""
        return bool(np.mean(mean_colour(self.ground, self.mask)) > np.mean(mean_colour(self.guess, self.mask)))

    def is_core(self, was_coated: Array, coated: Array) -> bool:
        """Whether it is what is left of a creeping animal, whose rim was healed as a ghost. The masks are of the
        animals' colours in the ground, before that and now."""
        rim = was_coated & ~coated & dilated(self.mask, disc(5 + self.width))
        return cv2.countNonZero(opened(rim, 6)) > self._enough

    @property
    def _enough(self) -> float:
        """Pixels of ground that it must have bared."""
        return float(STIRRED * self.width * np.sqrt(self.pixels) + 2)

    def holds(self, pixel: complex) -> bool:
        rows, columns = self.mask.nonzero()
        return bool((np.abs(columns + 1j * rows - pixel) < self.width / 3).any())

    def uncovered(self, pictures: Sequence[tuple[Array, Array]], crossed: bool) -> Array | None:
        """The ground under it: as seen where it has moved aside, and guessed elsewhere. None if it never stirs.

        Each picture comes with the mask of its pixels that have the animals' colours. Walkers may have `crossed` it.
        """
        halfway = distance(self.ground, self.guess, 0.5)
        beside = ~dilated(self.mask, disc(5))
        small = self.pixels < 4 * self.width**2  # enough for one passer-by to hide
        stirs, counts, sums = [], np.zeros(self.mask.shape, np.float32), np.zeros(self.ground.shape, np.float32)
        for picture, coated in pictures:
            unlike = distance(picture, self.guess)
            stirred = dilated(eroded(cv2.compare(unlike, halfway, cv2.CMP_LT) & ~coated, SQUARE), SQUARE)
            bared = cv2.compare(unlike, 0.7 * self.strong, cv2.CMP_LT) & ~dilated(coated, SQUARE)
            # Something else that passes over the thing, or shades it, changes the ground beside it as well.
            passing = cv2.compare(distance(picture, self.ground), self.strong, cv2.CMP_GT) & beside
            passing = dilated(eroded(passing & ~dilated(coated, disc(5)), SQUARE), disc(7 + self.width * small))
            stirs.append(self.mask & stirred & ~passing)
            cv2.accumulate(picture, sums, bared)
            counts += bared > 0
        enough = self._enough
        bared_px = [*map(cv2.countNonZero, stirs)]
        shown = [pixels > enough / 3 for pixels in bared_px]
        # Animals drift, so they are furthest from their median place at first or at last. Mud that is crossed is not.
        drifted = shown[0] or shown[-1]
        returned = sum(shown) > 1 and (not crossed or max(bared_px) > LEFT * self.pixels)
        if cv2.countNonZero(np.bitwise_or.reduce(stirs)) < enough or not (drifted or returned):
            return None
        counts = counts if self.ground.ndim == 2 else counts[..., None]
        return np.asarray(np.where(counts > 0, sums / np.maximum(counts, 1), self.guess), np.uint8)


def clear_stirring(
    segmenter: Segmenter,
    coats: Coats,
    pictures: Sequence[Levelled],
    coated: Sequence[Array],
    walkers: Sequence[Sequence[Blob]],
    median: Array,
) -> tuple[list[tuple[float, float]], Array]:
    """Take out of the background whatever has the animals' colours, and stirs in `pictures` or is pointed out.

    The half-size masks `coated` mark those colours, and `walkers` are each picture's whole bodies. `median` is the
    ground before its ghosts were healed. Returns the pixels, in the frame, of the things that are left in; and a mask
    of the ground that had to be guessed.
    """
    background, before = segmenter.background, segmenter.background.ground.copy()
    guessed, stirring, still = np.zeros_like(segmenter.arena), list[Thing](), list[Thing]()

    def paint(thing: Thing, bare: Array) -> None:
        background.blend(bare, thing.box, painted := dilated(thing.mask, disc(5)), 1)
        guessed[within(thing.box)] |= painted & cv2.compare(distance(bare, thing.guess), 0, cv2.CMP_EQ)

    for thing, colour in _things(segmenter, before, coated):
        box = thing.box
        if any(thing.holds(pixel / segmenter.scale - complex(*box[:2])) for pixel in segmenter.view.still):
            background.blend(thing.guess, box, dilated(thing.mask, disc(5)), 1)
            continue
        if not thing.pixels or np.linalg.norm(coats.means - colour, axis=1).min() > thing.strong:
            continue  # a path that they often take, or a thing with the colour of only a part of them
        crossed = bool(np.mean([(fill(blobs, box) & thing.mask).any() for blobs in walkers]) > TRODDEN)
        bare = thing.uncovered([(seen, coats.mask(seen)) for seen in (each.window(box) for each in pictures)], crossed)
        if bare is None and thing.is_pale and thing.is_core(coats.mask(median[within(box)]), coats.mask(thing.ground)):
            bare = thing.guess
        if bare is not None:
            paint(thing, bare)
            stirring.append(thing)
        elif thing.pixels > LOOKALIKE * thing.width**2:
            still.append(thing)
    if _lie_among(pale := [thing for thing in still if thing.is_pale], stirring, walkers):
        for thing in pale:
            paint(thing, thing.guess)
        still = [thing for thing in still if not thing.is_pale]
    return [(x * segmenter.scale, y * segmenter.scale) for x, y in (thing.middle for thing in still)], guessed


def _lie_among(pale: Sequence[Thing], stirring: Sequence[Thing], walkers: Sequence[Sequence[Blob]]) -> bool:
    """Whether `pale` things that never stir are animals too. Where most of a flock only stirs, some will not even that.

    Dark things are never taken so, as every field has mud, dung and shade.
    """
    resting, walking = sum(thing.pixels for thing in stirring), [sum(b.pixels for b in blobs) for blobs in walkers]
    return bool(len(stirring) > 1 and np.median(walking) < resting > sum(thing.pixels for thing in pale) / 2)


def _things(segmenter: Segmenter, ground: Array, coated: Sequence[Array]) -> Iterator[tuple[Thing, Array]]:
    """Whatever often has the animals' colours, largest first; each with its mean opponent colour."""
    often = cv2.resize(quantile(coated, 1 - OFTEN), segmenter.size, interpolation=cv2.INTER_NEAREST) & segmenter.arena
    seeds = opened(often, 0.9 * segmenter.width_px(segmenter.arena_box))
    contours = cv2.findContours(seeds, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    for contour in sorted(contours, key=cv2.contourArea, reverse=True)[:MOST_THINGS]:
        x, y, across, down = cv2.boundingRect(contour)
        width = segmenter.width_px(box := (x, y, x + across, y + down))
        if cv2.contourArea(contour) < 0.15 * width**2:
            continue
        (box,) = windows([box], 5 + round(2.5 * width), segmenter.size)
        no_ground = often[within(box)] | ~segmenter.arena[within(box)]  # a wall says nothing of the floor
        thing = _grown(contour, box, ground[within(box)], no_ground, segmenter.thresholds.strong, width)
        thing.mask[:] &= segmenter.arena[within(box)]
        yield thing, as_colours([mean_colour(thing.ground, thing.mask & often[within(box)])])


def _grown(contour: Array, box: Box, ground: Array, no_ground: Array, strong: float, width: float) -> Thing:
    """The whole of the thing of which a contour holds some: its shaded side too, and its shadow."""
    mask = cv2.drawContours(np.zeros_like(no_ground), [contour], 0, 255, cv2.FILLED, offset=(-box[0], -box[1]))
    guess = surroundings(ground, dilated(mask | no_ground, disc(5 + width)), width)
    plain = opened(cv2.compare(distance(ground, guess), strong, cv2.CMP_GT), 0.7 * width)
    mask &= plain
    for _ in range(round(width)):
        mask = dilated(mask, SQUARE) & plain
    return Thing(box, mask, ground, guess, strong, width)
