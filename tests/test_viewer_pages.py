"""The live and the replay page, in a real browser."""
# ruff: noqa: F811  (the fixtures are imported)

import csv
import errno
import re
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import pytest
from browser import (  # noqa: F401
    ARENA,
    B1,
    FIRST,
    FLOCK,
    PHONE,
    ROBOT,
    chromium,
    drawn,
    fits_the_screen,
    on_canvas,
    serving,
    spots,
    visit,
)
from cameras import MjpegCamera, RtspCamera, wait_for

from flocktrack import FlocktrackError, Tracker, load_config, open_source, track_to_csv
from flocktrack.outputs.alerts import Alerts
from flocktrack.outputs.recording import Recorder
from flocktrack.records.flags import Flag
from flocktrack.run import Run
from flocktrack.simulation import Scene, ground_truth, simulate
from flocktrack.viewer import Viewer
from flocktrack.viewer.replay import Replay

expect = pytest.importorskip("playwright.sync_api").expect
SCENE = Scene(size=(512, 384), duration=8, fps=10)
TRUTH = ground_truth(SCENE)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = simulate(SCENE, tmp_path_factory.mktemp("run"), truth=False)
    track_to_csv(folder / "video.mp4", folder / "out.csv", folder / "config.yaml")
    return folder


def seen_at(world, picture):
    pixels = SCENE.camera.project(np.atleast_2d(world) @ [1, 1j])
    return on_canvas(np.c_[pixels.real, pixels.imag], SCENE.size, picture.shape[1::-1])


def wait_for_frame(page, index):
    expect(page.locator("#clock")).to_have_text(f"0:{index / SCENE.fps:05.2f} · frame {index}")


def assert_shows(page, index):
    """The picture is that frame's, and the outline and the robot lie on it where the truth has them."""
    picture = drawn(page, "#picture")
    outline, truth = spots(picture, FLOCK), seen_at(TRUTH["outline"][index], picture).astype(np.float32)
    assert len(outline) > 100
    assert np.median([abs(cv2.pointPolygonTest(truth, point.tolist(), True)) for point in outline * 1.0]) < 2.5
    assert spots(picture, ROBOT).mean(0) == pytest.approx(seen_at(TRUTH["robot"][index], picture)[0], abs=2.5)
    assert abs(cv2.pointPolygonTest(truth, spots(picture, FIRST).mean(0).tolist(), True)) < 4
    ducks = seen_at(TRUTH["animals"][index], picture).round().astype(int)
    assert np.median(picture[ducks[:, 1], ducks[:, 0], 0]) > 160


def test_replay_steps_seeks_and_plays(run, visit):
    with serving(run, "replay", "out.csv") as url:
        page = visit(url)
        wait_for_frame(page, 0)
        for _ in range(3):
            page.click("#forward")
        page.keyboard.press("ArrowLeft")
        wait_for_frame(page, 2)
        assert_shows(page, 2)

        box = page.locator("#timeline").bounding_box()
        page.mouse.move(box["x"] + box["width"] - 5, box["y"] + 17)
        page.mouse.down()
        wait_for_frame(page, 79)
        page.mouse.move(box["x"] + 16 + (box["width"] - 32) * 40 / 79, box["y"] + 17, steps=8)
        page.mouse.up()
        wait_for_frame(page, 40)
        assert_shows(page, 40)

        plot = page.locator("#area-plot")
        plot.click(position={"x": 46 + (plot.bounding_box()["width"] - 60) * 20 / 79, "y": 30})
        wait_for_frame(page, 20)
        assert float(page.inner_text("#area").split()[0]) == pytest.approx(TRUTH["area"][20], rel=0.1)
        assert np.ptp(spots(drawn(page, "#shape-plot"), B1, 60)[:, 0]) > 250

        page.select_option("#speed", "16")
        page.click("#play")
        wait_for_frame(page, 79)
        expect(page.locator("#connection")).to_have_text("paused")
        assert_shows(page, 79)


def test_the_map_shows_the_arena_from_above_on_a_phone(run, visit):
    with Replay(run / "out.csv") as replay:
        page = visit(replay.url, PHONE)
        wait_for_frame(page, 0)
        picture = drawn(page, "#map")
        floor = spots(picture[:-24], (0x10, 0x15, 0x1A), 2)
        middle, scale = (floor.min(0) + floor.max(0)) / 2, np.ptp(floor[:, 0]) / 2 / SCENE.arena_radius
        assert (spots(picture, ROBOT).mean(0) - middle) / scale * (1, -1) == pytest.approx(TRUTH["robot"][0], abs=0.2)
        assert fits_the_screen(page)


