"""The ArUco tag on the robot: its pattern, and finding it in a frame."""

import cmath
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import Array, as_complex, as_pairs
from flocktrack.records.detections import Detections, Status
from flocktrack.records.frame import Frame
from flocktrack.records.results import Result
from flocktrack.records.timer import Every
from flocktrack.records.view import Sway

CELLS = 6  # along the black square's side
SEARCH_EVERY_S = 0.5  # a search of the whole picture takes longer than all the rest of a frame's work
MEMORY_S = 1.0  # for this long after losing it, the tag is looked for where it was
READABLE = 36  # pixels along its side, to which a window is scaled
WINDOW = 1.25  # from the middle of a window to its edge, in tag sides
SMALL = 1 / 24  # of the picture's shorter side: the side assumed until it has been seen
SKEW = 0.25  # how far from a square it may lie on the ground, as a share of its size
_SQUARE = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])  # ArUco's corners, if the top edge faces along x and y is left


class Tag(NamedTuple):
    """A sighting, on the plane on which bodies are measured."""

    place: complex  # in the world; where the line of sight through its middle meets that plane
    heading: float
    side: float


def pattern(marker: int) -> Array:
    """(6, 6) cells of 0 or 255, with the forward edge at the top."""
    return np.asarray(cv2.aruco.generateImageMarker(_dictionary(), marker, CELLS))


class TagReader:
    """Looks in small windows where the tag or a herder was, and now and then everywhere."""

    def __init__(self, marker: int) -> None:
        settings = cv2.aruco.DetectorParameters()
        settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 15
        settings.perspectiveRemovePixelPerCell, settings.perspectiveRemoveIgnoredMarginPerCell = 6, 0.25
        settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_CONTOUR
        settings.minMarkerDistanceRate = 0.03  # or the outer edge of a narrow white margin displaces the tag's own
        self._marker, self._detector = marker, cv2.aruco.ArucoDetector(_dictionary(), settings)
        self._searching, self._seen_s = Every(SEARCH_EVERY_S), -np.inf
        self._pixel = self._step = 0j
        self._side: float | None = None

    def warnings(self) -> tuple[str, ...]:
        never = (
            f"Tag {self._marker} has not been seen, so `robot_heading` is empty. Check `robot.marker`, and that the "
            "tag is at least 20 pixels across, with its white margin."
        )
        return () if self._side else (never,)

    def sight(self, frame: Frame, found: Detections, ground: Ground, last: Result | None) -> Tag | None:
        """The tag on the ground, whether or not a body was `found` under it. The `last` result says where to look."""
        if found.status in (Status.CAMERA_MOVED, Status.OBSCURED) and not len(found.outlines):
            return None  # nothing says how the picture lies

        def hints() -> Iterator[complex]:
            for herder in filter(None, last.herders[:2] if last else ()):
                pixel = found.sway.apply(ground.to_image(np.array([[herder.x, herder.y]])), ground.size)
                yield from as_complex(pixel[np.isfinite(pixel).all(1)]).tolist()

        corners = self.find(frame, hints())
        return None if corners is None else _on_ground(corners, ground, found.sway)

    def find(self, frame: Frame, hints: Iterable[complex] = ()) -> Array | None:
        """Its four corners as complex pixels, clockwise from the top left. `hints` are pixels near which it may be."""
        grey, recent = frame.grey, 0 <= frame.time_s - self._seen_s < MEMORY_S
        side = self._side or SMALL * min(grey.shape)
        corners = self._near(grey, self._pixel + self._step, side, WINDOW) if recent else None
        for hint in hints if corners is None else ():
            if (corners := self._near(grey, hint, side, 2 * WINDOW)) is not None:
                break
        if corners is None and self._searching.take(frame.time_s):
            rough = self._read(grey, 2.0 if side < READABLE / 2 else 1.0)
            corners = None if rough is None else self._near(grey, rough.mean(), _side(rough), WINDOW)
        if corners is None:
            self._step = 0j
            return None
        self._step, self._pixel = (corners.mean() - self._pixel) * recent, corners.mean()
        self._seen_s, self._side = frame.time_s, _side(corners)
        return corners

    def _near(self, grey: Array, pixel: complex, side: float, reach: float) -> Array | None:
        left, top, right, bottom = (
            max(round(middle + way * reach * side), 0) for way in (-1, 1) for middle in (pixel.real, pixel.imag)
        )
        window = grey[top:bottom, left:right]
        corners = self._read(window, READABLE / side) if min(window.shape) > side else None
        return None if corners is None else corners + complex(left, top)

    def _read(self, grey: Array, scale: float) -> Array | None:
        if scale != 1:
            grey = cv2.resize(
                grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
            )
        found, ids, _ = self._detector.detectMarkers(grey)
        ours = np.flatnonzero(np.ravel(ids) == self._marker)
        if len(ours) != 1:  # of two with one id, either could be the robot
            return None
        return np.asarray((as_complex(found[ours[0]].reshape(4, 2).astype(float)) + 0.5 + 0.5j) / scale - 0.5 - 0.5j)


def _on_ground(corners: Array, ground: Ground, sway: Sway) -> Tag | None:
    """From `TagReader.find`. A level tag's heading is the same at any height. None if it is far from level."""
    middle = complex(ground.size[0] - 1, ground.size[1] - 1) / 2
    steady = (corners - middle - complex(sway.x, sway.y)) / cmath.rect(sway.zoom, sway.turn) + middle
    world = as_complex(ground.to_world(as_pairs(steady)))
    square = _SQUARE if ground.handedness == "right" else _SQUARE.conj()
    offsets = world - world.mean()
    half = np.vdot(square, offsets) / 8  # the turn and scale that best lay a square on them
    if not ground.calibrated:  # an oblique view shears it, but its sides still point ahead
        half = (offsets[0] + offsets[1]) / 2
    elif not abs(offsets - half * square).max() < SKEW * abs(half) * 2**0.5:
        return None
    return Tag(complex(world.mean()), cmath.phase(half), 2 * float(abs(half)))


def _dictionary() -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)


def _side(corners: Array) -> float:
    return float(abs(corners - np.roll(corners, 1)).mean())
