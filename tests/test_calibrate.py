"""`flocktrack calibrate`, against cameras that are known exactly."""
# ruff: noqa: F811  (the fixtures are imported)

import cv2
import numpy as np
import pytest
from browser import ARENA, B1, PHONE, chromium, drawn, fits_the_screen, on_canvas, serving, spots, visit  # noqa: F401
from planted import pairs

from flocktrack import FlocktrackError, load_config
from flocktrack.ground.chessboard import measure_lens
from flocktrack.ground.lens import undistort_points
from flocktrack.ground.marks import read_marks
from flocktrack.ground.plane import Ground
from flocktrack.settings.calibration import load_calibration, load_lens
from flocktrack.settings.yamlfile import parse_yaml
from flocktrack.simulation import Footage, Scene, ground_truth
from flocktrack.viewer.config_text import with_settings
from flocktrack.viewer.drawing import arena_through

SCENE = Scene(duration=0.2, azimuth=20)
MARKS = np.array([5, 5j, -5, -5j, 1 + 2j, -2 - 1j])
CAMERA, DISTORTION = np.array([[520.0, 0, 322], [0, 520, 236], [0, 0, 1]]), np.array([-0.25, 0.08, 0, 0, 0])


@pytest.fixture
def still(tmp_path):
    cv2.imwrite(tmp_path / "frame.png", Footage(SCENE).frame(0).grey)
    return "frame.png"


def write_marks(path, world=MARKS, header="name,image_x,image_y,world_x,world_y", scene=SCENE):
    numbers = np.c_[pairs(scene.camera.project(MARKS)), pairs(world)].round(2)
    path.write_text("\n".join([header, *(f"post {i},{','.join(map(str, row))}" for i, row in enumerate(numbers, 1))]))
    return path


def ground_error(folder, scene=SCENE):
    ground = Ground(load_calibration(load_config(folder / "config.yaml").calibration), scene.size)
    places = np.array([0, 4 + 3j, -3 + 4j, 3 - 4j])
    return abs(ground.to_world(pairs(scene.camera.project(places))) - pairs(places)).max()


def test_clicking_marks_the_arena_and_the_robot_saves_a_true_calibration(still, visit, tmp_path):
    from playwright.sync_api import expect

    with serving(tmp_path, "calibrate", "ground", still) as url:
        page = visit(url)
        expect(page.locator("#name")).to_contain_text("frame.png")
        box = page.locator("#picture").bounding_box()

        def on_screen(world):
            return on_canvas(pairs(SCENE.camera.project(np.array(world))), SCENE.size, (box["width"], box["height"]))

        def click(world):
            page.mouse.click(*(on_screen([world])[0] + (box["x"] + 0.5, box["y"] + 0.5)))

        for mark in MARKS:
            click(mark)
            for number in (mark.real + (mark == 1 + 2j), mark.imag):  # one is typed wrongly
                page.keyboard.type(str(number).replace(".", ","))
                page.keyboard.press("Tab")
        expect(page.locator("#problem")).to_contain_text("worst of all mark 5")
        expect(page.locator("#marks .error").nth(4)).to_contain_class("large")
        expect(page.locator("#save")).to_be_disabled()
        page.locator("#marks tr").nth(4).get_by_label("x", exact=True).fill("1")
        expect(page.locator("#grid-step")).to_have_text("Grid: 1 m")
        assert all(float(text.split()[0]) < 1 for text in page.locator("#marks .error").all_inner_texts())
        grid = spots(drawn(page, "#picture"), B1, 60)
        on_line, between = (np.hypot(*(grid - point).T).min() for point in on_screen([2 - 2j, 2.5 - 2.5j]))
        assert on_line < 2.5 and between > 10

        page.check("[value=arena]")
        for turn in (0.3, 2, 3.5, 5):
            click(SCENE.arena_radius * np.exp(1j * turn))
        page.check("[value=check]")
        page.check("[value=herders]")
        robot = ground_truth(SCENE)["robot"][0]
        box = page.locator("#picture").bounding_box()
        click(complex(*robot))
        expect(page.locator("#pointed")).to_have_text("1 pointed out")
        rim = spots(drawn(page, "#picture"), ARENA)
        assert np.hypot(*(rim - on_screen([SCENE.arena_radius * np.exp(1.1j)])).T).min() < 3
        page.click("#save")
        expect(page.locator("#saved")).to_be_visible()
    config = load_config(tmp_path / "config.yaml")
    assert ground_error(tmp_path) < 0.04
    assert (*config.arena.centre, config.arena.radius) == pytest.approx((0, 0, SCENE.arena_radius), abs=0.05)
    assert config.robot.start == pytest.approx(robot, abs=0.05)


