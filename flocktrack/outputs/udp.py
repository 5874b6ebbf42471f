"""Each row as one JSON datagram."""

import socket
from contextlib import suppress
from operator import itemgetter
from typing import Self

import msgspec

from flocktrack.errors import FlocktrackError
from flocktrack.records.frame import Frame
from flocktrack.records.results import DEFAULT_MODES, Result


class UdpSender:
    """A listener that never waits: a datagram that cannot go at once is dropped."""

    def __init__(self, address: str, landmarks: int = 20, modes: int = DEFAULT_MODES, extended: int = 0) -> None:
        host, _, port = address.strip().removeprefix("udp://").rpartition(":")
        if not (host and port.isdecimal() and 0 < int(port) < 65536):
            raise FlocktrackError(f"--udp {address}: not an address. Write HOST:PORT, as in 127.0.0.1:9870.")
        try:
            found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_DGRAM)
        except (OSError, UnicodeError):
            raise FlocktrackError(f"--udp {address}: no such host. Check the name, or give its IP address.") from None
        best = min(found, key=itemgetter(0))  # IPv4, if there is a choice: most listeners are on it
        self._family, self._target = best[0], best[4]
        self._counts = landmarks, modes, extended

    def __enter__(self) -> Self:
        self._socket = socket.socket(self._family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        return self

    def __call__(self, frame: Frame, result: Result) -> None:
        with suppress(OSError):
            self._socket.sendto(_encode(result.row(*self._counts)), self._target)

    def __exit__(self, *_: object) -> None:
        self._socket.close()


_encode = msgspec.json.Encoder(enc_hook=lambda number: number.item()).encode  # NumPy's scalars
