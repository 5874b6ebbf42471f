"""A camera as its user sees it: always the newest frame, or every frame of a stream that comes in bursts."""

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain, islice
from math import inf
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Self

import av
from av.video.codeccontext import VideoCodecContext

from flocktrack.errors import FlocktrackError
from flocktrack.records.flags import Flag
from flocktrack.records.frame import Frame
from flocktrack.settings.config import CameraSettings
from flocktrack.sources import cameras
from flocktrack.sources.address import is_url, public_name
from flocktrack.sources.connection import Coding
from flocktrack.sources.damage import DamageWatcher, Decoded
from flocktrack.sources.pictures import Converter
from flocktrack.sources.receiver import Piece, Receiver

HELD_BYTES = 100_000_000
HELD_FOR_RECORDER_MS = 60_000


class _Inbox:
    """What has arrived and not been decoded. A keyframe makes all before it needless, except in a burst."""

    def __init__(self) -> None:
        self.bell: SimpleQueue[None] = SimpleQueue()  # the one primitive that a signal handler may touch
        self.failure: Exception | None = None
        self.ended = False
        self._lock = threading.Lock()
        self._waiting: list[Piece] = []
        self._waiting_bytes = self._held_bytes = 0
        self._held: list[Piece] | None = []  # everything from time 0, in case a recorder asks for it
        self._keeper: Callable[[Piece], None] | None = None

    def put(self, piece: Piece | Exception | None) -> None:
        if not isinstance(piece, Piece):
            self.failure, self.ended = piece, True
        else:
            with self._lock:
                behind = not piece.coding.in_bursts or self._waiting_bytes > HELD_BYTES / 2
                if (piece.keyframe and behind) or self._waiting_bytes > HELD_BYTES:
                    self._waiting, self._waiting_bytes = [], 0
                self._waiting.append(piece)
                self._waiting_bytes += len(piece.data)
                self._pass_on(piece)
        if self.bell.empty():
            self.bell.put(None)

    def take(self, timeout: float) -> list[Piece] | None:
        """What is waiting, which may be nothing; None once no more will come."""
        ended = self.ended
        with suppress(Empty):
            self.bell.get(timeout=0 if ended else timeout)
        if self.failure:
            raise self.failure
        with self._lock:
            pieces, self._waiting, self._waiting_bytes = self._waiting, [], 0
        return None if ended and not pieces else pieces

    def keep(self, keeper: Callable[[Piece], None]) -> None:
        with self._lock:
            if self._held is None:
                raise FlocktrackError("The camera's first frames are gone. Start recording as soon as it is opened.")
            for piece in self._held:
                keeper(piece)
            self._keeper, self._held = keeper, None

    def _pass_on(self, piece: Piece) -> None:
        if self._keeper:
            self._keeper(piece)
        elif self._held is not None:
            self._held.append(piece)
            self._held_bytes += len(piece.data)
            if self._held_bytes > HELD_BYTES or piece.time_ms > HELD_FOR_RECORDER_MS:
                self._held = None


