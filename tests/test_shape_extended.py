import json

import numpy as np
import pytest
from planted import herded_flock, outlines, read_columns, wander, write_track

from flocktrack import FlocktrackError, ShapeModel, train
from flocktrack.shape.extending import entropy_scales
from flocktrack.shape.links import find_links
from flocktrack.shape.quantities import MOTION_COLUMNS

PLANTED = herded_flock(effect=0.1)


def motion_of(track):
    return np.column_stack([track[name] for name in MOTION_COLUMNS])


def linked(model):
    return [quantity.name for quantity in model.extension.quantities if quantity.link.passes]


def links_in(track):
    shapes = outlines(track)
    return find_links(ShapeModel.train(shapes).fit(shapes).b, shapes, motion_of(track), track["time_s"], [len(shapes)])


@pytest.mark.parametrize("mirror", [False, True])
def test_the_leading_mode_recovers_a_flock_that_stretches_as_the_robot_closes_in(tmp_path, mirror):
    model = train(write_track(tmp_path / "run.csv", PLANTED), extended=True, mirror=mirror).model
    assert linked(model) == ["robot_distance"]
    change, (velocity, robot) = model.extension.instance(0, 1)
    _, (mean_velocity, mean_robot) = model.extension.instance(0, 0)
    stretch = change[0, 0] * 20**0.5
    assert (abs(robot) - abs(mean_robot)) / stretch == pytest.approx(-0.7 / 0.1, rel=0.2)
    assert mean_robot == pytest.approx(-4, abs=0.3)  # behind the flock, where angles wrap round
    assert velocity == mean_velocity == pytest.approx(0.8, abs=0.08)  # it has a loading, but no link


def test_a_robot_from_another_run_shows_no_link(tmp_path):
    other = herded_flock(seed=1, effect=0.1)
    track = PLANTED | {name: other[name] for name in ("robot_x", "robot_y")}
    assert linked(train(write_track(tmp_path / "run.csv", track), extended=True).model) == []


def test_chance_links_are_rare():
    links = [link for seed in range(15) for link in links_in(herded_flock(seed, frames=300)).values()]
    assert sum(link.passes for link in links) <= 2
    assert 0.35 < np.mean([link.p for link in links]) < 0.7


def test_a_parked_robot_is_not_blamed_for_what_the_place_does_to_the_flock():
    place = 4 + wander(np.random.default_rng(5), 1200)
    ring = np.exp(2j * np.pi * np.arange(20) / 20)
    points = place[:, None] + ring + np.outer(0.05 * place, ring.conj())
    track = {f"{axis}{i + 1}": part[:, i] for axis, part in (("x", points.real), ("y", points.imag)) for i in range(20)}
    track |= dict.fromkeys(MOTION_COLUMNS, np.zeros(1200)) | {"flock_x": place, "time_s": np.arange(1200) / 10}
    link = links_in(track)["robot_distance"]
    assert link.share > 0.9
    assert not link.passes


def test_scales_maximise_the_entropy():
    data = np.random.default_rng(0).normal(size=(500, 7)) * (1, 0.5, 0.3, 0.1, 0.1, 3000, 0.002)
    data[:, 5] += 4000 * data[:, 0]
    scales, curves = entropy_scales(np.cov(data.T), 2)

    def bits(scales):
        values = np.linalg.eigvalsh(np.cov((data * np.r_[np.ones(5), scales]).T))
        return -(values / values.sum() * np.log2(values / values.sum())).sum()

    assert all(bits(scales) > bits(scales * change) for change in [(1.03, 1), (0.97, 1), (1, 1.03), (1, 0.97)])
    assert curves[0][curves[0][:, 1].argmax()] == pytest.approx([scales[0], bits(scales)])


def test_a_run_with_no_robot_uses_the_motion_terms_alone(tmp_path):
    track = {name: column for name, column in PLANTED.items() if not name.startswith("robot")}
    extension = train(write_track(tmp_path / "run.csv", track), extended=True).model.extension
    assert [quantity.name for quantity in extension.quantities] == ["speed", "direction"]


def test_shapes_without_motion_cannot_be_extended(tmp_path):
    track = {name: column for name, column in PLANTED.items() if not name.startswith("flock")}
    with pytest.raises(FlocktrackError, match="without --extended"):
        train(write_track(tmp_path / "run.csv", track), extended=True)


def test_fit_gives_extended_parameters_with_the_stored_variances(flocktrack, tmp_path):
    write_track(tmp_path / "run.csv", PLANTED | {"robot_x": np.r_[np.full(50, np.nan), PLANTED["robot_x"][50:]]})
    assert "most with b1 (r = -0.9" in flocktrack("train", "run.csv", "--extended", "-o", "model.json").stdout
    flocktrack("fit", "run.csv", "--model", "model.json", "-o", "out.csv")
    model, table = ShapeModel.load(tmp_path / "model.json"), read_columns(tmp_path / "out.csv")
    e = np.column_stack([table[f"e{i}"] for i in range(1, 9)])
    assert np.isnan(e[:50]).all()
    assert np.isfinite(table["b1"]).all()
    np.testing.assert_allclose(np.cov(e[50:].T), np.diag(model.extension.variances), atol=1e-6)
    np.testing.assert_allclose(model.fit(outlines(table)[60], motion=motion_of(table)[60]).e, e[60], atol=1e-5)

    stored = json.loads((tmp_path / "model.json").read_text())
    for spoilt in ({"modes": [[1, 2], [3]]}, {"origins": {"a": 1}}, {"quantities": []}, {"size": 0}):
        (tmp_path / "bad.json").write_text(json.dumps(stored | {"extension": stored["extension"] | spoilt}))
        with pytest.raises(FlocktrackError, match=r"bad\.json.*corrupt"):
            ShapeModel.load(tmp_path / "bad.json")


@pytest.mark.parametrize("frames", [-7, 0, 12])
def test_the_best_lag_is_the_planted_delay_also_across_runs_and_lost_frames(tmp_path, frames):
    runs = []
    for seed in range(2):
        track = herded_flock(seed, frames=400, effect=0.1)
        track |= {name: np.roll(column, frames) for name, column in track.items() if name[0] in "xy"}
        runs.append(write_track(tmp_path / f"{seed}.csv", track, dict.fromkeys(range(0, 400, 3), "damaged")))
    link = train(runs, extended=True).model.extension.quantities[2].link
    assert link.lag_s == pytest.approx(frames / 10, abs=0.11)  # one frame
    assert link.lag_share > 0.6 and link.lag_share >= link.share - 1e-9
