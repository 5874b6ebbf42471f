"""The set-up page in a real browser: checking what is seen, doubts about marks, and losing nothing."""
# ruff: noqa: F811  (the fixtures are imported)

from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from browser import FLOCK, PHONE, chromium, click_on, drawn, fits_the_screen, serving, spots, visit  # noqa: F401
from cameras import MjpegCamera

from flocktrack import Frame, load_config, track
from flocktrack.outputs.canvas import Canvas
from flocktrack.outputs.video import VideoWriter
from flocktrack.records.frame import Frame
from flocktrack.settings.calibration import Calibration, Mark, load_calibration
from flocktrack.settings.yamlfile import write_yaml
from flocktrack.viewer.calibrate import CalibrationPage
from flocktrack.viewer.preview import Preview
from flocktrack.viewer.setup_files import SetupFiles

expect = pytest.importorskip("playwright.sync_api").expect
SIZE = (640, 320)
PEN = [((118, 269), (0, 0)), ((521, 269), (10, 0)), ((474, 51), (10, 8)), ((165, 51), (0, 8))]
PEN += [((319.5, 269), (5, 0)), ((319.5, 51), (5, 8))]
SLEEPER = (330, 250)
GROUND = cv2.GaussianBlur(np.random.default_rng(0).normal(90, 12, SIZE[::-1]), (0, 0), 1.5).astype(np.uint8)


