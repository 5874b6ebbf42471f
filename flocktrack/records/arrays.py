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
