"""One connection to a camera, from its first keyframe until it ends or falls silent."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from queue import Empty, SimpleQueue
from typing import NamedTuple

import av
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext

from flocktrack.settings.config import CameraSettings
from flocktrack.sources import cameras

STALL_S = 3.0  # the shortest silence that is a stall...
STALL_INTERVALS = 3  # ...and for a slow camera, how many of its longest recent intervals
FIRST_BURST_S = 0.2  # frames that come this soon after the first may be old ones, and tell nothing of the pace
POLL_S = 0.002
UNSTATED_FPS = 25.0
_INVENTED_TIMES = ("mpjpeg", "mjpeg", "jpeg_pipe", "image2pipe", "yuv4mpegpipe", "h264", "hevc")


class NotLive(Exception):
    """The stream states its length: it is a recording, or a broadcast that is over."""


@dataclass(frozen=True, eq=False)
class Coding:
    """How one connection's frames are compressed. It is plain data, so that it outlives the connection."""

    codec: str
    headers: bytes
    layout: tuple[int, int, str | None]  # width, height and pixel format, which plain pictures do not state
    aspect: Fraction | None
    fps: float
    in_bursts: bool = False  # HLS sends seconds of frames at a time

    @property
    def in_band(self) -> bool:
        """Whether the headers can simply go before a keyframe."""
        return self.codec in ("h264", "hevc") and self.headers[:1] in (b"", b"\0")

    @property
    def storable(self) -> bool:
        return self.in_band or self.codec == "mjpeg"

    def decoder(self) -> VideoCodecContext:
        decoder = av.CodecContext.create(self.codec, "r")
        assert isinstance(decoder, VideoCodecContext)
        decoder.thread_type = "SLICE"  # each frame thread would add a frame of delay
        if not self.storable:
            decoder.extradata = self.headers or None
            decoder.width, decoder.height, pixel_format = self.layout
            if pixel_format:
                decoder.pix_fmt = pixel_format
        return decoder


class Arrival(NamedTuple):
    coding: Coding
    stamp: float | None  # in seconds by the camera's clock
    arrived: float
    keyframe: bool
    data: bytes


class Connection:
    """A thread that only reads, so that arrival times are true and no backlog forms in the network.

    A read cannot be interrupted. In a stall the loop over arrivals ends, and the thread is left to its own timeout.
    """

    def __init__(self, address: str, camera: CameraSettings) -> None:
        self._address, self._camera, self._closed = address, camera, False
        self._queue: SimpleQueue[Arrival | Exception | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="flocktrack-read", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Arrival]:
        patience, first, latest = cameras.LONGEST_WAIT_S, 0.0, 0.0
        intervals: deque[float] = deque(maxlen=32)
        with suppress(Empty):
            while item := self._queue.get(timeout=patience):
                if isinstance(item, Exception):
                    raise item
                intervals.append(item.arrived - (latest or item.arrived))
                first, latest = first or item.arrived, item.arrived
                if latest - first > FIRST_BURST_S and not item.coding.in_bursts:
                    patience = min(max(STALL_S, STALL_INTERVALS * max(intervals)), cameras.LONGEST_WAIT_S)
                yield item

    def close(self, wait_s: float = 0) -> None:
        self._closed = True
        self._queue.put(None)
        if self._thread is not threading.current_thread():
            self._thread.join(wait_s)

    def _run(self) -> None:
        try:
            with cameras.connect(self._address, self._camera) as feed:
                for arrival in self._jpegs(feed) if isinstance(feed, Iterator) else self._packets(feed):
                    if self._closed:
                        break
                    self._queue.put(arrival)
        except Exception as error:
            self._queue.put(error)
        self._queue.put(None)

    def _jpegs(self, pictures: Iterator[bytes]) -> Iterator[Arrival]:
        coding = Coding("mjpeg", b"", (0, 0, None), None, self._camera.fps or UNSTATED_FPS)
        for picture in islice(pictures, 1, None):  # the first may have waited in the camera for any length of time
            yield Arrival(coding, None, time.monotonic(), True, picture)

    def _packets(self, container: InputContainer) -> Iterator[Arrival]:
        if not container.streams.video or not container.streams.video[0].codec_context:
            return
        stream, stamped = container.streams.video[0], container.format.name not in _INVENTED_TIMES
        if stamped and container.duration:
            raise NotLive
        codec, rate = stream.codec_context, self._camera.fps or stream.guessed_rate or UNSTATED_FPS
        layout = codec.width, codec.height, codec.pix_fmt
        fps = float(rate) if rate <= 1000 else UNSTATED_FPS
        ratio = stream.sample_aspect_ratio
        aspect = Fraction(ratio.numerator, ratio.denominator) if ratio else None
        coding = Coding(codec.name, codec.extradata or b"", layout, aspect, fps, container.format.name == "hls")
        tick, begun = float(stream.time_base or 0), False
        opened = before = time.monotonic()
        for packet in self._demux(container):
            arrived = time.monotonic()
            waited, before = arrived - before, arrived
            if not packet.size or packet.is_corrupt:
                continue
            if not begun:  # begin with a keyframe whose time is known
                queued = codec.name in ("mjpeg", "rawvideo") and waited < 0.001 and arrived - opened < 0.1
                undated = packet.pts is None and codec.has_b_frames if stamped else queued
                if not (begun := packet.is_keyframe and not undated):
                    continue
            stamp = packet.pts * tick if stamped and packet.pts is not None else None
            data = coding.headers + bytes(packet) if coding.in_band and packet.is_keyframe else bytes(packet)
            yield Arrival(coding, stamp, arrived, packet.is_keyframe, data)

    def _demux(self, container: InputContainer) -> Iterator[av.Packet]:
        while not self._closed:
            try:
                for packet in container.demux(container.streams.video[0]):
                    if self._closed:
                        break
                    yield packet
                return
            except BlockingIOError:  # how macOS says that no frame is waiting yet
                time.sleep(POLL_S)