def pen_picture(number):
    """Five animals that walk, one that sleeps, and a sixth walker by itself in the top right corner."""
    picture = GROUND.copy()
    walkers = [(150 + 4 * number + 42 * (i % 3), 110 + 40 * (i // 3) + number) for i in range(5)]
    for centre in [*walkers, SLEEPER, (590, 20 + 2 * number)]:
        cv2.ellipse(picture, centre, (13, 8), 0, 0, 360, 220, cv2.FILLED, cv2.LINE_AA)
    return picture


@contextmanager
def setting_up(folder, marks=(), config=None, size=SIZE):
    if marks:
        write_yaml(folder / "calibration.yaml", Calibration(size, points=tuple(Mark(*mark) for mark in marks)))
    if config:
        (folder / "config.yaml").write_text(config)
    files = SetupFiles(folder / "calibration.yaml", folder / "config.yaml", [], overwrite=True)
    page = CalibrationPage(Preview(Frame(0, 0.0, GROUND), []), "pen", files, None, None, on_save=len)
    with page.server:
        yield page.server.url


def box(page, mark, axis):
    return page.locator("#marks tr").nth(mark).get_by_label(axis, exact=True)


def save(page):
    page.click("#save")
    expect(page.locator("#saved")).to_be_visible()


def test_pointing_puts_right_what_is_seen_without_marks_and_a_run_sees_the_same(visit, tmp_path):
    with VideoWriter(tmp_path / "pen.mp4", 10) as video:
        for number in range(40):
            video.write(Canvas(Frame.from_bgr(number, 0, pen_picture(number))).video_frame(), number / 10)
    with serving(tmp_path, "calibrate", "ground", "pen.mp4") as url:
        page = visit(url, PHONE)
        page.check("[value=check]")
        counts = page.locator("#film b")
        expect(counts).to_have_text(["6"] * 8)
        click_on(page, SIZE, SLEEPER)
        expect(counts).to_have_text(["7"] * 8)
        page.check("[value=ignore]")
        click_on(page, SIZE, (560, 3), (630, 3), (630, 130), (560, 130))
        expect(counts).to_have_text(["6"] * 8)
        page.fill("#gap", "40")
        expect(page.locator("#seen")).to_have_text("6 animals in 2 groups, no herders")
        split = np.ptp(spots(drawn(page, "#picture"), FLOCK), axis=0)
        page.fill("#gap", "250")
        expect(page.locator("#seen")).to_have_text("6 animals in 1 group, no herders")
        assert (np.ptp(spots(drawn(page, "#picture"), FLOCK), axis=0) > split + 30).all()
        page.check("[value=herders]")
        click_on(page, SIZE, (150, 110))
        expect(page.locator("#seen")).to_have_text("5 animals in 1 group, 1 herder")
        assert fits_the_screen(page) and page.is_disabled("#height")
        save(page)
    assert not (tmp_path / "calibration.yaml").exists()
    first = track(tmp_path / "pen.mp4", tmp_path / "config.yaml", end=0.5)[0]
    assert (first.animals, first.flock.groups, first.robot.x) == (5, 1, pytest.approx(150, abs=2))


def test_a_camera_is_watched_to_see_what_moves(visit, tmp_path):
    camera = MjpegCamera(lambda number: pen_picture(abs(number % 120 - 60)), 15)
    with camera, serving(tmp_path, "calibrate", "ground", camera.url) as url:
        page = visit(url)
        page.check("[value=check]")
        expect(page.locator("#film b")).to_have_text(["6"] * 8)


def test_no_reload_loses_anything(visit, tmp_path):
    with setting_up(tmp_path, PEN) as url:
        page = visit(url)
        box(page, 2, "y").fill("8.02")
        page.check("[value=arena]")
        click_on(page, SIZE, (200, 100), (400, 100), (300, 250))
        page.reload()
        expect(box(page, 2, "y")).to_have_value("8.02")
        save(page)
        saved = [path.read_text() for path in sorted(tmp_path.glob("*.yaml"))]
        page.reload()
        expect(box(page, 2, "y")).to_have_value("8.02")
        save(page)
    assert [path.read_text() for path in sorted(tmp_path.glob("*.yaml"))] == saved
    assert "8.02" in saved[0] and "radius" in saved[1]


def test_marks_that_were_removed_stay_away_and_lengths_become_pixels(visit, tmp_path):
    with setting_up(tmp_path, PEN[:4], "calibration: calibration.yaml\nflock: {still: [[5, 0]]}\n") as url:
        page = visit(url)
        for _ in range(4):
            page.get_by_label("Remove this mark").first.click()
        save(page)
        page.reload()
        save(page)
    config = load_config(tmp_path / "config.yaml")
    assert config.calibration is None and config.flock.still[0] == pytest.approx(PEN[4][0], abs=0.1)


def test_every_mark_that_may_be_wrong_is_named_and_another_settles_it(visit, tmp_path):
    with setting_up(tmp_path, PEN) as url:
        page = visit(url)
        box(page, 1, "x").fill("20")
        expect(page.locator("#problem")).to_contain_text("One of marks 1, 2 and 5 is wrong")
        expect(page.locator("#marks tr:has(.large) th")).to_have_text(["1", "2", "5"])
        pixel = [*map(float, page.inner_text("#problem").partition("(")[2].partition(")")[0].split(","))]
        true = cv2.findHomography(*(np.array(each, float) for each in zip(*PEN, strict=True)))[0]
        click_on(page, SIZE, np.add(pixel, (0, -12)))  # beside it, and clear of the marks that are there
        for axis, value in zip("xy", cv2.perspectiveTransform(np.add([[pixel]], (0, -12)), true)[0, 0], strict=True):
            box(page, 6, axis).fill(f"{value:.2f}")
        expect(page.locator("#problem")).to_contain_text("mark 2,")


def test_marks_that_nothing_checks_are_called_so(visit, tmp_path):
    compass = [((500, 160), (9.06, 0)), ((320, 40), (0, 4)), ((140, 160), (-6.06, 0)), ((320, 280), (0, -4))]
    with setting_up(tmp_path, [*compass, ((320, 160), (0, 0))]) as url:
        page = visit(url)
        expect(page.locator("#doubt")).to_contain_text("No other mark fully checks marks 1, 2, 3")
        expect(page.locator("#marks .error").first).to_have_text("unchecked")
        pixel = [*map(float, page.inner_text("#doubt").partition("(")[2].partition(")")[0].split(","))]
        click_on(page, SIZE, pixel)
        box(page, 5, "x").fill(f"{(pixel[0] - 320) / 180 * 6.06:.2f}")
        box(page, 5, "y").fill(f"{(160 - pixel[1]) / 30:.2f}")
        expect(page.locator("#problem")).to_contain_text("disagree")


def test_what_the_config_holds_is_shown_converted_and_can_be_cleared(visit, tmp_path):
    (tmp_path / "shared.yaml").write_text("")
    (tmp_path / "config.yaml").symlink_to("shared.yaml")
    config = "calibration: calibration.yaml\narena: {centre: [5, 4], radius: 3}  # pen\n"
    config += "robot:\n\tstart: [2, 2]\nflock: {gap: 1.5}\n"
    halved = [(((x + 0.5) / 2 - 0.5, (y + 0.5) / 2 - 0.5), world) for (x, y), world in PEN]
    with setting_up(tmp_path, halved, config, size=(320, 160)) as url:
        page = visit(url)
        expect(page.locator("#marks tr")).to_have_count(6)
        page.fill("#unit", "cm")
        for mark, (_, world) in enumerate(PEN):
            box(page, mark, "x").fill(str(100 * world[0] - 500))
            box(page, mark, "y").fill(str(100 * world[1]))
        expect(page.locator("#notes")).to_contain_text("converted")
        save(page)
        assert [mark.image for mark in load_calibration(tmp_path / "calibration.yaml").points] == [p for p, _ in PEN]
        now = load_config(tmp_path / "config.yaml")
        assert (*now.arena.centre, now.arena.radius, *now.robot.start) == pytest.approx((0, 400, 300, -300, 200), abs=1)
        assert now.flock.gap == 150

        page.check("[value=arena]")
        page.click("#clear-arena")
        page.check("[value=check]")
        page.fill("#height", "30")
        page.check("[value=herders]")
        expect(page.locator("#pointed")).to_have_text("1 pointed out")
        page.click("#clear-pointed")
        save(page)
        now = load_config(tmp_path / "config.yaml")
        assert (now.arena, now.robot.start, now.body_height) == (None, None, 30)

        page.check("[value=arena]")
        page.check("#cornered")
        click_on(page, SIZE, (200, 100), (400, 250), (400, 100), (200, 250))
        expect(page.locator("#problem")).to_contain_text("cross")
        expect(page.locator("#save")).to_be_disabled()
    assert (tmp_path / "config.yaml").is_symlink() and "# pen" in (tmp_path / "shared.yaml").read_text()
