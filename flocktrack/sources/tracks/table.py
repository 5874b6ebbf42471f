"""Tables of tracks as one source: every animal's fixes, on one clock."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from math import inf
from pathlib import Path
from typing import Self

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.settings.config import Config
from flocktrack.sources.recording import TIME_TOLERANCE_S
from flocktrack.sources.tracks import UNKNOWN_UNIT, axes_of, layouts_of
from flocktrack.sources.tracks.cleaning import measure_pace, on_one_clock, possible, without_repeats
from flocktrack.sources.tracks.layouts import DEGREES
from flocktrack.sources.tracks.reader import Reader, id_name
from flocktrack.sources.tracks.spool import NOBODY, FixSorter
from flocktrack.storage.cells import column_name

MAX_AT_ONCE = 2000  # animals
CONFLICTING = 0.02  # the share of fixes that may contradict another, before the table is ambiguous
_HERDER = re.compile(r"(robot|herder|dog|sheepdog|drone|shepherd)_?\d*")
_NEAREST_FIRST = ("robot", "herder", "dog", "sheepdog", "drone", "shepherd")


class TrackTable:
    """Reads, checks and sorts its files when it is made. Places are as the table has them, or UTM for degrees."""

    live = False
    loss: str | None = None

    def __init__(self, paths: Sequence[Path], config: Config, start: float | None, end: float | None) -> None:
        parts = {path.absolute(): layouts_of(path, config) for path in paths}
        layouts = [*each for each in parts.values()]
        self.parts = {path: [layout.path.absolute() for layout in each] for path, each in parts.items()}
        self.files = [*files for files in self.parts.values()]
        self.name, self.kind, self.start, self.end = str(paths[0].absolute()), layouts[0].kind, start or 0.0, end
        self._stretch = (-inf if start is None else start - TIME_TOLERANCE_S), (end or inf) - TIME_TOLERANCE_S
        self.unit, self.handedness = axes_of(layouts, config)
        if untimed := [layout.path for layout in layouts if layout.time is None and not config.fps]:
            raise FlocktrackError(
                f"{untimed[0]}: has frame numbers but no times. Give the frames a second, as in --set fps=25."
            )
        reader = Reader(layouts, config.fps, self.unit == DEGREES)
        self.unit = "m" if self.unit == DEGREES else self.unit
        self._spool = FixSorter()
        try:
            self._load(reader, timed=all(layout.frame is None for layout in layouts))
            self.herders = self._find_herders(config, reader.roles)
            self._survey(reader)
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> Iterator[Array]:
        """Fixes by time and then id, in pieces that part no moment. Each has its frame, from 0."""
        count = 0
        for fixes in self._windows():
            moments = np.append(0, np.diff(fixes["time"]) > 0).cumsum() + count
            fixes["frame"], count = np.where(np.isnan(fixes["frame"]), moments, fixes["frame"]), moments[-1] + 1
            if len(chosen := fixes[slice(*fixes["time"].searchsorted(self._stretch))]):
                yield chosen

    def sample(self, count: int) -> list[Array]:
        """The fixes of up to `count` moments from all over the table."""
        moments, windows = [], [fixes[fixes["id"] != NOBODY] for fixes in self._windows(count)]
        for fixes in filter(len, windows):
            picks = np.linspace(0, len(fixes) - 1, -(-count // len(windows))).astype(int)
            moments += [fixes[fixes["time"] == time_s] for time_s in np.unique(fixes["time"][picks])]
        for fixes in moments:
            fixes["frame"] = 0  # where the table has none, only counting from the start would tell
        return moments

    def expected(self, times: Array) -> Array:
        """How many animals there should be at each time."""
        return np.asarray(self._firsts.searchsorted(times, "right") - self._lasts.searchsorted(times))

    def close(self) -> None:
        self._spool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _windows(self, most: int | None = None) -> Iterator[Array]:
        for fixes in self._spool.windows(most):
            fixes["time"] -= self._zero
            yield fixes

    def _load(self, reader: Reader, timed: bool) -> None:
        with closing(FixSorter()) as raw:
            count = 0
            for fixes in reader:
                raw.add(fixes)
                count += int((fixes["id"] != NOBODY).sum())
            self.names, self.crs = np.array([*reader.ids], object), reader.crs
            cause, most = max(reader.left_out.items(), key=lambda pair: pair[1], default=("", 0))
            if not count or (most > count and "keypoint" not in cause):
                why = f"most of its positions had to be left out ({most} {cause})" if most else "holds no positions"
                raise FlocktrackError(f"{self.name}: {why}. Check its columns, or name them in `tracks.columns`.")
            pace = measure_pace(raw, len(self.names))
            batches = possible(self._unrepeated(raw, reader, count), pace, reader.left_out)
            self.interval, self.resampled = pace.interval, timed and not pace.in_step
            for fixes in on_one_clock(batches, pace) if self.resampled else batches:
                self._spool.add(fixes)
        self.left_out = {cause: count for cause, count in sorted(reader.left_out.items()) if count}
        if not self._spool.size:
            raise FlocktrackError(f"{self.name}: no animal has two fixes close in time. Check the column of times.")

    def _unrepeated(self, raw: FixSorter, reader: Reader, count: int) -> Iterator[Array]:
        conflicts = 0
        for window in raw.windows():
            fixes, repeats, contrary = without_repeats(window)
            reader.left_out["repeated"] += repeats
            if (conflicts := conflicts + len(contrary)) > max(CONFLICTING * count, 2):
                when = "" if reader.from_1970 else f", as at {contrary['time'][0]:g} s"
                raise FlocktrackError(
                    f"{self.name}: `{self.names[contrary['id'][0]]}` is in several places at one time{when}. If the "
                    "table holds several trials, give each a file of its own. If it holds several animals, name the "
                    "column that tells them apart in `tracks.columns.id`. If its times are rounded, give them in full."
                )
            yield fixes

    def _find_herders(self, config: Config, roles: dict[str, str]) -> list[int]:
        """Their ids in order: those that the settings name, else those that the table calls so."""
        names = self.names.tolist()
        if config.tracks.herders is None:
            words = {k: column_name(roles.get(name, name)) for k, name in enumerate(names)}
            found = {k: match for k, word in words.items() if (match := _HERDER.fullmatch(word))}
            if config.robot.present == "false" or (not roles and 2 * len(found) >= len(names)):
                return []
            return sorted(found, key=lambda k: (_NEAREST_FIRST.index(found[k][1]), words[k]))
        spelt = {column_name(name): k for k, name in enumerate(names)} | {name: k for k, name in enumerate(names)}
        herders = []
        for name in map(id_name, config.tracks.herders):
            if (herder := spelt.get(name, spelt.get(column_name(name)))) is None:
                raise FlocktrackError(
                    f"{self.name}: has no id `{name}`. Correct `tracks.herders`; the ids are "
                    f"{', '.join(names[:30])}{' and more' * (len(names) > 30)}."
                )
            herders.append(herder)
        return list(dict.fromkeys(herders))

    def _survey(self, reader: Reader) -> None:
        """When each animal is there, and how much ground they all cover."""
        firsts, lasts = np.full(len(self.names), inf), np.full(len(self.names), -inf)
        begins, ends, low, high, most = inf, -inf, np.full(2, inf), np.full(2, -inf), 0
        for fixes in self._spool.windows():
            begins, ends = min(begins, float(fixes["time"][0])), float(fixes["time"][-1])
            if len(fixes := fixes[fixes["id"] != NOBODY]):
                np.minimum.at(firsts, fixes["id"], fixes["time"])
                np.maximum.at(lasts, fixes["id"], fixes["time"])
                places = np.array([fixes["place"].real, fixes["place"].imag])
                low, high = np.minimum(low, places.min(1)), np.maximum(high, places.max(1))
                times = fixes["time"][~np.isin(fixes["id"], self.herders)]
                most = max(most, int(np.unique(times, return_counts=True)[1].max(initial=0)))
        if most > MAX_AT_ONCE:
            raise FlocktrackError(f"{self.name}: {most} animals at once is past the limit of {MAX_AT_ONCE}.")
        if not most:
            raise FlocktrackError(f"{self.name}: holds no animal's position, only herders'. Check `tracks.herders`.")
        if self.unit == UNKNOWN_UNIT and (high - low).max() < 0.05 and (abs(high) <= 180).all() and abs(low).max() > 1:
            raise FlocktrackError(
                f"{self.name}: x and y look like longitude and latitude. If they are, set `tracks.unit` to degrees; "
                "if not, to their unit."
            )
        self._zero, self.began = begins if reader.from_1970 else 0.0, None
        if reader.from_1970 and reader.dates.dated:
            with suppress(ValueError, OverflowError, OSError):
                self.began = datetime.fromtimestamp(begins, UTC).isoformat()
        firsts[self.herders] = inf
        self.animals = int((seen := np.isfinite(firsts)).sum())
        # If all the ids were ever seen together they are a fixed herd. Otherwise they come and go, as a tracker's do.
        spread = inf if most == self.animals else 0
        self._firsts, self._lasts = (
            np.sort(firsts[seen]) - self._zero - spread,
            np.sort(lasts[seen]) - self._zero + spread,
        )
        self.duration_s = min(ends - self._zero, self._stretch[1]) - max(begins - self._zero, self._stretch[0])
