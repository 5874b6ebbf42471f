"""The pictures in an MJPEG stream. Cameras bend the rules of its wrapping in many ways, so only the JPEGs are read."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

MAX_PREAMBLE = 1024  # bytes of boundary and headers before the first picture
MAX_PICTURE = 100_000_000
_START, _END = b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")  # all but the first and last of a picture are followed by a length


def pictures_in(chunks: Iterator[bytes]) -> Iterator[bytes] | None:
    """Each JPEG as soon as its last byte is in; or None if this is some other kind of stream."""
    head = b""
    for chunk in chunks:
        head += chunk
        preamble, found, _ = head.partition(_START + b"\xff")
        if found and preamble.isascii():
            return _split(chain([head], chunks))
        if found or len(head) > MAX_PREAMBLE:
            break
    return None


def _split(chunks: Iterable[bytes]) -> Iterator[bytes]:
    data, at, inside = bytearray(), 0, False  # while `inside` a picture, `data` begins with it
    for chunk in chunks:
        data += chunk
        while found := _MARKER.search(data, at):
            begin, at = found.span()
            marker = data[begin:at]
            if marker in (_START, _END):
                cut = begin if marker == _START else at
                if inside:  # a picture with no end of its own lasts until the next begins
                    yield bytes(data[:cut])
                del data[:cut]
                at, inside = at - cut, marker == _START
            elif inside and len(data) < at + 2:
                at = begin
                break
            elif inside:
                at += int.from_bytes(data[at : at + 2])  # over the segment, which may hold a thumbnail's markers
        else:
            at = max(at, len(data) - 1)
        if not inside or len(data) > MAX_PICTURE:
            data, at, inside = data[-1:], 0, False
