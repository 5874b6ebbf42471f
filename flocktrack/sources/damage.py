"""Noticing damage, which decoders prefer to hide."""

from contextlib import suppress

import av
from av.video.codeccontext import VideoCodecContext

Decoded = tuple[av.VideoFrame, bool]  # and whether it is doubtful
_BLANK = bytes(64)


class DamageWatcher:
    """Decodes packets, and says of each frame whether it may be damaged.

    Later frames are predicted from a damaged one with no sign of it, so all are doubtful up to the next keyframe.
    """

    def __init__(self, codec: VideoCodecContext) -> None:
        self._codec, self._name = codec, codec.name
        self._tainted = False
        self._countdown = 0  # the frames in the decoder at a break, and the first after it: no keyframe excuses these
        self._quirky: bool | None = None  # some cameras bend the rules in every frame, from the first
        if not codec.is_open:
            # Patch holes from the frame before, which suits a fixed camera; guessing at motion is not repeatable.
            codec.options = {"ec": "favor_inter"}
            if self._name in ("mjpeg", "hevc"):  # these two report nothing otherwise
                codec.options["err_detect"] = "explode"

    def decode(self, packet: av.Packet | None, broken: bool = False) -> list[Decoded]:
        """The frames that this packet lets out; None flushes. `broken` says that data is missing in or before it."""
        odd = packet is not None and self._name in ("h264", "hevc") and _has_blank(packet)
        try:
            frames = self._codec.decode(packet)
        except MemoryError:  # no fault of the file's
            raise
        except av.FFmpegError:
            frames = _salvage_jpeg(packet) if self._name == "mjpeg" else []
            odd, broken = True, broken or not frames
        if self._quirky is None:
            self._quirky = odd and not broken
        if broken or (odd and not self._quirky):
            self._countdown, self._tainted = 1 + self._codec.reorder_depth, True
        return [(frame, self._judge(frame)) for frame in frames]

    @property
    def unreported(self) -> bool:
        """Whether no frame has come out since the latest break."""
        return self._countdown > 0

    def _judge(self, frame: av.VideoFrame) -> bool:
        if self._tainted and not self._countdown and frame.key_frame:
            self._tainted = False
        self._tainted |= frame.is_corrupt
        if self._countdown:
            self._countdown -= 1
            return True
        return self._tainted


def _has_blank(packet: av.Packet) -> bool:
    """A bad disk or copy leaves runs of zeros. These codecs allow them only as padding, but decode them happily."""
    data = bytes(packet)
    return (at := data.find(_BLANK)) >= 0 and data[at:].lstrip(b"\0")[:1] not in (b"", b"\1")


def _salvage_jpeg(packet: av.Packet | None) -> list[av.VideoFrame]:
    with suppress(av.FFmpegError):
        return av.CodecContext.create("mjpeg", "r").decode(packet)
    return []


def describe_loss(doubtful: int, unreadable: int, cut_at_s: float | None, declared_s: float | None) -> str | None:
    """A sentence on what a file has lost, from the counts of frames and where it is cut; None if it is whole."""
    parts = []
    if cut_at_s is not None and declared_s and declared_s > cut_at_s:
        missing = declared_s - cut_at_s
        parts.append(f"is cut short, losing {missing:.2f} s of {declared_s:.2f} s ({missing / declared_s:.0%})")
    elif cut_at_s is not None:
        parts.append(f"is cut short at {cut_at_s:.2f} s, with no record of its full length")
    if doubtful or unreadable:
        parts.append(f"is damaged (frames lost: {unreadable}; frames flagged as doubtful: {doubtful})")
    return f"The file {', and '.join(parts)}." if parts else None
