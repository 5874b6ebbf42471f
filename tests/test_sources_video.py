import gc
import threading
import wave
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from footage import GROUND, HEIGHT, SPOT, WIDTH, assert_true, film, locate, picture, place, steady

from flocktrack import FlocktrackError, open_source
from flocktrack.sources import read_still

TIMES = steady(60)
UNEVEN = np.cumsum([0, *np.random.default_rng(1).choice([0.005, 0.02, 0.04, 0.3], 59)])
B_FRAMES = {"bf": "2", "b_strategy": "0"}
KINDS = {
    "plain.mp4": {},
    "b-frames.mp4": B_FRAMES,
    "open-gop.mp4": {"x264-params": "open-gop=1", **B_FRAMES},
    "one-keyframe.mp4": {"g": "1000", "sc_threshold": "0"},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}, **B_FRAMES},
    "uneven.mp4": {"times": UNEVEN, **B_FRAMES},
    "uneven.mkv": {"times": UNEVEN, **B_FRAMES},
    "late.ts": {"first": 5000, **B_FRAMES},
    "late.mkv": {"first": 5000},
    "late.mp4": {"first": 5000},
    "no-length.mkv": {"muxer": {"live": "1"}},
    "b-frames.avi": B_FRAMES,
    "mpeg4-b-frames.avi": {"codec": "mpeg4", "bf": "2"},
    "raw.h264": {"fps": 30, "times": steady(60, 30), **B_FRAMES},
    "raw-no-b-frames.h264": {"bf": "0"},
    "mpeg2.mpg": {"codec": "mpeg2video", "bf": "2"},
    "windows.wmv": {"codec": "wmv2"},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "rgb.avi": {"codec": "rawvideo", "pix_fmt": "bgr24"},
    "packed.avi": {"codec": "rawvideo", "pix_fmt": "yuyv422"},
    "ten-bits.mp4": {"pix_fmt": "yuv420p10le"},
    "odd-size.mkv": {"codec": "ffv1", "draw": lambda t: picture(t, (161, 97))},
    "colour.mp4": {"draw": lambda t: (picture(t)[..., None] * [1, 0.8, 0.3]).astype(np.uint8)},
    "étang 鸭 12:30 100%d.mp4": {},
}


def read(path, *config, **options):
    with open_source(path, *config, **options) as source:
        frames = list(source)
        assert source.loss is None
        assert source.size == frames[0].grey.shape[::-1]
        return frames


@pytest.mark.parametrize("name", KINDS)
def test_every_way_of_reading_gives_true_places_and_times(tmp_path, monkeypatch, name):
    options = {"times": TIMES, **KINDS[name]}
    times = options["times"]
    film(tmp_path / name, **options)
    monkeypatch.chdir(tmp_path)
    frames = read(name)
    assert_true(frames, times)
    assert [(frame.index, frame.flags) for frame in frames] == [(index, ()) for index in range(60)]

    stretch = read(name, start=times[27], end=times[44])
    assert_true(stretch, times[27:44])
    assert [frame.index for frame in stretch] == list(range(27, 44))

    with open_source(name) as source:
        order = [59, 0, 31, 32, 33, 29, 8, 9, 10, 58]
        assert_true([source.frame_at(times[index] + 0.001) for index in order], times[order])
        assert_true([source.frame_at(-5), source.frame_at(1e4)], times[[0, -1]])
        samples = source.sample(24)
    sampled = [frame.time_s for frame in samples]
    assert_true(samples, sampled)
    assert 9 <= len(samples) <= 24 and sampled == sorted(set(sampled))
    assert sampled[0] == 0 and sampled[-1] > 0.85 * times[-1]


@pytest.mark.parametrize("name", ["clip.mp4", "clip.h264", "clip.avi"])
def test_fps_overrides_the_times_of_a_time_lapse(tmp_path, name):
    path = film(tmp_path / name, steady(40), draw=lambda t: picture(t * 50), **B_FRAMES)
    assert_true(read(path, {"fps": 0.5}), steady(40, 0.5))
    assert_true(read(path, {"fps": 0.5}, start=31, end=50), np.arange(32, 50, 2))
    with open_source(path, {"fps": 0.5}) as source:
        assert (source.fps, source.duration_s) == (0.5, 80)
        assert_true([source.frame_at(46.3)], [46])
        samples = source.sample(24)
        assert_true(samples, [frame.time_s for frame in samples])


