"""Which body is the robot: the one that keeps differing from the animals in brightness or size."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from flocktrack.records.detections import Blob
from flocktrack.segmentation.appearance import Appearance, distance_px

ODD_TONE = 0.3  # of the animals' contrast
BULKY = 1.5  # times an animal's area
SURELY_BULKY = 2.5  # two animals side by side stay below this
SMALL = 0.72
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
    by_tone = apart > ODD_TONE * animals.contrast and area < SURELY_BULKY * animals.size.area  # size is the surer sign
    margin = apart / 2 if by_tone else np.inf
    return Look(sign, area, tone, margin, foreign, not SMALL < area / animals.size.area < BULKY)


def identify(samples: Sequence[Sequence[Blob]], animals: Appearance, insist: bool = False) -> list[Blob]:
    """The robot in each of the survey's samples that shows it clearly; nothing if there is no robot.

    The less a body differs, the more of the samples must show it. With `insist` the user has said that there is one.
    """
    samples = [blobs for blobs in samples if blobs]
    always = 0.5 if insist else 0.85
    tests: list[tuple[Callable[[Sequence[Blob], Appearance], list[Blob]], float]] = [
        (_foreign, 0.1),
        (_odd_toned, 0.1 if insist else 0.4),
        (partial(_bulky, times=SURELY_BULKY), 0.12),
        (partial(_bulky, times=1.2 if insist else BULKY), always),
        (_small_outsider, always),
    ]
    best: list[Blob] = []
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
        if len(steady) >= max(min(2, len(samples)), needed * len(samples), 1.5 * len(best)):
            best = steady
    return best


def newcomer(blobs: Sequence[Blob], animals: Appearance) -> Blob | None:
    """The one body of a frame that is quite unlike the animals, if there is such a body."""
    odd = _foreign(blobs, animals) or _bulky(blobs, animals, SURELY_BULKY) or _odd_toned(blobs, animals, 1.5)
    return odd[0] if len(odd) == 1 else None


def _foreign(blobs: Sequence[Blob], animals: Appearance) -> list[Blob]:
    foreign = [blob for blob in blobs if blob.sign not in animals.signs and _is_plain(blob)]
    largest = max((blob.area for blob in foreign), default=0)
    foreign = [blob for blob in foreign if blob.area > max(largest / 5, 0.25 * animals.size.area)]
    if 1 < len(foreign) <= 3:  # of a dog and its shepherd, the dog works closer to the flock
        flock = [blob for blob in blobs if blob.sign in animals.signs]
        nearest = min(foreign, key=lambda blob: distance_px(blob.middle, flock))
        return [nearest] if distance_px(nearest.middle, flock) > animals.size.length_px else foreign
    return foreign


def _odd_toned(blobs: Sequence[Blob], animals: Appearance, strictness: float = 1.0) -> list[Blob]:
    odd = []
    for sign in animals.signs:
        kind = [blob for blob in blobs if blob.sign == sign and blob.area > 0.4 * animals.size.area]
        if len(kind) >= 3:
            # Patchy light changes a body's tone, and patchy ground its ratio to the ground. The robot differs in both.
            tones, grounds = np.array([(blob.tone, max(1, blob.tone - sign * blob.contrast)) for blob in kind]).T
            both = np.array([tones, tones / grounds * grounds.mean()])
            off = np.abs(both - np.sort(both)[:, [len(kind) // 2]]).min(0)
            limit = strictness * max(ODD_TONE * animals.contrast, 1.5 * np.sort(off)[-2])
            odd += [blob for blob, apart in zip(kind, off, strict=True) if apart > limit]
    return odd


def _bulky(blobs: Sequence[Blob], animals: Appearance, times: float) -> list[Blob]:
    return [blob for blob in blobs if blob.area > times * animals.size.area and len(blobs) > 1 and is_compact(blob)]


def _small_outsider(blobs: Sequence[Blob], animals: Appearance) -> list[Blob]:
    """A small dog keeps its distance, which a lamb does not."""
    if len(blobs) < 5:
        return []
    smallest, second = sorted(blobs, key=lambda blob: blob.area)[:2]
    if not 0.25 * animals.size.area < smallest.area < SMALL * min(animals.size.area, second.area):
        return []
    others = np.concatenate([blob.contour for blob in blobs if blob is not smallest])
    depth = cv2.pointPolygonTest(cv2.convexHull(others), smallest.contour[0, 0].tolist(), True)
    return [smallest] if depth < -animals.size.length_px / 2 and is_compact(smallest) else []


def _is_plain(blob: Blob) -> bool:
    """A patch of misjudged light has a ragged edge."""
    return cv2.arcLength(blob.contour, True) < 1.4 * cv2.arcLength(cv2.convexHull(blob.contour), True)


def is_compact(blob: Blob) -> bool:
    """One convex body, not several that have merged."""
    m = cv2.moments(blob.contour)
    ellipse = 4 * np.pi * np.sqrt(max(0.0, m["mu20"] * m["mu02"] - m["mu11"] ** 2))
    dents = cv2.contourArea(cv2.convexHull(blob.contour)) - m["m00"]
    return m["m00"] ** 2 > COMPACT * ellipse and dents < 0.3 * len(blob.contour) + 0.02 * m["m00"]
