"""Where the camera is, from how the ground lies in its picture."""

from typing import NamedTuple

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array

USUAL_FOCAL = 0.8  # over the picture's longer side: a view 64 degrees wide
FOCAL_DOUBT = 0.6  # how far the logarithm of a lens's focal length strays from that
SKEW_DOUBT = 0.003  # how far from square and equal careful marks leave the ground's two axes


class Camera(NamedTuple):
    foot: complex  # the point of the ground under it
    height: float

    def raising(self, height: float) -> Array:
        """The 3 x 3 map from where a ray meets the ground to where it meets the plane `height` above."""
        if height >= self.height:
            raise FlocktrackError(
                f"`body_height` is {height:g}, but the camera is only {self.height:.3g} above the ground. "
                "Give it in the calibration's unit."
            )
        share = height / self.height
        return np.array([[1 - share, 0, share * self.foot.real], [0, 1 - share, share * self.foot.imag], [0, 0, 1]])


def locate_camera(to_ground: Array, size: tuple[int, int], matrix: Array | None = None) -> Camera:
    """Where the camera is, from the homography onto the ground and the camera `matrix` if that is known.

    Without it the pixels are taken to be square and centred. The focal length is then the one under which the ground's
    axes are square and equal. A view from straight above cannot show it, and gets that of a usual lens.
    """
    from_ground = np.linalg.inv(to_ground)
    if matrix is None:
        strays = np.linspace(-1.5, 3, 901)
        matrices = np.tile([[1.0, 0, (size[0] - 1) / 2], [0, 1, (size[1] - 1) / 2], [0, 0, 1]], (len(strays), 1, 1))
        matrices[:, 0, 0] = matrices[:, 1, 1] = USUAL_FOCAL * max(size) * np.exp(strays)
        axes = np.linalg.inv(matrices) @ from_ground[:, :2] @ (1, 1j)
        skews = np.abs((axes * axes).sum(1)) / (np.abs(axes) ** 2).sum(1)
        matrix = matrices[((skews / SKEW_DOUBT) ** 2 + (strays / FOCAL_DOUBT) ** 2).argmin()]
    pose = np.linalg.inv(matrix) @ from_ground
    pose /= np.sqrt(np.linalg.norm(pose[:, 0]) * np.linalg.norm(pose[:, 1]))
    up = np.cross(pose[:, 0], pose[:, 1])
    x, y, z = -np.linalg.solve(np.c_[pose[:, :2], up / np.linalg.norm(up)], pose[:, 2])
    return Camera(complex(x, y), float(abs(z)))
