"""The B-spline outline, and landmarks along it."""

import math

import numpy as np

from flocktrack.records.arrays import Array, as_complex, as_pairs
from flocktrack.records.compiled import Points, compiled, squared

CONTROL_POINTS = 32
SAMPLES_PER_SPAN = 4
HARMONICS = np.array([1, -1, 3, -2, 4, -3, 5])  # the first, and then the pairs that make 2, 3 and 4 bulges


class Spline:
    """The least-squares closed cubic B-spline through evenly spaced points, as two matrices made once."""

    def __init__(self, landmarks: int) -> None:
        controls = max(CONTROL_POINTS, round(1.6 * landmarks))
        self.samples = controls * SAMPLES_PER_SPAN
        offset = np.arange(self.samples)[:, None] / SAMPLES_PER_SPAN - np.arange(controls)
        spans = np.abs((offset + controls / 2) % controls - controls / 2)
        basis = (np.maximum(2 - spans, 0) ** 3 - 4 * np.maximum(1 - spans, 0) ** 3) / 6
        self._fit = np.linalg.solve(basis.T @ basis, basis.T).astype(np.float32)
        self._draw = np.vstack([basis, basis[:1]]).astype(np.float32)
        self._landmarks = landmarks
        self._waves = np.exp(-2j * np.pi * np.outer(HARMONICS, np.arange(self.samples) / self.samples)).astype("c8")

    def fit(self, ring: Array) -> Array:
        """The curve through `samples` points; it ends on its first point again."""
        return as_complex(self._draw.dot(self._fit.dot(as_pairs(ring))))

    def harmonics(self, ring: Array) -> list[float]:
        """h2, h3 and h4 of `samples` points. A radius of 1 + a cos(k angle) has an hk of about a."""
        first, *others = np.abs(self._waves.dot(ring - ring[0])).tolist()
        return [(others[k] + others[k + 1]) / (first or np.nan) for k in (0, 2, 4)]

    def landmarks(self, curve: Array, centre: complex, direction: complex) -> tuple[Array, float]:
        """Points at equal arc length, the first where a ray from `centre` last leaves the curve; and the perimeter."""
        return _landmarks(curve, centre, direction, self._landmarks)


@compiled
def _landmarks(curve: Points, centre: complex, direction: complex, count: int) -> tuple[Array, float]:
    lengths, first, furthest = np.zeros(len(curve)), 0.0, -math.inf
    for i in range(1, len(curve)):
        lengths[i] = lengths[i - 1] + math.sqrt(squared(curve[i] - curve[i - 1]))
        before, after = (curve[i - 1] - centre) * direction.conjugate(), (curve[i] - centre) * direction.conjugate()
        if (before.imag > 0) != (after.imag > 0) and after.real > furthest:  # the ray now runs along +x
            first = lengths[i - 1] + (lengths[i] - lengths[i - 1]) * before.imag / (before.imag - after.imag)
            furthest = after.real
    marks, perimeter, i = np.empty(count, np.complex128), lengths[-1], 0
    for mark in range(count):
        along = (first + mark * perimeter / count) % (perimeter or 1.0)
        i = i if lengths[i] <= along else 0
        while i + 2 < len(curve) and lengths[i + 1] <= along:
            i += 1
        marks[mark] = curve[i] + (curve[i + 1] - curve[i]) * (
            (along - lengths[i]) / (lengths[i + 1] - lengths[i] or 1.0)
        )
    return marks, perimeter
