"""From a table of tracks to results: its fixes become bodies on the ground, which a `FlockTracker` measures."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.flock.measures import neighbour_distances
from flocktrack.flock.tracker import FlockTracker, ModelLike
from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import Array, as_complex, as_pairs
from flocktrack.records.bodies import Bodies, Ellipses
from flocktrack.records.flags import Flag
from flocktrack.records.results import Result
from flocktrack.settings.calibration import load_calibration
from flocktrack.settings.config import ConfigLike
from flocktrack.sources.tracks.layouts import PIXELS
from flocktrack.sources.tracks.spool import CARRIED, NOBODY
from flocktrack.storage.runfile import Tracks
lazy from flocktrack.sources.tracks.table import TrackTable

SAMPLES = 24
SPACING = 1.5  # body lengths between nearest neighbours, assumed where nothing gives the animals' size
# Animals that stand side by side can be twice as long as they are apart, and a gap is at least three lengths.
UNSIZED_GAP = 6  # times the usual distance between nearest neighbours


class Moment(NamedTuple):
    """What a table has in place of a frame."""

    number: int
    time_s: float
    bodies: Bodies
    flags: list[Flag]


class TableTracker(FlockTracker):
    """Has learnt sizes and the gap from all over the `table` once it is made."""

    def __init__(self, table: TrackTable, config: ConfigLike = None, model: ModelLike = None) -> None:
        super().__init__(config, model, unit=table.unit, handedness=table.handedness)
        self.table, config = table, self.config
        self.calibration = load_calibration(config.calibration) if config.calibration else None
        self._ground: Ground | None = None
        if self.calibration and table.unit == PIXELS:
            size = self.calibration.image_size
            self._ground = Ground(self.calibration, size, config.body_height, config.calibration or "")
            self.unit, self.handedness = self._ground.unit, self._ground.handedness
        if self.model:
            self.model.check(config.outline.landmarks, self.convention, "this run")
        samples = [fixes[fixes["id"] != NOBODY] for fixes in map(self._on_ground, table.sample(SAMPLES))]
        if not (samples := [*filter(len, samples)]):
            raise FlocktrackError(f"{table.name}: its positions lie outside the calibrated view. Check `calibration`.")
        self._centre = complex(samples[0]["place"][0])
        self._low, self._high = np.full(2, np.inf), np.full(2, -np.inf)
        self.assumed_length: float | None = None
        self._radius = self._point_radius([fixes[~np.isin(fixes["id"], table.herders)] for fixes in samples])
        if self.assumed_length and not self.gap:
            self.gap = float(f"{UNSIZED_GAP * SPACING * self.assumed_length:.2g}")
        self.learn([moment.bodies for fixes in samples for moment in self._moments(fixes)])

    def results(self) -> Iterator[tuple[Moment, Result]]:
        for fixes in self.table:
            for moment in self._moments(self._on_ground(fixes)):
                yield moment, self.update(moment.time_s, moment.bodies, moment.flags, moment.number)

    def measured(self) -> dict[str, float]:
        """The size of an animal, for the run file."""
        size = self.body_size._asdict() if self.body_size else {}
        return {f"body_{name}": float(f"{value:.4g}") for name, value in size.items()}

    def describe(self) -> Tracks:
        table = self.table
        return Tracks(
            layout=table.kind,
            animals=table.animals,
            herders=tuple(table.names[table.herders]),
            crs=table.crs,
            began=table.began,
            resampled_s=table.interval if table.resampled else None,
            left_out=table.left_out,
            bounds=(tuple(self._low.tolist()), tuple(self._high.tolist())),
        )

    def _on_ground(self, fixes: Array) -> Array:
        if self._ground is None:
            return fixes
        ground, fixes = self._ground, fixes.copy()

        def laid(pixels: Array) -> Array:
            known, world = np.isfinite(pixels), np.full(len(pixels), np.nan, complex)
            if known.any():
                known[known] = ground.below_horizon(as_pairs(pixels[known]))
            if known.any():
                world[known] = as_complex(ground.to_world(as_pairs(pixels[known])))
            return world

        for axis in ("along", "across"):
            fixes[axis] = (laid(fixes["place"] + fixes[axis]) - laid(fixes["place"] - fixes[axis])) / 2
        fixes["place"] = laid(fixes["place"].copy())
        fixes["id"][np.isnan(fixes["place"])] = NOBODY
        return fixes

    def _point_radius(self, samples: list[Array]) -> float:
        """Of the disc that stands for a body whose size the table does not give."""
        fixes = np.concatenate(samples)
        areas = abs((fixes["along"].conj() * fixes["across"]).imag)
        if (areas > 0).any():
            return float(np.sqrt(np.median(areas[areas > 0])))
        if self.config.body_length:
            return self.config.body_length / 2
        places = [(each["place"] - each["place"][0]).astype(np.complex64) for each in samples if len(each) > 1]
        apart = np.concatenate([[], *map(neighbour_distances, places)])
        if not (apart > 0).any():
            raise FlocktrackError(
                f"{self.table.name}: shows no two animals together, so nothing gives their size. Give all the "
                "animals' files, or their folder; or set `body_length`."
            )
        self.assumed_length = float(f"{np.median(apart[apart > 0]) / SPACING:.2g}")
        return self.assumed_length / 2

    def _moments(self, fixes: Array) -> Iterator[Moment]:
        table = self.table
        heads = fixes[np.append(True, np.diff(fixes["time"]) > 0)]
        fixes = fixes[fixes["id"] != NOBODY]
        if len(fixes):
            corners = as_pairs(fixes["place"].copy())
            self._low, self._high = np.minimum(self._low, corners.min(0)), np.maximum(self._high, corners.max(0))
        sized = abs((fixes["along"].conj() * fixes["across"]).imag) > 0
        along = np.where(sized, fixes["along"], self._radius)
        across = np.where(sized, fixes["across"], 1j * self._radius)
        ellipses, names = Ellipses(fixes["place"] - self._centre, along, across), table.names[fixes["id"]]
        starts = np.append(fixes["time"].searchsorted(heads["time"]), len(fixes))
        herders = np.full((len(heads), len(table.herders)), -1)
        for order, herder in enumerate(table.herders):
            rows = np.flatnonzero(fixes["id"] == herder)
            moments = starts.searchsorted(rows, "right") - 1
            herders[moments, order] = rows - starts[moments]
        short = np.diff(starts) - (herders >= 0).sum(1) < table.expected(heads["time"])
        each = (values.tolist() for values in (heads["frame"], heads["time"], heads["flags"], short, herders))
        for (start, end), frame, time_s, bits, lacking, own in zip(pairwise(starts.tolist()), *each, strict=True):
            flags = [flag for bit, flag in enumerate(CARRIED) if bits >> bit & 1] + [Flag.OBSCURED] * lacking
            told = tuple(None if body < 0 else body for body in own)
            bodies = Bodies.of_singles(ellipses.between(start, end), self._centre, told, names[start:end])
            yield Moment(int(frame), time_s, bodies, flags)
