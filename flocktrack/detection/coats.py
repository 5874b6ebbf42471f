"""The animals' colours, as learnt from those that move."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from flocktrack.detection.blobs import Blob, by_region, fill
from flocktrack.detection.morphology import SQUARE, eroded
from flocktrack.records.arrays import Array

BINS = (16, 64, 64)  # of Y, Cr and Cb
BIN_BLUR = 0.7  # bins
TELLING = 3.0  # a colour is the animals' if it is this many times as common on them as on the ground


class Coats(NamedTuple):
    table: Array  # for each bin of colours: 255 if it is far commoner on the animals than on the ground, else 0
    means: Array  # (n, 3) opponent colours of whole animals

    @classmethod
    def learn(cls, found: Sequence[Sequence[Blob]], ground: Array, arena: Array) -> Self:
        """From the blobs of several frames."""
        counts = []
        for blobs in (*by_region(frame) for frame in found):
            window, mask = blobs[0].region, blobs[0].foreground.mask
            counts.append(_histogram(window.seen, eroded(fill(blobs, window.box) & mask, SQUARE)))
        both = np.sum(counts, axis=0), _histogram(ground, arena)
        coats, bare = (_blurred(each / max(1, each.sum())) for each in both)
        table = (coats > TELLING * bare) & (coats > 0.002 * coats.max())
        return cls(table * np.float32(255), np.array([blob.colour for blobs in found for blob in blobs]))

    def mask(self, picture: Array) -> Array:
        channels, table = list(range(self.table.ndim)), cv2.Mat(self.table, wrap_channels=False)
        return np.asarray(
            cv2.calcBackProject([_luma_and_chroma(picture)], channels, table, [0, 256] * len(channels), 1)
        )


def _histogram(picture: Array, mask: Array) -> Array:
    bins = BINS[: 1 if picture.ndim == 2 else 3]
    counts = cv2.calcHist([_luma_and_chroma(picture)], range(len(bins)), mask, bins, [0, 256] * len(bins))
    return np.asarray(counts).reshape(bins)


def _blurred(counts: Array) -> Array:
    """Along every axis. Importing SciPy's filter would take longer than all that is done here."""
    for _ in range(counts.ndim):
        rows = cv2.GaussianBlur(counts.reshape(-1, counts.shape[-1]), (7, 1), BIN_BLUR, borderType=cv2.BORDER_REFLECT)
        counts = np.moveaxis(rows.reshape(counts.shape), -1, 0)
    return np.ascontiguousarray(counts)


def _luma_and_chroma(picture: Array) -> Array:
    return picture if picture.ndim == 2 else np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2YCrCb))
