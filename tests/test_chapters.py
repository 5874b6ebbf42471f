"""One recording in several files."""

import json
from urllib.request import urlopen

import av
import cv2
import numpy as np
import pytest
from footage import assert_true, film, locate, picture, place, steady
from planted import rows

from flocktrack import FlocktrackError, open_source, track
from flocktrack.simulation import Footage, Scene
from flocktrack.viewer.replay import Replay

COUNTS = (30, 41, 19)


def chapters(folder, ending=".mp4", draw=picture, fps=25, **how):
    """Each file's clock starts anew."""
    firsts = np.cumsum((0, *COUNTS)) / fps
    return [
        film(folder / f"{i}{ending}", steady(n, fps), fps=fps, draw=lambda t, i=i: draw(t + firsts[i]), **how)
        for i, n in enumerate(COUNTS)
    ]


@pytest.mark.parametrize(("ending", "fps"), [(".mp4", 30), (".mkv", 25), (".ts", 25), (".avi", 25), (".h264", 25)])
def test_time_and_numbers_run_on_across_chapters(tmp_path, ending, fps):
    paths, times = chapters(tmp_path, ending, fps=fps), steady(90, fps)
    with open_source(paths) as source:
        frames = list(source)
        assert_true(frames, times)
        assert [(frame.index, frame.flags, frame.chroma[0].shape) for frame in frames] == [
            (n, (), (48, 80)) for n in range(90)
        ]
        assert source.duration_s == pytest.approx(90 / fps) and source.loss is None
        picks = [70, 71, 29, 30, 0, 89]
        assert_true([source.frame_at(times[n]) for n in picks], times[picks])
        samples = source.sample(25)
        assert_true(samples, [frame.time_s for frame in samples])
        assert samples[0].time_s < 0.5 and samples[-1].time_s > times[70]
    for first, last in ((30, 71), (35, 80), (75, 90)):
        with open_source(paths, start=first / fps, end=last / fps) as source:
            assert [frame.index for frame in source] == list(range(first, last))


def test_a_chapter_that_is_cut_short_leaves_the_later_times_true(tmp_path):
    paths = chapters(tmp_path, ".mkv", draw=lambda t: picture(t, grain=3), bf="0")
    paths[1].write_bytes(paths[1].read_bytes()[: paths[1].stat().st_size // 2])
    with open_source(paths) as source:
        frames = list(source)
    assert_true(frames[-19:], steady(90)[-19:], tolerance=0.6)
    assert (frames[-19].index, frames[-19].flags) == (71, ("after_gap",)) and "1.mkv: The file is cut" in source.loss


def test_deep_chapters_share_one_scale(tmp_path):
    for i, brightest in enumerate((4000, 1500)):
        pages = [np.where(picture(n / 10) > 100, brightest, 1000).astype(np.uint16) for n in range(3 * i, 3 * i + 3)]
        cv2.imwritemulti(str(tmp_path / f"{i}.tif"), pages)
    frames = list(open_source(sorted(tmp_path.iterdir()), {"fps": 10}))
    assert len({frame.grey[0, 0] for frame in frames}) == 1
    assert locate(frames[5].grey) == pytest.approx(place(frames[5].time_s), abs=0.5)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["part1.mp4", "big.mp4"], "320 x 192, not 160 x 96.*batch"),
        (["part1.mp4", "part2.mp4", "part1.mp4"], "given twice"),
        (["part1.mp4", "part10.mp4", "part2.mp4"], "true order"),
        (["part1.mp4", "gone.mp4"], "No such file"),
        (["part1.mp4", "http://127.0.0.1:1/"], "one camera"),
    ],
)
def test_what_is_not_one_recording_is_refused(tmp_path, monkeypatch, names, cause):
    monkeypatch.chdir(tmp_path)
    film("big.mp4", steady(2), draw=lambda t: picture(t, (320, 192)))
    for number in (1, 2, 10):
        film(f"part{number}.mp4", steady(2))
    with pytest.raises(FlocktrackError, match=cause):
        open_source(names)


def test_chapters_track_as_the_whole_does_and_replay_plays_across_them(flocktrack, tmp_path):
    pictures = [frame.grey for frame in Footage(Scene(seed=3, size=(400, 300), duration=3.6, noise=1))]
    how = {"draw": lambda t: pictures[round(25 * t)], "crf": "12", "preset": "ultrafast"}
    said = flocktrack("track", *chapters(tmp_path, **how), "--set", "flock.gap=40", "--overlay", "look.mp4").stdout
    whole, table = (
        track(film(tmp_path / "whole.mp4", steady(90), **how), {"flock": {"gap": 40}}),
        rows(tmp_path / "0.csv"),
    )
    assert "3 files" in said and [row["time_s"] for row in table] == [str(result.time_s) for result in whole]
    for n in (30, 71):  # the first frame of a chapter has a velocity like any other
        assert float(table[n]["flock_speed"]) == pytest.approx(whole[n].flock.speed, abs=3)
    with av.open(tmp_path / "look.mp4") as overlay:
        assert overlay.streams.video[0].frames == 90
    with Replay(tmp_path / "0.csv") as replay:
        assert replay.note is None
        for time_s in (1.16, 1.2, 3.5, 0):
            assert json.load(urlopen(f"{replay.url}api/frame?time={time_s}"))["picture"]
