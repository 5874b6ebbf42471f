"""A video of the footage with the track drawn on it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np

from flocktrack.ground.plane import Ground
from flocktrack.outputs.canvas import SHIFT, Canvas
from flocktrack.outputs.video import VideoWriter
from flocktrack.records.arrays import Array
from flocktrack.records.frame import Frame
from flocktrack.records.results import Row
from flocktrack.records.view import Sway
from flocktrack.storage.files import replacing
from flocktrack.storage.tables import Table

OUTLINE, FIRST, ROBOT, ROBOT2 = (120, 230, 60), (0, 215, 255), (70, 110, 255), (255, 140, 190)
SHOWN_MODES = 4
QUALITY = 26  # H.264's crf; keeping the camera's noise as well would double the time


class Overlay:
    def __init__(self, path: Path, ground: Ground, fps: float, live: bool) -> None:
        self._ground, self._video = ground, VideoWriter(path, fps, crf=QUALITY, durable=live)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._video.close()

    def write(self, frame: Frame, row: Row) -> None:
        self._video.write(draw(frame, row, self._ground), frame.time_s)


def save_still(video: Path, time_s: float, picture: Path) -> None:
    """One frame of an overlay, as a PNG."""
    with av.open(str(video.absolute())) as container:
        frame = next(frame for frame in container.decode(video=0) if (frame.time or 0) >= time_s)
    with replacing(picture) as scratch:
        scratch.write_bytes(cv2.imencode(".png", frame.to_ndarray(format="bgr24"))[1].tobytes())


def stored_rows(path: Path) -> Iterator[Row]:
    table = Table(path, ["frame", "flags"])
    names = [name for name in table.columns if name != "flags"]
    for block in table.blocks():
        yield from block.track_rows(names)


def in_picture(world: Array, row: Row, ground: Ground) -> Array:
    """Where (n, 2) world points are in the picture of this row, however the camera had swayed."""
    known = {name: value for name in Sway._fields if (value := row.get(f"sway_{name}")) is not None}
    return Sway(**known).apply(ground.to_image(world), ground.size)


def draw(frame: Frame, row: Row, ground: Ground) -> av.VideoFrame:
    """The frame with outline, landmarks, heading, herders and the leading b values."""
    canvas, scale = Canvas(frame), max(0.7, min(frame.grey.shape) / 720)
    pen, unit = max(1, round(1.4 * scale)), scale * 2**SHIFT

    def pixels(*points: tuple[float, float]) -> list[list[int]]:
        seen = in_picture(np.array(points), row, ground)
        return np.rint(np.nan_to_num(seen, nan=-1e4).clip(-1e5, 1e5) * 2**SHIFT).astype(int).tolist()

    if row["flock_x"] is not None:
        count = sum(name[0] == "x" for name in row)
        marks = pixels(*((row[f"x{i}"], row[f"y{i}"]) for i in range(1, count + 1)))
        canvas.ring(marks, OUTLINE, pen)
        for mark in marks[1:]:
            canvas.circle(mark, round(2.2 * unit), OUTLINE)
        canvas.circle(marks[0], round(4 * unit), FIRST)
        if row["flock_heading"] is not None:
            x, y = row["flock_x"], row["flock_y"]
            start, end = pixels((x, y), (x + row["flock_vx"], y + row["flock_vy"]))
            canvas.arrow(start, end, FIRST, pen)
    for herder, colour in (("robot", ROBOT), ("robot2", ROBOT2)):
        if row.get(f"{herder}_x") is not None:
            canvas.circle(pixels((row[f"{herder}_x"], row[f"{herder}_y"]))[0], round(13 * unit), colour, pen + 1)

    values = (f"b{i} {row[f'b{i}']:+.3f}" for i in range(1, SHOWN_MODES + 1) if row[f"b{i}"] is not None)
    canvas.caption("   ".join([f"{frame.time_s:6.2f} s", *values, row["flags"]]).rstrip(), scale)
    return canvas.video_frame()