def test_an_earlier_calibration_is_refined_under_zoom_on_a_phone(still, visit, flocktrack, tmp_path):
    from playwright.sync_api import expect

    flocktrack("calibrate", "ground", still, "--points", write_marks(tmp_path / "marks.csv"))
    before = load_calibration(tmp_path / "calibration.yaml").points
    with serving(tmp_path, "calibrate", "ground", still, "--overwrite") as url:
        page = visit(url, PHONE)
        expect(page.locator("#save")).to_be_enabled()
        assert fits_the_screen(page)
        page.click("#zoom-in")
        box = page.locator("#picture").bounding_box()
        scale = 2 * box["width"] / SCENE.size[0]
        middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
        mark = middle + scale * (np.array(before[4].image) + 0.5 - np.array(SCENE.size) / 2)
        page.mouse.move(*mark)
        page.mouse.down()
        page.mouse.move(mark[0] + 30, mark[1])
        page.mouse.move(mark[0] + 2 * scale, mark[1])
        page.mouse.up()
        page.click("#save")
        expect(page.locator("#saved")).to_be_visible()
    after = load_calibration(tmp_path / "calibration.yaml").points
    assert np.subtract(after[4].image, before[4].image) == pytest.approx([2, 0], abs=0.9)
    assert after[:4] == before[:4]


def test_a_table_of_marks_adds_to_a_config_and_replaces_nothing_unasked(still, flocktrack, tmp_path):
    typed = "# East paddock\nflock:\n  gap: 40  # tried 30\n"
    (tmp_path / "config.yaml").write_text(typed)
    arguments = ["calibrate", "ground", still, "--points", write_marks(tmp_path / "marks.csv")]
    said = flocktrack(*arguments).stdout
    assert "post 6" in said and "flock.gap: now read in m" in said
    assert (tmp_path / "config.yaml").read_text() == typed + "calibration: calibration.yaml\n"
    assert ground_error(tmp_path) < 0.002
    assert "--overwrite" in flocktrack(*arguments, code=1).stderr
    assert "already names" in flocktrack(*arguments, "-o", "other.yaml", code=1).stderr


def test_a_wrong_mark_is_named_and_nothing_is_written(still, flocktrack, tmp_path):
    table = write_marks(tmp_path / "marks.csv", MARKS + np.array([0, 0, 0, 0, 0, 1.5]))
    assert "mark post 6" in flocktrack("calibrate", "ground", still, "--points", table, code=1).stderr
    assert not list(tmp_path.glob("*.yaml"))


def test_new_coordinates_carry_the_config_along_but_a_moved_camera_leaves_it(still, flocktrack, tmp_path):
    def calibrate(world, *more, scene=SCENE):
        table = write_marks(tmp_path / "marks.csv", world, scene=scene)
        said = flocktrack("calibrate", "ground", still, "--points", table, "--overwrite", *more).stdout
        return said, load_config(tmp_path / "config.yaml")

    calibrate(MARKS)
    with (tmp_path / "config.yaml").open("a") as config:
        config.write("arena: {centre: [1, 0], radius: 4}\nflock: {gap: 1.5, still: [[2, 1]]}\nbody_height: 0.2\n")
    said, config = calibrate(100 * (MARKS + 5), "--unit", "cm")
    assert "converted" in said
    assert (*config.arena.centre, config.arena.radius, *config.flock.still[0]) == pytest.approx(
        (600, 0, 400, 700, 100), abs=1
    )
    assert (config.flock.gap, config.body_height) == (150, 20)
    assert calibrate(100 * (MARKS + 5), "--unit", "cm", scene=Scene(azimuth=60))[1] == config


def test_a_lens_from_opencv_is_used_and_kept(still, flocktrack, tmp_path):
    wide = Scene(distortion=-0.3, distance=1.6, tilt=30)
    camera = wide.camera
    storage = cv2.FileStorage(tmp_path / "intrinsics.yml", cv2.FILE_STORAGE_WRITE)
    storage.write("camera_matrix", np.array([[camera.focal, 0, 319.5], [0, camera.focal, 239.5], [0, 0, 1]]))
    storage.write("distortion_coefficients", np.array([[camera.k1, camera.k2, 0, 0, 0]]))
    storage.release()
    arguments = ["calibrate", "ground", still, "--points", write_marks(tmp_path / "marks.csv", scene=wide)]
    for more in (["--lens", "intrinsics.yml"], ["--overwrite"]):
        flocktrack(*arguments, *more)
        assert ground_error(tmp_path, wide) < 0.01


