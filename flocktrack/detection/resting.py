"""Animals that have got into the background by keeping still."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from flocktrack.detection.blobs import Blob, fill, ownership
from flocktrack.detection.morphology import disc, smooth
from flocktrack.detection.pictures import SQUARE, distance, quantile, spread_over, within
from flocktrack.detection.segmenter import Segmenter, by_region
from flocktrack.detection.windows import windows
from flocktrack.records.arrays import Array

GHOSTLY = 0.25  # the ownership of its outline below which a blob is a ghost
TELLING = 3.0  # a colour is the animals' if it is this many times as common on them as on the ground
STIRRED = 0.12  # a thing must have bared a strip this many widths wide along one side, at some time or other
LOOKALIKE = 1.0  # the side of a square as large as the smallest thing worth reporting, in an animal's widths
MOST_THINGS = 200
BIN = 16  # levels


def heal_ghosts(segmenter: Segmenter, blobs: Sequence[Blob]) -> list[Blob]:
    """Where the background holds a body that has gone, take the frame's pixels for it. Returns the other blobs."""
    background, bodies = segmenter.background, []
    for together in by_region(blobs):
        window, blunt = together[0].region, ownership(together, background.ground) < GHOSTLY
        others = [blob for blob, ghost in zip(together, blunt, strict=True) if not ghost]
        if blunt.any():
            ghosts = fill([blob for blob, ghost in zip(together, blunt, strict=True) if ghost], window.box)
            rim = cv2.dilate(ghosts, disc(5 + segmenter.width_px(window.box)))  # with its legs and its soft edge
            background.blend(window.seen, window.box, rim & ~cv2.dilate(fill(others, window.box), disc(5)), 1)
        bodies += others
    return bodies


class Coats(NamedTuple):
    """Which colours are far commoner on the animals than on the ground."""

    table: Array  # 255 or 0, for each bin of colours

    @classmethod
    def learn(cls, found: Sequence[Sequence[Blob]], ground: Array, arena: Array) -> "Coats":
        groups = [
            (each[0].region, fill(each, each[0].region.box) & each[0].foreground.mask)
            for blobs in found
            for each in by_region(blobs)
        ]
        coats = sum(_histogram(window.seen, cv2.erode(mask, SQUARE)) for window, mask in groups)
        bare = _histogram(ground, arena)
        coats, bare = (gaussian_filter(counts / max(1, np.sum(counts)), 0.6) for counts in (coats, bare))
        return cls(np.float32((coats > TELLING * bare) & (coats > 0.003 * np.max(coats))) * 255)

    def mask(self, picture: Array) -> Array:
        channels = list(range(self.table.ndim))
        table = cv2.Mat(self.table, wrap_channels=False)
        return np.asarray(cv2.calcBackProject([picture], channels, table, [0, 256] * len(channels), 1))


def clear_stirring(
    segmenter: Segmenter, pictures: Sequence[Array], coated: Sequence[Array]
) -> list[tuple[float, float]]:
    """Take out of the background whatever has the animals' colours and stirs in `pictures`. The masks `coated` mark those colours.

    Returns the pixels in the frame of the things that have their colours and size, but never stir.
    """
    background, (left, top, *_) = segmenter.background, segmenter.arena_box
    arena, width = within(segmenter.arena_box), segmenter.width_px(segmenter.arena_box)
    alike = (
        smooth(usual := quantile([mask[arena] for mask in coated], 0.6), np.zeros_like(usual), width)
        & segmenter.arena[arena]
    )
    contours = cv2.findContours(alike, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))[0]
    still = []
    for contour in sorted(contours, key=cv2.contourArea, reverse=True)[:MOST_THINGS]:
        x, y, across, down = cv2.boundingRect(contour)
        (box,) = windows([(x, y, x + across, y + down)], 5 + round(width), segmenter.size)
        area = cv2.contourArea(contour) * segmenter.pixel_length(box) ** 2
        if area < segmenter.thresholds.least_area:
            continue
        ground = background.ground[within(box)]
        thing = cv2.drawContours(np.zeros(ground.shape[:2], np.uint8), [contour], 0, 255, -1, offset=(-box[0], -box[1]))
        seen = [(picture[within(box)], mask[within(box)]) for picture, mask in zip(pictures, coated, strict=True)]
        if (bare := _ground_under(thing, ground, seen, segmenter.thresholds.strong, width)) is not None:
            background.blend(bare, box, cv2.dilate(thing, disc(5)), 1)
        elif area > (LOOKALIKE * segmenter.thresholds.width) ** 2:
            still.append(((x + across / 2) * segmenter.scale, (y + down / 2) * segmenter.scale))
    return still


def _ground_under(
    thing: Array, ground: Array, pictures: Sequence[tuple[Array, Array]], strong: float, width: float
) -> Array | None:
    """The ground under a thing that stirs: as seen where it has moved aside, and guessed elsewhere. Else None."""
    covered = cv2.dilate(thing | quantile([coated for _, coated in pictures], 0.6), disc(5))
    guess = np.uint8(spread_over(ground, ~covered, (2 * max(ground.shape) + 1, 2 * round(width) + 5)))
    limit = cv2.max(0.4 * distance(ground, guess), 0.7 * strong)
    stirs, counts, sums = [], np.zeros(thing.shape, np.float32), np.zeros(ground.shape, np.float32)
    for picture, coated in pictures:
        bared = ~coated & cv2.compare(distance(picture, guess), limit, cv2.CMP_LT)
        # Something else that passes over the thing, or shades it, changes the ground beside it as well.
        passing = cv2.compare(distance(picture, ground), strong, cv2.CMP_GT) & ~cv2.dilate(coated, disc(5)) & ~covered
        thick = cv2.morphologyEx(bared, cv2.MORPH_OPEN, SQUARE)  # any soft edge passes through the ground's tone
        stirs.append(cv2.erode(thing, SQUARE) & thick & ~cv2.dilate(cv2.erode(passing, SQUARE), disc(7 + width)))
        bared &= ~cv2.dilate(coated, SQUARE)
        cv2.accumulate(picture, sums, bared)
        counts += bared > 0
    enough = STIRRED * width * np.sqrt(cv2.countNonZero(thing)) + 2
    shown = [cv2.countNonZero(stir) > enough / 3 for stir in stirs]
    if cv2.countNonZero(np.bitwise_or.reduce(stirs)) < enough or not (sum(shown) > 1 or shown[0] or shown[-1]):
        return None
    counts = counts if ground.ndim == 2 else counts[..., None]
    return np.asarray(np.where(counts > 0, sums / np.maximum(counts, 1), guess), np.uint8)


def _histogram(picture: Array, mask: Array) -> Array:
    channels = [0] if picture.ndim == 2 else [0, 1, 2]
    counts = cv2.calcHist([picture], channels, mask, [256 // BIN] * len(channels), [0, 256] * len(channels))
    return np.asarray(counts).reshape([256 // BIN] * len(channels))
