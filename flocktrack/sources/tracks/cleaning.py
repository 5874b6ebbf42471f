"""Leaving out impossible fixes, and bringing collars to one clock."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.sources.tracks.spool import FIX, NOBODY, FixSorter

SAMPLED_WINDOWS = 6
TOO_FAST = 50  # times the speed that the animals exceed in a quarter of their steps
ASTRAY = 5  # times as far from the middle of its neighbours in time as they are
BRIDGED = 2.5  # of an animal's usual interval: one fix may be missing, but no more
LONELY = 1000  # intervals from the animal's other fixes, at which a time outside the study is a fault of the clock
OUT_OF_STEP = 0.2  # the share of moments that follow another animal's within half an interval
REACH = 2  # a fix is judged by this many on either side


class Pace(NamedTuple):
    """How a table's animals are sampled, and how they move."""

    interval: float  # the usual time between an animal's fixes
    intervals: Array  # by id
    in_step: bool
    top_speed: float
    span: tuple[float, float]  # times far outside this are suspect


def measure_pace(spool: FixSorter, ids: int) -> Pace:
    fixes = np.concatenate([*spool.windows(SAMPLED_WINDOWS)])
    fixes = _by_animal(fixes[fixes["id"] != NOBODY])
    seconds = np.diff(fixes["time"])
    steps = (np.diff(fixes["id"]) == 0) & (seconds > 0)
    if not steps.any():
        return Pace(1.0, np.ones(ids), True, np.inf, (-np.inf, np.inf))
    speeds = abs(np.diff(fixes["place"]))[steps] / seconds[steps]
    owners, starts = np.unique(fixes["id"][1:][steps], return_index=True)
    each = np.split(seconds[steps], starts[1:])
    own = np.array([np.quantile(times, 0.5, method="lower") for times in each])
    interval = float(f"{np.quantile(own, 0.5, method='lower'):.6g}")
    intervals = np.full(ids, interval)
    intervals[owners] = np.where([len(times) >= 5 for times in each], np.maximum(own, interval), interval)
    moments, own_steps = (
        np.mean(gaps < 0.55 * interval) for gaps in (np.diff(np.unique(fixes["time"])), seconds[steps])
    )
    in_step = bool(moments - own_steps < OUT_OF_STEP and intervals.max() < 1.5 * interval)
    if not in_step:  # collars are set to a round interval, and keep it only roughly
        rounded = (round(interval / unit) * unit for unit in (3600, 60, 1, 0.1, 0.01))
        interval = next((round(each, 2) for each in rounded if abs(each / interval - 1) < 0.04), interval)
    top_speed = TOO_FAST * np.quantile(speeds[speeds > 0], 0.75) if speeds.any() else np.inf
    early, late = np.quantile(fixes["time"], [0.25, 0.75])
    span = early - 10 * (late - early), late + 10 * (late - early)
    return Pace(float(interval), intervals, in_step, float(top_speed), span)


def without_repeats(fixes: Array) -> tuple[Array, int, Array]:
    """Of a window: one fix for each animal and time, how many more there were, and those that said otherwise."""
    again = np.append(False, (np.diff(fixes["time"]) == 0) & (np.diff(fixes["id"]) == 0))
    real = again & (fixes["id"] != NOBODY)
    return fixes[~again], int(real.sum()), fixes[real & (fixes["place"] != np.roll(fixes["place"], 1))]


