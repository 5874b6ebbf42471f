"""Decoding packets into frames that know their time and whether they can be trusted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from math import inf
from typing import NamedTuple

import av

from flocktrack.sources.damage import DamageWatcher, Decoded
from flocktrack.sources.packets import Packets

REORDER_REACH = 8  # frames by which the order of showing can differ from the order of decoding
SHORTCUTS = {
    "h264": {"skip_loop_filter": "noref"},  # block edges stay unsmoothed in frames that no other builds on
    "mpeg4": {"idct": "xvid"},  # the quickest inverse transform that the standard allows
    "mjpeg": {"idct": "xvid"},
}


class Stamped(NamedTuple):
    ticks: float  # since the first frame
    frame: av.VideoFrame
    doubtful: bool


def decode(packets: Packets, chosen: Iterable[av.Packet], threads: int, hurry_to: float = -inf) -> Iterator[Decoded]:
    """Every frame that decodes. Before the stamp `hurry_to`, frames that no other depends on are left out."""
    codec = packets.stream.codec_context
    damage, hurrying = DamageWatcher(codec), hurry_to > -inf
    if not codec.is_open:
        codec.thread_count, codec.thread_type = threads, "FRAME"
        codec.options |= SHORTCUTS.get(codec.name, {})
    codec.skip_frame, packets.broken = "DEFAULT", False
    for packet in chain(chosen, [None]):
        if hurrying and packet is not None:
            hurrying = packet.pts is not None and packet.pts < hurry_to
            codec.skip_frame = "NONREF" if hurrying else "DEFAULT"
        broken, packets.broken = packets.broken, False
        yield from damage.decode(packet, broken)
    packets.broken = damage.unreported


@dataclass(frozen=True)
class Timeline:
    """How to tell the time of a file's frames."""

    first: int  # the first frame's stamp
    delay: int | None  # where frames carry no usable stamp: how long after its turn each leaves the decoder

    @classmethod
    def of(cls, packets: Packets, head: list[Decoded]) -> Timeline:
        """The timeline of a file, judged by its first few frames."""
        stream, (frame, doubtful) = packets.stream, head[0]
        stamps = [frame.pts for frame, _ in head if frame.pts is not None]
        in_order = len(stamps) == len(head) and all(a <= b for a, b in pairwise(stamps))
        first = 0 if packets.unstamped else min(stamps, default=0)
        if doubtful and stream.start_time is not None:  # the first frames may be lost
            first = min(first, stream.start_time)
        if in_order and not (packets.unstamped and stream.codec_context.has_b_frames):
            return cls(first, None)
        if doubtful or frame.dts is None:
            return cls(first, round(stream.codec_context.reorder_depth * packets.period))
        return cls(first, frame.dts - first)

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
            yield Stamped(ticks, frame, doubtful)

    def keyframe(self, packets: Packets, ticks: float) -> Iterator[Stamped]:
        """A keyframe by itself, where its stamp can be had without decoding the frames that follow it."""
        if self.delay is not None:
            return self.seek(packets, ticks, 1, exact=False)
        alone = islice(packets.from_keyframe_before(self.first + ticks, self.first), 1)
        return self.stamp(decode(packets, alone, 1), packets.period)

    def seek(self, packets: Packets, ticks: float, threads: int, exact: bool = True) -> Iterator[Stamped]:
        """Frames from a keyframe at or before `ticks`; well before `ticks`, some are left out."""
        stamp, reach = self.first + ticks, REORDER_REACH * packets.period
        chosen = packets.from_keyframe_before(stamp - reach * (exact and self.delay is not None), self.first)
        hurry_to = stamp - reach if self.delay is None else -inf
        return self.stamp(decode(packets, chosen, threads, hurry_to), packets.period)