def test_marks_survive_a_spreadsheet_and_bring_their_unit(tmp_path):
    clean = write_marks(tmp_path / "marks.csv", header="Label,Pixel X,Pixel Y,Easting (cm),Northing (cm)")
    saved = tmp_path / "saved.csv"
    saved.write_text("\ufeffSurvey\n" + clean.read_text().replace(",", ";").replace(".", ","), "utf-8", newline="\r\n")
    marks, unit = read_marks(saved, SCENE.size)
    assert (marks, unit) == read_marks(clean, SCENE.size)
    assert (marks[4].name, marks[4].world, unit) == ("post 5", (1, 2), "cm")
    with pytest.raises(FlocktrackError, match=r"line 2.*outside the picture"):
        read_marks(clean, (320, 240))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a note",
        "fps: 25 # a note",
        "  fps: 25\n  # indented\n",
        "---\nfps: 25\n...\n",
        "{fps: 25}  # café",
        "robot:\nfps: 25\n",
        "robot: # none yet\nfps: 25\n",
        "Robot: {present: true}  # é\n",
        "robot: {}\n",
        "robot:\n  # why\n  present: true\nfps: 25\n",
        "robot:\n  start:  # by the gate\n  - 5  # x\n  - 6  # y\n  present: true\n# the end\n",
        "robot:\n  start: [5, 6]  # by the gate\n",
        "robot:\n\tstart: [5, 6]\t# tabs\n\tpresent: yes\nfps: 1e-3\n",
        "robot:\n  start:\n  - 5\n  - 6\n\n# About the rate\nfps: 025\ncalibration: 'a # b.yaml'\n",
    ],
)
def test_a_setting_is_put_into_any_config_without_loss(text):
    before = parse_yaml(text, "before") or {}
    changed = with_settings(text, {"robot.start": (1.5, 2)})
    assert parse_yaml(changed, "after") == before | {"robot": (before.get("robot") or {}) | {"start": ["1.5", "2"]}}
    assert all(line[line.index("#") :] in changed for line in text.splitlines() if "#" in line)
    removed = with_settings(changed, {"robot.start": None})
    assert "start" not in ((parse_yaml(removed, "removed") or {}).get("robot") or {})
    assert all(line[line.index("#") :] in removed for line in text.splitlines() if "#" in line)


@pytest.mark.parametrize("seed", range(5))
def test_a_round_arena_is_found_from_points_on_its_rim_on_a_survey_grid(seed):
    rng = np.random.default_rng(seed)
    centre, radius = complex(*rng.uniform(1e5, 6e6, 2)), rng.uniform(0.2, 50)
    arena = arena_through(pairs(centre + radius * np.exp(1j * rng.uniform(0.5, 1.2, 3 + seed).cumsum())), round_=True)
    assert (*arena.centre, arena.radius) == pytest.approx((centre.real, centre.imag, radius), abs=1e-3, rel=0)


def chessboards(count, tilt):
    """A board of 9 x 6 inner corners, seen through CAMERA and DISTORTION."""
    rng = np.random.default_rng(0)
    squares = np.pad(np.kron(np.indices((7, 10)).sum(0) % 2, np.ones((40, 40))) * 200 + 30, 40, constant_values=230)
    pixels = np.dstack(np.meshgrid(np.arange(640.0), np.arange(480.0))).reshape(-1, 1, 2)
    rays = cv2.perspectiveTransform(undistort_points(pixels, CAMERA, DISTORTION), np.linalg.inv(CAMERA))
    for _ in range(count):
        turn = cv2.Rodrigues(rng.uniform(-1, 1, 3) * (tilt, tilt, 0.3))[0]
        pose = np.c_[turn[:, :2], (*rng.uniform(-2.5, 2.5, 2), rng.uniform(15, 19))]
        board = cv2.perspectiveTransform(rays, np.linalg.inv(pose)).reshape(480, 640, 2) * 40 + (239.5, 179.5)
        yield cv2.remap(cv2.blur(squares, (3, 3)).astype(np.uint8), board.astype(np.float32), None, cv2.INTER_LINEAR)


def test_the_lens_is_measured_from_a_folder_of_chessboards(flocktrack, tmp_path):
    (tmp_path / "boards").mkdir()
    for i, picture in enumerate(chessboards(8, tilt=0.55)):
        cv2.imwrite(tmp_path / f"boards/{i}.png", picture)
    flocktrack("calibrate", "lens", "boards", "--board", "9x6")
    lens = load_lens(tmp_path / "lens.yaml")
    assert np.array(lens.camera_matrix) == pytest.approx(CAMERA, abs=3)
    assert lens.distortion[0] == pytest.approx(DISTORTION[0], abs=0.02)
    assert (lens.image_size, lens.model) == ((640, 480), "pinhole")


def test_pictures_that_cannot_tell_the_lens_are_refused():
    flat = list(chessboards(4, tilt=0))
    with pytest.raises(FlocktrackError, match="too alike"):
        measure_lens(flat, (9, 6))
    with pytest.raises(FlocktrackError, match="1 different poses in 5"):
        measure_lens(flat[:1] * 5, (9, 6))
    with pytest.raises(FlocktrackError, match="one fewer than the squares"):
        measure_lens(flat[:1], (10, 7))
    with pytest.raises(FlocktrackError, match="differ in size"):
        measure_lens([flat[0], flat[1].T.copy()], (9, 6))