def possible(windows: Iterator[Array], pace: Pace, left_out: Counter[str]) -> Iterator[Array]:
    """The fixes without those that are impossible. Each animal's stay in order of time."""
    held, judged = np.zeros(0, FIX), np.zeros(0, bool)  # each animal's latest, which need or are the next's neighbours
    while True:
        window = next(windows, None)
        new = held[:0] if window is None else window[window["id"] != NOBODY]
        fixes, judged = np.concatenate([held, new]), np.append(judged, np.zeros(len(new), bool))
        order = fixes["id"].argsort(kind="stable")
        fixes, judged = fixes[order], judged[order]
        to_come = fixes["id"].searchsorted(fixes["id"], "right") - np.arange(len(fixes)) - 1
        due = ~judged & ((to_come >= REACH) | (window is None))
        jumps, mistimed = _faults(fixes, pace)
        left_out["with an impossible jump"] += int((due & jumps & ~mistimed).sum())
        left_out["with an impossible time"] += int((due & mistimed).sum())
        emptied = fixes[due & jumps & ~mistimed]
        emptied["id"] = NOBODY
        empty = emptied if window is None else np.concatenate([emptied, window[window["id"] == NOBODY]])
        yield np.concatenate(
            [fixes[due & ~jumps & ~mistimed], empty[(empty["time"] >= pace.span[0]) & (empty["time"] <= pace.span[1])]]
        )
        if window is None:
            return
        held, judged = fixes[to_come < 2 * REACH], (judged | due)[to_come < 2 * REACH]


def _faults(fixes: Array, pace: Pace) -> tuple[Array, Array]:
    """Which fixes, sorted by animal, leap away and come back (a Hampel filter); and which have a wild time."""
    times, places, own = fixes["time"], fixes["place"], np.arange(len(fixes))
    near = own + np.array([*range(-REACH, 0), *range(1, REACH + 1)])[:, None]
    near = np.where((near >= 0) & (near < len(own)), near, own)
    near = np.where(fixes["id"][near] == fixes["id"], near, own)
    seconds = np.where(near == own, np.inf, abs(times[near] - times))
    jumps = 2 * (abs(places[near] - places) > pace.top_speed * seconds).sum(0) > (near != own).sum(0)
    # An animal that bolts is fast too, but stays on the line of its other fixes.
    around = np.where(near == own, np.nan * (1 + 1j), places[near])[:, jumps]
    around = np.vstack([around, places[jumps]])
    middle = np.nanmedian(around.real, 0) + 1j * np.nanmedian(around.imag, 0)
    astray, scatter = abs(places[jumps] - middle), np.nanmedian(abs(around - middle), 0)
    jumps[jumps] = astray > np.maximum(pace.top_speed * seconds.min(0)[jumps], ASTRAY * scatter)
    return jumps, ((times < pace.span[0]) | (times > pace.span[1])) & (seconds.min(0) > LONELY * pace.interval)


def on_one_clock(batches: Iterator[Array], pace: Pace) -> Iterator[Array]:
    """Each animal at the whole multiples of the usual interval, on the straight line between its fixes."""
    held = np.zeros(0, FIX)
    for batch in batches:
        new = batch[batch["id"] != NOBODY]
        ticks = new["time"] / pace.interval
        punctual = new[abs(ticks - np.rint(ticks)) <= 1e-4]
        punctual["time"] = np.rint(punctual["time"] / pace.interval) * pace.interval
        fixes = _by_animal(np.concatenate([held, new]))
        before, after = fixes[:-1], fixes[1:]
        seconds, same = after["time"] - before["time"], after["id"] == before["id"]
        first = np.floor(before["time"] / pace.interval + 1e-4) + 1
        counts = np.ceil(after["time"] / pace.interval - 1e-4) - first
        counts = np.where(same & (seconds <= BRIDGED * pace.intervals[before["id"]]), counts, 0).astype(int).clip(0)
        step = np.arange(len(counts)).repeat(counts)
        between = before[step]
        between["time"] = (first[step] + np.arange(len(step)) - (counts.cumsum() - counts)[step]) * pace.interval
        share = (between["time"] - before["time"][step]) / seconds[step]
        between["place"] += share * (after["place"][step] - between["place"])
        held = fixes[np.append(~same, True)[: len(fixes)]]
        both = np.concatenate([punctual, between])
        both["frame"] = np.nan
        yield both


def _by_animal(fixes: Array) -> Array:
    return fixes[fixes["id"].argsort(kind="stable")]
