"""The forecast, on flocks that flee a herder by a known rule."""

import json
from dataclasses import replace

import numpy as np
import pytest

from flocktrack import Bodies, FlockTracker, FlocktrackError, ShapeModel, fit_to_csv, track_to_csv, train, validate
from flocktrack.records.flags import Flag
from flocktrack.shape import forecasting
from flocktrack.shape.forecast import Past
from flocktrack.storage.exclusions import Exclusion, save_exclusions
from tests.planted import read_columns

CONFIG = {"body_length": 0.5, "flock": {"gap": 2}}


def drive(seed, steps=220):
    """(steps, 7) places at 10 Hz: six animals that wheel, surge and stretch, and last a dog at their heels."""
    rng, time = np.random.default_rng(seed), np.arange(steps) / 10
    a, b, c, d = rng.uniform(0, 6, 4)
    way = np.exp(1j * (a + 1.5 * np.sin(0.7 * time + b)))
    centre = np.cumsum(way * (1.2 + 0.6 * np.sin(1.1 * time + c))) / 10
    ring, stretch = np.exp(2j * np.pi * np.arange(6) / 6), 0.3 * np.sin(0.9 * time + d)[:, None]
    animals = centre[:, None] + (1.5 + stretch) * ring.real + 0.7j * ring.imag
    places = np.column_stack([animals, centre - 3 * np.roll(way, -5)])
    return places + 0.02 * rng.standard_normal((steps, 14)).view(complex)


def table(path, places):
    names = [*(f"s{i}" for i in range(6)), "dog"]
    header = "t," + ",".join(f"{name}_{axis}" for name in names for axis in "xy")
    np.savetxt(
        path, np.c_[np.arange(len(places)) / 10, places.copy().view(float)], "%.4f", ",", header=header, comments=""
    )
    return path


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drives")
    for seed in range(4):
        track_to_csv(table(folder / f"in{seed}.csv", drive(seed)), folder / f"run{seed}.csv", CONFIG)
    return sorted(folder.glob("run?.csv"))


@pytest.fixture(scope="module")
def model(runs):
    return train(runs, forecast=1).model


def forecasts(model, places, flags=None, herders=(6,)):
    tracker, found = FlockTracker(CONFIG, model), []
    for step, each in enumerate(places):
        bodies = Bodies.from_points(each[:, None].view(float), 0.5, herders=herders, ids=range(len(each)))
        ahead = tracker.update(step / 10, bodies, (flags or {}).get(step, ())).forecast
        found.append((complex(ahead.x, ahead.y), ahead.radius) if ahead else (np.nan, np.nan))
    return np.array(found).T


def against_constant_velocity(centres, places):
    true = places[:, :6].mean(1)
    onward = true[10:-10] + 2.5 * (true[10:-10] - true[6:-14])
    return np.nanmean(abs(centres[10:-10] - true[20:])) / abs(onward - true[20:]).mean()


def test_it_beats_the_plain_guesses_on_runs_left_out(runs):
    tried = validate(runs, forecast=1).forecast
    assert tried.rows == 4 * 200 and tried.fold_kind == "whole files"
    assert tried.error < 0.5 * tried.constant_velocity < 0.5 * tried.standing_still
    assert tried.shape_error < 0.8 * tried.shape_unchanged and 0.8 < tried.coverage < 0.97
    assert validate(runs[0], forecast=1).forecast.fold_kind == "contiguous stretches"


def test_it_uses_only_the_past_and_turns_and_mirrors_with_the_axes(model):
    places = drive(9, 50)
    centres, radii = forecasts(model, places)
    assert np.isnan(centres[:10]).all() and against_constant_velocity(centres, places) < 0.5
    np.testing.assert_allclose(forecasts(model, places[:30])[0], centres[:30])
    turned = forecasts(model, places.conj() * np.exp(2j) + 500_000)
    np.testing.assert_allclose(turned[0] - 500_000, centres.conj() * np.exp(2j), atol=0.02)
    np.testing.assert_allclose(turned[1], radii, atol=0.02)


