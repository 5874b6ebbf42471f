"""Fetching a few frames from all over a video, with as little decoding as will do."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from math import inf

import numpy as np

from flocktrack.sources.decoder import Stamped, Timeline
from flocktrack.sources.packets import Packets
from flocktrack.sources.recording import FEWEST_SAMPLES

ENOUGH_KEYFRAMES = 9  # with fewer, samples must come from between them too


@dataclass(frozen=True)
class Sampling:
    """Each call opens readers of its own, so several threads can fetch at once."""

    open: Callable[[], Packets]
    timeline: Timeline
    period: float

    def plan(self, targets: Sequence[float]) -> list[float]:
        """The ticks to fetch in place of these: keyframes where there are enough, since those decode by themselves."""
        first = self.timeline.first
        with closing(self.open()) as packets:
            keys = {packets.keyframe_before(first + ticks, first)[1] - first if ticks else 0 for ticks in targets}
        span = targets[-1] - targets[0]
        plan: list[float] = sorted(key for key in keys if key >= targets[0] or len(targets) == 1)
        if len(plan) < min(ENOUGH_KEYFRAMES, 0.7 * len(targets)):
            return np.linspace(targets[0], targets[-1], min(len(targets), FEWEST_SAMPLES)).tolist()
        if targets[-1] - plan[-1] > span / 8 and len(plan) < len(targets):
            plan.append(targets[-1])
        return plan

    def fetch(self, plan: Sequence[float]) -> Iterator[Stamped]:
        """The first sound frame at or after each of these rising ticks."""
        first, half = self.timeline.first, self.period / 2
        with closing(self.open()) as packets, closing(self.open()) as scout:
            stamped: Iterator[Stamped] = iter(())
            at, alone = -inf, True
            for ticks in plan:
                if at >= ticks:
                    continue
                key = scout.keyframe_before(first + ticks, first)[1] - first
                if key == ticks:
                    stamped = self.timeline.keyframe(packets, ticks)
                elif alone or key > at:
                    stamped = self.timeline.seek(packets, ticks, 1, exact=False)
                alone = key == ticks
                item = None
                for item in stamped:
                    if (at := item.ticks) >= ticks - half:
                        break
                if item and not item.doubtful:
                    yield item
