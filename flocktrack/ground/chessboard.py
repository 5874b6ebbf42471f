"""Measuring a lens from pictures of a chessboard, by Zhang's method."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from flocktrack.errors import FlocktrackError
from flocktrack.ground.fisheye import Fisheye, distance
from flocktrack.records.arrays import Array
from flocktrack.settings.calibration import Lens

MIN_VIEWS = 3
MAX_VIEWS = 40  # more add time and no accuracy
MAX_DOUBT = 0.03  # the focal length's standard error, as a share of it
MIN_TURN = 10  # degrees between the board's most different tilts; without tilt, focal length and distance are one
FISHEYE_GAIN = 0.95  # both models fit a narrow lens alike, so a fisheye's error must be below this share of the other's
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


class _Fit(NamedTuple):
    model: Literal["pinhole", "fisheye"]
    error: float
    camera: Array
    distortion: Array
    turns: Array  # the board's rotation vector in each view
    doubt: float


def measure_lens(pictures: Iterable[Array], board: Board) -> LensFit:
    """Fit a pinhole and a fisheye to grey pictures of one size, and keep the one that suits the lens."""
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
    pinhole, fisheye = _fit_pinhole(flat, views, sizes[0]), _fit_fisheye(flat, views, sizes[0])
    model, error, camera, distortion, turns, doubt = (
        fisheye if fisheye.error < FISHEYE_GAIN * pinhole.error else pinhole
    )
    facing = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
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
        model=model,
    )
    centre = np.array(sizes[0]) / 2
    reach = np.linalg.norm(np.vstack(views) - centre, axis=1).max() / np.linalg.norm(centre)
    return LensFit(lens, len(sizes), len(views), float(error), float(doubt), float(reach))


def _fit_pinhole(flat: Array, views: list[Array], size: tuple[int, int]) -> _Fit:
    error, camera, distortion, turns, _, doubts, *_ = cv2.calibrateCameraExtended(
        [flat] * len(views), views, size, np.eye(3), np.zeros(5)
    )
    return _Fit("pinhole", error, camera, distortion, np.array(turns), float(doubts.ravel()[0] / camera[0, 0]))


def _fit_fisheye(flat: Array, views: list[Array], size: tuple[int, int]) -> _Fit:
    """OpenCV's own fit gives no standard errors, and gives up on boards near the rim, which tell the most."""
    seen = np.array(views, float)

    def guess(corner_angle: float) -> Array:
        """fx, fy, cx, cy, the four terms, and each view's turn and shift."""
        focal, (cx, cy) = np.hypot(*size) / 2 / np.radians(corner_angle), np.array(size) / 2
        camera = np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
        ideal = map(Fisheye(camera, np.zeros(4)).remove, seen)
        poses = [cv2.solvePnP(flat, corners, camera, None, flags=cv2.SOLVEPNP_IPPE)[1:] for corners in ideal]
        return np.r_[focal, focal, cx, cy, np.zeros(4), np.nan_to_num(np.ravel(poses))]

    def misfit(numbers: Array) -> Array:
        turns, shifts = np.hsplit(numbers[8:].reshape(-1, 6), 2)
        points = flat @ Rotation.from_rotvec(turns).as_matrix().transpose(0, 2, 1) + shifts[:, None]
        across = np.hypot(points[..., :1], points[..., 1:2]) + 1e-12
        radii = distance(np.arctan2(across, points[..., 2:]), numbers[4:8])
        return (points[..., :2] * (radii / across) * numbers[:2] + numbers[2:4] - seen).ravel()

    start = min(map(guess, (20, 40, 60, 80, 100, 130)), key=lambda numbers: np.square(misfit(numbers)).sum())
    fit = least_squares(misfit, start, x_scale="jac", ftol=1e-5, max_nfev=40)
    fx, fy, cx, cy = fit.x[:4]
    scaled = fit.jac / np.linalg.norm(fit.jac, axis=0)
    variance = np.linalg.pinv(scaled.T @ scaled)[0, 0] / np.square(fit.jac[:, 0]).sum() * np.mean(fit.fun**2)
    camera, turns = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), fit.x[8:].reshape(-1, 6)[:, :3]
    return _Fit("fisheye", np.sqrt(2 * np.mean(fit.fun**2)), camera, fit.x[4:8], turns, np.sqrt(variance) / fx)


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
