"""Shade in a picture without colour, where soft shadows and dark coats run together and only their places differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flocktrack.detection.blobs import Blob
from flocktrack.detection.pictures import within
from flocktrack.detection.shadows import Shade, Tone
from flocktrack.detection.sunlight import Patch, weigh
from flocktrack.records.arrays import Array

DEPTHS = (0.5, 0.4, 0.3, 0.2)  # the ratios to the ground that are tried
# Shares of the bodies and the dark patches that one displacement pairs:
CHANCE = 0.15  # without shadows there is less
PLAIN, CLEAR = 0.35, 0.4  # with so much a depth of shade is worth taking, and with so much it can be trusted
BETTER = 0.05  # by which one is plainly more than another
WAVERING = 1.1  # the ratio between the bodies' total areas in two frames, from which some of them come and go
TELLING_S, FLICKERING = 5.0, 1.04  # in less time animals hardly turn or change their ground, so this ratio is as much
LIGHT = 0.6  # of the animals' contrast
MOSTLY = 0.75  # with this share of such bodies, the rest are shadows and herders


class Pairing(NamedTuple):
    shade: Shade | None
    paired: float


def best_paired(patches: Sequence[Patch], learnt: Shade | None, noise: float) -> Pairing:
    """The depth of shade whose patches are the best copies of the bodies; or the one `learnt` from the tones alone."""
    ratios = np.concatenate([(patch.seen / np.maximum(patch.ground, 1))[patch.changed > 0] for patch in patches])
    darkest, best = np.quantile(ratios, 0.02), learnt
    most = weigh(learnt, patches).paired if learnt else 0.0
    needed = max(PLAIN, most + BETTER)
    for tone in (Tone((ratio,), 3 * noise) for ratio in DEPTHS if ratio > darkest - 0.1):
        _, paired, offset = weigh(Shade(None, tone), patches)
        best, most = Shade(None, tone, offset) if paired > max(needed, most) else best, max(most, paired)
    return Pairing(best, most)


def are_light(found: Sequence[Sequence[Blob]], ground: Array, contrast: float) -> bool:
    """Whether most of the blobs of some frames are so much lighter than their ground that no shadow passes for one."""
    light = [blob.colour[0] - ground[within(blob.box)].mean() > LIGHT * contrast for blobs in found for blob in blobs]
    return bool(sum(light) >= MOSTLY * len(light))


def are_confused(paired: float, found: Sequence[Sequence[Blob]], span_s: float) -> bool:
    """Whether animals and shadows cannot be told apart among the blobs of some frames, which cover `span_s`.

    There are shadows, but they pair badly with the bodies, whose area has not proved steady.
    """
    least, most = np.quantile([sum(blob.area for blob in blobs) for blobs in found], (0.2, 0.8))
    return bool(CHANCE < paired < CLEAR and most > (WAVERING if span_s > TELLING_S else FLICKERING) * least)
