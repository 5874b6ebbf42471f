"""The compiled loops that stand in for OpenCV's, against OpenCV; and the rule that keeps compiled code fresh."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

from flocktrack import Frame
from flocktrack.detection.differences import difference_of
from flocktrack.detection.morphology import dilated, disc, eroded, rectangle
from flocktrack.detection.parts import find_parts, trace
from flocktrack.detection.pictures import Format, Picture


def noise(rng, *channels):
    return rng.integers(0, 256, (*rng.integers(1, 30, 2), *channels), np.uint8)


@pytest.mark.parametrize("seed", range(4))
def test_dilation_and_erosion_are_opencvs_also_with_elements_larger_than_the_picture(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        picture = noise(rng)
        for element in disc(rng.uniform(0, 30)), rectangle(*rng.integers(0, 15, 2).tolist()):
            kernel = np.uint8(abs(np.arange(-element[0], element[0] + 1)) <= np.r_[element[:0:-1], element][:, None])
            assert np.array_equal(dilated(picture, element), cv2.dilate(picture, kernel))
            assert np.array_equal(eroded(picture, element), cv2.erode(picture, kernel))


@pytest.mark.parametrize("seed", range(4))
def test_parts_and_their_contours_are_opencvs(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        mask = np.uint8(noise(rng) > rng.integers(60, 250)) * 255
        parts = find_parts(mask)[1]
        x, y, width, height, pixels = cv2.connectedComponentsWithStats(mask)[2][1:].T
        assert sorted(parts[:, :5].tolist()) == sorted(np.c_[x, y, x + width, y + height, pixels].tolist())
        points, starts, _ = trace(mask, parts, 3, 5)
        contours, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE, offset=(3, 5))
        outer = [contour[:, 0].tolist() for number, contour in enumerate(contours) if family[0, number, 3] < 0]
        assert sorted(ring.tolist() for ring in np.split(points, starts[1:])[:-1]) == sorted(outer)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_difference_is_blurred_as_opencv_would(channels):
    rng = np.random.default_rng(0)
    for _ in range(50):
        seen = noise(rng, *channels)
        ground = rng.integers(0, 256, (40, 40, *channels), np.uint8)
        raw = np.float32(seen) - ground[2 : 2 + len(seen), 7 : 7 + seen.shape[1]]
        blurred = cv2.GaussianBlur(raw, (3, 3), 0, borderType=cv2.BORDER_REPLICATE)
        assert difference_of(seen, ground, 7, 2).ravel() == pytest.approx(16 * blurred.ravel(), abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_any_window_or_grid_of_a_colour_frame_has_its_colours(seed):
    rng = np.random.default_rng(seed)
    picture = cv2.resize(rng.integers(60, 200, (15, 20, 3), np.uint8), None, fx=2, fy=2, interpolation=0)[:29, :39]
    reader = Picture(Frame.from_bgr(0, 0, picture), Format(1, True))
    for _ in range(30):
        (left, right), (top, bottom) = (sorted(rng.choice(side + 1, 2, replace=False).tolist()) for side in (39, 29))
        assert abs(np.int16(reader.window((left, top, right, bottom))) - picture[top:bottom, left:right]).max() <= 2
    assert abs(np.int16(reader.grid(3, 2, 1)) - picture[1:27:3, 2:39:3]).max() <= 2


@pytest.mark.parametrize(
    ("call", "callee"), [("step(x)", "@subroutine\ndef step(x): return x + {}"), ("x + step", "step = {}")]
)
def test_a_compiled_function_follows_a_change_in_what_it_uses_from_another_file(call, callee, tmp_path):
    header = "from flocktrack.records.compiled import compiled, subroutine\n"
    (tmp_path / "caller.py").write_text(
        f"{header}from callee import step\n@compiled\ndef walk(x: int) -> int: return {call}\nprint(walk(1))"
    )
    for stride in 2, 30:
        (tmp_path / "callee.py").write_text(header + callee.format(stride))
        assert int(subprocess.check_output([sys.executable, "-c", "import caller"], cwd=tmp_path)) == 1 + stride
