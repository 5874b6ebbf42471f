"""The B-spline outline, and landmarks along it."""

import numpy as np

from flocktrack.records.arrays import Array, as_complex, as_pairs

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
        self._shares = np.arange(landmarks) / landmarks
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
        lengths = np.zeros(len(curve))
        np.abs(curve[1:] - curve[:-1]).cumsum(out=lengths[1:])
        perimeter = float(lengths[-1])
        seen = (curve - centre) * direction.conjugate()  # the ray now runs along +x
        left = seen.imag > 0
        k = int(np.where(left[1:] != left[:-1], seen.real[1:], -np.inf).argmax())
        before, after = float(seen.imag[k]), float(seen.imag[k + 1])
        first = lengths[k] + (lengths[k + 1] - lengths[k]) * before / (before - after or 1.0)
        return np.interp((first + self._shares * perimeter) % (perimeter or 1.0), lengths, curve), perimeter
