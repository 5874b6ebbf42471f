"""Finding the suspect stretches of a run, going through them, and excluding them."""
# ruff: noqa: F811  (the fixtures are imported)

import csv
import json
import shutil
import subprocess
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
from browser import PHONE, chromium, fits_the_screen, visit  # noqa: F401

from flocktrack import FlocktrackError, track_to_csv
from flocktrack.analysis.comparison import compare
from flocktrack.analysis.suspects import MOST, SuspectFinder
from flocktrack.outputs.export import export
from flocktrack.outputs.fitted import fit_to_csv
from flocktrack.outputs.report import write_report
from flocktrack.shape.training import train
from flocktrack.simulation import Scene, simulate
from flocktrack.storage import tables
from flocktrack.storage.exclusions import Exclusion, load_exclusions, save_exclusions
from flocktrack.storage.runfile import load_run_file
from flocktrack.viewer.replay import Replay

expect = pytest.importorskip("playwright.sync_api").expect
FAULTS = {
    (600, 640): {"flags": "obscured"},
    (200, 200): {"flock_area": 20},
    (400, 419): {"robot_x": ""},
    (800, 999): {"animals": 7},
    (100, 100): {"flags": "after_gap"},
    (300, 350): {"flags": "implausible"},
}


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    folder = simulate(Scene(size=(512, 384), duration=4, fps=10), tmp_path_factory.mktemp("run"), truth=False)
    track_to_csv(folder / "video.mp4", folder / "out.csv", folder / "config.yaml")
    return folder


@pytest.fixture
def table(tracked, tmp_path):
    shutil.copytree(tracked, tmp_path, dirs_exist_ok=True)
    return tmp_path / "out.csv"


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def plant(path, faults=FAULTS, count=1000, time_of=lambda frame: frame / 10):
    """A steady run with these cells changed, by first and last frame."""
    steady = {"flags": "", "flock_x": 0, "flock_y": 0, "flock_area": 10, "animals": 12, "robot_x": 1, "robot_y": 1}
    rows = [{"frame": frame, "time_s": time_of(frame)} | steady for frame in range(count)]
    for (first, last), cells in faults.items():
        for row in rows[first : last + 1]:
            row |= cells
    write(path, rows)
    return path


def suspects_in(path):
    finder = SuspectFinder()
    for block in tables.Table(path, ["frame"]).blocks():
        finder.add(block)
    return [(each.first_frame, each.last_frame, *each.causes) for each in finder.worst()]


def at_frame(page, frame):
    expect(page.locator("#clock")).to_contain_text(f"frame {frame}")
    assert page.inner_text("#clock").endswith(f" {frame}")


@pytest.mark.parametrize("block", [40, 200_000])
def test_suspects_come_worst_first_wherever_the_blocks_break(tmp_path, monkeypatch, block):
    monkeypatch.setattr(tables, "_BLOCK", block)
    assert suspects_in(plant(tmp_path / "a.csv")) == [
        (600, 640, "obscured"),
        (200, 201, "area jumps by +100%"),
        (400, 419, "herder lost"),
        (800, 800, "count jumps from 12 to 7"),
        (100, 100, "after gap"),
    ]


def test_the_worst_is_kept_among_any_number_and_one_event_is_listed_once(tmp_path):
    faults = {(frame, frame): {"flags": "regrouped"} for frame in range(0, 3000, 2)}
    found = suspects_in(
        plant(tmp_path / "a.csv", faults | {(51, 51): {"flags": "damaged no_flock"}}, 3000, lambda f: 2 * f)
    )
    assert (len(found), found[0]) == (MOST, (51, 51, "damaged", "no flock"))


