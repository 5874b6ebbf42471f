import threading
import time
from datetime import datetime
from itertools import islice

import av
import numpy as np
import pytest
from cameras import MjpegCamera, RtspCamera, number_of, wait_for

from flocktrack import open_source
from flocktrack.outputs.recording import Recorder
from flocktrack.sources import is_live
from flocktrack.sources.clock import Clock

CAMERAS = {
    "mjpeg": lambda folder: MjpegCamera(),
    "plain": lambda folder: MjpegCamera(plain=True),
    "rtsp": RtspCamera,
    "rtsp-b-frames": lambda folder: RtspCamera(folder, b_frames=2),
}


def assert_true_times(frames, camera):
    """Time goes with the number that each picture shows, and no picture comes twice."""
    numbers, times = np.array([(number_of(frame), frame.time_s) for frame in frames]).T
    assert (np.diff(numbers) > 0).all() and (np.diff(times) > 0).all()
    errors = times - numbers / camera.fps
    assert np.quantile(abs(errors - np.median(errors)), 0.8) < 0.15


@pytest.mark.parametrize(("kind", "suffix"), [("mjpeg", ".mkv"), ("rtsp", ".mp4")])
def test_a_run_outlasts_a_stall_and_a_restart(tmp_path, monkeypatch, capfd, kind, suffix):
    monkeypatch.setattr("flocktrack.sources.connection.STALL_S", 1.0)
    frames, kept = [], tmp_path / f"kept{suffix}"

    def flowing():
        count = len(frames)
        wait_for(lambda: len(frames) > count + 12)

    with CAMERAS[kind](tmp_path) as camera, open_source(camera.url) as source, Recorder(kept, source):
        reader = threading.Thread(target=lambda: [frames.append(frame) for frame in source])
        reader.start()
        for halt, revive in ((camera.stall, camera.resume), (camera.kill, camera.start)):
            flowing()
            assert source.state == "connected"
            halt()
            wait_for(lambda: source.state == "reconnecting")
            revive()
        flowing()
        camera.stall()
        source.stop()
        reader.join(2)
        assert not reader.is_alive()
    assert_true_times(frames, camera)
    assert sum("after_gap" in frame.flags for frame in frames) >= 2
    with open_source(kept) as recording:
        stored = {frame.time_s: number_of(frame) for frame in recording}
    assert all(stored[frame.time_s] == number_of(frame) for frame in frames)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("kind", "suffix"), [("mjpeg", ".mp4"), ("plain", ".mkv"), ("rtsp", ".mkv"), ("rtsp-b-frames", ".mp4")]
)
def test_a_slow_reader_gets_the_newest_frame_while_all_are_recorded(tmp_path, kind, suffix):
    frames, ages, kept = [], [], tmp_path / f"kept{suffix}"
    with CAMERAS[kind](tmp_path) as camera, open_source(camera.url) as source:
        time.sleep(0.1)
        with Recorder(kept, source):
            for frame in islice(source, 6):
                frames.append(frame)
                ages.append(time.monotonic() - camera.sent[number_of(frame)])
                time.sleep(0.25)
        wall_clock_error = (datetime.now().astimezone() - source.started).total_seconds() - frames[-1].time_s
    assert min(ages[-3:]) < 0.25 and 0 < wall_clock_error < 2
    assert_true_times(frames, camera)
    assert source.dropped == frames[-1].index + 1 - len(frames) > 20
    with open_source(kept) as recording:
        stored = list(recording)
        assert recording.loss is None
    for frame in frames:
        assert (stored[frame.index].time_s, number_of(stored[frame.index])) == (frame.time_s, number_of(frame))
        assert kind == "plain" or np.array_equal(stored[frame.index].grey, frame.grey)  # not compressed again


def test_end_stops_a_live_source_even_in_a_stall():
    with MjpegCamera() as camera, open_source(camera.url, end=0.3) as source:
        camera.stall()
        assert all(frame.time_s < 0.3 for frame in source)


def test_a_usb_camera_is_asked_for_its_size_and_rate(tmp_path, monkeypatch):
    """There is no camera here, so the device is swapped for a stream of plain pictures at the moment of opening."""
    asked, real_open = [], av.open

    def open_device(name, mode, format, container_options, **rest):
        asked.append((name, format, container_options))
        if container_options.get("input_format") == "mjpeg":
            raise av.error.ArgumentError(22, "Invalid argument")
        return real_open(camera.url, **rest, container_options={"probesize": "32"})

    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(av, "open", open_device)
    monkeypatch.chdir(tmp_path)
    with MjpegCamera(plain=True) as camera, open_source("2", {"camera": {"size": [192, 96], "fps": 40}}) as source:
        assert_true_times(source.sample(5), camera)
        assert (source.size, source.fps) == ((192, 96), 40)
    name, driver, options = asked[-1]
    assert (name, driver, options["video_size"], options["framerate"]) == ("/dev/video2", "v4l2", "192x96", "40")
    (tmp_path / "2").mkdir()
    assert is_live(2) and is_live("/dev/video2") and not is_live("2")


def clock_errors(stamps, arrivals, truth):
    clock = Clock()
    times = np.array([clock.time(stamp, arrived) for stamp, arrived in zip(stamps, arrivals, strict=True)])
    assert (np.diff(times) > 0).all()
    return times - (truth - truth[0])


TRUTH = np.arange(600) / 30


def test_the_clock_ignores_jitter_and_a_backlog_that_clears():
    arrivals = np.maximum.accumulate(TRUTH + np.random.default_rng(0).uniform(0, 0.03, 600) + 2 * (TRUTH == 5))
    assert abs(clock_errors(TRUTH + 900, arrivals, TRUTH)).max() < 1e-9


def test_the_clock_copes_with_old_frames_sent_in_a_first_burst():
    assert abs(clock_errors(TRUTH, np.maximum(TRUTH, 2), TRUTH)).max() < 0.01


@pytest.mark.parametrize("jump", [-1000, 1000])
def test_the_clock_ignores_a_jump_in_the_stamps(jump):
    assert abs(clock_errors(TRUTH + jump * (TRUTH > 7), TRUTH, TRUTH)).max() < 0.01


@pytest.mark.parametrize("pace", [0.4, 1.2, 2.5])
def test_the_clock_gives_up_on_stamps_at_the_wrong_rate(pace):
    assert np.ptp(clock_errors(TRUTH * pace, TRUTH, TRUTH)[300:]) < 0.01
