"""Keeping a live camera's footage as it comes."""

import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Self

import av

from flocktrack.errors import FlocktrackError
from flocktrack.outputs.video import MILLISECOND, VideoFile, VideoWriter, check_video_name
from flocktrack.records.frame import Frame
from flocktrack.records.results import Result
from flocktrack.sources.live import LiveSource
from flocktrack.sources.receiver import Piece
from flocktrack.storage.files import StrPath, writing

MAX_BACKLOG_BYTES = 200_000_000
REORDER_MS = 500  # how far ahead of its time a frame may have to be decoded


class _Copier(VideoFile):
    """Stores a camera's compressed frames unchanged."""

    def __init__(self, path: StrPath, first: Piece) -> None:
        super().__init__(path, durable=True)
        self._codec, decoder = first.coding.codec, first.coding.decoder()
        decoder.decode(first.packet())
        self._stream = self._container.add_mux_stream(self._codec, width=decoder.width, height=decoder.height)
        self._stream.time_base = MILLISECOND
        self._lead_ms = REORDER_MS if decoder.has_b_frames else 0
        self._decode_ms = -REORDER_MS - 1

    def add(self, piece: Piece) -> None:
        if piece.coding.codec != self._codec:
            raise FlocktrackError(f"{self.path}: the camera changed to another codec. Start a new recording.")
        packet = piece.packet()
        self._decode_ms = max(self._decode_ms + 1, piece.time_ms - self._lead_ms)
        packet.pts, packet.dts = max(piece.time_ms, self._decode_ms), self._decode_ms
        packet.stream, packet.time_base = self._stream, MILLISECOND
        with writing(self.path):
            self._container.mux(packet)


class _Compressor(VideoWriter):
    """For a camera that sends plain pictures."""

    def __init__(self, path: StrPath, first: Piece) -> None:
        super().__init__(path, first.coding.fps, crf=18, durable=True)
        self._coding, self._decoder = first.coding, first.coding.decoder()

    def add(self, piece: Piece) -> None:
        if piece.coding is not self._coding:  # a new connection, perhaps at another size, which the encoder scales
            self._coding, self._decoder = piece.coding, piece.coding.decoder()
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