def test_suspects_are_gone_through_excluded_and_brought_back(table, visit):
    with Replay(plant(table)) as replay:
        page = visit(replay.url)
        expect(page.locator("#suspects li")).to_have_count(5)
        for key, frame in ("n", 600), ("n", 200), ("n", 400), ("p", 200):
            page.keyboard.press(key)
            at_frame(page, frame)
        page.keyboard.press("x")
        page.keyboard.type("a <b>hand</b> in view\n")
        expect(page.locator("#excluded li")).to_contain_text("a <b>hand</b> in view")
        assert load_exclusions(table, load_run_file(table)) == (Exclusion(200, 201, "a <b>hand</b> in view"),)
        for key, frame in ("p", 600), ("n", 400):  # past the one that is dealt with
            page.keyboard.press(key)
            at_frame(page, frame)

        phone = visit(replay.url + "#frame=10", PHONE)
        at_frame(phone, 10)
        phone.click("#from")
        phone.fill("#goto", "0:02,5")
        phone.keyboard.press("Enter")
        at_frame(phone, 25)
        phone.click("#to")
        phone.fill("#reason", "gate open")
        phone.click("#strike")
        expect(phone.locator("#excluded li")).to_have_count(2)
        phone.get_by_text("Undo").last.click()
        expect(phone.locator("#excluded li")).to_have_count(1)
        assert load_exclusions(table, None) == (Exclusion(10, 25, "gate open"),)
        assert fits_the_screen(phone)


def test_a_click_lands_on_one_flagged_frame_in_half_an_hour(table, visit):
    flags = ["damaged", "at_image_edge", "after_gap", "camera_moved"]
    with Replay(plant(table, {(4001 * i,) * 2: {"flags": flag} for i, flag in enumerate(flags, 1)}, 18_000)) as replay:
        page = visit(replay.url)
        lanes = page.locator("#legend li")
        expect(lanes).to_have_text([flag.replace("_", " ") for flag in flags])
        assert len(set(lanes.evaluate_all("all => all.map((lane) => getComputedStyle(lane).color)"))) == 4
        strip = page.locator("#timeline").bounding_box()
        for i, lane in enumerate(lanes.all(), 1):
            page.mouse.click(strip["x"] + 20 + (strip["width"] - 32) * 4001 * i / 17_999, lane.bounding_box()["y"] + 7)
            at_frame(page, 4001 * i)


def test_keys_jump_a_reload_keeps_the_place_and_a_gap_is_not_waited_out(table, visit):
    with Replay(plant(table, {}, time_of=lambda frame: frame / 10 + 600 * (frame > 900))) as replay:
        page = visit(replay.url)
        at_frame(page, 0)
        page.focus("#speed")
        page.select_option("#speed", "2")
        for key, frame in ("ArrowRight", 1), ("Shift+ArrowRight", 11), ("PageDown", 111), ("1", 700):
            page.keyboard.press(key)
            at_frame(page, frame)
        page.reload()
        at_frame(page, 700)
        page.keyboard.type("g89.9\n")
        at_frame(page, 899)
        page.keyboard.press("Space")
        expect(page.locator("#clock")).to_contain_text("11:3")


def test_tracking_again_while_replay_is_open_shows_only_the_new_run(table, visit):
    with Replay(plant(table)) as replay:
        page = visit(replay.url)
        expect(page.locator("#legend")).to_contain_text("obscured")
        track_to_csv(table.with_name("video.mp4"), table, table.with_name("config.yaml"), overwrite=True, end=1)
        page.keyboard.press("End")
        expect(page.locator("#timeline")).to_have_attribute("aria-valuemax", "0.9")
        expect(page.locator("#legend")).not_to_contain_text("obscured")