def test_a_title_in_an_old_encoding_does_no_harm(tmp_path):
    path = film(tmp_path / "old.avi", TIMES[:3], prepare=lambda stream: stream.container.metadata.update(title="Ducks"))
    path.write_bytes(path.read_bytes().replace(b"Ducks", "Gänse".encode("latin-1")))
    assert_true(read(path), TIMES[:3])


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts"])
def test_sound_that_outlasts_the_picture_is_no_sign_of_a_cut(tmp_path, suffix):
    def add_sound(stream):
        sound = stream.container.add_stream("mp2", 32000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 4 * 32000), np.int16), layout="mono")
        silence.sample_rate, silence.pts = 32000, 0
        stream.container.mux(sound.encode(silence))

    path = film(tmp_path / f"clip{suffix}", TIMES, prepare=add_sound, **B_FRAMES)
    assert_true(read(path), TIMES)
    assert_true(read(path, start=1), TIMES[25:])


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_damage_to_the_first_frames_does_not_shift_the_times(tmp_path, suffix):
    path = film(tmp_path / f"clip{suffix}", TIMES, sc_threshold="0")
    with av.open(path) as file:
        first = bytes(next(file.demux()))
    path.write_bytes(path.read_bytes().replace(first, b"\xff" * len(first)))
    with open_source(path) as source:
        frames = list(source)
        assert "frames lost: 10" in source.loss
    assert_true(frames, TIMES[10:])
    assert frames[0].index == 10


