"""Morphological smoothing, in proportion to an animal's width."""

import numpy as np

from flocktrack.detection.morphology import OPENING, closed, dilated, disc, opened, rectangle, square
from flocktrack.detection.parts import find_parts
from flocktrack.detection.pictures import Box
from flocktrack.records.arrays import Array
from flocktrack.records.compiled import Bytes, compiled, index

SLENDER = 0.62  # a body of which the opening leaves less than this share has no trunk
LONG_LEGS = 1.2  # widths; a body that the opening shortens by more is a person
TRUNK = 1.0  # widths squared; unless several with so large a trunk stand together, as geese or llamas do
LARGEST = 12.0  # the box round a slender body, in widths squared
WISP = 1.2  # widths squared; a smaller part that has some trunk need not be vivid
PIECE, JOINING = 0.5, 0.8  # parts smaller than so many widths squared are joined over so many widths


def smooth(mask: Array, vivid: Array, width_px: float) -> Array:
    """Join the pieces of a patterned coat, and then take off legs, necks, streaks and flakes.

    Parts with some `vivid` pixels are surely of a body, however small or thin: the patches of a collie, or a person.
    Those are joined over a longer way, and keep their limbs.
    """
    whole, trunks, bodies, pieces, (left, top, right, bottom) = _first_pass(mask, vivid, width_px)
    if not right:
        return bodies
    side = int(JOINING * width_px)
    near = np.s_[max(top - side, 0) : bottom + side, max(left - side, 0) : right + side]
    upright, pieces = rectangle(0, side // 2), pieces[near]  # legs that have come off are put back under their body
    joins = (closed(pieces, square(side)) | (closed(whole[near], upright) & dilated(pieces, upright))) & ~whole[near]
    if not np.count_nonzero(joins):
        return bodies
    whole[near] |= joins
    return _with_vivid_parts(whole, trunks, vivid, width_px)[0]


@compiled
def _with_vivid_parts(whole: Bytes, trunks: Bytes, vivid: Bytes, width_px: float) -> tuple[Array, Array, Box]:
    """The trunks with the small and the slender vivid parts; a mask of the small ones, and the box round them."""
    runs, parts = find_parts(whole)
    found = np.zeros((len(parts), 4), np.int64)  # vivid pixels, pixels of trunk, and the trunk's last and first row
    for run in range(len(runs)):
        y, part, trunk = runs[run, 0], runs[run, 3], 0
        for x in range(index(runs[run, 1]), index(runs[run, 2])):
            found[part, 0] |= vivid[y, x]
            trunk += trunks[y, x] > 0
        if trunk:
            found[part, 3] = found[part, 3] if found[part, 1] else y
            found[part, 1], found[part, 2] = found[part, 1] + trunk, y + 1

    leggy, herd = np.empty(len(parts), np.bool_), 0
    for part in range(len(parts)):
        leggy[part] = parts[part, 3] - parts[part, 1] - (found[part, 2] - found[part, 3]) > LONG_LEGS * width_px
        herd += leggy[part] and found[part, 1] > TRUNK * width_px**2

    bodies, pieces = trunks.copy(), np.zeros(trunks.shape, np.uint8)
    (top, left), right, bottom = trunks.shape, 0, 0
    for run in range(len(runs)):
        y, part = runs[run, 0], runs[run, 3]
        across, down, pixels = parts[part, 2] - parts[part, 0], parts[part, 3] - parts[part, 1], parts[part, 4]
        small = pixels < PIECE * width_px**2
        thin = found[part, 1] < SLENDER * pixels or (leggy[part] and herd < 2)
        faint = found[part, 1] > 0 and pixels < WISP * width_px**2  # what little is left of it would pass for a speck
        if (found[part, 0] or faint) and (small or (thin and across * down < LARGEST * width_px**2)):
            piece = small and found[part, 0] > 0
            for x in range(runs[run, 1], runs[run, 2]):
                bodies[y, x], pieces[y, x] = 255, 255 * piece
            if piece:
                left, top, right, bottom = min(left, runs[run, 1]), min(top, y), max(right, runs[run, 2]), y + 1
    return bodies, pieces, (left, top, right, bottom)


@compiled
def _first_pass(mask: Bytes, vivid: Bytes, width_px: float) -> tuple[Array, Array, Array, Array, Box]:
    """The mask without its finest grain, and that without all but trunks; then as `_with_vivid_parts`."""
    whole = opened(closed(mask, disc(3.0)), min(width_px, 3 / OPENING))
    trunks = opened(whole, width_px) if OPENING * width_px >= 4 else whole
    bodies, pieces, box = _with_vivid_parts(whole, trunks, vivid, width_px)
    return whole, trunks, bodies, pieces, box
