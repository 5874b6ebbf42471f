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
from msgspec.structs import replace

from flocktrack import FlocktrackError, Tracker, open_source, track_to_csv
from flocktrack.ground.plane import Ground
from flocktrack.outputs import overlay
from flocktrack.records.frame import Frame
from flocktrack.records.results import Forecast, Result, Robot
from flocktrack.records.view import Sway
from flocktrack.settings.config import Config
from flocktrack.simulation import Scene, simulate
from flocktrack.storage import tables
from flocktrack.storage.runfile import load_run_file
from flocktrack.viewer import Viewer, messages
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


def test_a_run_file_without_a_digest_prefers_footage_beside_it_and_doubts_a_newer_clip(run, tmp_path):
    def shown():
        with Replay(tmp_path / "out.csv") as replay:
            return replay.note, get(replay.url + "api/frame?time=1")[1]["picture"]

    (tmp_path / "today").mkdir()
    shutil.copy(run / "out.csv", tmp_path)
    old = simulate(Scene(size=(512, 384), duration=1.2, fps=10, seed=5), tmp_path / "today", truth=False) / "video.mp4"
    replace(load_run_file(run / "out.csv"), footage=(), source=str(old)).save(tmp_path / "out.csv")
    doubt, wrong = shown()
    shutil.copy(run / "video.mp4", tmp_path)
    note, right = shown()
    assert "newer than this run" in doubt and note is None and right not in (wrong, None)


def test_a_frame_that_the_footage_lacks_gets_no_picture(run, tmp_path):
    short = simulate(Scene(size=(512, 384), duration=1, fps=10), tmp_path, truth=False)
    with Replay(run / "out.csv", short / "video.mp4") as replay:
        assert get(replay.url + "api/frame?time=0.9")[1]["picture"]
        assert get(replay.url + "api/frame?time=1.0")[1]["picture"] is None


def test_a_folder_that_has_lost_pictures_is_not_taken_for_the_footage(run, tmp_path):
    (tmp_path / "stills").mkdir()
    with open_source(run / "video.mp4", end=1) as source:
        for frame in source:
            cv2.imwrite(tmp_path / f"stills/{frame.index}.png", frame.grey)
    track_to_csv(tmp_path / "stills", tmp_path / "out.csv", {"fps": 10})
    (tmp_path / "stills/3.png").unlink()
    with Replay(tmp_path / "out.csv") as replay, Replay(tmp_path / "out.csv", tmp_path / "stills") as named:
        assert "not the footage" in replay.note and get(replay.url + "api/frame?frame=5")[1]["picture"] is None
        assert "not the very footage" in named.note


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_times_that_a_spreadsheet_rounded_still_give_each_row_its_own_picture(run, tmp_path, decimals):
    def pictures():
        with Replay(tmp_path / "out.csv") as replay:
            return [get(f"{replay.url}api/frame?frame={frame}&step=1")[1]["picture"] for frame in range(9)]

    track_to_csv(run / "video.mp4", tmp_path / "out.csv", {"fps": 60}, end=0.2)
    exact, (header, *lines) = pictures(), (tmp_path / "out.csv").read_text().splitlines()
    rows = [
        f"{frame},{float(time_s):.{decimals}f},{rest}" for frame, time_s, rest in (line.split(",", 2) for line in lines)
    ]
    (tmp_path / "out.csv").write_text("\n".join([header, *rows, ""]))
    assert pictures() == exact and len(set(exact)) == 9


