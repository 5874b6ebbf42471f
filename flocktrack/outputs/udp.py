"""Each row as one JSON datagram."""

import socket
import sys
import time
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from ipaddress import ip_address
from math import isnan
from operator import itemgetter
from typing import Self

from flocktrack.errors import FlocktrackError
from flocktrack.outputs.pacing import Pacer
from flocktrack.records.results import DEFAULT_MODES, Result, columns
from flocktrack.storage.cells import format_numbers

WHOLE = 1472  # bytes that Ethernet and Wi-Fi carry in one packet


def _warn(sentence: str) -> None:
    print(f"warning: {sentence}", file=sys.stderr, flush=True)


class UdpSender:
    """A listener that never waits for the network: a datagram that cannot go at once is dropped, and reported.

    The counts are those of `columns`. `chosen` are names or patterns such as `robot_*`, separated by commas. If
    `paced`, as for a recording, each row waits until its time has come.
    """

    def __init__(
        self,
        address: str,
        landmarks: int = 20,
        modes: int = DEFAULT_MODES,
        extended: int = 0,
        forecast: int = 0,
        *,
        chosen: str | None = None,
        paced: bool = False,
        warn: Callable[[str], object] = _warn,
    ) -> None:
        host, _, port = address.strip().removeprefix("udp://").rpartition(":")
        if not (host and port.isdecimal() and 0 < int(port) < 65536):
            raise FlocktrackError(f"--udp {address}: not an address. Write HOST:PORT, as in 127.0.0.1:9870.")
        try:
            found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_DGRAM)
        except OSError, UnicodeError:
            raise FlocktrackError(f"--udp {address}: no such host. Check the name, or give its IP address.") from None
        best = min(found, key=itemgetter(0))  # IPv4, if there is a choice: most listeners are on it
        self._family, self._target, self._name, self._warn = best[0], best[4], f"--udp {address}", warn
        self._counts, self._pacer = (landmarks, modes, extended, forecast), Pacer() if paced else None
        names = columns(*self._counts)
        self._keys = [(number, f'"{names[number]}":') for number in _choose(names, chosen)]
        self._stamp = names.index("unix_time_s")
        self._mind_size = not ip_address(self._target[0]).is_loopback
        self.sent = self.failed = 0

    def __enter__(self) -> Self:
        self._socket = socket.socket(self._family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        return self

    def __call__(self, frame: object, result: Result) -> None:
        if self._pacer:
            self._pacer.wait_for(result.time_s)
        datagram = self._encode(result)
        try:
            self._socket.sendto(datagram, self._target)
            self.sent += 1
        except OSError as error:
            if not self.failed:
                self._warn(f"{self._name}: a row could not be sent ({error.strerror}). Check the address and network.")
            self.failed += 1
        if self._mind_size and len(datagram) > WHOLE:
            self._mind_size = False
            self._warn(
                f"{self._name}: rows are over {WHOLE} bytes, so they go in pieces, which a small receiver may drop. "
                "Choose fewer columns with --udp-columns."
            )

    def __exit__(self, *_: object) -> None:
        self._socket.close()
        if self.failed:
            self._warn(f"{self._name}: {self.failed} of {self.failed + self.sent} rows could not be sent.")

    def _encode(self, result: Result) -> bytes:
        cells = [str(result.index), str(round(float(result.time_s), 6)), f'"{" ".join(result.flags)}"']
        cells += format_numbers(result.numbers(*self._counts)).split(",")
        if isnan(result.unix_time_s):
            cells[self._stamp] = f"{time.time():.4f}"
        return ("{" + ",".join([key + (cells[number] or "null") for number, key in self._keys]) + "}").encode()


def _choose(names: Sequence[str], chosen: str | None) -> list[int]:
    """The numbers of the columns that are sent, in the CSV's order."""
    patterns = ["*"] if chosen is None else chosen.lower().replace(",", " ").split() or [""]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            remedy = "Give a --model from `train --forecast`." if pattern.startswith("forecast") else _HOW
            raise FlocktrackError(f"--udp-columns: `{pattern}` matches no column of this run. {remedy}")
    patterns.append("unix_time_s")
    return [number for number, name in enumerate(names) if any(fnmatchcase(name, each) for each in patterns)]


_HOW = "Write the CSV's names, or patterns, as in 'flags,flock_x,flock_y,robot_*'."
