"""Measuring a lens from pictures of a chessboard, by Zhang's method as OpenCV has it."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.settings.calibration import Lens

MIN_VIEWS = 3
MAX_VIEWS = 40  # more add time and no accuracy
MAX_DOUBT = 0.03  # the focal length's standard error, as a share of it
MIN_TURN = 10  # degrees between the board's most different tilts; without tilt, focal length and distance are one
SEARCH_WIDTH = 1280  # larger pictures are searched at this size, and the corners then refined at their own
_REFINE = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 0.001)

Board = tuple[int, int]  # inner corners across and down


@dataclass(frozen=True)
class LensFit:
    lens: Lens
    pictures: int
    views: int  # pictures that were used: the board is whole in them, and has moved
    error: float  # root mean square, in pixels
    doubt: float  # the focal length's standard error, as a share of it
    reach: float  # how far the board went from the picture's centre towards its corners, 0 to 1


def measure_lens(pictures: Iterable[Array], board: Board) -> LensFit:
    views: list[Array] = []
    sizes = []
    for grey in pictures:
        sizes.append(grey.shape[::-1])
        if sizes[-1] != sizes[0]:
            both = " and ".join(f"{width} x {height}" for width, height in (sizes[0], sizes[-1]))
            raise FlocktrackError(f"the pictures differ in size ({both}). Take all with one camera setting.")
        corners = find_corners(grey, board)
        if corners is not None and all(abs(corners - seen).max() > 0.01 * grey.shape[1] for seen in views):
            views.append(corners)
    if len(views) < MIN_VIEWS:
        raise FlocktrackError(
            f"a board of {board[0]} x {board[1]} inner corners was found in {len(views)} different poses in "
            f"{len(sizes)} pictures, and {MIN_VIEWS} are the least. --board counts the corners where four squares "
            "meet, one fewer than the squares each way. Show the whole board, sharp, in 10 or more poses."
        )
    views = [views[i] for i in np.linspace(0, len(views) - 1, min(len(views), MAX_VIEWS)).round().astype(int)]
    flat = np.array([(x, y, 0) for y in range(board[1]) for x in range(board[0])], np.float32)
    error, camera, distortion, turns, _, doubts, *_ = cv2.calibrateCameraExtended(
        [flat] * len(views), views, sizes[0], np.eye(3), np.zeros(5)
    )
    facing = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
    doubt = float(doubts.ravel()[0] / camera[0, 0])
    if not (abs(facing @ facing.T).min() < np.cos(np.radians(MIN_TURN)) and 0 <= doubt < MAX_DOUBT):
        raise FlocktrackError(
            "the board's poses are too alike to tell the focal length. Hold it nearer, and tilt it by 20 to 45 "
            "degrees in several directions."
        )
    (fx, _, cx), (_, fy, cy), _ = camera.round(3).tolist()
    lens = Lens(
        camera_matrix=((fx, 0, cx), (0, fy, cy), (0, 0, 1)),
        distortion=tuple(distortion.ravel().round(6).tolist()),
        image_size=sizes[0],
    )
    centre = np.array(sizes[0]) / 2
    reach = np.linalg.norm(np.vstack(views) - centre, axis=1).max() / np.linalg.norm(centre)
    return LensFit(lens, len(sizes), len(views), error, doubt, float(reach))


def find_corners(grey: Array, board: Board) -> Array | None:
    """The board's inner corners, row by row, as (n, 2) pixels; None unless all are in view."""
    scale = min(1, SEARCH_WIDTH / max(grey.shape))
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    flags = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
    found, corners = cv2.findChessboardCorners(small, board, flags=flags)
    if not found:
        return None
    grid = ((corners + 0.5) / scale - 0.5).astype(np.float32).reshape(board[1], board[0], 2)
    square = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
    window = max(2, int(0.35 * square))  # as wide as it can be without taking in the next corner
    return cv2.cornerSubPix(grey, grid.reshape(-1, 2), (window, window), (-1, -1), _REFINE).reshape(-1, 2)
