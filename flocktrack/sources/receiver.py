"""Taking packets from a camera as they come, through stalls and restarts."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

import av
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext

from flocktrack.errors import FlocktrackError
from flocktrack.settings.config import CameraSettings
from flocktrack.sources import cameras
from flocktrack.sources.address import public_name
from flocktrack.sources.clock import Clock

FIRST_RETRY_S, LONGEST_RETRY_S = 0.1, 2.0
_INVENTED_TIMES = ("mpjpeg", "mjpeg", "jpeg_pipe", "image2pipe", "yuv4mpegpipe", "h264", "hevc")


@dataclass(frozen=True, eq=False)
class Coding:
    """How one connection's frames are compressed. It is plain data, so that it outlives the connection."""

    codec: str
    headers: bytes
    layout: tuple[int, int, str | None]  # width, height and pixel format, which plain pictures do not state
    aspect: Fraction | None
    fps: float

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


@dataclass(frozen=True, slots=True)
class Piece:
    """One frame as the camera sent it."""

    coding: Coding
    index: int
    time_ms: int
    arrived: float
    keyframe: bool
    data: bytes = field(repr=False)

    def packet(self) -> av.Packet:
        packet = av.Packet(len(self.data))  # unlike a wrapped buffer, this has the padding that decoders read into
        packet.update(self.data)
        packet.pts, packet.is_keyframe = self.time_ms, self.keyframe
        return packet


class Receiver:
    """A thread that only reads, so that arrival times are true and no backlog forms in the network."""

    def __init__(self, address: str, camera: CameraSettings, deliver: Callable[[Piece | Exception], None]) -> None:
        self._address, self._camera, self._deliver = address, camera, deliver
        self.connected = False
        self.clock, self._count = Clock(), 0
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._run, name="flocktrack-receive", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """A read cannot be interrupted, so in a stall the thread is left to end at its timeout."""
        self._ended.set()
        if self._thread is not threading.current_thread():
            self._thread.join(0.3)

    def _run(self) -> None:
        pause = 0.0
        while not self._ended.wait(pause):
            count, failure = self._count, None
            try:
                with cameras.connect(self._address, self._camera) as container:
                    self._read(container)
            except av.FFmpegError as error:
                failure = error
            except Exception as error:
                return self._deliver(error)
            self.connected = False
            if not self._count:
                return self._deliver(cameras.explain(self._address, failure))
            pause = FIRST_RETRY_S if self._count > count else min(2 * pause, LONGEST_RETRY_S)
        return None

    def _read(self, container: InputContainer) -> None:
        if not container.streams.video or not container.streams.video[0].codec_context:
            return
        stream, stamped = container.streams.video[0], container.format.name not in _INVENTED_TIMES
        if stamped and container.duration and not self._count:
            raise FlocktrackError(f"{public_name(self._address)}: this is a recording. Download it and track the file.")
        codec, rate = stream.codec_context, self._camera.fps or stream.guessed_rate or 25
        layout = codec.width, codec.height, codec.pix_fmt
        fps = float(rate) if rate <= 1000 else 25.0
        ratio = stream.sample_aspect_ratio
        aspect = Fraction(ratio.numerator, ratio.denominator) if ratio else None
        coding = Coding(codec.name, codec.extradata or b"", layout, aspect, fps)
        tick = float(stream.time_base or 0)
        opened = before = time.monotonic()
        self.clock.restart()
        for packet in container.demux(stream):
            arrived = time.monotonic()
            if self._ended.is_set() or arrived - before >= cameras.STALL_S:  # a timeout shakes loose a stale frame
                return
            waited, before = arrived - before, arrived
            if not packet.size or packet.is_corrupt:
                continue
            if not self.connected:  # begin with a keyframe whose time is known
                queued = codec.name in ("mjpeg", "rawvideo") and waited < 0.001 and arrived - opened < 0.1
                undated = packet.pts is None and codec.has_b_frames if stamped else queued
                if undated or not packet.is_keyframe:
                    continue
            time_ms = round(
                1000 * self.clock.time(packet.pts * tick if stamped and packet.pts is not None else None, arrived)
            )
            data = coding.headers + bytes(packet) if coding.in_band and packet.is_keyframe else bytes(packet)
            self.connected = True
            self._deliver(Piece(coding, self._count, time_ms, arrived, packet.is_keyframe, data))
            self._count += 1
