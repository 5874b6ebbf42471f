"""Writing video files."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
from av.container import OutputContainer
from av.video.stream import VideoStream

from flocktrack.errors import FlocktrackError
from flocktrack.storage.files import StrPath, writing

MILLISECOND = Fraction(1, 1000)
_FORMATS = {".mkv": "matroska", ".mp4": "mp4", ".mov": "mov"}
# Each piece reaches the disk complete in itself, so the file needs no ending to be readable.
_IN_CLUSTERS = {"flush_packets": "1", "cluster_time_limit": "0"}
_IN_FRAGMENTS = {"flush_packets": "1", "movflags": "empty_moov+default_base_moof", "frag_duration": "200000"}


def check_video_name(path: StrPath) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise FlocktrackError(f"{path}: video is written only as .mkv, .mp4 or .mov. Use one of those endings.")


class VideoFile:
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


class VideoWriter(VideoFile):
    """H.264 from pictures with their own times. An odd side gains a pixel, as players need.

    A `durable` file stays readable if the program is killed.
    """

    def __init__(self, path: StrPath, fps: float = 25, *, crf: int = 20, durable: bool = False) -> None:
        super().__init__(path, durable)
        self._rate = Fraction(min(max(fps, 0.01), 1000)).limit_denominator(1001)
        self._options = {"preset": "ultrafast", "crf": str(crf), "tune": "zerolatency"}
        self._stream: VideoStream | None = None
        self._last_ms = -1

    def write(self, frame: av.VideoFrame, time_s: float) -> None:
        if self._stream is None:
            self._stream = self._container.add_stream("libx264", self._rate, self._options)
            codec = self._stream.codec_context
            codec.width, codec.height = frame.width + frame.width % 2, frame.height + frame.height % 2
            codec.gop_size = max(10, round(2 * self._rate))
            self._stream.time_base = codec.time_base = MILLISECOND
        self._last_ms = max(round(1000 * time_s), self._last_ms + 1)
        frame.pts, frame.time_base = self._last_ms, MILLISECOND
        frame.pict_type = av.video.frame.PictureType.NONE  # or a camera's frames would all become keyframes
        with writing(self.path):
            self._container.mux(self._stream.encode(frame))  # with zerolatency, the encoder holds nothing back
