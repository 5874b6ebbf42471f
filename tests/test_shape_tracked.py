"""The shape tools on footage that has really been tracked."""

from dataclasses import replace

import numpy as np
import pytest
from planted import read_columns, wander

from flocktrack import fit_to_csv, track_to_csv, train
from flocktrack.simulation import Scene, footage, simulate
from flocktrack.simulation.motion import move


def stretched_by_the_robot(scene):
    """A flock that tours alone, with a robot drawn in behind it. The nearer that is, the longer the flock."""
    motion = move(replace(scene, robot="none", arena_radius=4.5))
    centre = motion.animals.mean(1)
    ahead = np.sign(np.gradient(centre))
    near = np.tanh(wander(np.random.default_rng(0), len(centre), scene.fps))
    offsets = (motion.animals - centre[:, None]) / ahead[:, None]
    offsets = offsets.real * np.exp(0.5 + 0.45 * near[:, None]) + 1j * offsets.imag
    animals = centre[:, None] + offsets * ahead[:, None]
    return replace(motion, animals=animals, robot=centre - ahead * (4.4 - 0.6 * near), robot_heading=ahead)


def test_a_planted_effect_is_found_in_footage_and_track_agrees_with_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(footage, "move", stretched_by_the_robot)
    clip = simulate(Scene(duration=60, fps=8, tilt=10, arena_radius=7, size=(480, 480)), tmp_path, truth=False)
    track_to_csv(clip / "video.mp4", tmp_path / "run.csv", clip / "config.yaml")
    model = train(tmp_path / "run.csv", extended=True).model
    link = next(quantity.link for quantity in model.extension.quantities if quantity.name == "robot_distance")
    assert link.passes
    (change, (_, robot)), (_, (_, usual)) = model.extension.instance(0, 1), model.extension.instance(0, 0)
    assert change[0, 0] * (abs(robot) - abs(usual)) < 0
    assert abs(abs(robot) - abs(usual)) > 0.15

    track_to_csv(clip / "video.mp4", tmp_path / "tracked.csv", clip / "config.yaml", model)
    fit_to_csv(tmp_path / "run.csv", model, tmp_path / "fitted.csv")
    tracked, fitted = read_columns(tmp_path / "tracked.csv"), read_columns(tmp_path / "fitted.csv")
    assert list(tracked) == list(fitted)
    assert np.isfinite(tracked["e1"]).mean() > 0.9
    for name in ("pose_angle", "b1", "b8", "e1", "e8"):
        assert tracked[name] == pytest.approx(fitted[name], abs=1e-4, nan_ok=True)
