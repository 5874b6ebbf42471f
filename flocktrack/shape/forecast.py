"""Where the flock and its shape will be: linear in the recent motion of the flock and its first herder.

Every term is a vector on the ground, such as a displacement, and has one real weight. So a forecast moves, turns and
mirrors with the arena's axes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array, as_complex
from flocktrack.records.flags import UNSOUND, Flag
from flocktrack.records.results import Forecast, Result

COLUMNS = (
    "time_s", "flock_area", "flock_x", "flock_y", "flock_vx", "flock_vy",
    "barycentre_x", "barycentre_y", "robot_x", "robot_y",
)  # fmt: skip
EVENTS = (tuple(UNSOUND), (Flag.AFTER_GAP,), (Flag.REGROUPED,), (Flag.REFERENCE_SWITCHED,))
LAGS = np.array([0.1, 0.2, 0.4, 1.0])  # how far it looks back, as shares of how far it looks ahead
REACH = 2.0  # in square roots of the flock's area: the distance at which a herder counts half
OWN_TERMS, TERMS, DOUBTS, SHAPE_TERMS = 18, 22, 4, 7  # the terms after the flock's own are the herder's
_SLACK_S = 1e-4  # times are rounded in a CSV

_ROW = np.dtype(
    [(name, float) for name in ("time_s", "time", "area")]  # `time` runs on where `time_s` steps back
    + [(name, complex) for name in ("centre", "velocity", "barycentre", "herder")]
    + [(name, float) for name in ("start", "numbered", "herded")]  # since when: no gap, one landmark 1, a herder
    + [("jumps", complex, 2)]  # of the centre and the barycentre so far, as animals joined and left
)


class Terms(NamedTuple):
    """What forecasts are made from, for the sound rows among some. Each has one entry a row."""

    rows: Array  # which those are
    time: Array
    start: Array  # of the unbroken stretch that the row is in
    centre: Array
    velocity: Array
    b: Array
    ready: Array  # whether it has enough of a past
    herded: Array  # whether the herder was in view throughout
    motion: Array  # (N, TERMS) complex
    doubts: Array  # (N, DOUBTS): lengths that grow with the error
    shape: Array  # (N, modes, SHAPE_TERMS)


class Past:
    """Takes a run's rows in order, in blocks of any size, and keeps as much of the past as a forecast needs."""

    def __init__(self, seconds: float, modes: int) -> None:
        self._seconds, self._rows, self._b = seconds, np.zeros(0, _ROW), np.zeros((0, modes))
        self._events = np.zeros(len(EVENTS), bool)  # of the unsound rows since the last sound one

    def add(self, numbers: Array, b: Array, events: Array) -> Terms | None:
        """From (N, 10) cells under `COLUMNS`, (N, modes) b values, and (N, 4) whether a row has any of `EVENTS`.

        None if no row is sound.
        """
        sound = np.flatnonzero(~events[:, 0] & np.isfinite(numbers[:, [0, 1, 2, 3, 6, 7]].sum(1) + b.sum(1)))
        counts = np.vstack([0 * self._events, self._events + events.cumsum(0)])
        happened = np.diff(counts[np.r_[0, sound + 1, len(events)]], axis=0) > 0
        self._events, known = happened[-1], len(self._rows)
        if not len(sound):
            return None
        rows, b = np.zeros(known + len(sound), _ROW), np.concatenate([self._b, b[sound]])
        rows[:known] = self._rows
        self._fill(rows, known, numbers[sound], *happened[:-1, 1:].T)
        first = max(rows["time"].searchsorted(rows["time"][-1] - self._seconds) - 1, 0)
        self._rows, self._b = rows[first:], b[first:]
        return self._terms(sound, rows, b)

    def _fill(self, rows: Array, known: int, numbers: Array, gap: Array, regrouped: Array, switched: Array) -> None:
        new, before = rows[known:], np.maximum(np.arange(known, len(rows)) - 1, 0)
        new["time_s"], new["area"] = numbers[:, :2].T
        vectors = as_complex(numbers[:, 2:].reshape(-1, 4, 2))
        new["centre"], new["velocity"], new["barycentre"], new["herder"] = vectors.T
        last = rows[before]
        step = new["time_s"] - last["time_s"]
        time = new["time"] = last["time"][0] + np.where(step > 0, step, 2 * self._seconds).cumsum()
        broken = gap | (step <= 0) | (step > self._seconds + _SLACK_S)
        alone = np.isnan(new["herder"] + last["herder"])
        for name, anew in (("start", broken), ("numbered", broken | switched), ("herded", broken | alone)):
            new[name] = np.maximum.accumulate(np.where(anew, time, last[name][0] if known else -np.inf))
        new["jumps"] = last["jumps"][0]
        if regrouped.any():
            moved = np.column_stack([new[name] - last[name] for name in ("centre", "barycentre")])
            new["jumps"] += (regrouped[:, None] * (moved - (np.nan_to_num(new["velocity"]) * step)[:, None])).cumsum(0)

    def _terms(self, sound: Array, rows: Array, b: Array) -> Terms:
        seconds, times, now, b_now = self._seconds, rows["time"], rows[-len(sound) :], b[-len(sound) :]
        then = np.maximum(now["time"][:, None] - seconds * LAGS, now["start"][:, None])
        paths = rows["centre"] - rows["jumps"][:, 0], rows["barycentre"] - rows["jumps"][:, 1]
        centre, barycentre = (path[-len(now) :, None] - np.interp(then, times, path) for path in paths)
        herder = now["herder"][:, None] - np.interp(then, times, np.where(np.isnan(rows["herder"]), 0, rows["herder"]))
        size, pace = np.sqrt(now["area"])[:, None], abs(barycentre[:, 1:2]) / LAGS[1]
        own = np.hstack([centre, barycentre, (now["barycentre"] - now["centre"])[:, None]])
        away = (now["centre"] - now["herder"])[:, None]
        near = 1 / (1 + (abs(away) / (REACH * size)) ** 2)
        push = away * (size / (abs(away) + 1e-9 * size))
        pushed = np.hstack([push, push * near, herder[:, 1::2] * near])
        herded = now["time"] - now["herded"] >= seconds - _SLACK_S
        # A slow flock keeps on its way less surely than a fast one, so its own terms come again, weighted by slowness.
        motion = np.hstack([own, own * (size / (size + pace)), np.where(herded[:, None], pushed, 0)])
        swerves = [abs(each[:, 1:2] / LAGS[1] - each[:, 3:]) for each in (centre, barycentre)]

        # Values of b from before landmark 1 last jumped are of another numbering.
        place = np.interp(np.maximum(then, now["numbered"][:, None]), times, np.arange(len(times)))
        lower = place.astype(int)
        upper, share = np.minimum(lower + 1, len(b) - 1), (place - lower)[..., None]
        changes = (b_now[:, None] - b[lower] * (1 - share) - b[upper] * share).swapaxes(1, 2)
        shape = np.empty((*b_now.shape, SHAPE_TERMS))
        shape[..., :4], shape[..., 4], shape[..., 5], shape[..., 6] = changes, b_now, 1, pace / (size + pace)
        ready = now["time"] - now["start"] >= seconds - _SLACK_S
        state = now["time"], now["start"], now["centre"], now["velocity"]
        return Terms(sound, *state, b_now, ready, herded, motion, np.hstack([size, pace, *swerves]), shape)


