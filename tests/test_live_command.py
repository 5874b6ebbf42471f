import json
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from cameras import MjpegCamera, RtspCamera, free_port, wait_for
from footage import assert_true, picture
from planted import rows

from flocktrack import FlocktrackError, Frame, Result, open_source
from flocktrack.outputs.canvas import Canvas
from flocktrack.outputs.udp import UdpSender
from flocktrack.outputs.video import VideoWriter
from flocktrack.simulation import Footage, Scene, simulate
from flocktrack.storage.runfile import load_run_file

SCENE = Scene(seed=3, size=(400, 300), duration=4, noise=1)


@pytest.fixture(scope="module")
def draw():
    """The scene forwards and backwards, for ever."""
    pictures = [frame.grey for frame in Footage(SCENE)]
    pictures += pictures[::-1]
    return lambda number: pictures[number % len(pictures)]


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = simulate(Scene(**{**vars(SCENE), "duration": 0.1}), tmp_path_factory.mktemp("scene"), truth=False)
    return "-c", folder / "config.yaml", "--set", f"background.image={folder / 'empty.png'}"


@contextmanager
def tracking(folder, *arguments):
    command = [sys.executable, "-m", "flocktrack", "track", "-o", "live.csv", *map(str, arguments)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(("stop", "stalled"), [(signal.SIGINT, False), (signal.SIGTERM, True)])
def test_a_signal_ends_a_run_cleanly_and_each_row_was_sent(tmp_path, draw, settings, stop, stalled):
    with socket.socket(type=socket.SOCK_DGRAM) as listener, MjpegCamera(draw, 25) as camera:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(30)
        udp = "{}:{}".format(*listener.getsockname())
        with tracking(tmp_path, camera.url, *settings, "--udp", udp, "--record", "kept.mkv") as process:
            sent = [json.loads(listener.recv(65536)) for _ in range(15)]
            if stalled:
                camera.stall()
                time.sleep(0.2)
            process.send_signal(stop)
            said = process.communicate(timeout=2.5)[0]
    assert process.returncode == 0 and "Tracked" in said
    for datagram, row in zip(sent, rows(tmp_path / "live.csv")[:15], strict=True):
        assert list(datagram) == list(row) and datagram.pop("flags") == row["flags"]
        assert datagram == {name: pytest.approx(float(row[name]), 1e-4) if row[name] else None for name in datagram}
    assert sent[-1]["flock_x"] is not None
    run = load_run_file(tmp_path / "live.csv")
    assert run.finished and run.live and run.recording == str(tmp_path / "kept.mkv")
    assert "hunter" not in said and not any(b"hunter" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize(("kind", "kept"), [("mjpeg", "kept.mkv"), ("rtsp", "kept.mp4")])
def test_after_a_kill_the_footage_tracks_as_it_did_live(tmp_path, flocktrack, draw, settings, kind, kept):
    camera = MjpegCamera(draw, 25) if kind == "mjpeg" else RtspCamera(tmp_path, draw, 25)
    with camera, tracking(tmp_path, camera.url, *settings, "--record", kept) as process:
        wait_for(lambda: len(rows(tmp_path / "live.csv")) > 35)
        process.kill()
    flocktrack("track", kept, *settings, "-o", "again.csv")
    live, again = ({row["time_s"]: row for row in rows(tmp_path / name)} for name in ("live.csv", "again.csv"))
    assert abs(max(map(float, live)) - max(map(float, again))) < 1
    shared = [[(table[t]["flock_x"], table[t]["flock_y"]) for t in live if t in again] for table in (live, again)]
    assert len(shared[0]) > 20 and np.median(abs(np.subtract(*np.array(shared, float)))) < 0.03


@pytest.mark.parametrize("kept", ["kept.mkv", "kept.mp4"])
def test_a_full_disk_ends_the_run_and_leaves_both_files_readable(tmp_path, draw, settings, kept):
    with MjpegCamera(draw, 25) as camera, tracking(tmp_path, camera.url, *settings, "--record", kept) as process:
        wait_for(lambda: len(rows(tmp_path / "live.csv")) > 12)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, [(tmp_path / kept).stat().st_size + 50_000] * 2)
        said = process.communicate(timeout=30)[0]
    assert process.returncode == 1 and said.count("\n") == 1 and f"{kept}: cannot be written" in said
    assert all(None not in row.values() for row in rows(tmp_path / "live.csv"))
    with open_source(tmp_path / kept) as recording:
        assert len(list(recording)) > 5


def test_record_is_refused_for_a_recording(flocktrack, settings):
    assert "already" in flocktrack("track", settings[1].with_name("video.mp4"), "--record", "a.mkv", code=1).stderr


@pytest.mark.parametrize("address", ["9870", "127.0.0.1", "127.0.0.1:http", "127.0.0.1:70000", ":9870"])
def test_a_bad_udp_address_is_refused(address):
    with pytest.raises(FlocktrackError, match="HOST:PORT"):
        UdpSender(address)


def test_datagrams_reach_a_listener_that_starts_late():
    port, frame = free_port(), Frame(0, 0.0, picture(0))
    with UdpSender(f"127.0.0.1:{port}") as send, socket.socket(type=socket.SOCK_DGRAM) as listener:
        for index in range(1000):
            send(frame, Result(index, 0.0))
        listener.bind(("127.0.0.1", port))
        listener.settimeout(10)
        send(frame, Result(1000, 0.0))
        assert json.loads(listener.recv(65536))["frame"] == 1000


@pytest.mark.parametrize("name", ["out: 100%d.mp4", "out.mkv"])
def test_written_video_keeps_uneven_times(tmp_path, name):
    times = [0, 0.04, 0.05, 1.3, 1.333, 2]
    with VideoWriter(tmp_path / name) as video:
        for index, time_s in enumerate(times):
            grey = picture(time_s, (161, 97))
            frame = Frame.from_bgr(index, time_s, np.dstack([grey] * 3) if index % 2 else grey)
            video.write(Canvas(frame).video_frame(), time_s)
    with open_source(tmp_path / name) as source:
        assert_true(list(source), times)