def test_excluded_rows_count_nowhere(table, tmp_path):
    """Whatever they hold, every result is that of the same run without them."""
    rows, run = read(table), load_run_file(table)
    write(tmp_path / "cut.csv", rows[:10] + rows[20:])
    for row in rows[10:20]:
        row |= {"x3": 50, "flock_area": 900, "flock_x": 7777}
    write(table, rows)
    save_exclusions(table, run, [Exclusion(10, 19, "a <hand>")])
    done, without = train(table), train(tmp_path / "cut.csv")
    assert done.left_out == {"excluded": 10} and np.allclose(done.model.mean, without.model.mean)

    assert export(table, "tps", tmp_path / "a.tps").rows == 30
    assert export(table, "dlc", tmp_path / "dlc.csv").left_out == {"excluded": 10}
    assert "7777" not in (tmp_path / "dlc.csv").read_text()
    fit_to_csv(table, done.model, tmp_path / "fitted.csv")
    assert train(tmp_path / "fitted.csv").left_out == {"excluded": 10}

    write_report(table, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "10 to 19<td>a &lt;hand&gt;" in page and "area jumps" not in page and ">7000<" not in page

    copies = [shutil.copy(tmp_path / "cut.csv", tmp_path / f"{name}.csv") for name in "bcd"]
    (tmp_path / "trials.csv").write_text("run,dog\nout,a\nb,a\nc,b\nd,b\n")
    first, second, *_ = compare([table, *copies], tmp_path / "trials.csv", "dog", model=done.model).trials
    assert first.means == pytest.approx(second.means)

    save_exclusions(table, run, [])
    write_report(table, tmp_path / "report.html", overwrite=True)
    assert "area jumps" in (tmp_path / "report.html").read_text() and not list(tmp_path.glob("*.exclusions.yaml"))


def test_exclusions_outlast_tracking_again_but_are_refused_for_other_footage(table):
    save_exclusions(table, load_run_file(table), [Exclusion(0, 2, "hand")])
    track_to_csv(table.with_name("video.mp4"), table, overwrite=True, start=0.1, end=1.5)
    assert train(table).left_out["excluded"] == 2
    track_to_csv(Path(__file__).parent.parent / "recordings/sample.mp4", table, overwrite=True, end=0.5)
    with pytest.raises(FlocktrackError, match=r"out\.exclusions\.yaml: .* other footage"):
        train(table)


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not on PATH")
def test_a_track_that_libreoffice_saved_with_notes_and_means_reads_as_before(table, tmp_path):
    def shown():
        with Replay(table) as replay:
            moments = [json.load(urlopen(f"{replay.url}api/frame?frame={frame}")) for frame in (0, 6, 99)]
        return [(each["picture"], each["values"]["frame"], each["in_picture"]["landmarks"]) for each in moments]

    before, model, rows = shown(), train(table).model, [row | {"note": ""} for row in read(table)]
    rows[5]["note"] = 'dog barks;\nsee "log", p. 2'
    means = {name: f"=AVERAGE(OFFSET(A2;0;{i};40;1))" for i, name in enumerate(rows[0]) if rows[0][name]}
    write(tmp_path / "typed.csv", [*rows, means | {"frame": "mean"}])
    settings = tmp_path / "office/user/registrymodifications.xcu"
    settings.parent.mkdir(parents=True)
    settings.write_text(
        '<oor:items xmlns:oor="http://openoffice.org/2001/registry"><item oor:path="/org.openoffice.Setup/L10N">'
        '<prop oor:name="ooSetupSystemLocale"><value>de-DE</value></prop></item></oor:items>'
    )
    command = ["soffice", f"-env:UserInstallation={settings.parents[1].as_uri()}", "--headless", "--outdir", "saved"]
    filters = ["--infilter=CSV:44,34,76,1,,1033", "--convert-to", "csv:Text - txt - csv (StarCalc):59,34,76"]
    subprocess.run([*command[:3], *filters, *command[3:], "typed.csv"], cwd=tmp_path, check=True, capture_output=True)
    saved = shutil.copy(tmp_path / "saved/typed.csv", table).read_text()
    assert ";0,1;" in saved and "mean;1,95;" in saved.replace('"', "")
    assert shown() == before
    assert np.allclose(train(table).model.mean, model.mean)
