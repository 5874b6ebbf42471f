"""What a run on a table of tracks has left out or assumed."""

from collections.abc import Iterator

from flocktrack.flock.tables import TableTracker
from flocktrack.outputs.advice import OFTEN
from flocktrack.records.flags import Flag
from flocktrack.storage.runfile import Counts


def warnings(tracker: TableTracker, counts: Counts, split: int) -> Iterator[str]:
    """The warnings for a run from a table of tracks. `split` is the number of rows with more than one group."""
    table, config, unit = tracker.table, tracker.config, tracker.unit
    if table.left_out:
        yield f"Positions were left out: {', '.join(f'{count} {cause}' for cause, count in table.left_out.items())}."
    if lacking := counts.flags.get(Flag.OBSCURED):
        yield (
            f"Some animals are missing from {lacking} of {counts.frames} rows. Those are flagged obscured, and no "
            "model learns from them; the column `animals` says how many were there."
        )
    if table.animals == 1:
        yield (
            "The table holds a single animal. Give all the animals' files, or their folder; or, if each pair of "
            "columns is an animal, remove the column of ids."
        )
    if tracker.assumed_length:
        yield (
            f"The table gives no sizes, so each animal is a disc {tracker.assumed_length:g} {unit} across, judged from "
            "their spacing. Areas and outlines depend on it: set `body_length`."
        )
    if config.arena and not counts.with_flock:
        yield f"No animal was inside `arena`. Give it in the positions' own coordinates ({table.crs or unit})."
    if (config.robot.start or config.robot.present == "true") and not table.herders:
        yield "The `robot` settings are for footage. Name a table's herders with `tracks.herders`."
    if split > OFTEN * counts.with_flock:
        yield (
            f"The flock was split in {split / counts.with_flock:.0%} of rows, and the measures are only those of its "
            f"largest group. If these animals belong together, raise `flock.gap` from {tracker.gap:g} {unit}."
        )
