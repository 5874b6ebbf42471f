"""Dates and times of day, as seconds."""

import re
from collections.abc import Callable, Iterable

import pandas as pd

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array

_YEAR_LAST = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d\d)\b"
_NO_DATE = r"^(?=\d{1,2}:\d\d)"
MIDNIGHT_S = 23 * 3600  # a step back by this much, in times without a date, is a new day


class Dates:
    """Reads the times of one set of tables. `everything` gives all their texts, should day and month be in doubt."""

    def __init__(self, everything: Callable[[], Iterable[pd.Series]]) -> None:
        self._everything = everything
        self._day_first: bool | None = None
        self.dated = True  # the calendar day is known

    def seconds(self, texts: pd.Series, where: str) -> Array:
        """Since 1970, with NaN for what is no time. Times without a zone are taken as they stand."""
        times = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
        rest = texts[times.isna() & texts.str.contains(r"\d[:./ -]\w+[:./ -]\d|\d:\d\d", na=False)].str.strip()
        undated = bool(rest.str.contains(_NO_DATE).any())
        if len(rest):
            if rest.str.match(_YEAR_LAST).any():
                if self._day_first is None:
                    self._day_first = self._is_day_first(where)
                rest = rest.str.replace(_YEAR_LAST, self._year_first, regex=True)
            rest = rest.str.replace(_NO_DATE, "1970-01-01 ", regex=True)
            for form in ("ISO8601", "mixed"):  # the second is slow
                found = pd.to_datetime(rest, format=form, utc=True, errors="coerce").dt.as_unit("us")
                times, rest = times.fillna(found), rest[found.isna()]
        seconds = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        if undated:
            self.dated = False
            if (seconds.dropna().diff() < -MIDNIGHT_S).any():
                raise FlocktrackError(f"{where}: the times of day run past midnight. Add a column `date`.")
        return seconds.to_numpy(float)

    def _year_first(self, date: re.Match[str]) -> str:
        day, month = (date[1], date[3]) if self._day_first else (date[3], date[1])
        return f"{'20' * (len(date[4]) == 2)}{date[4]}-{month:0>2}-{day:0>2}"

    def _is_day_first(self, where: str) -> bool:
        dates: set[tuple[str, ...]] = set()
        for texts in self._everything():
            dates.update(map(tuple, texts.str.strip().str.extract(_YEAR_LAST).dropna().drop_duplicates().to_numpy()))
        day_first = any(int(first) > 12 or mark == "." for first, mark, _, _ in dates)
        month_first = any(int(second) > 12 for _, _, second, _ in dates)
        if day_first == month_first:
            if len(dates) > 1:
                first, mark, second, year = min(dates)
                raise FlocktrackError(
                    f"{where}: in dates such as {mark.join((first, second, year))}, the day and month could be either "
                    "way round. Write them as year-month-day."
                )
            self.dated = False  # within one day, it changes no interval
        return day_first
