"""Fisheye lenses, against OpenCV's own projection."""

import cv2
import numpy as np
import pytest

from flocktrack import FlocktrackError
from flocktrack.ground.mark_checks import MarkChecks
from flocktrack.ground.plane import Ground
from flocktrack.settings.calibration import Calibration, Lens, Mark, load_calibration, load_lens

SIZE, TERMS = (640, 480), np.array([-0.04, 0.01, -0.003, 0.0005])
CAMERA = np.array([[230.0, 0, 324], [0, 231, 236], [0, 0, 1]])  # the picture's corners look sideways
LENS = Lens(camera_matrix=CAMERA.tolist()[:2] + [(0, 0, 1)], distortion=tuple(TERMS), model="fisheye")  # noqa: RUF005
MARKS = np.array([(-9, -3), (9, -3), (7, 5), (-7, 5), (0, 0), (1, -2), (-2, 3), (0, -4)], float)


def seen(world, tilt=0.15, height=0.0):
    """From a barn's roof, 3 m up."""
    points = np.c_[world, np.full(len(world), -height)][None].astype(float)
    return cv2.fisheye.projectPoints(points, np.array([tilt, 0, 0.1]), np.array([0, 0, 3.0]), CAMERA, TERMS)[0][0]


def calibration(pixels, lens=LENS):
    marks = tuple(Mark(image=tuple(image), world=tuple(world)) for image, world in zip(pixels, MARKS, strict=True))
    return Calibration(image_size=SIZE, points=marks, lens=lens)


@pytest.mark.parametrize("seed", range(4))
def test_the_ground_is_true_to_the_corners(seed):
    rng = np.random.default_rng(seed)
    tilt, height, world = rng.uniform(-0.1, 0.2), 0.5 * (seed % 2), rng.uniform(-1, 1, (200, 2)) * (8, 4)
    ground, pixels = Ground(calibration(seen(MARKS, tilt)), SIZE, height), seen(world, tilt, height)
    assert ground.to_world(pixels) == pytest.approx(world, abs=2e-3)
    assert ground.to_image(world) == pytest.approx(pixels, abs=0.02)
    assert ground.to_local(pixels.astype(np.float32)).dtype == np.float32
    assert ground.below_horizon(pixels).all() and not ground.below_horizon(np.zeros((1, 2)))[0]


@pytest.mark.parametrize("seed", range(10))
def test_clicks_near_the_rim_are_judged_in_the_pictures_own_pixels(seed):
    pixels = seen(MARKS) + np.random.default_rng(seed).uniform(-1, 1, MARKS.shape)
    assert MarkChecks(calibration(pixels)).errors()[:, 0].max() < 1.6
    assert Ground(calibration(pixels), SIZE).to_world(seen([[1, 1]])) == pytest.approx(np.ones((1, 2)), abs=0.03)
    pixels[5] += 25
    with pytest.raises(FlocktrackError, match="worst of all mark 6"):
        Ground(calibration(pixels), SIZE)
    pixels[5] = 0
    with pytest.raises(FlocktrackError, match="mark 6 is too near the rim"):
        Ground(calibration(pixels), SIZE)


def opencv_file(path, **more):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("camera_matrix", CAMERA)
    storage.write("distortion_coefficients", TERMS[:, None])
    storage.startWriteStruct("cameraResolution", cv2.FILE_NODE_SEQ | cv2.FILE_NODE_FLOW)
    for side in SIZE:
        storage.write("", side)
    storage.endWriteStruct()
    for key, value in more.items():
        storage.write(key, value)
    storage.release()
    return path


@pytest.mark.parametrize("ending", [".yml", ".xml", ".json"])
def test_opencvs_file_gives_its_model_and_size(tmp_path, ending):
    path = tmp_path / f"lens{ending}"
    assert load_lens(opencv_file(path, fisheye_model=0)).model == "pinhole"
    for stated in ({"fisheye_model": 1}, {"distortion_model": "equidistant"}):
        lens = load_lens(opencv_file(path, **stated))
        assert (lens.model, lens.image_size, lens.distortion) == ("fisheye", SIZE, pytest.approx(TERMS))
    for unclear in ({}, {"distortion_model": "kb4"}):
        with pytest.raises(FlocktrackError, match="fisheye's or a pinhole's"):
            load_lens(opencv_file(path, **unclear))


def test_a_stored_calibration_that_names_such_a_file_still_opens(tmp_path):
    opencv_file(tmp_path / "lens.yml")
    (tmp_path / "c.yaml").write_text("image_size: [640, 480]\nhomography: [[1,0,0],[0,1,0],[0,0,1]]\nlens: lens.yml")
    assert load_calibration(tmp_path / "c.yaml").lens.model == "pinhole"


def test_a_fisheye_is_recognised_from_chessboards_and_gives_true_areas(flocktrack, tmp_path):
    squares = np.pad(np.kron(np.indices((7, 10)).sum(0) % 2, np.ones((40, 40))) * 200 + 30, 40, constant_values=230)
    pixels = np.dstack(np.meshgrid(np.arange(640.0), np.arange(480.0))).reshape(-1, 1, 2)
    rays, rng = cv2.fisheye.undistortPoints(pixels, CAMERA, TERMS), np.random.default_rng(0)
    (tmp_path / "boards").mkdir()
    for i, around in enumerate(np.arange(9) * 0.7):
        aim = cv2.Rodrigues(np.array([0.55 * np.sin(around), 0.8 * np.cos(around), 0]) * (i > 0))[0]
        pose = aim @ np.c_[cv2.Rodrigues(rng.uniform(-0.4, 0.4, 3))[0][:, :2], (0, 0, 10)]
        board = cv2.perspectiveTransform(rays, np.linalg.inv(pose)).reshape(480, 640, 2) * 40 + (239.5, 179.5)
        picture = cv2.remap(cv2.blur(squares, (3, 3)).astype(np.uint8), board.astype(np.float32), None, 1)
        cv2.imwrite(tmp_path / f"boards/{i}.png", picture)
    assert "a fisheye fits" in flocktrack("calibrate", "lens", "boards").stdout
    np.savetxt(tmp_path / "marks.csv", np.c_[seen(MARKS), MARKS], "%.2f", ",", header="u,v,x,y", comments="")
    flocktrack("calibrate", "ground", "boards/0.png", "--lens", "lens.yaml", "--points", "marks.csv")
    ground = Ground(load_calibration(tmp_path / "calibration.yaml"), SIZE)
    for corner in ((0, 0), (3, 1), (-7, -3), (5, 3)):
        square = ground.to_world(seen(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) + corner))
        assert cv2.contourArea(square.astype(np.float32)) == pytest.approx(1, abs=0.03)
