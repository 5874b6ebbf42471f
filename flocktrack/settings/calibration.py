"""The calibration file: how the picture lies on the ground. calibration/example.yaml explains each key."""

from pathlib import Path

import cv2
from msgspec.structs import replace

from flocktrack.errors import FlocktrackError
from flocktrack.settings.checking import Section, validate
from flocktrack.settings.config import Point, Side
from flocktrack.settings.yamlfile import MAX_CHARACTERS, read_yaml
from flocktrack.storage.files import StrPath, read_text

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

    def __post_init__(self) -> None:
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
        lens = load_lens(Path(path).parent / data.pop("lens"))
        return replace(validate(data, Calibration, str(path)), lens=lens)
    return validate(data, Calibration, str(path))


def load_lens(path: StrPath) -> Lens:
    """Read a lens file of ours, or the intrinsics that OpenCV's calibration programs write."""
    text = read_text(path, MAX_CHARACTERS)
    return validate(_opencv_lens(text, path) if "opencv-matrix" in text else read_yaml(path), Lens, str(path))


def _opencv_lens(text: str, path: StrPath) -> dict[str, object]:
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        nodes = {key.lower().replace("_", ""): storage.getNode(key) for key in storage.root().keys()}  # noqa: SIM118
        matrix = next(nodes[key] for key in ("cameramatrix", "k") if key in nodes)
        distortion = next(nodes[key] for key in ("distortioncoefficients", "distcoeffs", "d") if key in nodes)
        size = [nodes[key].real() for key in ("imagewidth", "imageheight") if key in nodes]
        return {
            "camera_matrix": matrix.mat().tolist(),
            "distortion": distortion.mat().ravel().tolist(),
            "image_size": size or None,
        }
    except (cv2.error, SystemError, StopIteration, AttributeError):
        raise FlocktrackError(
            f"{path}: holds no readable camera_matrix and distortion_coefficients. "
            "Make a lens file with `flocktrack calibrate lens`."
        ) from None
