import cv2
import numpy as np
import pytest
from footage import GROUND, SPOT, assert_true, picture, steady
from PIL import Image

from flocktrack import FlocktrackError, open_source
from flocktrack.sources import read_still

TIMES, RATE = steady(12, 4), {"fps": 4}


def save(path, grey):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), grey)[1].tobytes())


def fill(folder, names=None, draw=picture):
    for name, time_s in zip(names or [f"{n}.png" for n in range(1, 13)], TIMES, strict=True):
        save(folder / name, draw(time_s))
    return folder


def read(path, **options):
    with open_source(path, RATE, **options) as source:
        return list(source), source.loss


@pytest.mark.parametrize(
    "names",
    [
        [f"{n}.png" for n in range(1, 13)],
        [f"IMG_{n}.JPG" if n % 2 else f"img_{n}.jpeg" for n in range(95, 107)],
        [f"cam2 12:{minute}:{second} 100%d é鸭.tif" for minute in (9, 10) for second in range(0, 60, 10)],
        [f"{day}_{n}.bmp" for day in ("a", "b", "c") for n in (1, 2, 10, 11)],
    ],
)
def test_images_come_in_natural_order_without_the_strays(tmp_path, names):
    fill(tmp_path, names)
    (tmp_path / "Thumbs.db").write_text("x")
    (tmp_path / f"._{names[0]}").write_text("x")
    (tmp_path / "old.png").mkdir()
    save(tmp_path / "background.png", picture(0, (40, 40)))
    frames, loss = read(tmp_path)
    assert_true(frames, TIMES)
    assert loss is None


def test_a_gap_in_the_numbers_is_read_past_and_flagged(tmp_path):
    frames, loss = read(fill(tmp_path, [f"{n:03}.png" for n in [*range(5), *range(20, 27)]]))
    assert_true(frames, TIMES)
    assert [frame.index for frame in frames if frame.flags] == [5] and loss is None


def test_stretches_samples_and_single_frames(tmp_path):
    with open_source(fill(tmp_path), RATE, start=1, end=2) as source:
        assert_true(list(source), TIMES[4:8])
        assert_true([source.frame_at(0.55), source.frame_at(99)], TIMES[[2, -1]])
        assert_true(source.sample(6), TIMES[[0, 4, 5, 6, 7, 11]])


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("gain", [16, 257])
@pytest.mark.parametrize("stack", [False, True])
def test_deep_images_keep_their_contrast(tmp_path, gain, stack, colour):
    def deep(time_s):
        return np.dstack([picture(time_s).astype(np.uint16) * gain] * (3 if colour else 1))

    path = tmp_path / "stack.tif"
    if stack:
        cv2.imwritemulti(str(path), [deep(time_s) for time_s in TIMES])
    frames, _ = read(path if stack else fill(tmp_path, draw=deep))
    assert_true(frames, TIMES)
    assert {(frame.grey.min(), frame.grey.max() // 2) for frame in frames} == {(GROUND, SPOT // 2)}


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(picture(0))).save(tmp_path / "photo.jpg", exif=exif, quality=98)
    assert abs(read_still(tmp_path / "photo.jpg").grey - picture(0).astype(int)).max() < 8


def test_unreadable_images_are_counted_and_leave_the_times_true(tmp_path, capfd):
    fill(tmp_path)
    (tmp_path / "4.png").write_bytes((tmp_path / "4.png").read_bytes()[:100])
    (tmp_path / "12.png").write_bytes(b"")
    frames, loss = read(tmp_path)
    assert_true(frames, np.delete(TIMES, [3, 11]))
    assert "2 of 12" in loss and "4.png" in loss and frames[3].flags == ("after_gap",)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("compression", [1, 5])
def test_a_cut_stack_keeps_its_first_pages(tmp_path, capfd, recwarn, compression):
    path = tmp_path / "stack.tif"
    cv2.imwritemulti(str(path), [picture(t, grain=2) for t in TIMES], [cv2.IMWRITE_TIFF_COMPRESSION, compression])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 13 // 24])
    frames, loss = read(path)
    assert_true(frames, TIMES[:6])
    assert "cut short" in loss and not recwarn and capfd.readouterr().err == ""


def test_an_imagej_stack_that_hides_its_pages_is_refused(tmp_path):
    Image.fromarray(picture(0)).save(tmp_path / "big.tif", description="ImageJ=1.54\nimages=9000\n")
    with pytest.raises(FlocktrackError, match="9000 pictures"):
        read(tmp_path / "big.tif")


def test_no_rate_is_invented(tmp_path):
    with pytest.raises(FlocktrackError, match="--set fps="):
        open_source(fill(tmp_path))


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (picture(0, (80, 60)), "7.png is 80 x 60 pixels, but the first image is 160 x 96"),
        (picture(0).astype(np.uint16), "7.png has another bit depth"),
        (np.zeros((2, 9000), np.uint8), "7.png: 9000 x 2 pixels is past the limit"),
    ],
)
def test_an_image_that_does_not_belong_is_named(tmp_path, odd, cause):
    save(fill(tmp_path) / "7.png", odd)
    with pytest.raises(FlocktrackError, match=cause):
        read(tmp_path)


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(FlocktrackError, match="no images"):
        open_source(tmp_path, RATE)
    with pytest.raises(FlocktrackError, match=r"empty.png: cannot be read \(No such file"):
        read_still(tmp_path / "empty.png")
