"""Points in the plane, as pairs of floats and as complex numbers."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


def as_complex(pairs: Array) -> Array:
    """(..., 2) floats as (...) complex numbers, without a copy if possible."""
    return np.ascontiguousarray(pairs).view(np.complex64 if pairs.dtype == np.float32 else np.complex128)[..., 0]


def as_pairs(points: Array) -> Array:
    """The inverse of `as_complex`."""
    return points[:, None].view(points.real.dtype)


def ellipse_axes(moments: Array) -> Array:
    """(..., 2) length and width from (..., 2) central second moments: xx + yy, and the complex xx - yy + 2i xy."""
    size, stretch = moments[..., :1].real, np.abs(moments[..., 1:])
    return np.sqrt(8 * np.maximum(size + stretch * np.array([1, -1], np.float32), 0))
