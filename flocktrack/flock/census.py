"""Noticing that animals are missing, although none can have left."""

import math
from collections import deque
from statistics import median

import numpy as np

from flocktrack.ground.arena import depth_in
from flocktrack.records.bodies import Animals
from flocktrack.records.timer import Every
from flocktrack.settings.config import Arena

SHORT = 0.68  # of the usual body area
RECALL_S, EVERY_S = 5.0, 0.25  # the usual area is the median of this long, taken this often
PATIENCE_S = 60.0  # animals that stay away for this long are taken to have left


class Census:
    def __init__(self, arena: Arena | None) -> None:
        self._arena = arena
        self.may_leave = False  # some animal is at the edge of the arena or the picture
        self._areas: deque[float] = deque(maxlen=round(RECALL_S / EVERY_S))
        self._usual, self._counting = 0.0, Every(EVERY_S)
        self._short_s, self._leaving_s = math.inf, -math.inf

    def is_short(self, time_s: float, animals: Animals | None, origin: complex) -> bool:
        """Whether this frame has far fewer animals than the last ones, none of which was near a way out."""
        area = float(np.maximum(animals.areas / animals.size.area, 1).sum()) if animals else 0.0
        short = area < SHORT * self._usual and area < self._usual - 0.8
        self._short_s = min(self._short_s, time_s) if short else math.inf
        if short and self._short_s - self._leaving_s > 1 and time_s - self._short_s < PATIENCE_S:
            return True
        if short:
            self._areas.clear()
        if self._counting.take(time_s) or short:
            self._areas.append(area)
            self._usual = median(self._areas)
            self.may_leave = bool(animals and self._near_exit(animals, origin))
            self._leaving_s = time_s if self.may_leave else self._leaving_s
        return False

    def _near_exit(self, animals: Animals, origin: complex) -> bool:
        if animals.at_edge.any():
            return True
        depths = depth_in(self._arena, animals.outlines.centres + np.complex128(origin)) if self._arena else np.inf
        return bool(np.any(depths < animals.outlines.radii + animals.size.length))
