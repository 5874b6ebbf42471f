"""Awkward footage all the way through to the CSV."""

import csv

import cv2
import numpy as np
import pytest
from footage import film, picture

from flocktrack import track
from flocktrack.simulation import Footage, Scene
from flocktrack.storage.runfile import load_run_file

SCENE = Scene(seed=3, size=(400, 300), duration=3, noise=1)
SETTINGS = {"flock": {"gap": 40}}


@pytest.fixture(scope="module")
def pictures():
    return [frame.grey for frame in Footage(SCENE)]


@pytest.fixture(scope="module")
def clean(pictures, tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "clean.mkv"
    return film(path, SCENE.timestamps(), draw=lambda t: pictures[round(25 * t)], crf="12", preset="ultrafast")


def centres(results):
    return np.array([(result.flock.x, result.flock.y) for result in results])


def test_a_cut_file_gives_an_ordinary_table_and_exit_code_3(flocktrack_process, tmp_path, clean):
    (tmp_path / "cut.mkv").write_bytes(clean.read_bytes()[: clean.stat().st_size * 2 // 3])
    done = flocktrack_process("track", "cut.mkv", code=3)
    rows = list(csv.DictReader((tmp_path / "cut.csv").read_text().splitlines()))
    assert 40 < len(rows) < 55 and all(row["b1"] for row in rows)
    assert "of 3.00 s" in done.stdout and load_run_file(tmp_path / "cut.csv").loss in done.stdout


def test_twelve_bit_images_with_their_own_background_track_as_video_does(tmp_path, pictures, clean):
    for number, grey in enumerate(pictures):
        cv2.imwrite(tmp_path / f"{number}.tif", grey.astype(np.uint16) * 16)
    cv2.imwrite(tmp_path / "empty.png", Footage(SCENE).empty().astype(np.uint16) * 16)
    results = track(tmp_path, {"fps": 25, "background": {"image": tmp_path / "empty.png"}, **SETTINGS})
    assert np.median(abs(centres(results) - centres(track(clean, SETTINGS)))) < 0.5


def test_speeds_follow_the_rate_of_a_time_lapse(clean):
    results = track(clean, {"fps": 0.5, **SETTINGS})
    travelled = np.hypot(*np.diff(centres(results), axis=0).T).sum()
    assert results[-1].time_s == 148
    assert np.mean([result.flock.speed for result in results[1:]]) == pytest.approx(travelled / 148, rel=0.15)


def test_a_background_of_another_size_gets_one_line(flocktrack, tmp_path, clean):
    cv2.imwrite(tmp_path / "empty.png", picture(0))
    said = flocktrack("track", clean, "--set", "background.image=empty.png", code=1).stderr
    assert said.count("\n") == 1 and "160 x 96" in said and "400 x 300" in said
