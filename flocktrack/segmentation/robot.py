"""Following the robot, and cutting it out of the animals that it touches."""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records import Array, Blob, View, as_complex, as_pairs
from flocktrack.segmentation.appearance import Appearance
from flocktrack.segmentation.background import SQUARE, Patch
from flocktrack.segmentation.look import Look, is_compact
from flocktrack.segmentation.threshold import difference_of, trace

MEMORY_S = 0.5  # for this long after losing it, the robot is looked for where it was heading
SIZE_SMOOTHING_S = 2.0
VELOCITY_SMOOTHING_S = 0.1
SEARCH_EVERY_S = 0.2
FRAGMENT = 0.3  # of an animal's area: less than this beside the robot is a part of the robot
TOUCH_PX = 2.5
TURNS = (0.0, -0.12, 0.12)  # radians a frame that a merged robot is tried at


class Split(NamedTuple):
    animals: list[Blob]
    robot: complex | None = None
    touching: bool = False


class Follower:
    def __init__(self, look: Look, view: View, start: Blob | None = None) -> None:
        self.look, self._view = look, view
        self._area = look.area
        self._seen = self._searched = -math.inf
        self._place = _centre(start) if start else None
        self._velocity = 0j
        self._shape: Array | None = None  # its convex outline round its centre, in pixels
        self._shape_scale = 1.0  # the ground that a pixel covered there
        self._fresh = start is not None

    def remember(self, blob: Blob) -> None:
        """Take the robot's shape from a blob that is the robot alone."""
        hull = as_complex(cv2.convexHull(blob.contour)[:, 0].astype(np.float32))
        self._shape, self._shape_scale = hull - _centre(blob), blob.area / blob.pixels

    def split(self, time_s: float, blobs: list[Blob], patches: Sequence[Patch], animals: Appearance) -> Split:
        if self._fresh:
            self._seen, self._fresh = time_s - 1e-3, False
        elapsed = time_s - self._seen
        expected = self._place + self._velocity * elapsed if self._place is not None and elapsed < MEMORY_S else None
        kin = [blob for blob in blobs if blob.sign == self.look.sign]
        found = self._follow(expected, elapsed, kin, patches, animals) if expected is not None else None
        if found is None and (found := self._search(time_s, kin, patches, animals)):
            elapsed = math.inf if expected is None or abs(found[0] - expected) > animals.size.length_px else elapsed
        if found is None:
            near = self._without_fragments(blobs, expected, animals)[0] if expected is not None else blobs
            return Split([blob for blob in near if blob.sign in animals.signs])

        place, host, rest = found
        if rest is None:  # the blob is the robot alone
            self._area += (host.area - self._area) * -math.expm1(-elapsed / SIZE_SMOOTHING_S)
            if abs(host.area - self._area) < 0.1 * self._area:
                self.remember(host)
        if self._place is None or elapsed > MEMORY_S:
            self._velocity = 0j
        elif elapsed > 0:
            step = (place - self._place) / elapsed
            self._velocity += (step - self._velocity) * -math.expm1(-elapsed / VELOCITY_SMOOTHING_S)
        self._place, self._seen = place, time_s
        others = [blob for blob in blobs if blob is not host and blob.sign in animals.signs]
        kept, touching = self._without_fragments(others + (rest or []), place, animals)
        return Split(kept, place, touching or bool(rest))

    def _follow(
        self, expected: complex, elapsed: float, kin: list[Blob], patches: Sequence[Patch], animals: Appearance
    ) -> tuple[complex, Blob, list[Blob] | None] | None:
        """Look where it was heading. Gives its place, the blob that it is in, and what else is in that blob."""
        reach = animals.size.length_px * (0.3 + 4 * elapsed)
        near = [(gap, blob) for blob in kin if (gap := _outside(blob, expected, reach)) < reach]
        for _, blob in sorted(near, key=lambda pair: pair[0])[:3]:
            alone = blob.area < self._area + FRAGMENT * min(animals.size.area, self._area) + 0.05 * self._area
            if self.look.foreign and blob.area < 1.5 * self._area:
                alone = True
            if alone and self.look.fits(blob, self._area, 3 if self.look.foreign else 1.6):
                return _centre(blob), blob, None
            if blob.area > 0.8 * self._area and (cut := self._cut(blob, expected, reach, patches, animals)):
                return cut
        return None

    def _search(
        self, time_s: float, kin: list[Blob], patches: Sequence[Patch], animals: Appearance
    ) -> tuple[complex, Blob, list[Blob] | None] | None:
        """Look everywhere, by its looks alone."""
        look = self.look
        if not look.distinct:
            return None
        slack = 3.0 if look.foreign else 1.35 if look.tone_margin == np.inf else 1.7
        usual = min((self._area, look.area), key=lambda area: min((abs(b.area - area) for b in kin), default=0))
        for blob in sorted(kin, key=lambda blob: abs(math.log(blob.area / usual))):
            if look.fits(blob, usual, slack) and (look.foreign or look.tone_margin < np.inf or is_compact(blob)):
                patch = next(patch for patch in patches if patch.holds(blob))
                if patch.sharpness([blob])[0] > 1:
                    return _centre(blob), blob, None
        if time_s - self._searched < SEARCH_EVERY_S:
            return None
        self._searched = time_s
        large = sorted((blob for blob in kin if blob.area > self._area), key=lambda blob: -blob.area)
        return next(filter(None, (self._cut(blob, None, 0, patches, animals) for blob in large[:3])), None)

    def _cut(
        self, host: Blob, expected: complex | None, reach: float, patches: Sequence[Patch], animals: Appearance
    ) -> tuple[complex, Blob, list[Blob]] | None:
        """Find where in `host` the robot's shape fits best, and take it out."""
        if self._shape is None:
            return None
        x, y, width, height = host.box
        scale = math.sqrt(self._shape_scale / (self._pixel_area(expected) or host.area / host.pixels))
        radius = int(np.abs(self._shape).max() * scale) + 4
        patch = next(patch for patch in patches if patch.holds(host)).crop(
            x - radius, y - radius, x + width + radius, y + height + radius
        )
        mask = patch.mask([host])
        alike = mask
        if self.look.tone_margin < np.inf:
            alike = mask & cv2.inRange(patch.seen, *(self.look.tone + self.look.tone_margin * np.array([-1, 1])))
        alike = alike.astype(np.float32) * (1 / 255)
        prior: Array | float = 0.0
        if expected is not None:
            rows, columns = np.ogrid[patch.top : patch.top + mask.shape[0], patch.left : patch.left + mask.shape[1]]
            prior = 0.1 * ((columns - expected.real) ** 2 + (rows - expected.imag) ** 2) / reach**2
        turns = TURNS if expected is not None else np.arange(0, np.pi, np.pi / 6)
        fits = []
        for turn in turns if _is_long(self._shape) else (0.0,):
            shape = self._shape * cmath.exp(1j * turn)
            kernel = _kernel(shape * scale, radius)
            _, score, _, spot = cv2.minMaxLoc(cv2.filter2D(alike, -1, kernel, borderType=cv2.BORDER_CONSTANT) - prior)
            fits.append((score - 0.005 * bool(turn), complex(*spot), shape))
        score, spot, shape = max(fits, key=lambda fit: fit[0])
        if score < (0.4 if expected is not None else 0.75 if self.look.tone_margin == np.inf else 0.55):
            return None

        self._shape = shape
        outline = np.rint(as_pairs(shape * scale + spot)).astype(np.int32)
        cv2.polylines(cv2.fillConvexPoly(mask, outline, 0), [outline], True, 0, 3)
        if animals.size.width_px > 6:
            mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, SQUARE)
        least = animals.thresholds.least_area
        rest = trace(patch, mask, difference_of(patch, host.sign), host.sign, 0, least, self._view)
        return spot + complex(patch.left, patch.top), host, rest if host.sign in animals.signs else []

    def _without_fragments(self, blobs: list[Blob], place: complex, animals: Appearance) -> tuple[list[Blob], bool]:
        """Drop the scraps on and beside the robot; say whether an animal touches it."""
        if self._shape is None:
            return blobs, False
        reach = float(np.abs(self._shape).max()) + TOUCH_PX
        kept, touching = [], False
        for blob in blobs:
            if _outside(blob, place, reach) < reach:
                outline = as_pairs((self._shape + place).astype(np.complex64))
                depths = [cv2.pointPolygonTest(outline, point, True) for point in _few_points(blob, place)]
                if min(depths) > -TOUCH_PX or (max(depths) > -TOUCH_PX and blob.area < FRAGMENT * animals.size.area):
                    continue
                touching |= max(depths) > -TOUCH_PX
            kept.append(blob)
        return kept, touching

    def _pixel_area(self, place: complex | None) -> float:
        if place is None:
            return 0.0
        areas, cell = self._view.pixel_areas, self._view.cell
        row, column = (
            min(max(int(v // cell), 0), n - 1) for v, n in zip((place.imag, place.real), areas.shape, strict=True)
        )
        return areas.item(row, column)


def _centre(blob: Blob) -> complex:
    m = cv2.moments(blob.contour)
    return complex(m["m10"], m["m01"]) / m["m00"] if m["m00"] else complex(*blob.contour[0, 0])


def _outside(blob: Blob, point: complex, reach: float) -> float:
    """How far `point` is outside the blob, negative inside; infinite if clearly beyond `reach`."""
    x, y, width, height = blob.box
    if not (x - reach < point.real < x + width + reach and y - reach < point.imag < y + height + reach):
        return math.inf
    return -cv2.pointPolygonTest(blob.contour, (point.real, point.imag), True)


def _few_points(blob: Blob, place: complex) -> list[list[float]]:
    """The blob's furthest point from `place`, and its nearest few."""
    points = blob.contour[:, 0].astype(np.float32)
    order = np.abs(as_complex(points) - place).argsort()
    return points[[*order[:24:4], order[-1]]].tolist()


def _is_long(shape: Array) -> bool:
    length, width = sorted(cv2.minAreaRect(as_pairs(shape.astype(np.complex64)))[1], reverse=True)
    return length > 1.15 * width


def _kernel(shape: Array, radius: int) -> Array:
    """Scores 1 where the shape is filled and a band round it is empty, and a half where both are filled."""
    inside = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    cv2.fillConvexPoly(inside, np.rint(as_pairs(shape + radius * (1 + 1j))).astype(np.int32), 1)
    band = cv2.dilate(inside, SQUARE, iterations=2) - inside
    return inside / inside.sum() - 0.5 * band / band.sum()
