"""A frame in the background's light."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from flocktrack.detection.foreground import Region
from flocktrack.detection.illumination import Light
from flocktrack.detection.pictures import Box, Picture, quantile
from flocktrack.records.arrays import Array
from flocktrack.records.frame import halved

STRIP = 128  # rows


class Levelled:
    """Its windows are worked out when asked for, since a scene is learnt from many frames at once."""

    def __init__(self, picture: Picture, light: Light) -> None:
        self.picture, self.light = picture, light

    def window(self, box: Box | None = None) -> Array:
        box = box or (0, 0, *self.picture.size)
        return self.light.undo(self.picture.window(box), box)

    def region(self, box: Box) -> Region:
        doubt = self.light.doubt(box)
        if (hidden := self.picture.hidden(box)) is not None:
            doubt = np.maximum(hidden, 0 if doubt is None else doubt, dtype=np.float32)
        return Region(box, self.window(box), self.light.noise, doubt)

    @cached_property
    def half(self) -> Array:
        """All of it at half the size, which smooths it about as much as differences are before they are judged."""
        return halved(self.window())


def median_of(pictures: Sequence[Levelled]) -> Array:
    width, height = pictures[0].picture.size
    strips = ((0, top, width, min(top + STRIP, height)) for top in range(0, height, STRIP))
    return np.concatenate([quantile([each.window(strip) for each in pictures]) for strip in strips])
