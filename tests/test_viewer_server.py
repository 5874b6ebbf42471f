"""The viewer and replay without a browser: who is let in, pacing, and finding rows in a long track."""

import base64
import http.client
import json
import shutil
import socket
import time
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from flocktrack import FlocktrackError, Tracker, open_source, track_to_csv
from flocktrack.simulation import Scene, simulate
from flocktrack.viewer import Viewer, track_file
from flocktrack.viewer.replay import Replay
from flocktrack.viewer.track_file import TrackFile


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = simulate(Scene(size=(512, 384), duration=3, fps=10, sway=3), tmp_path_factory.mktemp("run"), truth=False)
    track_to_csv(folder / "video.mp4", folder / "out.csv", folder / "config.yaml")
    return folder


def get(url, **headers):
    """Always over loopback, whatever name the link has."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection("127.0.0.1", parts.port, timeout=20)
    connection.request("GET", f"{parts.path}?{parts.query}", headers=headers)
    with connection.getresponse() as response:
        body = response.read()
    connection.close()
    return response.status, json.loads(body) if "json" in response.headers["content-type"] else body


def test_on_loopback_other_sites_are_turned_away(run):
    with Replay(run / "out.csv") as replay:
        setup = replay.url + "api/setup"
        assert replay.url.startswith("http://127.0.0.1:")
        assert get(setup)[0] == get(setup, Host="localhost:9000", Origin="http://localhost:9000")[0] == 200
        assert get(setup, Host="example.test")[0] == get(setup, Host="127.0.0.1.example.test")[0] == 403
        assert get(setup, Origin="http://example.test")[0] == get(setup, Origin="null")[0] == 403
        assert get(replay.url + "../server.py")[0] == 404
        assert get(replay.url + "api/frame?time=soon") == (400, {"error": "`time` must be a number."})


def test_off_loopback_only_the_printed_link_works(run):
    with Replay(run / "out.csv", host="0.0.0.0") as replay:
        bare, token = replay.url.rstrip("/").rsplit("/", 1)
        assert len(token) >= 20
        assert get(replay.url)[0] == get(replay.url + "api/setup", Host="barn:8750")[0] == 200
        assert {get(f"{bare}/{path}")[0] for path in ("", "api/setup", "viewer.js", f"{token[:-1]}/")} == {403}
        assert get(replay.url, Origin="http://example.test")[0] == 403


def test_a_busy_port_is_named_if_it_was_asked_for_and_avoided_if_not(run):
    with Replay(run / "out.csv") as first, Replay(run / "out.csv") as second:
        assert first.url != second.url
        with pytest.raises(FlocktrackError, match=r"in use.*--port"):
            Replay(run / "out.csv", port=urlsplit(first.url).port)


def test_a_recording_keeps_its_pace_and_a_browser_that_never_reads_does_not_stop_it(run):
    tracker = Tracker(run / "config.yaml")
    with open_source(run / "video.mp4", end=1) as source:
        tracked = [(frame, tracker.update(frame)) for frame in source]
        with Viewer(source, tracker) as viewer, socket.create_connection(("127.0.0.1", urlsplit(viewer.url).port)) as s:
            began = time.monotonic()
            s.sendall(b"GET /api/live HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200)
            for frame, result in tracked:
                viewer(frame, result)
            assert time.monotonic() - began >= 0.85
            news = get(viewer.url + "api/live?after=6")[1]
    assert [point["time_s"] for point in news["points"]] == pytest.approx([0.7, 0.8, 0.9])
    assert news["moment"]["values"]["frame"] == 9


def test_watching_changes_no_result(run, flocktrack, tmp_path):
    for name, *more in (["plain.csv"], ["watched.csv", "--view"]):
        flocktrack("track", run / "video.mp4", "-c", run / "config.yaml", "--set", "fps=50", "-o", name, *more)
    assert (tmp_path / "watched.csv").read_text() == (tmp_path / "plain.csv").read_text()


def test_the_overlay_follows_a_swaying_picture(run):
    with Replay(run / "out.csv") as replay:
        for time_s in (0.4, 1.1, 2.0, 0.9):
            moment = get(f"{replay.url}api/frame?time={time_s}")[1]
            picture = cv2.imdecode(np.frombuffer(base64.b64decode(moment["picture"]), np.uint8), 0)
            dark = cv2.erode((picture < 70).astype(np.uint8), np.ones((7, 7)))
            assert moment["in_picture"]["robot"] == pytest.approx(np.argwhere(dark).mean(0)[::-1], abs=0.8)


def test_footage_is_looked_for_beside_the_track_or_can_be_named(run, tmp_path):
    shutil.copy(run / "out.csv", tmp_path)
    with pytest.raises(FlocktrackError, match=r"out\.run\.yaml: not found"):
        Replay(tmp_path / "out.csv")
    (tmp_path / "out.run.yaml").write_text((run / "out.run.yaml").read_text().replace(": video", ": D:\\gone\\video"))

    def has_picture(video=None):
        with Replay(tmp_path / "out.csv", video) as replay:
            found = get(replay.url + "api/frame?time=1")[1]["picture"] is not None
            assert found == (replay.note is None)
            return found

    assert not has_picture()
    assert has_picture(run / "video.mp4")
    shutil.copy(run / "video.mp4", tmp_path)
    assert has_picture()
    other = simulate(Scene(size=(320, 240), duration=0.2), tmp_path / "other", truth=False)
    with pytest.raises(FlocktrackError, match="320 x 240, not 512 x 384"):
        has_picture(other / "video.mp4")


def test_a_frame_that_the_footage_lacks_gets_no_picture(run, tmp_path):
    short = simulate(Scene(size=(512, 384), duration=1, fps=10), tmp_path, truth=False)
    with Replay(run / "out.csv", short / "video.mp4") as replay:
        assert get(replay.url + "api/frame?time=0.9")[1]["picture"]
        assert get(replay.url + "api/frame?time=1.0")[1]["picture"] is None


def long_track(path, times, form=lambda text: text):
    lines = [f"{i},{t},{'damaged' * (i % 50 == 7)},{i}.5,1,note" for i, t in enumerate(times)]
    path.write_bytes(form("\n".join(["frame,time_s,flags,flock_x,flock_y,remark", *lines, ""])).encode())
    return path


def as_excel_saves_it(text):
    return "\ufeffTrial 4\r\n" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")


@pytest.mark.parametrize("form", [str, as_excel_saves_it, lambda text: text + "400,99"])
@pytest.mark.parametrize("page_bytes", [97, 256, 1 << 16])
def test_any_row_is_found_wherever_the_pages_break(form, page_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(track_file, "PAGE_BYTES", page_bytes)
    rng = np.random.default_rng(page_bytes)
    times = rng.uniform(0.02, 0.3, 400).cumsum().round(2)
    track = TrackFile(long_track(tmp_path / "long.csv", times, form))
    assert (track.start, track.end) == (times[0], times[-1])
    for wanted, step in zip(rng.uniform(-1, times[-1] + 1, 60), rng.integers(-1, 2, 60), strict=True):
        index = np.clip(abs(times - wanted).argmin() + step, 0, 399)
        assert track.row_at(wanted, step)["flock_x"] == index + 0.5
    assert [row["frame"] for row in track.rows(times[30], times[333], ("frame",))] == list(range(30, 334))
    assert list(track.flagged(range(track.pages))) == [(t, "damaged") for t in times[7::50]]


def test_a_faulty_track_is_refused_with_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(track_file, "PAGE_BYTES", 256)
    with pytest.raises(FlocktrackError, match="no rows"):
        TrackFile(long_track(tmp_path / "a.csv", []))
    with pytest.raises(FlocktrackError, match="not in order"):
        TrackFile(long_track(tmp_path / "a.csv", [3, 2, 1]))
    with pytest.raises(FlocktrackError, match="line 92, column `flock_x`"):
        TrackFile(long_track(tmp_path / "a.csv", range(100), lambda text: text.replace(",90.5", ",oops"))).row_at(90)
