from dataclasses import replace

import av
import numpy as np
import pytest

from flocktrack.ground.plane import Ground
from flocktrack.settings.calibration import load_calibration
from flocktrack.simulation import Footage, Scene, ground_truth, simulate, write_settings
from flocktrack.simulation.motion import Motion, move
from flocktrack.simulation.scene import BODY_WIDTH

SMALL = Scene(size=(320, 240), duration=1, fps=10)


def truth_of(*places):
    scene = Scene(animals=len(places), body_length=1, gap=2, arena_radius=20, duration=1, fps=1)
    nobody = np.array([complex(np.nan, np.nan)])
    return ground_truth(scene, Motion(np.array([places], complex), np.ones((1, len(places)), complex), nobody, nobody))


def test_one_animal_is_its_own_region():
    truth = truth_of(3 + 4j)
    assert truth["area"][0] == pytest.approx(np.pi / 4 * BODY_WIDTH, rel=0.03)
    assert truth["centre"][0] == pytest.approx([3, 4], abs=0.02)


def test_the_gap_is_measured_between_bodies():
    assert truth_of(0, 2.95)["groups"][0] == 1
    assert truth_of(0, 3.05)["groups"][0] == 2
    assert not truth_of(0, 3.05)["clear"][0]
    assert truth_of(9, 0, 1.5j)["member"][0].tolist() == [False, True, True]


def test_the_motion_does_not_depend_on_the_camera():
    other = replace(SMALL, size=(640, 360), fps=20, tilt=10, azimuth=70, coat_tone=30, sway=2)
    np.testing.assert_allclose(move(other).animals[::2], move(SMALL).animals)


@pytest.mark.parametrize("seed", range(3))
def test_bodies_are_drawn_where_the_calibration_and_the_truth_put_them(seed, tmp_path):
    scene = Scene.random(seed, duration=1, animals=1, robot="none", body_height=0.25, distortion=-0.15, noise=0)
    footage = Footage(scene)
    write_settings(scene, tmp_path)
    ground = Ground(load_calibration(tmp_path / "calibration.yaml"), scene.size, scene.body_height)
    change = abs(footage.frame(5).grey.astype(int) - footage.empty())
    seen = ground.to_world(np.argwhere(change > change.max() / 2)[:, ::-1]).mean(0)
    assert seen == pytest.approx(ground_truth(scene)["animals"][5, 0], abs=0.03)
    assert scene.body_pixels >= 12


@pytest.mark.parametrize(("shown", "last"), [(True, 2.9), (False, 0.9)])
def test_a_cut_may_show_in_the_timestamps(shown, last, tmp_path):
    simulate(replace(SMALL, cut=(0.5, 2.5), cut_shows_in_time=shown), tmp_path)
    with av.open(tmp_path / "video.mp4") as video:
        times = [frame.time for frame in video.decode(video=0)]
    assert times[-1] == pytest.approx(last)
    assert times == pytest.approx(np.load(tmp_path / "truth.npz")["time"])


def test_the_command_writes_a_folder_and_keeps_what_is_there(flocktrack, tmp_path):
    arguments = ["simulate", "-o", "clip", "--seconds", 0.4, "--size", "320x240", "--with", "clouds", "--with", "sway"]
    flocktrack(*arguments)
    assert np.load(tmp_path / "clip/truth.npz")["outline"].shape == (10, 96, 2)
    assert "--overwrite" in flocktrack(*arguments, code=1).stderr
