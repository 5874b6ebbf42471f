"""The file of bodies: one row for each animal and herder in each frame. It is itself a table of tracks."""

from math import nan
from pathlib import Path

import numpy as np

from flocktrack.outputs.table import LineWriter
from flocktrack.records.flags import UNSOUND
from flocktrack.records.results import Result
from flocktrack.storage.cells import format_numbers, text_cell

COLUMNS = "frame,time_s,id,role,group,x,y,vx,vy,length,width,angle,flags,unit,handedness"


class BodiesWriter(LineWriter):
    """A listener that writes each result's animals and herders to `path`. `herders` are their ids, if they have any."""

    def __init__(self, path: Path, unit: str, handedness: str, herders: tuple[str, ...] = ()) -> None:
        super().__init__(path, COLUMNS)
        self._axes, self._herders = f"{text_cell(unit)},{handedness}", dict(enumerate(herders))

    def __call__(self, frame: object, result: Result) -> None:
        labels, numbers = [], []
        if each := result.individuals:
            labels = [f"{text_cell(str(name))},animal" for name in each.ids.tolist()]
            numbers = np.column_stack([each.groups, each.places, each.velocities, each.ellipses]).tolist()
        for order, herder in enumerate(result.herders):
            if herder:
                suffix = str(order + 1) if order else ""
                labels.append(f"{text_cell(self._herders.get(order, f'robot{suffix}'))},herder{suffix}")
                numbers.append([nan, herder.x, herder.y, herder.vx, herder.vy, nan, nan, nan])
        if labels:
            head = f"{result.index},{round(result.time_s, 6)}"
            tail = f"{' '.join(flag for flag in result.flags if flag in UNSOUND)},{self._axes}"
            rows = zip(labels, format_numbers(np.array(numbers)).split("\n"), strict=True)
            self._append("".join(f"{head},{label},{cells},{tail}\n" for label, cells in rows))
