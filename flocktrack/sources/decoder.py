"""Decoding packets into frames that know their time and whether they can be trusted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from math import inf

import av
from av.video.codeccontext import VideoCodecContext

from flocktrack.sources.packets import Packets

REORDER_REACH = 8  # frames by which the order of showing can differ from the order of decoding

Decoded = tuple[av.VideoFrame, bool]  # and whether it is doubtful
Stamped = tuple[float, av.VideoFrame, bool]  # led by ticks since the first frame


class Doubt:
    """Later frames are predicted from a damaged one with no sign of it, so all are doubtful up to the next keyframe."""

    def __init__(self) -> None:
        self._level = 0  # above 1, it counts down frames already in the decoder: a keyframe among them mends nothing

    def decode(self, codec: VideoCodecContext, packet: av.Packet | None, broken: bool = False) -> list[Decoded]:
        try:
            frames = codec.decode(packet)
        except av.FFmpegError:
            frames, broken = [], True
        if broken:
            self._level = 1 + codec.reorder_depth
        return [(frame, self._judge(frame)) for frame in frames]

    def _judge(self, frame: av.VideoFrame) -> bool:
        if frame.is_corrupt:
            self._level = max(self._level, 1)
        elif self._level > 1 or (self._level and frame.key_frame):
            self._level -= 1
        return self._level > 0


def decode(packets: Packets, chosen: Iterable[av.Packet], threads: int, hurry_to: float = -inf) -> Iterator[Decoded]:
    """Every frame that decodes. Before the stamp `hurry_to`, frames that no other depends on are left out."""
    codec, doubt, hurrying = packets.stream.codec_context, Doubt(), hurry_to > -inf
    if not codec.is_open:
        codec.thread_count, codec.thread_type = threads, "FRAME"
    codec.skip_frame, packets.broken = "DEFAULT", False
    for packet in chain(chosen, [None]):
        if hurrying and packet is not None:
            hurrying = packet.pts is not None and packet.pts < hurry_to
            codec.skip_frame = "NONREF" if hurrying else "DEFAULT"
        broken, packets.broken = packets.broken, False
        yield from doubt.decode(codec, packet, broken)


@dataclass(frozen=True)
class Timeline:
    """How to tell the time of a file's frames."""

    first: int  # the first frame's stamp
    delay: int | None  # where frames carry no usable stamp: how long after its turn each leaves the decoder

    @classmethod
    def of(cls, packets: Packets, head: list[av.VideoFrame]) -> "Timeline":
        """Judge by the first few frames."""
        stamps = [frame.pts for frame in head if frame.pts is not None]
        in_order = len(stamps) == len(head) and all(a <= b for a, b in pairwise(stamps))
        if in_order and not (packets.unstamped and packets.stream.codec_context.has_b_frames):
            return cls(stamps[0], None)
        first = 0 if packets.unstamped else min(stamps, default=0)
        return cls(first, (head[0].dts or first) - first)

    def stamp(self, frames: Iterable[Decoded], period: float) -> Iterator[Stamped]:
        ticks, origin = -period, self.first + (self.delay or 0)
        for frame, doubtful in frames:
            stamp = frame.pts if self.delay is None else frame.dts
            if stamp is not None:
                ticks = stamp - origin
            elif ticks < 0 and frame.pts is not None and self.delay:  # a seek to the very end: no frame came before
                ticks = max(0, frame.pts - self.first)
            else:
                ticks += period
            yield ticks, frame, doubtful

    def seek(self, packets: Packets, ticks: float, threads: int, exact: bool = True) -> Iterator[Stamped]:
        """Frames from a keyframe at or before `ticks`; well before `ticks`, some are left out."""
        stamp, reach = self.first + ticks, REORDER_REACH * packets.period
        chosen = packets.from_keyframe_before(stamp - reach * (exact and self.delay is not None), self.first)
        hurry_to = stamp - reach if self.delay is None else -inf
        return self.stamp(decode(packets, chosen, threads, hurry_to), packets.period)
