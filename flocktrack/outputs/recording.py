"""Writing video: pictures as H.264, and a live camera's footage as it comes."""

import threading
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from queue import SimpleQueue
from typing import Self

import av
import cv2
from av.container import OutputContainer
from av.video.stream import VideoStream

from flocktrack.errors import FlocktrackError
from flocktrack.files import StrPath, writing
from flocktrack.records import Array, Frame, Result
from flocktrack.sources.live import LiveSource
from flocktrack.sources.receiver import Piece

MAX_BACKLOG_BYTES = 200_000_000
REORDER_MS = 500  # how far ahead of its time a frame may have to be decoded
_MILLISECOND = Fraction(1, 1000)
_FORMATS = {".mkv": "matroska", ".mp4": "mp4", ".mov": "mov"}
# Each piece reaches the disk complete in itself, so the file needs no ending to be readable.
_IN_CLUSTERS = {"flush_packets": "1", "cluster_time_limit": "0"}
_IN_FRAGMENTS = {"flush_packets": "1", "movflags": "empty_moov+default_base_moof", "frag_duration": "200000"}


def check_video_name(path: StrPath) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise FlocktrackError(f"{path}: video is written only as .mkv, .mp4 or .mov. Use one of those endings.")


class _VideoFile:
    """A file of one stream, timed in milliseconds. It is created by the first write."""

    def __init__(self, path: StrPath, durable: bool) -> None:
        check_video_name(path)
        self.path, kind = path, _FORMATS[Path(path).suffix.lower()]
        options = {} if not durable else _IN_CLUSTERS if kind == "matroska" else _IN_FRAGMENTS
        self._container: OutputContainer = av.open(str(Path(path).absolute()), "w", kind, container_options=options)

    def close(self) -> None:
        with writing(self.path):
            self._container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        with suppress(*([FlocktrackError, av.FFmpegError] if kind else [])):  # the first failure is the one to report
            self.close()


class VideoWriter(_VideoFile):
    """H.264 from grey or BGR pictures with their own times. An odd side gains a pixel, as players need.

    A `durable` file stays readable if the program is killed.
    """

    def __init__(self, path: StrPath, fps: float = 25, *, crf: int = 20, durable: bool = False) -> None:
        super().__init__(path, durable)
        self._rate = Fraction(min(max(fps, 0.01), 1000)).limit_denominator(1001)
        self._options = {"preset": "ultrafast", "crf": str(crf), "tune": "zerolatency"}
        self._stream: VideoStream | None = None
        self._last_ms = -1

    def write(self, picture: Array | av.VideoFrame, time_s: float) -> None:
        frame = picture if isinstance(picture, av.VideoFrame) else _to_yuv(picture)
        if self._stream is None:
            self._stream = self._container.add_stream("libx264", self._rate, self._options)
            codec = self._stream.codec_context
            codec.width, codec.height = frame.width + frame.width % 2, frame.height + frame.height % 2
            codec.gop_size = max(10, round(2 * self._rate))
            self._stream.time_base = codec.time_base = _MILLISECOND
        self._last_ms = max(round(1000 * time_s), self._last_ms + 1)
        frame.pts, frame.time_base = self._last_ms, _MILLISECOND
        frame.pict_type = av.video.frame.PictureType.NONE  # or a camera's frames would all become keyframes
        with writing(self.path):
            self._container.mux(self._stream.encode(frame))  # with zerolatency, the encoder holds nothing back


def _to_yuv(picture: Array) -> av.VideoFrame:
    if picture.ndim == 2:
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
    if any(odd := (picture.shape[0] % 2, picture.shape[1] % 2)):
        picture = cv2.copyMakeBorder(picture, 0, odd[0], 0, odd[1], cv2.BORDER_REPLICATE)
    planes: Array = cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420)
    return av.VideoFrame.from_numpy_buffer(planes, "yuv420p")


class _Copier(_VideoFile):
    """Stores a camera's compressed frames unchanged."""

    def __init__(self, path: StrPath, first: Piece) -> None:
        super().__init__(path, durable=True)
        self._codec, decoder = first.coding.codec, first.coding.decoder()
        decoder.decode(first.packet())
        self._stream = self._container.add_mux_stream(self._codec, width=decoder.width, height=decoder.height)
        self._stream.time_base = _MILLISECOND
        self._lead_ms = REORDER_MS if decoder.has_b_frames else 0
        self._decode_ms = -REORDER_MS - 1

    def add(self, piece: Piece) -> None:
        if piece.coding.codec != self._codec:
            raise FlocktrackError(f"{self.path}: the camera changed to another codec. Start a new recording.")
        packet = piece.packet()
        self._decode_ms = max(self._decode_ms + 1, piece.time_ms - self._lead_ms)
        packet.pts, packet.dts = max(piece.time_ms, self._decode_ms), self._decode_ms
        packet.stream, packet.time_base = self._stream, _MILLISECOND
        with writing(self.path):
            self._container.mux(packet)


class _Compressor(VideoWriter):
    """For a camera that sends plain pictures."""

    def __init__(self, path: StrPath, first: Piece) -> None:
        super().__init__(path, first.coding.fps, crf=18, durable=True)
        self._decoder = first.coding.decoder()

    def add(self, piece: Piece) -> None:
        with suppress(av.InvalidDataError):
            for frame in self._decoder.decode(piece.packet()):
                self.write(frame, (frame.pts or 0) / 1000)


class Recorder:
    """A listener that keeps all of a live source's footage, dropped frames too, at the times of the rows."""

    def __init__(self, path: StrPath, source: object) -> None:
        check_video_name(path)
        if not isinstance(source, LiveSource):
            raise FlocktrackError(f"--record {path}: the source is a recording already. Leave out --record.")
        self._path, self._source = path, source
        self._pieces: SimpleQueue[Piece | None] = SimpleQueue()
        self._bytes_in = self._bytes_out = 0
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._write, name="flocktrack-record", daemon=True)

    def __enter__(self) -> Self:
        self._source.keep(self._add)
        self._thread.start()
        return self

    def __call__(self, frame: Frame, result: Result) -> None:
        if self._failure:
            raise self._failure

    def __exit__(self, kind: object, *_: object) -> None:
        self._pieces.put(None)
        self._thread.join()
        if self._failure and not kind:
            raise self._failure
        self._failure = FlocktrackError(f"{self._path}: the recording has ended.")

    def _add(self, piece: Piece) -> None:
        if self._failure:
            return
        self._bytes_in += len(piece.data)
        if self._bytes_in - self._bytes_out > MAX_BACKLOG_BYTES:
            self._failure = FlocktrackError(
                f"{self._path}: writing cannot keep up with the camera. Use a faster disk or a smaller picture."
            )
        self._pieces.put(piece)

    def _write(self) -> None:
        try:
            if first := self._pieces.get():
                with (_Copier if first.coding.storable else _Compressor)(self._path, first) as file:
                    file.add(first)
                    for piece in iter(self._pieces.get, None):
                        file.add(piece)
                        self._bytes_out += len(piece.data)
        except av.FFmpegError as error:
            self._failure = FlocktrackError(f"{self._path}: cannot hold this stream ({error.strerror}). Try .mkv.")
        except Exception as error:
            self._failure = error
