"""Which body is the robot: the one that keeps differing from the animals in brightness or size."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records import Blob
from flocktrack.segmentation.appearance import Appearance

ODD_TONE = 0.3  # of the animals' contrast
BULKY = 1.5  # times an animal's area
SURELY_BULKY = 2.5  # two animals side by side stay below this
SMALL = 0.55
COMPACT = 0.95  # a body's area over that of the ellipse with its moments; a rectangle has 0.955


class Look(NamedTuple):
    """How to know the robot again."""

    sign: int
    area: float  # on the ground
    tone: float
    tone_margin: float  # half-way to the animals' tone if that tells it from them, else infinite
    foreign: bool  # no animal has its sign
    odd_size: bool

    def fits(self, blob: Blob, area: float, slack: float) -> bool:
        return (
            blob.sign == self.sign
            and area / slack < blob.area < area * slack
            and abs(blob.tone - self.tone) < self.tone_margin
        )

    @property
    def distinct(self) -> bool:
        return self.foreign or self.odd_size or self.tone_margin < np.inf


def look_of(robots: Sequence[Blob], others: Sequence[Blob], animals: Appearance) -> Look:
    """From sightings of the robot, and the other bodies of those frames."""
    sign = robots[0].sign
    area, tone = float(np.median([b.area for b in robots])), float(np.median([b.tone for b in robots]))
    foreign = sign not in animals.signs
    tones = [blob.tone for blob in others if blob.sign == sign]
    apart = abs(tone - float(np.median(tones))) if tones and not foreign else 0.0
    margin = apart / 2 if apart > ODD_TONE * animals.contrast else np.inf
    return Look(sign, area, tone, margin, foreign, not SMALL < area / animals.size.area < BULKY)


def identify(samples: Sequence[Sequence[Blob]], animals: Appearance, share: float, insist: bool) -> list[Blob]:
    """The robot in each sample that shows it clearly, provided that `share` of them do; else nothing.

    With `insist` the user has said that there is one, so less evidence will do.
    """
    samples = [blobs for blobs in samples if blobs]
    always = 0.5 if insist else 0.85
    tests: list[tuple[Callable[[Sequence[Blob], Appearance], list[Blob]], float]] = [
        (_foreign, share),
        (_odd_toned, share if insist else max(share, 0.4)),
        (lambda blobs, known: _sized(blobs, known, SURELY_BULKY, np.inf), share),
        (lambda blobs, known: _sized(blobs, known, 1.2 if insist else BULKY, np.inf), max(share, always)),
        (lambda blobs, known: _sized(blobs, known, 0, SMALL), max(share, 1.0 - insist / 2) if insist else 2),
    ]
    for test, needed in tests:
        odd = [test(blobs, animals) for blobs in samples]
        alone = [blobs[0] for blobs in odd if len(blobs) == 1]
        if not alone or sum(len(blobs) > 1 for blobs in odd) > len(alone) / 2:
            continue
        usual = np.median([blob.area for blob in alone])
        slack = 1.6 if test in (_foreign, _odd_toned) else 1.2
        steady = [
            blob for blob in alone if blob.sign == alone[len(alone) // 2].sign and 1 / slack < blob.area / usual < slack
        ]
        if len(steady) >= max(min(3, len(samples)), needed * len(samples)):
            return steady
    return []


def _foreign(blobs: Sequence[Blob], animals: Appearance) -> list[Blob]:
    foreign = [blob for blob in blobs if blob.sign not in animals.signs]
    largest = max((blob.area for blob in foreign), default=0)
    return [blob for blob in foreign if blob.area > max(largest / 2, 0.25 * animals.size.area)]


def _odd_toned(blobs: Sequence[Blob], animals: Appearance) -> list[Blob]:
    odd = []
    for sign in animals.signs:
        kind = [blob for blob in blobs if blob.sign == sign and blob.area > 0.4 * animals.size.area]
        if len(kind) >= 3:
            tones = np.array([blob.tone for blob in kind], float)
            off = np.abs(tones - np.sort(tones)[len(kind) // 2])
            limit = max(ODD_TONE * animals.contrast, 2 * np.sort(off)[-2])
            odd += [blob for blob, apart in zip(kind, off, strict=True) if apart > limit]
    return odd


def _sized(blobs: Sequence[Blob], animals: Appearance, low: float, high: float) -> list[Blob]:
    sized = [blob for blob in blobs if low < blob.area / animals.size.area < high]
    return [blob for blob in sized if len(blobs) > 1 and is_compact(blob)]


def is_compact(blob: Blob) -> bool:
    """One convex body, not several that have merged."""
    m = cv2.moments(blob.contour)
    ellipse = 4 * np.pi * np.sqrt(max(0.0, m["mu20"] * m["mu02"] - m["mu11"] ** 2))
    dents = cv2.contourArea(cv2.convexHull(blob.contour)) - m["m00"]
    return m["m00"] ** 2 > COMPACT * ellipse and dents < 0.3 * len(blob.contour) + 0.02 * m["m00"]
