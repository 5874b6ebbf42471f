"""Rows as datagrams."""

import errno
import json
import socket
import time

import pytest

from flocktrack import FlocktrackError, Result
from flocktrack.outputs import pacing
from flocktrack.outputs.udp import UdpSender
from flocktrack.records.results import Robot


@pytest.fixture
def listener():
    with socket.socket(type=socket.SOCK_DGRAM) as port:
        port.bind(("127.0.0.1", 0))
        port.settimeout(10)
        yield port


def address(listener):
    return "{}:{}".format(*listener.getsockname())


def test_chosen_columns_are_rounded_and_come_with_the_time(listener):
    result = Result(3, 0.1 + 0.2, herders=(Robot(1 / 3, 2.0, 0, 0),), unix_time_s=1.8e9 + 0.0123456)
    with UdpSender(address(listener), chosen="Robot_[xy], time_s,flock_x") as send:
        send(None, result)
        send(None, Result(4, 0.4))
    rounded = b'{"time_s":0.3,"flock_x":null,"robot_x":0.333333,"robot_y":2,"unix_time_s":1800000000.0123}'
    assert listener.recv(65536) == rounded
    assert json.loads(listener.recv(65536))["unix_time_s"] == pytest.approx(time.time(), abs=60)


@pytest.mark.parametrize(
    ("chosen", "said"), [("flock_z", "CSV's names"), (",", "CSV's names"), ("forecast_*", "train")]
)
def test_a_column_that_the_run_lacks_is_refused(listener, chosen, said):
    with pytest.raises(FlocktrackError, match=said):
        UdpSender(address(listener), chosen=chosen)


def test_a_failed_send_is_reported_once_and_counted(listener, monkeypatch):
    def unreachable(*_):
        raise OSError(errno.ENETUNREACH, "Network is unreachable")

    said = []
    with UdpSender(address(listener), warn=said.append) as send:
        send(None, Result(0, 0.0))
        monkeypatch.setattr(socket.socket, "sendto", unreachable)
        send(None, Result(1, 0.1))
        send(None, Result(2, 0.2))
        assert len(said) == 1 and "unreachable" in said[0]
    assert "2 of 3" in said[1]


def test_a_recording_keeps_its_pace_and_does_not_race_after_a_hitch(listener, monkeypatch):
    class Clock:
        now = 100.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(pacing, "time", clock := Clock())
    sent = []
    with UdpSender(address(listener), paced=True) as send:
        for time_s, work in ((7, 0), (7.5, 0.1), (10, 0.1), (11, 5), (12, 0.1)):
            clock.now += work
            send(None, Result(0, time_s))
            sent.append(clock.now)
    assert sent == pytest.approx([100, 100.5, 103, 108, 108.75])
