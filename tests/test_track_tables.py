"""Tables of tracks as a source. Every kind of file is made here from one small herd whose answers are known."""

import csv
import json
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
from pyproj import Geod

from flocktrack import FlocktrackError, track, track_batch, track_to_csv, train
from flocktrack.sources.tracks import reader, spool
from flocktrack.storage.runfile import load_run_file
from flocktrack.viewer.replay import Replay

FPS, ROWS = 10, 12
START = np.array([100 + 200j, 130 + 200j, 130 + 240j, 100 + 250j])  # nearest neighbours: 30, 30, 31.6, 31.6
HERD = START + np.arange(ROWS)[:, None] * np.array([2, 2, 2, 2j])
EVERY = [(k, n, z.real, z.imag) for k, row in enumerate(HERD) for n, z in enumerate(row)]
WHOLE = {"flock": {"gap": 500}}


def write(path, header, rows, delimiter=","):
    path.parent.mkdir(exist_ok=True, parents=True)
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([*(line.split(",") for line in header.splitlines()), *rows])
    return path


def read(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def long(path, rows=EVERY):
    return write(path, "time,id,x,y", [(k / FPS, n, x, y) for k, n, x, y in rows])


def wide(path, header, lead=lambda k: k / FPS):
    return write(path, header, [(lead(k), *row.view(float)) for k, row in enumerate(HERD)])


def deeplabcut(path):
    owners = [f"fish{n}" for n in range(4) for _ in range(9)] + ["single"] * 3
    header = ["scorer" + ",net" * 39, ",".join(["individuals", *owners]), "bodyparts" + ",part" * 39]
    rows = [
        [k, *(v for z in row for v in (z.real - 8, z.imag, 1, z.real + 8, z.imag, 0.9, 900, 900, 0.01)), 0, 0, 1]
        for k, row in enumerate(HERD)
    ]
    return write(path, "\n".join([*header, "coords" + ",x,y,likelihood" * 13]), rows)


def trex(path):
    for n in range(4):
        rows = [(k, z.real, 0, z.imag, 0, k / FPS) for k, z in enumerate(HERD[:, n])]
        write(path.parent / "trex" / f"id{n}.csv", "frame,X#wcentroid (cm),X (cm),Y#wcentroid (cm),Y (cm),time", rows)
    return path.parent / "trex"


KINDS = {
    "long": long,
    "by animal": lambda path: long(path, sorted(EVERY, key=lambda row: (row[1], -row[0]))),
    "wide": lambda path: wide(path, "t_s,a_x,a_y,b_x,b_y,c_x,c_y,d_x,d_y"),
    "milliseconds": lambda path: wide(path, "Time (ms),x_a,y_a,x_b,y_b,x_c,y_c,x_d,y_d", lambda k: 100 * k),
    "idtracker.ai": lambda path: wide(path, "seconds,x1,y1,x2,y2,x3,y3,x4,y4"),
    "DeepLabCut": deeplabcut,
    "TRex": trex,
    "SLEAP": lambda path: write(
        path,
        "track,frame_idx,instance.score,head.x,head.y,head.score,tail.x,tail.y,leg.x,leg.y",
        [(f"track_{n}", k, "", x + 8, y, 1, x - 8, y, "", "") for k, n, x, y in EVERY],
    ),
    "MOT": lambda path: write(path, "", [(k + 1, n, x - 8, y - 4, 16, 8, 1, -1, -1, -1) for k, n, x, y in EVERY], " "),
    "corners": lambda path: write(
        path, "frame,track_id,x1,y1,x2,y2", [(k, n, x - 8, y - 4, x + 8, y + 4) for k, n, x, y in EVERY]
    ),
    "FastTrack": lambda path: write(
        path,
        "xHead,yHead,xBody,yBody,tBody,bodyMajorAxisLength,bodyMinorAxisLength,imageNumber,id",
        [(0, 0, x, y, 0, 8, 2, k, n) for k, n, x, y in EVERY],
        "\t",
    ),
    "spreadsheet": lambda path: write(
        path,
        "Trial 3\n\nTime (s),Animal ID,X (m),Y (m)",
        [[f"{value:.2f}".replace(".", ",") for value in (k / FPS, n, x, y)] for k, n, x, y in EVERY] + [[""] * 4],
        ";",
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_the_same_herd(kind, tmp_path):
    run = track_to_csv(KINDS[kind](tmp_path / "herd.csv"), tmp_path / "out.csv", WHOLE | {"fps": FPS})
    rows = read(tmp_path / "out.csv")
    assert [(int(row["frame"]), float(row["time_s"]), row["animals"]) for row in rows] == [
        (k, k / FPS, "4") for k in range(ROWS)
    ]
    assert [float(r["barycentre_x"]) + 1j * float(r["barycentre_y"]) for r in rows] == pytest.approx(HERD.mean(1))
    assert float(rows[0]["flock_neighbour_distance"]) == pytest.approx((30 + np.hypot(30, 10)) / 2, rel=1e-4)
    assert float(rows[-1]["flock_polarisation"]) == pytest.approx(abs(3 + 1j) / 4, rel=1e-4)
    if kind in ("DeepLabCut", "SLEAP", "MOT", "corners", "FastTrack"):
        assert (run.unit, run.measured["body_length"]) == ("px", pytest.approx(16, rel=0.01))


def test_the_result_does_not_depend_on_how_the_table_is_cut_up_or_ordered(tmp_path, monkeypatch):
    rng = np.random.default_rng(1)
    times = np.arange(60)[:, None] + rng.uniform(0, 1, 4) + rng.uniform(0, 0.1, (60, 4))
    places = START + rng.normal(size=(60, 4)).cumsum(0)
    places[[20, 21, 40], [1, 1, 3]] += 9000
    rows = [(times[k, n], n, places[k, n].real, places[k, n].imag) for k, n in np.ndindex(60, 4)]
    config = WHOLE | {"body_length": 5}
    whole = track_to_csv(write(tmp_path / "a.csv", "time,id,x,y", rows), tmp_path / "whole.csv", config)
    monkeypatch.setattr(reader, "BLOCK_CELLS", 100)
    monkeypatch.setattr(spool, "PAGE", 4)
    monkeypatch.setattr(spool, "PAGES_A_WINDOW", 8)
    cut = track_to_csv(write(tmp_path / "b.csv", "time,id,x,y", rng.permutation(rows)), tmp_path / "cut.csv", config)
    assert whole.tracks.left_out == cut.tracks.left_out == {"with an impossible jump": 3}
    first, second = ([float(row["barycentre_x"]) for row in read(tmp_path / n)] for n in ("whole.csv", "cut.csv"))
    assert first == pytest.approx(second, abs=1e-3)


def test_an_absent_herder_leaves_its_own_columns_empty(tmp_path):
    herders = [(k, "Rex", 0, 0) for k in range(5, ROWS)] + [(k, "Ann", 50, 0) for k in range(ROWS)]
    results = track(long(tmp_path / "a.csv", EVERY + herders), {"tracks": {"herders": ["rex", "Ann"]}})
    assert [[herder and herder.x for herder in results[k].herders] for k in (0, 5)] == [[None, 50], [0, 50]]
    assert {(result.animals, "obscured" in result.flags) for result in results} == {(4, False)}


def test_a_dog_is_a_herder_unless_told_otherwise(tmp_path):
    table = long(tmp_path / "a.csv", EVERY + [(k, "dog", 0, k) for k in range(ROWS)])
    assert track(table)[3].robot.y == pytest.approx(3)
    assert track(table, {"tracks": {"herders": []}})[3].animals == 5


def test_a_row_that_lacks_animals_says_so(tmp_path):
    rows = [(k, n, "NA" if k == 7 or (k, n) in [(0, 1), (3, 2)] else x, y) for k, n, x, y in EVERY]
    results = track(long(tmp_path / "a.csv", rows), WHOLE)
    assert {r.index: r.animals for r in results if "obscured" in r.flags} == {0: 3, 3: 3, 7: 0}


def test_pixels_go_through_the_calibration_and_then_the_arena(tmp_path):
    (tmp_path / "c.yaml").write_text("image_size: [640, 480]\nhomography: [[0.1, 0, 0], [0, -0.1, 48], [0, 0, 1]]")
    config = {"calibration": tmp_path / "c.yaml", "fps": FPS, "arena": {"centre": [11.5, 28], "radius": 3}}
    run = track_to_csv(KINDS["MOT"](tmp_path / "a.txt"), tmp_path / "out.csv", config, bodies=tmp_path / "b.csv")
    first = read(tmp_path / "out.csv")[0]
    assert (run.unit, run.handedness, run.measured["body_length"]) == ("m", "right", pytest.approx(1.6, rel=0.01))
    assert [first[name] for name in ("animals", "barycentre_x", "barycentre_y")] == ["2", "11.5", "28"]
    assert track(tmp_path / "b.csv", config)[0].flock.area == pytest.approx(float(first["flock_area"]), rel=0.01)


def test_collars_come_to_one_clock_in_metres(tmp_path):
    """Two walk north at 1 m a minute, 100 m apart. They report every 10 minutes, never together; one stops a while."""
    globe, rows = Geod(ellps="WGS84"), []
    for name, east, offset in ("Cilla", 0, 3), ("Toni", 100, 7):
        for minute in range(offset, 240, 10):
            lon, lat, _ = globe.fwd(*globe.fwd(33, -25, 90, east)[:2], 0, minute)
            if name == "Cilla" or not 100 < minute < 150:
                rows.append(["true", f"2005-07-16 {minute // 60}:{minute % 60:02}:00.000", lon, lat, "#1", name])
    rows[4][3] += 0.5
    rows[12][0] = "false"
    rows += [rows[8], ["true", "2005-07-16 25:00:00", *rows[0][2:]], ["true", "1999-01-01 00:00:00", *rows[0][2:]]]
    header = "visible,timestamp,location-long,location-lat,tag-local-identifier,individual-local-identifier"
    run = track_to_csv(write(tmp_path / "a.csv", header, rows), tmp_path / "out.csv")
    assert run.tracks.left_out == {
        "marked as outliers": 1,
        "repeated": 1,
        "with an impossible jump": 1,
        "with an impossible time": 2,
    }
    assert (run.unit, run.tracks.crs, run.tracks.began) == ("m", "EPSG:32736", "2005-07-16T00:10:00+00:00")
    rows = read(tmp_path / "out.csv")
    assert [float(row["time_s"]) for row in rows] == [600 * k for k in range(23)]
    assert [k for k, row in enumerate(rows) if "obscured" in row["flags"]] == [*range(9, 15)]
    both = [float(row["flock_neighbour_distance"]) for row in rows if row["animals"] == "2"]
    assert both == pytest.approx([100] * 17, rel=1e-3)
    assert float(rows[5]["flock_vy"]) == pytest.approx(1 / 60, rel=0.01)


@pytest.mark.parametrize("days", [("2024-01-31", "2024-02-01"), ("31/01/2024", "01/02/2024"), ("1/31/24", "2/1/24")])
def test_dates_are_read_as_they_are_meant(days, tmp_path):
    for n in range(2):
        rows = [(days[0], "23:59:59", 10, 50 + n / 1e4), (days[1], "0:00:00", 10, 50 + n / 1e4)]
        write(tmp_path / "goats" / f"{n}.csv", "date,time,lon,lat", rows)
    assert [(result.time_s, result.animals) for result in track(tmp_path / "goats")] == [(0, 2), (1, 2)]


def test_a_bolt_is_no_jump(tmp_path):
    x = np.r_[np.arange(40) * 0.001, np.arange(1, 5) * 3.0]
    rows = [(k, n, x[k], n) for k in range(len(x)) for n in range(3)]
    assert track_to_csv(long(tmp_path / "a.csv", rows), tmp_path / "out.csv").tracks.left_out == {}


def test_columns_can_be_named(tmp_path):
    table = write(tmp_path / "a.csv", "Bild,Tier,Ost,Nord", EVERY)
    columns = {"frame": "Bild", "id": "Tier", "x": "Ost", "y": "Nord"}
    results = track(table, {"fps": FPS, "tracks": {"columns": columns}}, start=0.5, end=0.8)
    assert [(result.index, result.animals) for result in results] == [(5, 4), (6, 4), (7, 4)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame,id,x,y\n0,a,1,2", "fps"),
        ("id,x,y\na,1,2", "no column of times"),
        ("time,id,animal,x,y\n0,1,a,1,2", "both `id` and `animal`"),
        ("time,id,x,y,lon,lat\n0,a,1,2,3,4", "both x and y, and longitude"),
        ("time,id,x,y,w,h\n0,a,1,2,3,4", "corner or its centre"),
        ("time,id,x,y\n0,a,15.761,-22.371\n0,b,15.762,-22.372", "look like longitude"),
        ("time,id,x,y\n" + "".join(f"{k % 3},a,{k},2\n" for k in range(9)), "several trials"),
        ("time,id,x,y\n01/02/2024 10:00,a,1,2\n02/02/2024 10:00,a,1,2", "day and month"),
        ("time,id,x,y\n23:59:59,a,1,2\n00:00:00,a,1,2", "past midnight"),
        ("time,id,x,y\n0,a,1,2\n1,a,one,2", "line 3, column `x`"),
        ("time,id,x,y\n0,a,1,5,2,5", "decimal commas"),
        ("time,id,x,y\n0,a,1,2\n1,a,1,5,2,5", "decimal commas"),
        ("time;id;x;y\n0;a;864;2\n0;b;1.922;2", "decimal or thousands"),
        ("time,id,x,y\n", "no positions"),
        ("time,x,y\n0,1,2\n1,2,3", "no two animals"),
        ("0.1,1,2.5,3\n0.2,1,2.5,3", "no header"),
        ("frame,time_s,flags,flock_x,flock_y,x1,y1\n0,0,,1,1,1,1", "result of `track`"),
        ("", "tracks.columns"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(FlocktrackError, match=rf"a\.csv.*{cause}"):
        track_to_csv(tmp_path / "a.csv", tmp_path / "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize("kind", ["long", "wide", "idtracker.ai"])
def test_train_refuses_tracks(kind, tmp_path):
    with pytest.raises(FlocktrackError, match="animals' tracks"):
        train([KINDS[kind](tmp_path / "a.csv")])


def test_the_file_of_bodies_holds_every_group_and_serves_another_gap(flocktrack, tmp_path):
    others = [(k, name, x, 0) for k in range(ROWS) for name, x in [("=far", 900), ("dog", 0), ("shepherd", 50)]]
    long(tmp_path / "herd.csv", EVERY + [row for row in others if row[:2] != (0, "dog")])
    assert "herd-flock.csv" in flocktrack("track", "herd.csv", "--bodies", "bodies.csv").stdout
    last = [(row["id"], row["role"], row["group"]) for row in read(tmp_path / "bodies.csv")[-7:]]
    assert last[3:] == [
        ("3", "animal", "1"),
        ("'=far", "animal", "2"),
        ("dog", "herder", ""),
        ("shepherd", "herder2", ""),
    ]
    again = track(tmp_path / "bodies.csv", {"flock": {"gap": 2000}})[-1]
    assert (again.animals, again.flock.groups, [herder.x for herder in again.herders]) == (5, 1, [0, 50])
    assert "one of the inputs" in flocktrack("track", "herd.csv", "-o", "o.csv", "--bodies", "herd.csv", code=1).stderr
    assert "no pictures" in flocktrack("track", "herd.csv", "-o", "o.csv", "--overlay", "o.mp4", code=1).stderr


def test_a_batch_of_tables_shares_one_gap_and_one_body_length(batch_in_process, tmp_path):
    long(tmp_path / "in/a.csv")
    for n in range(4):
        write(tmp_path / f"in/b/{n}.csv", "time,x,y", [(k, 2 * z.real, 2 * z.imag) for k, z in enumerate(HERD[:, n])])
    write(tmp_path / "in/trials.csv", "run,treatment,flock", [("a", "dog", 1)])
    write(tmp_path / "in/bad.csv", "id,x,y", [(1, 2, 3)])
    done = track_batch(tmp_path / "in", tmp_path / "out", jobs=1)
    assert {each.source.name: each.status for each in done.outcomes} == {"a.csv": "ok", "b": "ok", "bad.csv": "failed"}
    a, b = (load_run_file(tmp_path / "out" / name) for name in ("a.csv", "b.csv"))
    assert (a.settings.flock.gap, a.measured) == (b.settings.flock.gap, b.measured)
    assert not any(each.tracked_now for each in track_batch(tmp_path / "in", tmp_path / "out", jobs=1).outcomes)


def test_replay_shows_a_table_on_the_map_or_over_footage(tmp_path):
    def shown(*video):
        with Replay(tmp_path / "out.csv", video) as page, urlopen(page.url + "api/frame?time=0") as answer:
            return json.load(answer)

    track_to_csv(KINDS["idtracker.ai"](tmp_path / "a.csv"), tmp_path / "out.csv", WHOLE)
    alone, over = shown(), shown(Path(__file__).parent.parent / "recordings/sample.mp4")
    assert alone["picture"] is None
    assert (abs(np.array(alone["in_picture"]["landmarks"]) - (400, 300)) < (400, 300)).all()
    assert over["picture"]
    assert over["in_picture"]["centre"] == pytest.approx(over["on_ground"]["centre"], abs=0.01)
