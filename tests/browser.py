"""Headless Chromium, and ways to read what a page has drawn."""

import base64
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import cv2
import numpy as np
import pytest

LAPTOP, PHONE = {"width": 1280, "height": 760}, {"width": 390, "height": 844}
FLOCK, ROBOT, FIRST, B1 = (0x3F, 0xE0, 0xC0), (0xFF, 0x94, 0x40), (0xFF, 0xE0, 0x66), (0x6C, 0xB6, 0xFF)
ARENA, ROBOT2 = (0x7F, 0x8C, 0xFF), (0xBE, 0x8C, 0xFF)


@pytest.fixture(scope="module")
def chromium():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("Chromium is not on PATH, so the pages cannot be driven")
    api = pytest.importorskip("playwright.sync_api")
    api.expect.set_options(timeout=20_000)
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """Open a page that must raise no error, and must ask for nothing but what is under its own link."""
    pages, faults = [], []

    def open_page(url, viewport=LAPTOP):
        page = chromium.new_page(viewport=viewport)
        pages.append(page)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(url.partition("#")[0]) or faults.append(request.url))
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert not faults


@contextmanager
def serving(folder, *arguments):
    """Run a command that prints a link, give the link, and see that Ctrl-C ends the command cleanly."""
    command = [sys.executable, "-m", "flocktrack", *map(str, arguments)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next((line for line in process.stdout if "http://" in line), None)
            assert line, process.stderr.read()
            yield line.split()[-1]
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=30)[1]
            assert (process.returncode, "Traceback" in errors) == (0, False), errors
        finally:
            process.kill()


def drawn(page, canvas):
    """A canvas as RGB, black where it is not fully painted."""
    address = page.locator(canvas).evaluate("canvas => canvas.toDataURL()")
    picture = cv2.imdecode(np.frombuffer(base64.b64decode(address.split(",")[1]), np.uint8), cv2.IMREAD_UNCHANGED)
    return picture[..., 2::-1] * (picture[..., 3:] > 200)


def spots(picture, colour, tolerance=25):
    """The (x, y) of the pixels that have this colour."""
    return np.argwhere(abs(picture.astype(int) - colour).max(2) <= tolerance)[:, ::-1]


def on_canvas(points, size, canvas_size):
    """Where pixels of a picture are when it is fitted into a canvas."""
    size, room = np.array(size), np.array(canvas_size)
    scale = (room / size).min()
    return (room - scale * size) / 2 + scale * (np.array(points) + 0.5) - 0.5


def click_on(page, size, *pixels):
    """Click these pixels of the set-up page's picture."""
    for pixel in pixels:
        page.locator("#picture").scroll_into_view_if_needed()
        box = page.locator("#picture").bounding_box()
        page.mouse.click(*np.add(on_canvas(pixel, size, (box["width"], box["height"])) + 0.5, (box["x"], box["y"])))


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
