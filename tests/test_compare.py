"""Treatments, compared with the trial as the unit."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from planted import herded_flock, outlines, write_track
from scipy import stats

from benchmarks.comparison import true_results
from flocktrack import FlocktrackError, compare, train, write_comparison
from flocktrack.analysis.comparison import Units
from flocktrack.analysis.permutation import effect, permutation_test
from flocktrack.simulation import Scene, with_conditions

RING = np.exp(2j * np.pi * np.arange(20) / 20)
STRETCH, TAPER = RING.conj(), RING**-2
TWO = np.repeat([0, 1], 5)


def write_trial(path, seed, change=0, **columns):
    """A made-up flock with `change` added to its outline, which has a radius of 1."""
    track = herded_flock(seed, frames=100)
    points = outlines(track) @ [1, 1j]
    points += change * np.sign(points[:, :1] - points.mean(1, keepdims=True))
    track |= {
        f"{axis}{i + 1}": part[:, i] for axis, part in (("x", points.real), ("y", points.imag)) for i in range(20)
    }
    return write_track(path, track | {name: np.full(100, value) for name, value in columns.items()})


def write_study(folder, change, names=("calm", "robot")):
    runs = [
        write_trial(folder / f"t{i}.csv", i, change * (i >= 4), flock_area=10 + i, groups=1, flock_speed=i % 4)
        for i in range(8)
    ]
    rows = [f"t{i},{names[i >= 4]},f{i % 4}" for i in range(8)]
    (folder / "trials.csv").write_text("\n".join(["run,treatment,pen", *rows]))
    return runs, folder / "trials.csv"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"), 0.15 * STRETCH, ("=calm", "<i>$robot$"))


@pytest.mark.parametrize("seed", range(3))
def test_p_values_and_intervals_agree_with_scipy(seed):
    a, b = np.random.default_rng(seed).normal([[0], [1]], [[1], [2]], (2, 5))
    values, alone, pairs = np.r_[a, b], np.zeros(10, int), np.tile(np.arange(5), 2)
    for blocks, kind, t in (
        (alone, "independent", stats.ttest_ind(b, a, equal_var=False)),
        (pairs, "samples", stats.ttest_rel(b, a)),
    ):
        exact = stats.permutation_test((a, b), lambda a, b: b.mean() - a.mean(), permutation_type=kind)
        assert permutation_test(values[:, None], TWO, blocks).p == pytest.approx(exact.pvalue)
        assert effect(values, TWO == 1, blocks).interval == pytest.approx(t.confidence_interval())
    size, t = effect(values, TWO == 1, alone), stats.ttest_ind(b, a).statistic
    assert size.g == pytest.approx(t * 0.4**0.5 * 28 / 31)
    assert stats.nct.cdf(t, 8, np.array(size.g_interval) / 0.4**0.5) == pytest.approx([0.975, 0.025], abs=1e-4)

    groups = values[:2], values[2:5], values[5:8]
    exact = stats.permutation_test(groups, lambda *g, axis: stats.f_oneway(*g, axis=axis)[0], alternative="greater")
    assert permutation_test(values[:8, None], np.repeat([0, 1, 2], [2, 3, 3]), alone[:8]).p == pytest.approx(
        exact.pvalue
    )


def test_sampled_relabellings_approach_the_t_test_and_keep_within_flocks():
    rng, treatments = np.random.default_rng(0), np.repeat([0, 1], 20)
    values, pairs = rng.normal(size=40) + 0.5 * treatments, np.tile(np.arange(20), 2)
    found = permutation_test((values + 100 * pairs)[:, None], treatments, pairs)
    assert found.p == pytest.approx(stats.ttest_rel(values[:20], values[20:]).pvalue, abs=0.01)
    assert found.least_p < 0.001


@pytest.mark.parametrize(
    ("flocks", "design", "least_p"),
    [("abcdefgh", "independent", 2 / 70), ("aaaaaaaa", "independent", 2 / 70), ("abcdabcd", "paired", 2 / 16),
     ("aabbaabb", "paired", 2 / 36), ("abcdabce", "paired", 2 / 8), ("aabbccdd", "nested", 2 / 6)],
)  # fmt: skip
def test_the_flocks_decide_what_may_be_shuffled(flocks, design, least_p):
    units = Units(list("xxxxyyyy"), list(flocks))
    outcome = units.shape_outcome({"b1": np.array([0, 0.1, 0.2, 0.3, 5, 5.2, 5.1, 5.4])})
    assert (units.design, outcome.p, outcome.least_p) == (design, pytest.approx(least_p), pytest.approx(least_p))


def test_the_command_finds_a_planted_stretch_and_writes_all_it_is_asked_for(flocktrack, tmp_path, study):
    runs, trials = study
    asked = "compare", *runs, trials, "--trials", trials, "--by", "Treatment"
    done = json.loads(flocktrack(*asked, "--json", "-o", "c.html", "--figures", "svg", "--table", "means.csv").stdout)
    assert done["shape"]["p"] == done["shape"]["modes"]["b1"]["p"] == pytest.approx(2 / 70)
    low, high = done["shape"]["modes"]["b1"]["contrasts"][0]["interval"]
    assert 0.05 < low < 0.14 < high
    assert {name: test["p"] for name, test in done["measures"].items()} == {"flock_area": 2 / 70, "flock_speed": 1}
    assert done["measures"]["flock_area"]["p_adjusted"] == pytest.approx(4 / 70)
    assert done["model"] == train(runs).model.id

    rows = list(csv.DictReader((tmp_path / "means.csv").read_text().splitlines()))
    assert [(row["run"], float(row["flock_area"])) for row in rows] == [(f"t{i}", 10 + i) for i in range(8)]
    assert rows[0]["treatment"] == "'=calm"
    page = (tmp_path / "c.html").read_text("utf-8")
    assert "Mean shape: p = 0.029" in page and "<i>$" not in page
    assert "p = 0.029" in (tmp_path / "c-figures/mean-outlines.svg").read_text("utf-8")
    assert len(list((tmp_path / "c-figures").iterdir())) == 6

    printed = flocktrack(*asked, "--flock", "pen")
    assert re.search(r"flock_area \(m²\) +0.12 .* \+4.00\n", printed.stdout) and "within their flock" in printed.stdout
    assert "cannot fall below 0.12" in printed.stderr
    assert "inputs" in flocktrack(*asked, "--table", trials, "--overwrite", code=1).stderr


@pytest.mark.parametrize(("signs", "column"), [(np.ones(100), "b1"), ((-1) ** np.arange(100), "abs_b1")])
def test_an_odd_mode_counts_whether_or_not_its_signs_cancel(tmp_path, signs, column):
    done = compare(*write_study(tmp_path, 0.15 * signs[:, None] * TAPER), "treatment")
    assert done.model.meanings[0].name == "taper"
    assert done.shape.p == done.shape.modes[column].p == pytest.approx(2 / 70)


def test_unsound_frames_and_unknown_measures_are_left_out(tmp_path):
    runs, trials = write_study(tmp_path, 0)
    write_track(runs[0], herded_flock(0, 100) | {"flock_area": np.r_[1e6, np.ones(99)]}, {0: "obscured"})
    done = compare(runs, trials, "treatment")
    assert (done.left_out, done.trials[0].frames, done.trials[0].means["flock_area"]) == ({"obscured": 1}, 99, 1)
    assert (done.trials[0].means["flock_speed"], done.measures["flock_speed"].units) == (None, 7)
    assert done.shape.p > 0.05
    write_comparison(done, tmp_path / "page.html")
    write_track(runs[0], herded_flock(0, 5), dict.fromkeys(range(5), "damaged"))
    with pytest.raises(FlocktrackError, match=r"t0\.csv: no frame"):
        compare(runs, trials, "treatment")


def test_runs_with_outlines_alone_are_compared_by_shape(tmp_path, study):
    done = compare([write_trial(tmp_path / f"t{i}.csv", i) for i in (0, 1, 4, 5)], study[1], "treatment")
    assert (done.measures, done.shape.least_p) == ({}, pytest.approx(1 / 3))


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_result(tmp_path, study):
    rows = [f"{'Calm ' if i % 2 else 'calm'};T{i}.csv;1,5" if i < 4 else f"none;t{i};" for i in range(8)]
    text = "\n".join(["Spring trials", "", "Treatment;Run;Rain (mm)", *rows, ";;", "none;t99;"])
    (tmp_path / "saved.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    done = compare(study[0][::-1], tmp_path / "saved.csv", "treatment")
    assert (done.treatments, done.shape.p) == ({"calm": 4, "none": 4}, pytest.approx(2 / 70))
    assert "t99" in done.warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run,dose\nt0,a", "no column `treatment`. Choose one of run, dose"),
        ("run,treatment\nt0,a\nt1,a\nt2,b", "no row has 't3'"),
        ("run,treatment\nt0,a\nt1,a\nt2,b\nt3,b\nt0,b", "lines 2 and 6"),
        ("run,treatment\nt0,a\nt1,NA\nt2,b\nt3,b", "line 3: `treatment` is not filled in"),
        ("run,treatment\nt0,a\nt1,a\nt2,a\nt3,a", "these runs have 1"),
        ("run,treatment\nt0,a\nt1,a\nt2,a\nt3,b", "'b' has only one trial"),
        ("run,treatment,flock\nt0,a,1\nt1,a,1\nt2,b,2\nt3,b,2", "'a' has only one flock"),
    ],
)
def test_a_table_that_allows_no_test_is_explained(tmp_path, study, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(FlocktrackError, match=rf"bad\.csv.*{message}"):
        compare(study[0][:4], tmp_path / "bad.csv", "treatment")


def test_a_wary_flock_strings_out_only_before_a_herder():
    def ratio(*conditions):
        scene = with_conditions(replace(Scene.pasture(0, animals=8), duration=12, fps=2), *conditions)
        return np.mean([result.flock.axis_ratio for result in true_results(scene)])

    assert ratio("wary", "no-robot") == ratio("no-robot")
    assert ratio("wary") > 1.25 * ratio()