def test_a_turned_and_zoomed_view_and_a_second_herder_are_drawn_in_colour():
    ground, sway = Ground(None, (200, 100)), Sway(4, -3, np.pi / 2, 0.5)
    result = Result(0, 0.0, herders=(None, Robot(139.5, 49.5, 0, 0)), view=sway)
    expected = (103.5, 66.5)  # 40 right of the middle, turned to below it, halved and shifted
    assert messages.moment(result.row(), ground, Config(), None)["in_picture"]["robot2"] == pytest.approx(expected)
    picture = overlay.draw(
        Frame.from_bgr(0, 0.0, np.full((100, 200, 3), (40, 160, 40), np.uint8)), result.row(), ground
    ).to_ndarray(format="bgr24")
    assert picture[90, 10].tolist() == pytest.approx((40, 160, 40), abs=3)
    assert np.argwhere(np.abs(picture - np.array(overlay.ROBOT2)).max(2) < 60).mean(0)[::-1] == pytest.approx(
        expected, abs=0.5
    )


def long_track(path, times, form=lambda text: text):
    lines = [f"{i},{t},{'damaged' * (i % 50 == 7)},{i}.5,1,note" for i, t in enumerate(times)]
    path.write_bytes(form("\n".join(["frame,time_s,flags,flock_x,flock_y,remark", *lines, ""])).encode())
    return path


def as_excel_saves_it(text):
    return "\ufeffTrial 4\r\n" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")


@pytest.mark.parametrize(
    "form",
    [
        str,
        as_excel_saves_it,
        lambda text: text + "400,99",
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(",note", ',"seen:\n7,8,,9,1,no row"'),
        lambda text: text + "\nmean,33.3,,200.5,1,\n" * 30,
    ],
)
@pytest.mark.parametrize("page_bytes", [97, 256, 1 << 16])
def test_any_row_is_found_wherever_the_pages_break(form, page_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK", page_bytes)
    rng = np.random.default_rng(page_bytes)
    times = rng.uniform(0.02, 0.3, 400).cumsum().round(2)
    track = TrackFile(long_track(tmp_path / "long.csv", times, form))
    assert (track.start, track.end) == (times[0], times[-1])
    for wanted, step in zip(rng.uniform(-1, times[-1] + 1, 60), rng.integers(-1, 2, 60), strict=True):
        index = abs(times - wanted).argmin()
        assert track.row_at(wanted)["flock_x"] == index + 0.5
        assert track.row_of(index, step)["flock_x"] == np.clip(index + step, 0, 399) + 0.5
    assert [row["frame"] for row in track.rows(times[30], times[333], ("frame",))] == list(range(30, 334))
    assert [row["frame"] for row in track.rows(0, times[-1], ("frame",)) if row["flags"]] == list(range(7, 400, 50))


def test_a_faulty_track_is_refused_with_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK", 256)
    with pytest.raises(FlocktrackError, match="no rows"):
        TrackFile(long_track(tmp_path / "a.csv", []))
    with pytest.raises(FlocktrackError, match="not in order"):
        TrackFile(long_track(tmp_path / "a.csv", [3, 2, 1]))
    with pytest.raises(FlocktrackError, match="line 3: `time_s` has no number"):
        TrackFile(long_track(tmp_path / "a.csv", [1, "", 3]))
    with pytest.raises(FlocktrackError, match="line 92, column `flock_x`"):
        TrackFile(long_track(tmp_path / "a.csv", range(100), lambda text: text.replace(",90.5", ",oops"))).row_at(90)


def test_the_forecast_and_the_heading_are_drawn_only_where_the_row_has_them():
    ground, robot = Ground(None, (200, 100)), Robot(50, 60, 0, 0, heading=np.pi / 2)
    result = Result(0, 0.0, herders=(robot, Robot(9, 9, 0, 0)), forecast=Forecast(20, 30, 5, np.zeros(8)))
    drawn = messages.moment(result.row(), ground, Config(), None)["in_picture"]
    assert np.hypot(*(drawn["forecast"] - (20, 30)).T) == pytest.approx(5, abs=0.01)
    assert drawn["robot_facing"].tolist() == [[50, 60], [50, 70]] and "robot2_facing" not in drawn
    assert "forecast" not in messages.moment(Result(0, 0.0).row(forecast=8), ground, Config(), None)["on_ground"]
