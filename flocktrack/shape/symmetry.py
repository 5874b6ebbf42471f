"""Modes that do not depend on which end of an outline holds landmark 1, nor on left and right.

Training on every outline, its mirror image and both numbered from the other end is the same as training within each
of four subspaces, in which a shape is even or odd under the two symmetries. That needs no copies, and keeps two modes
of equal variance from mixing.
"""

from itertools import product
from typing import Literal

import numpy as np
from msgspec import Struct

from flocktrack.records.arrays import Array, as_complex
from flocktrack.shape.components import principal_components
from flocktrack.shape.procrustes import mirrored

Parity = Literal["even", "odd"]  # even: b stays as it is; odd: b changes sign
_SIGNS: dict[Parity, int] = {"even": 1, "odd": -1}
SLIDING = 0.25  # a mode with less of its movement across the outline than this mostly moves landmarks along it

# By the number of bulges that a mode puts round the outline, and its parity in a mirror.
_WORDS = {
    (2, "even"): ("stretch", "Long and thin above 0, round below."),
    (2, "odd"): ("slant", "Stretched along a diagonal: landmark 1 lies beside the tip, as in a turn."),
    (3, "even"): ("taper", "Above 0, narrow at landmark 1 and broad at the other end; below 0, the reverse."),
    (3, "odd"): ("bend", "Curved like a banana, to one side or the other."),
    (4, "even"): ("bulge", "Broad in the middle with pointed ends above 0; a waist and blunt ends below."),
    (4, "odd"): ("twist", "Curved like an S, or like a Z."),
}


class Meaning(Struct, frozen=True):
    """What one mode does to the mean outline."""

    name: str
    description: str
    ends: Parity  # when the outline is numbered from the other end
    mirror: Parity  # when it is seen in a mirror

    @property
    def symmetry(self) -> str:
        causes = ["from the other end"] * (self.ends == "odd") + ["in a mirror"] * (self.mirror == "odd")
        return f"Odd: changes sign {' and '.join(causes)}." if causes else "Even: the same from either end."


def from_other_end(points: Array) -> Array:
    """(..., n, 2) closed outlines, numbered from halfway round and given half a turn, so that they lie as before."""
    count = points.shape[-2]
    # Harmonics give the points halfway round also if n is odd, when those lie between two landmarks.
    signs = -((-1) ** np.rint(np.fft.fftfreq(count, 1 / count)))
    return np.fft.ifft(np.fft.fft(points, axis=-2) * signs[:, None], axis=-2).real


def projector(landmarks: int, ends: Parity = "even", mirror: Parity = "even") -> Array:
    """The (2n, 2n) matrix that keeps the part of x1, y1, x2, ... that has these parities."""
    part = np.eye(2 * landmarks).reshape(-1, landmarks, 2)
    part = (part + _SIGNS[ends] * from_other_end(part)) / 2
    return ((part + _SIGNS[mirror] * mirrored(part)) / 2).reshape(2 * landmarks, -1)


def symmetric_components(mean: Array, centre: Array, matrix: Array) -> tuple[Array, Array, list[Meaning]]:
    """As `principal_components`, for tangent residuals and their copies, with each mode's meaning.

    `centre` and `matrix` are the mean and covariance of the residuals alone, about the symmetric (n, 2) `mean`.
    """
    lopsided = centre - projector(len(mean)) @ centre  # the copies cancel it, so it counts as variance
    matrix, found = matrix + np.outer(lopsided, lopsided), []
    for ends, mirror in product(_SIGNS, repeat=2):
        keep = projector(len(mean), ends, mirror)
        for variance, mode in zip(*principal_components(keep @ matrix @ keep), strict=True):
            sign, name, description = _describe(mean, mode.reshape(-1, 2), mirror)
            found.append((variance, sign * mode, Meaning(name, description, ends, mirror)))
    variances, modes, meanings = zip(*sorted(found, key=lambda each: -each[0]), strict=True)
    return np.array(variances), np.array(modes), list(meanings)


def _describe(mean: Array, mode: Array, mirror: Parity) -> tuple[float, str, str]:
    """The sign that makes the words true of a mode, its name and its description."""
    outline = as_complex(mean)
    along = np.roll(outline, -1) - np.roll(outline, 1)
    outward = -1j * np.sign(along) * np.sign(np.vdot(outline, along).imag)
    across = (as_complex(mode) * outward.conj()).real
    harmonics = np.fft.rfft(across)[2:]  # the first two only scale and shift a round outline
    waves = harmonics.real if mirror == "even" else -harmonics.imag
    if across @ across < SLIDING or not len(waves):
        return 1, "slide", "The landmarks move along the outline, which changes little."
    bulges = int(abs(waves).argmax()) + 2
    finer = "ripple", f"Small bulges, {bulges} of them round the outline."
    return np.copysign(1, waves[bulges - 2]), *_WORDS.get((bulges, mirror), finer)
