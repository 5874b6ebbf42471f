"""What commands say when they end."""

import sys
from collections.abc import Iterable

lazy from flocktrack.run import Run
lazy from flocktrack.shape.training import causes
lazy from flocktrack.storage.runfile import RunFile

EXIT_INCOMPLETE = 3  # finished, but part of the input was cut, damaged or failed
_UNITS = {
    "px": "pixels (px; x right, y down), as there is no calibration",
    "units": "the table's own units; name them with `tracks.unit`",
}


def summarise(run: Run, done: RunFile, seconds: float) -> None:
    counts = done.counts
    dropped = f", {counts.dropped} dropped" if counts.dropped else ""
    print(f"Tracked {counts.frames} frames in {seconds:.1f} s ({counts.frames / seconds:.0f} frames/s){dropped}.")
    if tracks := done.tracks:
        herders = f", and took {' and '.join(tracks.herders)} for herders" if tracks.herders else ""
        print(f"Read {tracks.animals} animals ({tracks.layout}){herders}.")
        if tracks.resampled_s:
            print(f"They were not in step, so were brought to one clock, every {tracks.resampled_s:g} s.")
    elif len(done.footage) > 1:
        print(f"The {len(done.footage)} files were taken for chapters of one recording, with no time between them.")
    robot = f"a robot in {_share(counts.with_robot, counts.frames)}" if counts.with_robot else "no robot"
    print(f"Found a flock in {_share(counts.with_flock, counts.frames)} of frames, and {robot}.")
    units = _UNITS.get(done.unit, done.unit) + (f" ({done.tracks.crs})" if done.tracks and done.tracks.crs else "")
    gap = f" The flock's gap is {done.settings.flock.gap:g} {done.unit}." if done.settings.flock.gap else ""
    print(f"Lengths are in {units}.{gap}")
    if flagged := [f"{count} {flag}" for flag, count in counts.flags.items()]:
        print(f"Flagged: {', '.join(flagged)}.")
    if done.model:
        print(f"b values compare across runs only under one model; this is model {done.model.id}.")
    print("Wrote " + ", ".join(str(path) for path in run.outputs if path and path.exists()))
    for warning in filter(None, (done.loss, *done.warnings)):
        print(f"warning: {warning}")


def _share(part: int, whole: int) -> str:
    """Never rounded up to all, or down to none."""
    return f"{part / whole if part in (0, whole) else min(max(part / whole, 0.001), 0.999):.1%}"


def print_left_out(left_out: dict[str, int]) -> None:
    if left_out:
        print(f"Left out: {causes(left_out)}.")


def finish(losses: tuple[str, ...], warnings: Iterable[str] = ()) -> None:
    for sentence in (*warnings, *losses):
        print(f"warning: {sentence}", file=sys.stderr)
    if losses:
        sys.exit(EXIT_INCOMPLETE)