@dataclass(frozen=True, eq=False)
class Forecaster:
    """The weights of a forecast. `motion` and `radius` have a row for a flock alone, and one with a herder."""

    seconds: float
    rows: int  # how many it learnt from
    motion: Array  # (2, TERMS)
    radius: Array  # (2, DOUBTS)
    shape: Array  # (modes, SHAPE_TERMS)

    def predict(self, terms: Terms) -> tuple[Array, Array, Array]:
        """The centre as a complex number, the radius that holds it 9 times in 10, and b."""
        kind = terms.herded.astype(int)
        centre = terms.centre + (terms.motion * self.motion[kind]).sum(1)
        return centre, (terms.doubts * self.radius[kind]).sum(1), terms.b + (terms.shape * self.shape).sum(2)

    def history(self) -> Past:
        return Past(self.seconds, len(self.shape))

    def cells(self, history: Past, numbers: Array, b: Array, events: Array) -> Array:
        """The next rows' cells under `forecast_columns`, from what `Past.add` takes. NaN where there is none."""
        terms, cells = history.add(numbers, b, events), np.full((len(b), 3 + len(self.shape)), np.nan)
        if terms is None:
            return cells
        centre, radius, shape = self.predict(terms)
        cells[terms.rows[terms.ready]] = np.column_stack([centre.real, centre.imag, radius, shape])[terms.ready]
        return cells

    def of_result(self, history: Past, result: Result) -> Forecast | None:
        """The forecast for one result, or None if there is none. Give it every result of a run, in order."""
        flock, robot, flags = result.flock, result.robot, set(result.flags)
        numbers, b = np.full((1, len(COLUMNS)), np.nan), np.full((1, len(self.shape)), np.nan)
        if flock and result.shape:
            own = flock.area, flock.x, flock.y, flock.vx, flock.vy, flock.barycentre_x, flock.barycentre_y
            numbers[0], b[0] = (result.time_s, *own, *((robot.x, robot.y) if robot else (np.nan,) * 2)), result.shape.b
        cells = self.cells(history, numbers, b, np.array([[not flags.isdisjoint(each) for each in EVENTS]]))[0]
        x, y, radius = cells[:3].tolist()
        return None if np.isnan(x) else Forecast(x, y, radius, cells[3:])
