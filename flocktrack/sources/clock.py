"""True times for live frames."""

from math import inf

DRIFT_S = 0.5  # how far a camera's clock may stray from ours...
PATIENCE_S = 1.0  # ...and for how long, before it is set right; a network's backlog clears sooner
LEAP_S = 5.0  # a difference that no backlog explains
STEADY_S = 10.0  # a clock that must be set twice within this time is not used again
REORDER_S = 1.0  # the furthest that reordered frames step back
BURST_S = 30.0  # the most footage that comes at once


class Clock:
    """Follows the camera's own stamps, which are free of network jitter, for as long as they agree with arrival."""

    def __init__(self) -> None:
        self.zero: float | None = None  # the arrival time that is time 0
        self._latest = self._arrived = -inf
        self._burst_offset = 0.0
        self.restart()

    def restart(self) -> None:
        """A new connection brings new stamps."""
        self._offset: float | None = None
        self._trusted, self._agreed, self._corrected = True, -inf, -inf

    def time(self, stamp: float | None, arrived: float) -> float:
        """Seconds from the first frame to this one. Only a camera's reordered frames make it step back."""
        waited, self._arrived = arrived - self._arrived, arrived
        self.zero = arrived if self.zero is None else self.zero
        if stamp is not None and self._offset is not None and self._trusted:
            lag = abs(arrived - self.zero - (stamp + self._offset))
            if lag < DRIFT_S or waited > DRIFT_S:
                self._agreed = arrived
            if lag < LEAP_S and arrived - self._agreed < PATIENCE_S:
                self._latest = max(self._latest, stamp + self._offset)
                return stamp + self._offset
            self._trusted, self._corrected = arrived - self._corrected > STEADY_S, arrived
        if arrived - self.zero < self._latest - DRIFT_S / 2:  # the first frames were old ones, sent in a burst
            self.zero = arrived - self._latest - waited
        self._latest = max(arrived - self.zero, self._latest + 0.001)
        self._offset, self._agreed = None if stamp is None else self._latest - stamp, arrived
        return self._latest

    def time_in_burst(self, stamp: float, arrived: float) -> tuple[float, bool]:
        """The same where arrival tells little, so that the stamps hold unless they start anew; and whether they did."""
        waited, self._arrived = arrived - self._arrived, arrived
        if self.zero is None:
            self.zero, self._latest, self._burst_offset = arrived, 0.0, -stamp
        restarted = not -REORDER_S < stamp + self._burst_offset - self._latest < waited + BURST_S
        if restarted:
            self._burst_offset = self._latest + max(waited, 0.001) - stamp
        self._latest = max(self._latest, stamp + self._burst_offset)
        return stamp + self._burst_offset, restarted