def test_samples_favour_the_chosen_stretch(tmp_path):
    with open_source(film(tmp_path / "clip.mp4", steady(300), g="2"), start=4, end=6) as source:
        times = np.array([frame.time_s for frame in next(iter(source)).sample(24)])
        assert source.duration_s == 2
    assert len(times) <= 24 and times[0] == 0 and times[-1] > 11.5
    assert 0.6 < ((times >= 4) & (times < 6)).mean() < 0.75


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_phone_clip_comes_out_as_a_player_shows_it(tmp_path, turns, mirrored):
    def stored(time_s):
        shown = np.dstack([picture(time_s), *[np.full((HEIGHT, WIDTH), 60, np.uint8)] * 2])  # a red spot
        return np.rot90(np.fliplr(shown) if mirrored else shown, -turns)

    def flag(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    frames = read(film(tmp_path / "phone.mov", TIMES[:5], draw=stored, prepare=flag))
    assert_true(frames, TIMES[:5], tolerance=0.5)
    assert 2 * locate(frames[0].chroma[1]) + 0.5 == pytest.approx(place(0), abs=1)


def test_pixels_come_out_square(tmp_path):
    def squeezed(time_s):
        return cv2.resize(picture(time_s), (WIDTH // 2, HEIGHT), interpolation=cv2.INTER_AREA)

    def flag(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    assert_true(read(film(tmp_path / "wide.mp4", TIMES[:5], draw=squeezed, prepare=flag)), TIMES[:5])


@pytest.mark.parametrize(("order", "later"), [("tff", 1), ("bff", 0)])
def test_interlaced_video_shows_the_moment_of_its_first_field(tmp_path, order, later):
    def woven(time_s):
        both = picture(time_s)
        both[later::2] = picture(time_s + 0.05)[later::2]
        return both

    with av.open(tmp_path / "woven.ts", "w") as file:
        stream = file.add_stream(
            "libx264", 10, {"flags": "+ildct+ilme", "x264-params": f"{order}=1"}, width=WIDTH, height=HEIGHT
        )
        graph = av.filter.Graph()
        source = graph.add_buffer(width=WIDTH, height=HEIGHT, format="gray", time_base=Fraction(1, 10))
        graph.link_nodes(source, graph.add("setfield", order), graph.add("buffersink")).configure()
        for index in range(8):
            frame = av.VideoFrame.from_ndarray(woven(index / 10), "gray")
            frame.pts = index
            graph.push(frame)
            file.mux(stream.encode(graph.pull()))
        file.mux(stream.encode(None))
    assert_true(read(tmp_path / "woven.ts"), steady(8, 10))


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuvj420p", "yuv420p10le", "gray"])
def test_a_png_background_matches_video_of_any_range(tmp_path, pix_fmt):
    cv2.imwrite(tmp_path / "empty.png", picture(0))
    frame = read(film(tmp_path / "clip.mp4", TIMES[:2], pix_fmt=pix_fmt, crf="1"))[0]
    still = read_still(tmp_path / "empty.png", frame.levels).grey
    assert np.abs(still.astype(int) - frame.grey).max() <= 2


@pytest.mark.parametrize(("gain", "offset"), [(257, 0), (16, 0), (4, 0), (3, 29000)])
def test_deep_video_keeps_its_contrast_on_one_scale(tmp_path, gain, offset):
    def deep(time_s):
        return picture(time_s).astype(np.uint16) * gain + offset

    frames = read(film(tmp_path / "deep.mkv", TIMES[:20], "ffv1", draw=deep, pix_fmt="gray16le"))
    assert_true(frames, TIMES[:20])
    assert len({(frame.grey.min(), frame.grey.max()) for frame in frames}) == 1
    assert np.ptp(frames[0].grey) > (SPOT - GROUND) / 2
    cv2.imwrite(tmp_path / "empty.png", np.full((HEIGHT, WIDTH), GROUND * gain + offset, np.uint16))
    assert read_still(tmp_path / "empty.png", frames[0].levels).grey[0, 0] == frames[0].grey[0, 0]


def test_recordings_joined_end_to_end_keep_time_running(tmp_path):
    part = film(tmp_path / "part.ts", TIMES[:25], bf="0").read_bytes()
    (tmp_path / "joined.ts").write_bytes(2 * part)
    with open_source(tmp_path / "joined.ts") as source:
        frames = list(source)
    np.testing.assert_allclose([frame.time_s for frame in frames], TIMES[:50])
    assert "after_gap" in frames[25].flags


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts"])
def test_a_cut_file_keeps_what_is_left_and_says_so(tmp_path, suffix):
    muxer = {"movflags": "faststart"} if suffix == ".mp4" else {}
    path = film(tmp_path / f"cut{suffix}", steady(100), draw=lambda t: picture(t, grain=4), muxer=muxer, crf="15")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 | 1])
    with open_source(path) as source:
        samples, frames = source.sample(24), list(source)
        assert "cut short" in source.loss and (suffix == ".ts" or "of 4.00 s" in source.loss)
    sound = [frame for frame in frames if not frame.flags]
    assert 40 <= len(sound) <= len(frames) <= 55 and len(samples) >= 8
    assert_true(sound + samples, [frame.index / 25 for frame in sound + samples], tolerance=0.5)


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.ts", "h264.avi", "mpeg4.avi", "mjpeg.avi", "hevc.mp4"])
def test_damage_is_flagged_and_the_rest_keeps_its_times(tmp_path, monkeypatch, name):
    monkeypatch.setattr("flocktrack.sources.video.ONE_THREAD_WORK", 0)
    codec = {"h264": "libx264", "hevc": "libx265"}.get(name[:4], name[:5])
    pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    quality = {"crf": "15"} if codec.startswith("libx") else {}
    path = film(tmp_path / name, steady(100), codec, draw=lambda t: picture(t, grain=4), pix_fmt=pix_fmt, **quality)
    whole, data = read(path), bytearray(path.read_bytes())
    middle, length = len(data) * 45 // 100, len(data) // 30
    data[middle : middle + length] = np.random.default_rng(0).bytes(length)
    path.write_bytes(data)
    outcomes = []
    for threads in (1, 3):
        with open_source(path, threads=threads) as source:
            frames = list(source)
            outcomes.append([(frame.index, frame.time_s, frame.flags, frame.grey.tobytes()) for frame in frames])
            assert "is damaged" in source.loss
        sound = [frame for frame in frames if "damaged" not in frame.flags]
        assert 70 <= len(sound) < len(frames) and frames[-1].index == 99
        for frame in sound:
            assert frame.time_s == whole[frame.index].time_s and np.array_equal(frame.grey, whole[frame.index].grey)
    assert outcomes[0] == outcomes[1]


def test_a_change_of_shape_is_refused_after_the_frames_before_it(tmp_path):
    first = film(tmp_path / "a.h264", TIMES[:10]).read_bytes()
    second = film(tmp_path / "b.h264", TIMES[:10], draw=lambda t: picture(t, (200, 150))).read_bytes()
    (tmp_path / "both.h264").write_bytes(first + second)
    frames = []
    with pytest.raises(FlocktrackError, match=r"both.h264: .* 160 x 96 to 200 x 150 pixels at 0.40 s"):
        for frame in open_source(tmp_path / "both.h264"):
            frames.append(frame)
    assert_true(frames, TIMES[:10])


def write_sound(path):
    with wave.open(str(path), "w") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16000))


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("missing.mp4", lambda path: None, "No such file"),
        ("empty.mp4", lambda path: path.touch(), "is empty"),
        ("notes.txt", lambda path: path.write_text("ducks\n" * 500), "no video"),
        ("notes.mp4", lambda path: path.write_text("ducks\n" * 500), "not a video"),
        ("notes.h264", lambda path: path.write_text("ducks\n" * 500), "video"),
        ("sound.wav", write_sound, "sound but no video"),
        ("unfinished.mp4", lambda path: path.write_bytes(film(path, TIMES).read_bytes()[:2000]), "lost its index"),
        (
            "vast.mkv",
            lambda path: film(path, TIMES[:1], "ffv1", draw=lambda t: picture(t, (8200, 16))),
            "limit of 8192",
        ),
    ],
)
def test_a_bad_file_gets_one_clear_line(tmp_path, capfd, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(FlocktrackError, match=f"{name}: .*{cause}") as caught:
        open_source(tmp_path / name)
    assert "\n" not in str(caught.value) and capfd.readouterr().err == ""


@pytest.mark.parametrize("stretch", [{"start": 9}, {"start": -1}, {"start": 1, "end": 1}, {"end": float("nan")}])
def test_a_stretch_outside_the_recording_is_refused(tmp_path, stretch):
    with pytest.raises(FlocktrackError, match=r"--start|--end"):
        open_source(film(tmp_path / "clip.mp4", TIMES[:10]), **stretch)


@pytest.mark.parametrize("frames_taken", [0, 3])
def test_decoding_ends_when_the_user_lets_go(tmp_path, frames_taken):
    path, before = film(tmp_path / "clip.mp4", steady(200)), set(threading.enumerate())
    kept = [frame for _, frame in zip(range(frames_taken), open_source(path), strict=False)]
    gc.collect()
    assert set(threading.enumerate()) <= before
    assert all(np.abs(locate(frame.grey) - place(frame.time_s)).max() < 0.3 for frame in kept)


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mkv", "ffv1", "yuv444p10le"),
        ("a.avi", "mjpeg", "yuvj422p"),
        ("a.mov", "png", "rgb24"),
    ],
)
def test_colours_come_through_in_any_pixel_format(name, codec, pixels, tmp_path):
    colours = np.uint8([[(200, 60, 40), (50, 180, 70)], [(30, 50, 190), (128, 128, 128)]])
    shown = colours.repeat(24, 0).repeat(32, 1)
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, 25, width=64, height=48, pix_fmt=pixels)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(shown, "bgr24")) + stream.encode())
    cv2.imwrite(tmp_path / "a.png", shown[:-1, :-1])
    (frame,) = open_source(tmp_path / name)
    for found in (frame, read_still(tmp_path / "a.png", frame.levels)):
        assert np.abs(found.bgr()[12::24, 16::32] - colours.astype(int)).max() <= 6
