"""The compressed packets of a video file: opening, seeking, and noticing what is missing."""

from bisect import bisect_right
from collections.abc import Iterator
from fractions import Fraction
from itertools import dropwhile
from math import inf
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from flocktrack.errors import FlocktrackError
from flocktrack.sources.pictures import check_size

MAX_READ_ERRORS = 100  # in a row
_NO_TIMESTAMPS = 0x80  # AVFMT_NOTIMESTAMPS
_TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg draws these as terminal art
# Old cameras write titles that are not UTF-8. From version 19, PyAV accepts them unasked.
ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
_OPTIONS = {
    "protocol_whitelist": "file",  # a playlist must not send us to the network
    "fflags": "+sortdts",  # read an AVI by its index, or every time after a damaged chunk comes out early
}


class Packets:
    """One reading position in a file. A packet's stamp is its time in the stream's own ticks."""

    def __init__(self, path: Path, probe: bool = True) -> None:
        self.path, self._probe = path, probe
        self._open()
        self.kind = self.container.format.name.split(",")[0]
        rate = self.stream.guessed_rate or self.stream.average_rate or Fraction(25)
        self.raw = bool(self.container.format.flags & _NO_TIMESTAMPS)
        if self.kind == "avi" and self.stream.average_rate and abs(self.stream.average_rate / rate - 1) < 0.01:
            rate = self.stream.average_rate  # exact, where the guess is rounded to a common rate
        self.fps = float(rate)
        tick = 1 / rate if self.raw or not self.stream.time_base else self.stream.time_base
        self.tick = Fraction(tick.numerator, tick.denominator)
        self.period = 1 / float(rate * self.tick)  # in ticks
        self.unstamped = self.raw or self.kind == "avi"  # only the order of decoding is stored
        self.broken = False  # set when data is missing before or in the latest packet; the reader clears it
        self.latest, self.went_back = -inf, False  # the highest stamp read, and whether the clock restarted
        self.others_reach_s = 0.0  # how far the sound has got
        self.marks: list[tuple[int, int]] = []  # a raw stream's keyframes: stamp and byte position
        self._count = 0

    def _open(self) -> None:
        self.container = _open_container(self.path, self._probe)
        films = [s for s in self.container.streams.video if Disposition.attached_pic not in Disposition(s.disposition)]
        if not films or self.container.format.name in _TEXT_FORMATS:
            held = "sound but no video" if self.container.streams.audio else "no video"
            raise FlocktrackError(f"{self.path}: this file holds {held}. Give a video or a folder of images.")
        if not films[0].codec_context:
            raise FlocktrackError(f"{self.path}: its video codec is unknown to FFmpeg. Export it as H.264.")
        self.stream = films[0]
        check_size(self.path, self.stream.codec_context.width, self.stream.codec_context.height)

    def __iter__(self) -> Iterator[av.Packet]:
        """The video packets from the present position on."""
        errors, byte, skipped, self.latest, self.went_back = 0, 0, 0, -inf, False
        index, resyncs = self.stream.index, self.kind == "matroska"
        while errors < MAX_READ_ERRORS:
            try:
                for packet in self.container.demux():
                    if not packet.size:
                        continue
                    errors = 0
                    if resyncs and packet.pos is not None:
                        skipped = max(skipped, packet.pos - (byte or packet.pos))
                        byte = max(byte, packet.pos) + packet.size  # packets of sound can share a position
                    if packet.stream_index != index:
                        if packet.pts is not None:
                            self.others_reach_s = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                        continue
                    if self.raw:
                        packet.pts = packet.dts = self._count
                        self._count += 1
                    if (stamp := self.stamp(packet)) is not None:
                        ahead = stamp - self.latest
                        # Matroska passes over damage in silence, which leaves a hole in both bytes and time.
                        self.broken |= skipped > 100 and 1.5 * self.period < ahead < inf
                        self.went_back |= ahead < -20 * self.period
                        self.latest = max(self.latest, stamp)
                    self.broken, skipped = self.broken or packet.is_corrupt, 0
                    yield packet
                return
            except av.FFmpegError:
                self.broken = True
                errors += 1

    def stamp(self, packet: av.Packet) -> int | None:
        return packet.dts if self.unstamped or packet.pts is None else packet.pts

    def keyframe_before(self, stamp: float, first: int) -> tuple[int | None, int]:
        """Where to jump (None: the file's start), and the stamp of the last keyframe from there up to `stamp`."""
        margin = float(1 / self.tick) if self.kind == "mpeg" else 0.0  # it misdates the first frames after a jump
        while True:  # some containers land after the place asked for, or between keyframes
            place = int(stamp - margin) if stamp - margin > first else None
            key = None
            for packet in self._from(place):
                at = self.stamp(packet)
                if at is not None and at > stamp:
                    break
                if packet.is_keyframe and at is not None:
                    key = at
            if key is not None or place is None:
                return place, first if key is None else key
            margin = 3 * margin + float(1 / self.tick)

    def from_keyframe_before(self, stamp: float, first: int) -> Iterator[av.Packet]:
        place, key = self.keyframe_before(stamp, first) if stamp > first else (None, first)
        if key <= first:
            return self._from(None)
        return dropwhile(lambda packet: not (packet.is_keyframe and self.stamp(packet) == key), self._from(place))

    def _from(self, place: int | None) -> Iterator[av.Packet]:
        try:
            if place is not None and not self.raw:
                self.container.seek(place, stream=self.stream)
                return iter(self)
            if place is not None and (mark := bisect_right(self.marks, (place, inf))):
                self._count, byte = self.marks[mark - 1]
                self.container.seek(byte, unsupported_byte_offset=True)
                return iter(self)
        except av.FFmpegError:
            pass  # a file that cannot seek can still be read from its start
        self.rewind()
        return iter(self)

    def rewind(self) -> None:
        """Go back to the start, with a fresh decoder."""
        self.close()
        self._open()
        self._count = 0

    def declared_end_s(self) -> float | None:
        """When the header says that the video ends, on the stream's own clock."""
        stream, whole = self.stream, self.container.duration
        if self.raw:
            return None
        if self.kind == "avi" and stream.frames:  # FFmpeg shortens the duration of a cut AVI to match its size
            return float(stream.frames * self.tick)
        if stream.duration:
            return float(((self.kind != "asf") * (stream.start_time or 0) + stream.duration) * self.tick)
        return whole / av.time_base if whole else None

    def is_cut(self, reached_s: float) -> bool:
        """Whether the file ends early, given that its frames ran out at `reached_s`."""
        size, entries = self.path.stat().st_size, self.stream.index_entries
        if self.kind == "mov" and len(entries):
            last = entries[len(entries) - 1]
            return last.pos + last.size > size
        if self.kind == "mpegts":  # it declares no length, but comes in cells of a fixed size
            return all(size % cell for cell in (188, 192, 204))
        if self.kind not in ("avi", "matroska", "asf", "flv") or (end := self.declared_end_s()) is None:
            return False
        return end - max(reached_s, self.others_reach_s * (self.kind != "avi")) > 2.5 / self.fps

    def close(self) -> None:
        self.container.close()


def _open_container(path: Path, probe: bool) -> InputContainer:
    """To `probe`, FFmpeg decodes some frames, which takes ten times as long as the rest of opening."""
    try:
        return av.open(
            str(path), options={} if probe else {"skip_frame": "all"}, container_options=_OPTIONS, **ANY_METADATA
        )
    except MemoryError:
        raise
    except OSError as error:
        raise FlocktrackError(f"{path}: cannot be read ({error.strerror}). Check the file and its disk.") from None
    except av.FFmpegError:
        with path.open("rb") as file:
            unfinished = file.read(8)[4:] == b"ftyp"
        if unfinished:
            raise FlocktrackError(
                f"{path}: this MP4 has lost its index, as happens when recording or copying is cut short. "
                "Copy it again, or repair it with a tool such as untrunc."
            ) from None
        raise FlocktrackError(f"{path}: not a video, or damaged at its start. Check that it plays.") from None
