"""Playing a recording at its own pace."""

import time
from math import inf

CATCH_UP_S = 0.25  # after a hitch, a recording runs ahead of its pace for no more footage than this


class Pacer:
    """Holds back each frame until its time has come. A longer gap between two is played in `longest_pause` seconds."""

    def __init__(self, longest_pause: float = inf) -> None:
        self._longest_pause = longest_pause
        self._last_s: float | None = None
        self._due = 0.0  # on the monotonic clock

    def wait_for(self, time_s: float) -> None:
        now = time.monotonic()
        due = now if self._last_s is None else self._due + min(time_s - self._last_s, self._longest_pause)
        self._last_s, self._due = time_s, max(due, now - CATCH_UP_S)
        time.sleep(max(due - now, 0))
