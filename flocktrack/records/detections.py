"""The bodies of one frame, in pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Protocol

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.records.frame import Frame
from flocktrack.records.polygons import Polygons
from flocktrack.records.view import Sway


class Status(StrEnum):
    """How well a frame shows the arena."""

    SEEN = "seen"
    REPEATED = "repeated"  # the same picture as the last
    OBSCURED = "obscured"  # dark, or covered in part
    CAMERA_MOVED = "camera_moved"
    LEARNING = "learning"


class Interior(NamedTuple):
    """Points spread evenly over one body, as complex numbers; the (n, 3) colour at each; and their area."""

    points: Array
    colours: Array
    area: float


@dataclass(frozen=True, slots=True, init=False)
class Detections:
    """What a detector found in one frame.

    `outlines` are polygons in pixels, each an (n, 2) array of x and y. Animals that touch may share one. The rest is
    optional, with one entry an outline:

    - `herders`: the numbers of the outlines that are herders, in order, if the detector can tell.
    - `colours`: (n, 3) mean colours, in units in which 30 is a plain difference. They help to tell a herder.
    - `at_edge`: whether the edge of the view cuts the body.
    - `weights`: what each area is multiplied by to compare it with the others, to allow for holes or for distance.
    - `interior`: gives an outline's `Interior`, by which a herder is cut out of the animals that it touches.
    - `survey`: detections from other frames, given whenever the detector has learnt the scene anew.
    """

    outlines: Polygons
    status: Status
    herders: tuple[int, ...] | None
    colours: Array
    at_edge: Array
    weights: Array
    sway: Sway
    interior: Callable[[int], Interior] | None = field(repr=False)
    survey: Survey | None = field(repr=False)

    def __init__(
        self,
        outlines: Polygons | Sequence[Array] = (),
        status: Status = Status.SEEN,
        *,
        herders: Sequence[int] | None = None,
        colours: Array | None = None,
        at_edge: Array | None = None,
        weights: Array | None = None,
        sway: Sway = Sway(),  # noqa: B008
        interior: Callable[[int], Interior] | None = None,
        survey: Survey | None = None,
    ) -> None:
        outlines = outlines if isinstance(outlines, Polygons) else Polygons.checked(outlines)
        count = len(outlines)
        fields = {
            "outlines": outlines,
            "status": Status(status),
            "herders": checked_herders(herders, count),
            "colours": per_body("colours", colours, np.zeros((count, 3), np.float32)),
            "at_edge": per_body("at_edge", at_edge, np.zeros(count, bool)),
            "weights": per_body("weights", weights, np.ones(count, np.float32)),
            "sway": sway,
            "interior": interior,
            "survey": survey,
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)


class Survey(NamedTuple):
    """Detections from frames other than the present one, from which sizes and roles can be learnt at once."""

    samples: Sequence[Detections]
    whole: bool  # they come from all over a recording, and not only from its past
    same_size: bool = False  # the animals are those seen before, so their size need not be measured again
    about: float | None = None  # roughly the ground that one animal hides, if the detector knows


class Detector(Protocol):
    """Anything that finds bodies. It is given the frames of one view, in order of time."""

    def detect(self, frame: Frame) -> Detections: ...


def per_body(name: str, values: Array | None, default: Array) -> Array:
    """`values` as an array like `default`, which stands in for None."""
    if values is None:
        return default
    values = np.asarray(values, default.dtype)
    if values.shape != default.shape and values.size + default.size:
        raise FlocktrackError(f"`{name}` has the shape {values.shape}. Give one entry a body: {default.shape}.")
    return values.reshape(default.shape)


def checked_herders(herders: Sequence[int] | None, count: int) -> tuple[int, ...] | None:
    if herders is not None and not (len(set(herders)) == len(herders) and set(herders) <= set(range(count))):
        raise FlocktrackError(f"`herders` is {list(herders)}. Give different numbers of bodies, below {count}.")
    return None if herders is None else tuple(map(int, herders))
