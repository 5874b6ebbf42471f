"""Taking frames from a camera as they come, through stalls and restarts."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import av

from flocktrack.errors import FlocktrackError
from flocktrack.settings.config import CameraSettings
from flocktrack.sources import cameras
from flocktrack.sources.address import public_name
from flocktrack.sources.clock import Clock
from flocktrack.sources.connection import Arrival, Coding, Connection, NotLive

FIRST_RETRY_S, LONGEST_RETRY_S = 0.1, 2.0
REMEMBERED_FRAMES = 4096  # more than the three segments that HLS sends again on each connection


@dataclass(frozen=True, slots=True)
class Piece:
    """One frame as the camera sent it."""

    coding: Coding
    index: int
    time_ms: int
    arrived: float
    keyframe: bool
    data: bytes = field(repr=False)

    def packet(self) -> av.Packet:
        packet = av.Packet(len(self.data))  # unlike a wrapped buffer, this has the padding that decoders read into
        packet.update(self.data)
        packet.pts, packet.is_keyframe = self.time_ms, self.keyframe
        return packet


class Receiver:
    """Connects again and again, and gives `deliver` each frame; at last an error, or None if a broadcast ends."""

    def __init__(
        self, address: str, camera: CameraSettings, deliver: Callable[[Piece | Exception | None], None]
    ) -> None:
        self._address, self._camera, self._deliver = address, camera, deliver
        self.connected = False
        self.clock, self._count = Clock(), 0
        self._burst_coding: Coding | None = None
        self._seen: OrderedDict[tuple[float, bytes], None] = OrderedDict()
        self._ended = threading.Event()
        self._connection = Connection(address, camera)
        threading.Thread(target=self._run, name="flocktrack-receive", daemon=True).start()

    def close(self) -> None:
        self._ended.set()
        self._connection.close(wait_s=0.3)

    def _run(self) -> None:
        pause = 0.0
        while True:
            count, failure = self._count, None
            try:
                self._receive()
            except (av.FFmpegError, OSError) as error:
                failure = error
            except NotLive:
                recording = f"{public_name(self._address)}: this is a recording. Download it and track the file."
                return self._deliver(None if self._count else FlocktrackError(recording))
            except Exception as error:
                return self._deliver(error)
            if not self._count and not self._ended.is_set():
                return self._deliver(cameras.explain(self._address, self._camera, failure))
            pause = FIRST_RETRY_S if self._count > count else min(2 * pause, LONGEST_RETRY_S)
            if self._ended.wait(pause):
                return None
            self._connection = Connection(self._address, self._camera)

    def _receive(self) -> None:
        self.clock.restart()
        try:
            for arrival in self._connection:
                if self._ended.is_set():
                    break
                if timed := self._time(arrival):
                    self.connected = True
                    coding, time_s = timed
                    self._deliver(
                        Piece(
                            coding, self._count, round(1000 * time_s), arrival.arrived, arrival.keyframe, arrival.data
                        )
                    )
                    self._count += 1
        finally:
            self.connected = False
            self._connection.close()

    def _time(self, arrival: Arrival) -> tuple[Coding, float] | None:
        """A frame's coding, which is a new one after a break, and its time; None for one that has come before."""
        if not arrival.coding.in_bursts or arrival.stamp is None:
            return arrival.coding, self.clock.time(arrival.stamp, arrival.arrived)
        key = arrival.stamp, arrival.data.rstrip(b"\0")[-16:]  # zeros between frames go with either
        if key in self._seen and not self.connected:
            return None
        self._seen[key] = None
        if len(self._seen) > REMEMBERED_FRAMES:
            self._seen.popitem(last=False)
        time_s, restarted = self.clock.time_in_burst(arrival.stamp, arrival.arrived)
        if restarted or not self._burst_coding:
            self._burst_coding = replace(arrival.coding)
        return self._burst_coding, time_s
