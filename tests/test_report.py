"""The pages are drawn with plain SVG, so their geometry is read straight from the markup."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from planted import herded_flock, write_track

from flocktrack import FlocktrackError, fit_to_csv, train, write_report
from flocktrack.outputs.report import sample
from flocktrack.shape.landmarks import ShapeFile

TRACK = herded_flock(frames=600, effect=0.1)


def page_of(path, **options):
    write_report(path, path.with_suffix(".html"), **options)
    return path.with_suffix(".html").read_text("utf-8")


def drawings(page, name, count=1):
    """The first SVGs after the element called `name`."""
    found = re.findall(r"<svg.*?</svg>", page.partition(f'id="{name}"')[2], re.DOTALL)
    return [ElementTree.fromstring(svg) for svg in found[:count]]


def outline_of(svg):
    return np.array([point.split(",") for point in svg.find("*[@class='outline']").get("points").split()], float)


def test_a_run_page_stands_alone_and_shows_its_own_model(flocktrack, tmp_path):
    flags = {100: "reference_switched", 200: "after_gap <b>", **dict.fromkeys(range(60), "robot_touching")}
    write_track(tmp_path / "raw.csv", TRACK, flags, source="<script>alert(1)</script>", unit="$\\m<i>$")
    model = train(tmp_path / "raw.csv", modes=3).model
    model.save(tmp_path / "ducks.json")
    fit_to_csv(tmp_path / "raw.csv", tmp_path / "ducks.json", tmp_path / "run.csv")
    flocktrack("report", "run.csv", "-o", "run.html")
    page = (tmp_path / "run.html").read_text("utf-8")
    assert model.id in page
    assert "60 (10.0%)" in page
    assert "&lt;script&gt;" in page
    assert "x ($\\m&lt;i&gt;$)" in page
    assert not re.search(r"<script|<link|<img|<i>\$|<code><b>|href=\"[^#]", page)
    assert "Robot distance passes the time-shift test" in page
    lines = [path.get("d") for path in drawings(page, "over-time")[0].iterfind(".//{*}path")]
    assert [line.count("M") for line in lines if line.count("L") > 50] == [3, 3, 3]


@pytest.mark.parametrize(("handedness", "down"), [("right", -1), ("left", 1)])
def test_axes_point_as_the_camera_sees_them(tmp_path, handedness, down):
    page = page_of(write_track(tmp_path / "run.csv", herded_flock(frames=200), handedness=handedness))
    groups = drawings(page, "trajectories")[0].iterfind(".//{*}g")
    ticks = [group.find(".//{*}text") for group in groups if group.get("id", "").startswith("ytick")]
    values, heights = zip(
        *((float(t.text.replace("\N{MINUS SIGN}", "-")), float(t.get("y"))) for t in ticks), strict=True
    )
    assert np.corrcoef(values, heights)[0, 1] == pytest.approx(down)
    assert np.sign(outline_of(drawings(page, "mean")[0])[5, 1]) == down
    assert "does not pass the time-shift test" in page


def test_modes_are_drawn_and_only_links_that_pass_move(tmp_path):
    train(write_track(tmp_path / "run.csv", TRACK), extended=True).model.save(tmp_path / "model.json")
    page = page_of(tmp_path / "model.json")
    lengths = [np.ptp(outline_of(svg)[:, 0]) for svg in drawings(page, "b1", 7)]
    assert (np.diff(lengths) > 2).all()
    row = drawings(page, "e1", 7)
    robots = [float(svg.find("*[@class='robot']").get("cx")) for svg in row]
    assert np.corrcoef(robots, [np.ptp(outline_of(svg)[:, 0]) for svg in row])[0, 1] > 0.99
    arrows = {svg.find("*[@class='arrow']").get("x2") for mode in ("e1", "e2", "e3") for svg in drawings(page, mode, 7)}
    assert len(arrows) == 1
    assert "entropy (bits)" in page


def test_a_long_run_is_thinned_evenly_but_its_flags_are_all_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MAX_FRAMES", 300)
    track = herded_flock(frames=2001)
    run = write_track(tmp_path / "run.csv", track | {"time_s": track["time_s"] * 400}, {1: "damaged", 1003: "damaged"})
    np.testing.assert_allclose(sample.sample_run(ShapeFile(run)).time, np.arange(0, 2001, 8) * 40)
    page = page_of(run)
    assert all(text in page for text in ("one frame in 8", "2 (0.1%)", "time (h)", "22 h 13 min"))


@pytest.mark.parametrize("frames", [1, 30])
def test_a_run_with_no_flock_still_gets_a_page(tmp_path, frames):
    track = {name: column[:frames] * (1 if name == "time_s" else np.nan) for name, column in TRACK.items()}
    page = page_of(write_track(tmp_path / "run.csv", track, dict.fromkeys(range(frames), "no_flock")))
    assert "There is no shape model" in page
    assert f"{frames} (100.0%)" in page


def test_a_report_never_replaces_what_it_reads(tmp_path):
    run = write_track(tmp_path / "run.csv", TRACK)
    train(run).model.save(tmp_path / "run.model.json")
    for name in ("run.csv", "run.run.yaml", "run.model.json"):
        with pytest.raises(FlocktrackError, match="inputs"):
            write_report(run, tmp_path / name, overwrite=True)


@pytest.mark.parametrize("name", ["report.pdf", "report.PNG", "report.docx"])
def test_a_page_is_not_written_under_another_formats_name(tmp_path, name):
    with pytest.raises(FlocktrackError, match=r"web page.*\.html"):
        write_report(write_track(tmp_path / "run.csv", herded_flock(frames=20)), tmp_path / name)
    assert not (tmp_path / name).exists()


def test_b_is_explained_and_each_drawing_has_its_value(tmp_path):
    model = train(write_track(tmp_path / "run.csv", TRACK)).model
    model.save(tmp_path / "model.json")
    page = page_of(tmp_path / "model.json")
    assert re.search(r"<h2>(.*?)</h2>", page)[1] == "What b is"
    assert model.meanings[0].description in page
    values = [float(value.replace("\N{MINUS SIGN}", "-")) for value in re.findall(r"\nb1 = (.*?)<", page)]
    assert values == pytest.approx(np.arange(-3, 4) * model.variances[0] ** 0.5, abs=0.005)


@pytest.mark.parametrize(("kind", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_every_figure_can_be_had_as_a_file(tmp_path, kind, start):
    run = write_track(tmp_path / "run.csv", herded_flock(frames=100))
    train(run, extended=True, modes=2).model.save(tmp_path / "run.model.json")
    assert re.search(r"no link shown\s*<td>[\d.]+%<td>b\d \(r = .*\)\s*<td>[-+][\d.]+ s", page_of(run, figures=kind))
    files = list((tmp_path / "run-figures").iterdir())
    names = "trajectories outlines over-time against-robot mean-shape variance modes extended-modes entropy"
    assert {file.name for file in files} == {f"{name}.{kind}" for name in names.split()}
    assert all(file.read_bytes().startswith(start) for file in files)
    (tmp_path / "run.html").unlink()
    with pytest.raises(FlocktrackError, match="--overwrite"):
        page_of(run, figures=kind)


def test_overwriting_leaves_no_figure_of_an_earlier_page_and_keeps_other_files(tmp_path):
    train(write_track(tmp_path / "run.csv", herded_flock(frames=100)), modes=2).model.save(tmp_path / "run.json")
    (folder := tmp_path / "run-figures").mkdir()
    for name in ("trajectories.svg", "entropy.svg", "mean-outlines.svg", "mine.svg", "entropy.pdf"):
        (folder / name).write_text("earlier")
    with pytest.raises(FlocktrackError, match="--overwrite"):
        page_of(tmp_path / "run.json", figures="svg")
    page_of(tmp_path / "run.json", figures="svg", overwrite=True)
    assert {file.name for file in folder.iterdir()} == {
        "mean-shape.svg",
        "modes.svg",
        "variance.svg",
        "mine.svg",
        "entropy.pdf",
    }


def test_under_another_model_the_flags_are_that_models(tmp_path):
    raw = write_track(tmp_path / "raw.csv", TRACK)
    train(write_track(tmp_path / "still.csv", herded_flock(frames=100))).model.save(tmp_path / "other.json")
    own = fit_to_csv(raw, train(raw).model, tmp_path / "run.csv").implausible
    other = fit_to_csv(raw, tmp_path / "other.json", tmp_path / "refitted.csv").implausible
    page = page_of(tmp_path / "run.csv", model=tmp_path / "other.json")
    assert own != other == int(re.search(r"implausible</code><span>(\d+)", page)[1])