def test_the_timeline_marks_flags_and_a_run_without_footage_still_plays(run, visit, tmp_path):
    with (run / "out.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    for number, row in enumerate(rows[1:]):
        row[2] = "robot_touching <b>x</b>" if 40 <= number < 60 else ""
    with (tmp_path / "<i>.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    (tmp_path / "<i>.run.yaml").write_text((run / "out.run.yaml").read_text().replace("video.mp4", "gone.mp4"))
    with Replay(tmp_path / "<i>.csv") as replay:
        page = visit(replay.url)
        wait_for_frame(page, 0)
        expect(page.locator("#legend li")).to_have_text(["robot touching", "<b>x</b>"])
        expect(page.locator("#name")).to_have_text("<i>.csv")
        expect(page.locator("#note")).to_contain_text("--video")
        strip = drawn(page, "#timeline")
        marked = (spots(strip, ROBOT)[:, 0] - 16) / (strip.shape[1] - 32) * 79
        assert (marked.min(), marked.max()) == pytest.approx((40, 60), abs=0.5)
        assert len(spots(drawn(page, "#picture"), FLOCK)) > 100


def test_the_viewer_follows_a_run_and_shows_background_and_mask(run, visit):
    tracker = Tracker(run / "config.yaml", run / "out.model.json")
    with open_source(run / "video.mp4") as source, Viewer(source, tracker, paced=False) as viewer:
        page, frames = visit(viewer.url), iter(source)
        expect(page.locator("#connection")).to_have_text("starting")

        def track(count):
            for _, frame in zip(range(count), frames, strict=False):
                viewer(frame, replace(tracker.update(frame), flags=(Flag.DAMAGED,)))
            wait_for_frame(page, frame.index)
            return frame.index

        def ducks_and_ground_in(layer):
            with page.expect_response(lambda response: f"layer={layer}" in response.url):
                page.check(f"[value={layer}]")
            index, picture = track(1), drawn(page, "#picture")
            ducks = seen_at(TRUTH["animals"][index], picture).round().astype(int)
            x, y = seen_at([0, -5], picture)[0].astype(int)
            return np.median(picture[ducks[:, 1], ducks[:, 0], 0]), picture[y, x, 0]

        assert_shows(page, track(30))
        expect(page.locator("#flags")).to_have_text("damaged")
        assert np.ptp(spots(drawn(page, "#shape-plot"), B1, 60)[:, 0]) > 30  # also what came before the page asked
        ducks, ground = ducks_and_ground_in("mask")
        assert ducks > 200 and ground < 20
        assert ducks_and_ground_in("background") == pytest.approx((SCENE.ground_tone,) * 2, abs=35)
        assert (
            np.hypot(
                *(spots(drawn(page, "#picture"), ARENA) - seen_at([0, SCENE.arena_radius], drawn(page, "#picture"))).T
            ).min()
            < 3
        )
        expect(page.locator("#meanings")).to_contain_text("The footage is damaged.")
        page.check("[value=mask]")  # while no frame comes
        wait_for_ground_tone(page, 0)
    expect(page.locator("#connection")).to_have_text("finished")
    page.check("[value=picture]")
    wait_for_ground_tone(page, SCENE.ground_tone)
    page.check("[value=mask]")
    wait_for_ground_tone(page, 0)


def wait_for_ground_tone(page, tone):
    x, y = seen_at([0, -5], drawn(page, "#picture"))[0].astype(int)
    pixel = f"document.getElementById('picture').getContext('2d').getImageData({x}, {y}, 1, 1).data"
    wait_for(lambda: (rgba := page.evaluate(f"[...{pixel}]"))[3] == 255 and abs(rgba[0] - tone) < 35)


def hide(page):
    """As browsers treat a tab in the background: it is not painted, and its timers hardly run."""
    page.evaluate("""() => {
        Object.defineProperty(document, "hidden", { value: true });
        window.requestAnimationFrame = () => {};
    }""")
    with page.expect_request(lambda request: "after=9007" in request.url):
        pass


@pytest.mark.parametrize("fails", [False, True])
def test_every_tab_hears_how_the_run_ends_even_if_only_its_last_files_fail(run, visit, tmp_path, monkeypatch, fails):
    pages = []

    class Onlooker(Viewer):
        def __call__(self, frame, result):
            super().__call__(frame, result)
            if not pages:
                pages.extend(visit(self.url) for _ in range(3))
                for page in pages:
                    expect(page.locator("#learning")).to_be_visible()
                hide(pages[0])

    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    if fails:
        monkeypatch.setattr("flocktrack.run.write_fitted", full_disk)
    with open_source(run / "video.mp4", end=1) as source, suppress(*[FlocktrackError] * fails):
        tracking = Run(source, tmp_path / "out.csv", run / "config.yaml")
        tracking.tracker.learn_model = True
        tracking.execute([Onlooker(source, tracking.tracker, paced=False)])
    for page in pages:
        expect(page.locator("#connection")).to_have_text("failed" if fails else "finished")
        assert ("No space left on device" in page.inner_text("#note")) == fails
        assert not page.is_visible("#rate") and not page.is_visible("#learning")


def test_a_warning_arises_on_the_page_and_a_silent_server_is_noticed_on_a_phone(run, visit):
    tracker = Tracker(load_config(run / "config.yaml", ["flock.gap=0.1"]))
    with open_source(run / "video.mp4", end=4) as source, Viewer(source, tracker, paced=False) as viewer:
        page = visit(viewer.url, PHONE)
        for frame in source:
            viewer(frame, tracker.update(frame))
        expect(page.locator("#warnings")).to_contain_text("raise `flock.gap`")
        expect(page.locator("#warned")).to_contain_text("warning")
        page.locator("#ground").scroll_into_view_if_needed()
        page.route("**/api/live*", lambda route: None)
        expect(page.locator("#connection")).to_have_text("no answer", timeout=10_000)
        expect(page.locator("#connection")).to_be_in_viewport()
        expect(page.locator("#name")).to_be_in_viewport()


def test_the_terminal_is_warned_while_a_camera_is_tracked(run, camera, flocktrack_process):
    settings = ["--set", "flock.gap=0.1", "--set", f"background.image={run / 'empty.png'}"]
    said = flocktrack_process("track", camera.url, "-c", run / "config.yaml", *settings, "--end", 3.6).stderr
    assert said.count("raise `flock.gap`") == 1


def test_each_kind_of_warning_is_printed_once_as_it_arises(run, capsys):
    tracker = Tracker(load_config(run / "config.yaml", ["flock.gap=0.1"]))
    alerts, said = Alerts(tracker, printed=True), {}
    with open_source(run / "video.mp4", end=6) as source:
        for frame in source:
            alerts(frame, tracker.update(frame))
            said[frame.time_s] = capsys.readouterr().err
    assert [time_s for time_s, text in said.items() if "`flock.gap`" in text] == [3]


@pytest.fixture(scope="module")
def draw(run):
    with open_source(run / "video.mp4") as source:
        pictures = [frame.bgr()[..., 1].copy() for frame in source]
    return lambda number: pictures[number % len(pictures)]


@pytest.fixture
def camera(draw):
    with MjpegCamera(draw, SCENE.fps) as camera:
        yield camera


def test_a_live_camera_shows_its_health_and_no_password(run, visit, camera, tmp_path):
    with serving(tmp_path, "track", camera.url, "-c", run / "config.yaml", "--view") as url:
        page = visit(url, PHONE)
        expect(page.locator("#connection")).to_have_text("connected")
        for figure in ("#rate", "#delay", "#dropped"):
            expect(page.locator(figure)).to_have_text(re.compile(r"^[\d.]+$"))
        expect(page.locator("#learning")).to_be_visible()
        assert "127.0.0.1" in page.inner_text("#name")
        assert "hunter2" not in page.content()
        assert fits_the_screen(page)
        camera.stall()
        expect(page.locator("#connection")).to_have_text("reconnecting")


@pytest.mark.parametrize("kind", ["mjpeg", "rtsp"])
def test_a_live_run_is_replayed_from_its_recording(run, visit, draw, tmp_path, kind):
    camera = RtspCamera(tmp_path, draw, int(SCENE.fps)) if kind == "rtsp" else MjpegCamera(draw, SCENE.fps)
    with camera, open_source(camera.url, end=1.5) as source:
        config = load_config(run / "config.yaml", [f"background.image={run / 'empty.png'}"])
        live = Run(source, tmp_path / "live.csv", config, recording=tmp_path / "live.mkv")
        live.execute([Recorder(tmp_path / "live.mkv", source)])
    with Replay(tmp_path / "live.csv") as replay:
        page = visit(replay.url)
        expect(page.locator("#connection")).to_have_text("paused")
        with (tmp_path / "live.csv").open() as file:
            frames = [row["frame"] for row in csv.DictReader(file)]
        assert replay.note is None
        assert all(page.request.get(f"{replay.url}api/frame?frame={frame}").json()["picture"] for frame in frames)
        first = page.inner_text("#clock")
        page.keyboard.press("End")
        expect(page.locator("#clock")).not_to_have_text(first)
        picture = drawn(page, "#picture")
        x, y = spots(picture, ROBOT).mean(0).round().astype(int)
        ringed = picture[y - 5 : y + 6, x - 5 : x + 6].reshape(-1, 3)
        assert np.median(ringed[ringed[:, 0] == ringed[:, 2]]) == pytest.approx(SCENE.robot_tone, abs=20)


def test_each_b_is_named_live_and_in_replay(run, visit):
    tracker = Tracker(run / "config.yaml", run / "out.model.json")
    with open_source(run / "video.mp4") as source, Viewer(source, tracker) as viewer, Replay(run / "out.csv") as replay:
        viewer(frame := next(iter(source)), tracker.update(frame))
        for url in (viewer.url, replay.url):
            page = visit(url, PHONE)
            label, meaning = page.locator("#b2"), tracker.model.meanings[1]
            expect(label).to_contain_text(f"b2 {meaning.name} ")
            expect(label).to_have_attribute("title", f"{meaning.description} {meaning.symmetry}")
            assert fits_the_screen(page)
