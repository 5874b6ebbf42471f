"""What the tracker makes of frames from all over the footage, under settings that are not saved yet."""

import threading
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from flocktrack.ground.arena import signed_distances
from flocktrack.ground.plane import Ground
from flocktrack.records.arrays import Array, as_complex, as_pairs
from flocktrack.records.detections import Detections, Status
from flocktrack.records.flags import Flag
from flocktrack.records.frame import Frame
from flocktrack.records.results import Result
from flocktrack.settings.calibration import Calibration
from flocktrack.settings.config import Config
from flocktrack.tracker import Tracker
from flocktrack.viewer import messages
from flocktrack.viewer.messages import Message

SHOWN = 8  # frames


class _Replayed:
    """A detector that gives again what was found in each frame, so that a new gap needs no new search."""

    def __init__(self, found: Sequence[Detections]) -> None:
        self._found = iter(found)

    def detect(self, frame: Frame) -> Detections:
        return next(self._found)


class Preview:
    """`frames` are the `first` and some of the `samples`, from all of which the scene is learnt as in a run."""

    def __init__(self, first: Frame, samples: Sequence[Frame]) -> None:
        others = [frame for frame in samples if frame.time_s != first.time_s]
        chosen = sorted(set(np.linspace(0, len(others) - 1, min(SHOWN - 1, len(others))).round().astype(int).tolist()))
        self.frames = [replace(first, sample=lambda _: samples), *(others[i] for i in chosen)]
        self._lock, self._found = threading.Lock(), dict[bytes, list[Detections]]()

    def see(self, config: Config, calibration: Calibration | None) -> Message:
        """Each frame's bodies with their roles, and its outline. It may take seconds, so call it on a thread."""
        without_gap = msgspec.structs.replace(config, flock=msgspec.structs.replace(config.flock, gap=None))
        key, found, seen = msgspec.json.encode([without_gap, calibration]), [], list[Message]()
        with self._lock:
            detector = _Replayed(self._found[key]) if key in self._found else None
            tracker = Tracker(config, learn_model=False, detector=detector)
            tracker.calibration = calibration
            for number, frame in enumerate(self.frames):
                result = tracker.update(replace(frame, flags=(Flag.AFTER_GAP,) * bool(number)))
                found.append(tracker.detections)
                if tracker.detections.status is Status.REPEATED and seen:
                    seen.append(seen[-1])
                else:
                    seen.append(_described(tracker.detections, result, tracker))
            self._found = {key: found}
        return {"frames": seen, "gap": tracker.gap, "height": tracker.ground.body_height}


def _described(found: Detections, result: Result, tracker: Tracker) -> Message:
    """A body has the role of the herders or animals that were measured on it; with none, it was passed over."""
    ground, each = tracker.ground, result.individuals
    outlines = [as_pairs(found.outlines[body]).astype(np.float32) for body in range(len(found.outlines))]
    roles, counts = ["other"] * len(outlines), [0] * len(outlines)
    for body, group in zip(_bodies_at(each.places, found, ground), each.groups, strict=True) if each else ():
        roles[body], counts[body] = "flock" if group == 1 else "stray", counts[body] + 1
    herders = np.reshape([(herder.x, herder.y) for herder in result.herders if herder], (-1, 2))
    for body in _bodies_at(herders, found, ground):
        roles[body] = roles[body] if counts[body] else "herder"
    bodies = [
        {"outline": found.sway.apply(outline, ground.size).round(1), "role": role, "count": count}
        for outline, role, count in zip(outlines, roles, counts, strict=True)
    ]
    moment = messages.moment(result.row(), ground, tracker.config, None)
    return moment | {"bodies": bodies, "herders": len(herders), "status": found.status}


def _bodies_at(places: Array, found: Detections, ground: Ground) -> list[int]:
    """For (n, 2) world places, the outline that each is deepest in, or nearest to."""
    if not (len(places) and len(found.outlines)):
        return []
    pixels = as_complex(np.nan_to_num(ground.to_image(places)))
    return [*np.argmax([signed_distances(ring, pixels) for ring in found.outlines], axis=0).tolist()]
