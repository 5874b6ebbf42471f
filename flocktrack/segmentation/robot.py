"""Following the robot, and cutting it out of the animals that it touches."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records.arrays import as_complex, as_pairs
from flocktrack.records.detections import Blob, View
from flocktrack.segmentation.appearance import Appearance
from flocktrack.segmentation.background import SQUARE, Patch
from flocktrack.segmentation.look import Look, is_compact
from flocktrack.segmentation.silhouette import Silhouette
from flocktrack.segmentation.threshold import difference_of, trace

MEMORY_S = 0.5  # for this long after losing it, the robot is looked for where it was heading
LOOK_SMOOTHING_S = 2.0
VELOCITY_SMOOTHING_S = 0.1
SEARCH_EVERY_S = 0.15
FRAGMENT = 0.3  # of an animal's area: less than this beside the robot is a part of the robot
TOUCH_PX = 2.5


class Split(NamedTuple):
    animals: list[Blob]
    robot: complex | None = None
    touching: bool = False


class Moment(NamedTuple):
    """What is known of one frame."""

    time_s: float
    blobs: list[Blob]
    patches: Sequence[Patch]
    animals: Appearance

    def patch_of(self, blob: Blob) -> Patch:
        return next(patch for patch in self.patches if patch.holds(blob))


class Find(NamedTuple):
    place: complex
    host: Blob
    rest: list[Blob] | None = None  # the animals in the host, if the robot had to be cut out


class Follower:
    """`example` is a blob of the robot alone. If `seen_at` is given, that is where it was at that time."""

    def __init__(self, look: Look, view: View, example: Blob, seen_at: float = -math.inf) -> None:
        self.look, self._view = look, view
        self._area, self._place, self._velocity = look.area, _centre(example), 0j
        self._shape = Silhouette(example, self._place, view)
        self._seen, self._searched = seen_at, -math.inf

    def split(self, now: Moment) -> Split:
        elapsed = now.time_s - self._seen
        expected = self._place + self._velocity * elapsed if elapsed < MEMORY_S else None
        kin = [blob for blob in now.blobs if blob.sign == self.look.sign]
        find = None if expected is None else self._follow(now, kin, expected, elapsed)
        if find is None:
            find, elapsed = self._search(now, kin), math.inf
        if find:
            self._learn_from(find, elapsed)
            self._seen = now.time_s
        animals = [b for b in now.blobs if b.sign in now.animals.signs and not (find and b is find.host)]
        if find is None:
            return Split(animals if expected is None else self._clear(animals, expected, now.animals)[0])
        animals, touching = self._clear(animals + (find.rest or []), find.place, now.animals)
        return Split(animals, find.place, touching or bool(find.rest))

    def _learn_from(self, find: Find, elapsed: float) -> None:
        if find.rest is None:
            share = -math.expm1(-elapsed / LOOK_SMOOTHING_S)
            self._area += (find.host.area - self._area) * share
            self.look = self.look._replace(tone=self.look.tone + (find.host.tone - self.look.tone) * min(share, 0.2))
            if abs(find.host.area - self._area) < 0.1 * self._area:
                self._shape = Silhouette(find.host, find.place, self._view)
        if elapsed > 0:
            step = (find.place - self._place) * (1 / elapsed)
            self._velocity += (step - self._velocity) * -math.expm1(-elapsed / VELOCITY_SMOOTHING_S)
        self._place = find.place

    def _follow(self, now: Moment, kin: list[Blob], expected: complex, elapsed: float) -> Find | None:
        """Look where it was heading."""
        size, look = now.animals.size, self.look
        reach = size.length_px * (0.3 + 4 * elapsed)
        alone_below = max(self._area, look.area if look.foreign else 0) * (
            1.5 if look.foreign else 1.05
        ) + FRAGMENT * min(size.area, self._area)
        near = [(gap, blob) for blob in kin if (gap := _outside(blob, expected, reach)) < reach]
        for _, blob in sorted(near, key=lambda pair: pair[0])[:3]:
            if (
                blob.area < alone_below
                and (look.foreign or look.fits(blob, self._area, 1.6))
                and blob.area > self._area / 3
            ):
                return Find(_centre(blob), blob)
            if blob.area > 0.8 * self._area and (find := self._cut(now, blob, expected, reach)):
                return find
        return None

    def _search(self, now: Moment, kin: list[Blob]) -> Find | None:
        """Look everywhere, by its looks alone."""
        look = self.look
        if not look.distinct:
            return None
        by_size_alone = not look.foreign and look.tone_margin == math.inf
        slack = 3.0 if look.foreign else 1.35 if by_size_alone else 1.7
        for blob in sorted(kin, key=lambda blob: abs(math.log(blob.area / look.area))):
            fits = look.fits(blob, look.area, slack) or look.fits(blob, self._area, slack)
            if fits and (not by_size_alone or is_compact(blob)) and now.patch_of(blob).sharpness([blob])[0] > 1:
                return Find(_centre(blob), blob)
        if now.time_s - self._searched < SEARCH_EVERY_S or (by_size_alone and look.area < now.animals.size.area):
            return None
        self._searched = now.time_s
        large = sorted((blob for blob in kin if blob.area > 0.9 * self._area), key=lambda blob: -blob.area)
        return next(filter(None, (self._cut(now, blob) for blob in large[:3])), None)

    def _cut(self, now: Moment, host: Blob, expected: complex | None = None, reach: float = 0) -> Find | None:
        """Find where in `host` the robot's shape fits best, and take it out."""
        (x, y, width, height), look = host.box, self.look
        patch = now.patch_of(host).crop(x - 4, y - 4, x + width + 4, y + height + 4)
        corner, mask = complex(patch.left, patch.top), patch.mask([host])
        toned = look.tone_margin < math.inf
        alike = cv2.inRange(patch.seen, look.tone - look.tone_margin, look.tone + look.tone_margin) if toned else 255
        likeness = (mask & alike) * np.float32(1 / 255)
        if expected is None:
            match = self._shape.match(likeness, corner, _centre(host), np.arange(0, np.pi, np.pi / 6).tolist(), 0)
            needed = 0.55 if toned else 0.75
        else:
            rows, columns = np.ogrid[: mask.shape[0], : mask.shape[1]]
            penalty = 0.1 * np.abs(columns + 1j * rows + (corner - expected)) ** 2 / reach**2
            match, needed = self._shape.match(likeness, corner, expected, (0, -0.12, 0.12), penalty), 0.4
        if match.score < needed:
            return None

        self._shape.turn += match.turn
        outline = np.rint(as_pairs(self._shape.outline(match.place) + match.place - corner)).astype(np.int32)
        cv2.polylines(cv2.fillConvexPoly(mask, outline, 0), [outline], True, 0, 3)
        if now.animals.size.width_px > 6:
            mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, SQUARE)
        least = now.animals.thresholds.least_area
        rest = trace(patch, mask, difference_of(patch, host.sign), host.sign, 0, least, self._view)
        if not rest and look.distinct and is_compact(host) and look.fits(host, look.area, 1.35):
            return Find(_centre(host), host)  # it was alone after all, so its size has been misjudged
        return Find(match.place, host, [] if look.foreign else rest)

    def _clear(self, blobs: list[Blob], place: complex, animals: Appearance) -> tuple[list[Blob], bool]:
        """Drop the scraps on and beside the robot; say whether an animal touches it."""
        reach, outline = self._shape.radius_px + TOUCH_PX, None
        kept, touching = [], False
        for blob in blobs:
            if _outside(blob, place, reach) < reach:
                if outline is None:
                    outline = as_pairs((self._shape.outline(place) + place).astype(np.complex64))
                depths = [cv2.pointPolygonTest(outline, point, True) for point in _few_points(blob, place)]
                if min(depths) > -TOUCH_PX or (max(depths) > -TOUCH_PX and blob.area < FRAGMENT * animals.size.area):
                    continue
                touching |= max(depths) > -TOUCH_PX
            kept.append(blob)
        return kept, touching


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
