"""A video of the footage with the track drawn on it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np

from flocktrack.ground.plane import Ground
from flocktrack.outputs.video import VideoWriter
from flocktrack.records.arrays import Array
from flocktrack.records.frame import Frame
from flocktrack.records.results import Row
from flocktrack.records.view import Sway
from flocktrack.storage.files import replacing
from flocktrack.storage.tables import Table

OUTLINE, FIRST, ROBOT, TEXT = (120, 230, 60), (0, 215, 255), (70, 110, 255), (255, 255, 255)
ROBOT2 = (255, 140, 190)
SHOWN_MODES = 4
QUALITY = 26  # H.264's crf; keeping the camera's noise as well would double the time
_SHIFT = 4  # OpenCV draws between pixels when given sixteenths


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


def draw(frame: Frame, row: Row, ground: Ground) -> Array:
    """The frame in BGR, with outline, landmarks, heading, herders and the leading b values."""
    picture = frame.bgr()
    scale = max(0.7, min(frame.grey.shape) / 720)
    pen = max(1, round(1.4 * scale))

    def pixels(*points: tuple[float, float]) -> list[list[int]]:
        seen = in_picture(np.array(points), row, ground)
        return np.rint(np.nan_to_num(seen, nan=-1e4).clip(-1e5, 1e5) * 2**_SHIFT).astype(int).tolist()

    def dot(point: list[int], radius: float, colour: tuple[int, int, int], thickness: int = cv2.FILLED) -> None:
        cv2.circle(picture, point, round(radius * scale * 2**_SHIFT), colour, thickness, cv2.LINE_AA, _SHIFT)

    if row["flock_x"] is not None:
        count = sum(name[0] == "x" for name in row)
        marks = pixels(*((row[f"x{i}"], row[f"y{i}"]) for i in range(1, count + 1)))
        cv2.polylines(picture, [np.array(marks, np.int32)], True, OUTLINE, pen, cv2.LINE_AA, _SHIFT)
        for mark in marks[1:]:
            dot(mark, 2.2, OUTLINE)
        dot(marks[0], 4, FIRST)
        if row["flock_heading"] is not None:
            x, y = row["flock_x"], row["flock_y"]
            start, end = pixels((x, y), (x + row["flock_vx"], y + row["flock_vy"]))
            cv2.arrowedLine(picture, start, end, FIRST, pen, cv2.LINE_AA, _SHIFT, 0.25)
    for herder, colour in (("robot", ROBOT), ("robot2", ROBOT2)):
        if row.get(f"{herder}_x") is not None:
            dot(pixels((row[f"{herder}_x"], row[f"{herder}_y"]))[0], 13, colour, pen + 1)

    values = (f"b{i} {row[f'b{i}']:+.3f}" for i in range(1, SHOWN_MODES + 1) if row[f"b{i}"] is not None)
    caption = "   ".join([f"{frame.time_s:6.2f} s", *values, row["flags"]]).rstrip()
    font, corner = (cv2.FONT_HERSHEY_SIMPLEX, 0.55 * scale), (round(8 * scale), round(20 * scale))
    picture[: round(28 * scale), : cv2.getTextSize(caption, *font, 1)[0][0] + 2 * corner[0]] //= 3
    cv2.putText(picture, caption, corner, *font, TEXT, 1, cv2.LINE_AA)
    return picture