class LiveSource:
    """Frames from a camera. `index` counts every frame received, so it skips those that were dropped."""

    live = True
    loss = None
    size: tuple[int, int]
    fps: float
    _decoder: VideoCodecContext  # these three from the first piece on
    _damage: DamageWatcher
    _latest: Piece

    def __init__(self, address: str, camera: CameraSettings, end: float | None = None) -> None:
        self.name = public_name(address) if is_url(address) else address
        self.files: list[Path] = []
        self.parts: dict[Path, list[Path]] = {}
        self.start, self.end, self.duration_s, self.dropped = 0.0, end, end, 0
        self._end, self._stopped = end or inf, False
        self._coding: Coding | None = None
        self._convert: Converter | None = None
        self._arrivals: deque[tuple[int, float]] = deque(maxlen=32)  # times of the frames last sent to the decoder
        self._burst: deque[Piece] = deque()
        self._ready: deque[Frame] = deque()
        self._index, self._time_ms, self._after_gap = -1, -1, False
        self._opened = datetime.now().astimezone(), time.monotonic()
        self._inbox = _Inbox()
        self._receiver = Receiver(address, camera, self._inbox.put)
        self._disconnect = weakref.finalize(self, self._receiver.close)
        try:
            self._first = self._next(time.monotonic() + 2 * cameras.LONGEST_WAIT_S)
            if not (self._first and self._coding):
                raise cameras.explain(address, camera, None)
        except BaseException:
            self.close()
            raise
        self.size = self._first.grey.shape[::-1]
        # Before decoding, FFmpeg knows only the rate of H.264's fields, which is twice that of its frames.
        stated = self._decoder.framerate if self._coding.codec in ("h264", "hevc") else None
        self.fps = camera.fps or (float(stated) if stated and stated <= 1000 else self._coding.fps)

    @property
    def started(self) -> datetime:
        """The wall-clock time at time_s 0."""
        return self._opened[0] + timedelta(seconds=self._zero - self._opened[1])

    @property
    def _zero(self) -> float:
        return self._receiver.clock.zero or self._opened[1]

    @property
    def state(self) -> str:
        return "connected" if self._receiver.connected else "reconnecting"

    def __iter__(self) -> Iterator[Frame]:
        lateness = cameras.LONGEST_WAIT_S if self._coding and self._coding.in_bursts else 0.5
        deadline = self._zero + self._end + lateness  # `end` holds in a stall too
        frame, self._first = self._first or self._next(deadline), None
        while frame and frame.time_s < self._end and not self._stopped:
            yield frame
            frame = self._next(deadline)

    def sample(self, count: int) -> list[Frame]:
        """The next `count` frames."""
        return list(islice(self, count))

    def keep(self, keeper: Callable[[Piece], None]) -> None:
        """Have `keeper` called with every frame from time 0 on, still compressed. It must return at once."""
        self._inbox.keep(keeper)

    def stop(self) -> None:
        """End the loop over frames. Safe from another thread or a signal handler."""
        self._stopped = True
        self._inbox.bell.put(None)

    def close(self) -> None:
        self.stop()
        self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _next(self, deadline: float) -> Frame | None:
        while not (self._ready or self._stopped):
            if self._burst:  # decoded one by one, so that only compressed frames wait
                self._show(self._decode(self._burst.popleft()))
            elif (left := deadline - time.monotonic()) <= 0:
                break
            elif (pieces := self._inbox.take(min(left, 0.5))) is None:
                self._show(self._damage.decode(None) if self._coding else [])  # what reordering has held back
                break
            elif pieces and pieces[0].coding.in_bursts:
                self._burst.extend(pieces)
            else:
                self._show(deque(chain.from_iterable(map(self._decode, pieces)), maxlen=1))
        return self._ready.popleft() if self._ready else None

    def _show(self, decoded: Iterable[Decoded]) -> None:
        for picture, doubtful in decoded:
            if (picture.pts or 0) > self._time_ms:
                self._ready.append(self._frame(picture, doubtful, self._latest))

    def _decode(self, piece: Piece) -> list[Decoded]:
        if piece.coding is not self._coding:
            self._after_gap, self._coding = self._coding is not None, piece.coding
            self._decoder = piece.coding.decoder()
            self._damage = DamageWatcher(self._decoder)
        self._latest = piece
        self._arrivals.append((piece.time_ms, piece.arrived))
        return self._damage.decode(piece.packet())

    def _frame(self, picture: av.VideoFrame, doubtful: bool, latest: Piece) -> Frame:
        aspect = latest.coding.aspect or self._decoder.sample_aspect_ratio
        self._convert = self._convert or Converter(self.name, picture, aspect, self._decoder.field_order)
        flags = (Flag.DAMAGED,) * doubtful + (Flag.AFTER_GAP,) * self._after_gap
        time_ms = picture.pts or 0
        still_to_show = sum(other > time_ms for other, _ in self._arrivals)  # B-frames arrive out of order
        index = max(self._index + 1, latest.index - still_to_show)
        self.dropped += index - self._index - 1
        self._index, self._time_ms, self._after_gap = index, time_ms, False
        grey, chroma = self._convert(picture, time_ms / 1000)
        arrived = dict(self._arrivals).get(time_ms, latest.arrived)
        return Frame(index, time_ms / 1000, grey, flags, self._convert.levels, arrived, chroma=chroma)
