"""What each release stored opens whole.

A folder in released/ holds what that commit wrote for a simulated clip, with the folder's name in the files changed to
/study. extended-fit.csv is the b and e columns of its `fit` under extended.json. Never make these files again.
"""

import json
import shutil
from pathlib import Path
from urllib.request import urlopen

import msgspec
import numpy as np
import pytest
import yaml
from planted import read_columns

from flocktrack import ShapeModel, export, fit_to_csv, load_config, track, train, write_report
from flocktrack.settings.calibration import load_calibration
from flocktrack.storage.runfile import FORMAT, load_run_file
from flocktrack.viewer.replay import Replay


@pytest.fixture(params=sorted((Path(__file__).parent / "released").iterdir()), ids=lambda folder: folder.name)
def study(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "study")


def assert_holds(found, stored):
    """Keys may have been added, but none is lost or changed."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value)
    else:
        assert found == stored


def test_the_run_file_opens_whole_and_is_carried_into_todays_format(study):
    run, stored = load_run_file(study / "run.csv"), yaml.safe_load((study / "run.run.yaml").read_text())
    assert_holds(json.loads(msgspec.json.encode(run)), stored | {"format": FORMAT})
    assert (run.start, run.end, run.footage) == (None, None, ())
    assert run.calibration == load_calibration(study / "calibration.yaml")
    assert run.settings.arena == load_config(study / "config.yaml").arena
    assert run.model.id == ShapeModel.load(study / "run.model.json").id
    run.save(study / "again.csv")
    assert load_run_file(study / "again.csv") == run


@pytest.mark.parametrize(("model", "table"), [("run.model.json", "run.csv"), ("extended.json", "extended-fit.csv")])
def test_fit_gives_the_same_numbers(study, model, table):
    fit_to_csv(study / "run.csv", study / model, study / "new.csv")
    new, old = read_columns(study / "new.csv"), read_columns(study / table)
    assert np.isfinite(old["b1"]).all() and new["flags"] == old.pop("flags", new["flags"])
    for name in old:
        np.testing.assert_allclose(new[name], old[name], atol=1e-5, err_msg=name)


def test_the_run_replays_with_its_pictures(study):
    with Replay(study / "run.csv") as replay:
        moment = json.load(urlopen(f"{replay.url}api/frame?time=3"))
        assert replay.note is None and moment["picture"] and moment["in_picture"]["robot"]


def test_the_run_still_trains_reports_and_exports(study):
    assert train(study / "run.csv").used == export(study / "run.csv", "tps", study / "run.tps").rows == 30
    write_report(study / "run.csv", study / "report.html")
    assert load_run_file(study / "run.csv").model.id in (study / "report.html").read_text("utf-8")


def test_its_config_and_model_still_track_the_clip(study):
    results, old = (
        track(study / "video.mp4", study / "config.yaml", study / "run.model.json"),
        read_columns(study / "run.csv"),
    )
    assert all(result.shape for result in results)
    assert np.median(abs([result.flock.x for result in results] - old["flock_x"])) < 0.1
