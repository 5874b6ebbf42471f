"""The calibration file: how the picture lies on the ground. calibration/example.yaml explains each key."""

from pathlib import Path
from typing import Literal

import cv2
from msgspec.structs import replace

from flocktrack.errors import FlocktrackError
from flocktrack.settings.checking import Section, validate
from flocktrack.settings.config import Point, Side
from flocktrack.settings.yamlfile import MAX_CHARACTERS, read_yaml
from flocktrack.storage.files import StrPath, read_text

_OPENCV_MODELS = dict.fromkeys(("1", "true", "fisheye", "equidistant"), "fisheye")
_OPENCV_MODELS |= dict.fromkeys(("0", "false", "pinhole", "plumb_bob", "radtan"), "pinhole")

Triple = tuple[float, float, float]
Matrix = tuple[Triple, Triple, Triple]


class Mark(Section, frozen=True, omit_defaults=True):
    image: Point
    world: Point
    name: str | None = None


class Lens(Section, frozen=True, omit_defaults=True):
    camera_matrix: Matrix
    distortion: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0, 0.0)
    image_size: tuple[Side, Side] | None = None  # of the pictures that it was measured on, if not the calibration's
    model: Literal["pinhole", "fisheye"] = "pinhole"

    def __post_init__(self) -> None:
        if self.model == "fisheye" and len(self.distortion) != 4:
            raise ValueError("A fisheye's `distortion` must list 4 numbers: k1, k2, k3, k4.")
        if len(self.distortion) not in (4, 5, 8, 12, 14):
            raise ValueError("`distortion` must list 4, 5, 8, 12 or 14 numbers, starting k1, k2, p1, p2.")
        if min(self.camera_matrix[0][0], self.camera_matrix[1][1]) <= 0 or self.camera_matrix[2] != (0, 0, 1):
            raise ValueError("`camera_matrix` must read [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx and fy above 0.")


class Calibration(Section, frozen=True, omit_defaults=True):
    image_size: tuple[Side, Side]
    unit: str = "m"
    points: tuple[Mark, ...] = ()
    homography: Matrix | None = None  # undistorted picture to ground
    lens: Lens | None = None

    def __post_init__(self) -> None:
        if bool(self.points) == bool(self.homography) or 0 < len(self.points) < 4:
            raise ValueError("Give either `points`, with four or more marks, or a `homography`.")


def same_shape(size: tuple[int, int], other: tuple[int, int]) -> bool:
    """Whether pictures of these sizes can be one view, scaled. A calibration holds for both or neither."""
    return abs(other[0] * size[1] / (other[1] * size[0]) - 1) <= 0.005


def load_calibration(path: StrPath) -> Calibration:
    """Read a calibration whose `lens` is written out, or names a lens file."""
    data = read_yaml(path)
    if isinstance(data, dict) and isinstance(data.get("lens"), str):
        lens = load_lens(Path(path).parent / data.pop("lens"), unstated="pinhole")
        return replace(validate(data, Calibration, str(path)), lens=lens)
    return validate(data, Calibration, str(path))


def load_lens(path: StrPath, unstated: str | None = None) -> Lens:
    """Read a lens file of ours, or the intrinsics that OpenCV's calibration programs write.

    Four coefficients could be either model's. If OpenCV's file does not say which, it is `unstated`, or refused.
    """
    text = read_text(path, MAX_CHARACTERS)
    data = _opencv_lens(text, path, unstated) if "opencv-matrix" in text else read_yaml(path)
    return validate(data, Lens, str(path))


def _opencv_lens(text: str, path: StrPath, unstated: str | None) -> dict[str, object]:
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        nodes = {key.lower().replace("_", ""): storage.getNode(key) for key in storage.root().keys()}  # noqa: SIM118
        matrix = next(nodes[key] for key in ("cameramatrix", "k") if key in nodes)
        distortion = next(nodes[key] for key in ("distortioncoefficients", "distcoeffs", "d") if key in nodes)
        size = [nodes[key].real() for key in ("imagewidth", "imageheight") if key in nodes]
        if (both := nodes.get("cameraresolution")) and both.isSeq():
            size = [both.at(i).real() for i in range(both.size())]
        terms = distortion.mat().ravel().tolist()
        model = _stated_model(nodes) or (unstated if len(terms) == 4 else "pinhole")
        if model is None:
            raise FlocktrackError(
                f"{path}: its 4 distortion coefficients may be a fisheye's or a pinhole's. Add `fisheye_model: 1` if "
                "they come from cv2.fisheye, or else `fisheye_model: 0`."
            )
        return {"camera_matrix": matrix.mat().tolist(), "distortion": terms, "image_size": size or None, "model": model}
    except cv2.error, SystemError, StopIteration, AttributeError:
        raise FlocktrackError(
            f"{path}: holds no readable camera_matrix and distortion_coefficients. "
            "Make a lens file with `flocktrack calibrate lens`."
        ) from None


def _stated_model(nodes: dict[str, cv2.FileNode]) -> str | None:
    for key in ("fisheyemodel", "distortionmodel"):
        if node := nodes.get(key):
            return _OPENCV_MODELS.get(node.string().strip().lower() if node.isString() else f"{node.real():g}")
    return None
