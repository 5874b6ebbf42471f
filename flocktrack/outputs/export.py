"""Tracks in other programs' formats."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import TextIO

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.records.flags import UNSOUND
from flocktrack.shape.landmarks import ShapeFile, Shapes, input_files
from flocktrack.shape.training import TrainingSet
from flocktrack.storage.cells import format_numbers
from flocktrack.storage.exclusions import EXCLUDED
from flocktrack.storage.files import StrPath, check_outputs, replacing

MAX_PADDING = 20_000_000  # rows
# Readers in R look for these words anywhere in a line and in any case, so a name must not hold them whole.
_TPS_WORD = re.compile("(?=scale|variables|chain|radii|curves|points|outlines|image|comment)(.)", re.IGNORECASE)


@dataclass(frozen=True)
class Export:
    rows: int
    left_out: dict[str, int]  # by cause
    losses: tuple[str, ...]
    fps: float | None = None
    padded: int = 0  # of the rows, those that are empty because no frame fell at their time


def export(path: StrPath, format: str, out: StrPath, *, fps: float | None = None, overwrite: bool = False) -> Export:
    """Write a track as "tps" (its sound outlines) or as "dlc" (keypoints at `fps`, by default the track's own rate)."""
    if format not in ("dlc", "tps"):
        raise FlocktrackError(f"`format` must be dlc or tps, not {format!r}.")
    if fps is not None and (format != "dlc" or not 0 < fps <= 1e6):
        raise FlocktrackError("`fps` is for the dlc format only, and must be above 0 and at most a million.")
    check_outputs([out], input_files([path]), overwrite)
    data = TrainingSet(path)
    with replacing(out) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        return _write_tps(data, file) if format == "tps" else _write_dlc(data.files[0], file, fps)


def _write_tps(data: TrainingSet, out: TextIO) -> Export:
    source, count = data.files[0], 0
    scale = "SCALE=1\n" if source.run and source.run.unit != "px" else ""
    record = f"LM={data.landmarks}\n" + "%s %s\n" * data.landmarks + f"ID=%s\n{scale}"
    prefix = f"{source.path.stem} frame " if source.is_track else ""
    for shapes, keep in data.read(source):
        lines = format_numbers(shapes.points.reshape(len(shapes), -1)).split("\n")
        for line, name in compress(zip(lines, shapes.names, strict=True), keep):
            out.write(record % (*line.split(","), _tps_name(prefix + name)))
        count += int(keep.sum())
    if not count:
        raise data.explain(FlocktrackError("there is no sound outline to export. Check the track."))
    return Export(count, dict(data.left_out), data.losses)


def _tps_name(name: str) -> str:
    return _TPS_WORD.sub(r"\1-", "_".join(name.replace("=", " ").split()))


def _write_dlc(source: ShapeFile, out: TextIO, fps: float | None) -> Export:
    """One individual, one row for each tick of a steady clock: `movement` ignores the frame column."""
    times, excluded = _times(source)
    fps = fps or _rate(times)
    ticks = np.rint(times * fps)
    if ticks[-1] - len(times) > MAX_PADDING:
        raise FlocktrackError(
            f"{source.path}: at {fps:g} frames a second, the gaps in `time_s` pass the limit of {MAX_PADDING} empty "
            "rows. Choose a lower --fps."
        )
    order = np.lexsort((abs(times * fps - ticks), ticks))
    chosen = np.zeros(len(times), bool)
    chosen[order[np.diff(ticks[order], prepend=-1) > 0]] = True  # of the frames at one tick, the nearest

    names = [*(f"landmark_{i}" for i in range(1, source.landmarks + 1)), "centre", "robot"]
    out.write("scorer" + ",flocktrack" * 3 * len(names) + "\n")
    out.write("bodyparts" + "".join(f",{name}" * 3 for name in names) + "\n")
    out.write("coords" + ",x,y,likelihood" * len(names) + "\n")
    written = 0
    for tick, line, keep in zip(ticks.astype(int), _keypoint_lines(source), chosen, strict=False):
        if keep:
            out.writelines(f"{empty}{',,,' * len(names)}\n" for empty in range(written, tick))
            out.write(f"{tick},{line}\n")
            written = int(tick) + 1
    counts = {EXCLUDED: int((excluded & chosen).sum()), "between_ticks": int((~chosen).sum())}
    left_out = {cause: count for cause, count in counts.items() if count}
    return Export(written, left_out, (source.loss,) if source.loss else (), fps, written - int(chosen.sum()))


def _times(source: ShapeFile) -> tuple[Array, Array]:
    """Each row's time, and whether it is excluded."""
    if not (source.table and source.is_track):
        raise FlocktrackError(f"{source.path}: has no `frame` and `time_s` columns. The dlc format needs a track CSV.")
    parts = (np.c_[shapes.numbers(["time_s"]), shapes.flagged(EXCLUDED)] for shapes in source)
    times, excluded = np.concatenate([np.zeros((0, 2)), *parts]).T
    if len(times) < 2 or not (times[0] >= 0 and (np.diff(times) >= 0).all() and times[-1] > times[0]):
        raise FlocktrackError(
            f"{source.path}: `time_s` must be filled in and rise over two or more rows. Export one run, in time order."
        )
    return times, excluded > 0


def _rate(times: Array) -> float:
    """The usual frame rate, measured over the whole run because single rounded intervals would let it drift."""
    intervals = np.diff(times)
    intervals = intervals[intervals > 0]
    usual = np.quantile(intervals, 0.5, method="lower")
    return float(f"{1 / intervals[intervals < 1.5 * usual].mean():.7g}")


def _keypoint_lines(source: ShapeFile) -> Iterator[str]:
    for shapes in source:
        yield from format_numbers(_keypoints(shapes).reshape(len(shapes.points), -1)).split("\n")


def _keypoints(shapes: Shapes) -> Array:
    """(N, keypoints, 3): x, y, and a likelihood that is 0 in unsound frames and 1 in the rest. Excluded are NaN."""
    others = shapes.numbers(["flock_x", "flock_y", "robot_x", "robot_y"]).reshape(-1, 2, 2)
    points = np.concatenate([shapes.points, others], 1)
    points[shapes.flagged(EXCLUDED)] = np.nan
    sound = ~shapes.flagged(*UNSOUND)
    return np.dstack([points, np.where(np.isnan(points).any(2), np.nan, sound[:, None])])