def test_it_starts_again_after_a_gap_and_does_without_a_herder(model):
    places = drive(9, 50)
    centres, _ = forecasts(model, places[:, :6].copy(), {15: [Flag.OBSCURED], 25: [Flag.AFTER_GAP]}, herders=())
    assert np.flatnonzero(np.isnan(centres)).tolist() == [*range(10), 15, *range(25, 35)]
    assert against_constant_velocity(centres, places) < 0.8


def test_blocks_of_any_size_give_the_same_cells(model):
    rng, ahead = np.random.default_rng(0), model.forecast
    numbers = np.c_[np.arange(150) % 90 / 10, 1 + rng.random(150), rng.random((150, 8)).cumsum(0)]
    numbers[rng.random(150) < 0.03, 8:] = np.nan
    past = numbers, rng.random((150, len(model.modes))), rng.random((150, 4)) < (0.1, 0.02, 0.05, 0.05)
    whole = ahead.cells(ahead.history(), *past)
    assert 50 < np.isfinite(whole).all(1).sum() == np.isfinite(whole).any(1).sum()
    for size in (1, 7):
        history = ahead.history()
        parts = [ahead.cells(history, *(each[at : at + size] for each in past)) for at in range(0, 150, size)]
        np.testing.assert_allclose(np.vstack(parts), whole, atol=1e-9)


def test_animals_that_join_are_not_taken_for_travel():
    numbers, events = np.zeros((20, 10)), np.zeros((20, 4), bool)
    numbers[:, 0], numbers[:, 1], numbers[15:, [2, 6]], events[15, 2] = np.arange(20) / 10, 1, 3, True
    assert not Past(1, 1).add(numbers, np.zeros((20, 1)), events).motion[:, :8].any()


def test_track_and_fit_write_the_same_forecast_and_another_model_removes_it(runs, model, tmp_path):
    model.save(tmp_path / "model.json")
    assert ShapeModel.load(tmp_path / "model.json").id == model.id != replace(model, forecast=None).id
    track_to_csv(runs[0].with_name("in0.csv"), tmp_path / "tracked.csv", CONFIG, tmp_path / "model.json")
    fit_to_csv(runs[0], model, tmp_path / "fitted.csv")
    fit_to_csv(tmp_path / "tracked.csv", replace(model, forecast=None), tmp_path / "plain.csv")
    tracked, fitted, plain = (read_columns(tmp_path / f"{name}.csv") for name in ("tracked", "fitted", "plain"))
    assert list(tracked) == list(fitted) and not any(name.startswith("forecast") for name in plain)
    for name in ("forecast_x", "forecast_radius", "forecast_b1"):
        assert np.isfinite(tracked[name][10:]).all()
        np.testing.assert_allclose(tracked[name], fitted[name], atol=0.005)


def test_an_excluded_stretch_is_not_learnt_from(runs, tmp_path):
    (run := tmp_path / "run.csv").write_bytes(runs[0].read_bytes())
    save_exclusions(run, None, [Exclusion(first_frame=0, last_frame=49)])
    assert train(run, forecast=1).model.forecast.rows == 150


def test_many_rows_are_thinned(runs, monkeypatch):
    monkeypatch.setattr(forecasting, "MOST", 300)
    assert train(runs, forecast=1).model.forecast.rows == 200


@pytest.mark.parametrize(("seconds", "said"), [(0, "must be"), (np.nan, "must be"), (20, "longer"), (0.05, "apart")])
def test_an_impossible_forecast_is_refused(runs, seconds, said):
    with pytest.raises(FlocktrackError, match=said):
        train(runs, forecast=seconds)


@pytest.mark.parametrize("change", [{"motion": [[1.0]]}, {"seconds": -1}, {"radius": "wide"}])
def test_a_corrupt_forecast_is_refused(model, tmp_path, change):
    model.save(path := tmp_path / "model.json")
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored | {"forecast": stored["forecast"] | change}))
    with pytest.raises(FlocktrackError, match="corrupt"):
        ShapeModel.load(path)
