"""Tracks of a made-up flock whose shape is known, written as `flocktrack track` writes them."""

import csv

import numpy as np

from flocktrack.records.results import columns
from flocktrack.settings.config import Config, FlockSettings, OutlineSettings
from flocktrack.storage.cells import format_numbers
from flocktrack.storage.runfile import RunFile


def wander(rng, frames, fps=10.0, seconds=1.0):
    """Smooth noise of unit variance that forgets itself in about `seconds`."""
    reach = round(3 * seconds * fps)
    kernel = np.exp(-((np.arange(-reach, reach + 1) / (seconds * fps)) ** 2))
    return np.convolve(rng.normal(size=frames + 2 * reach), kernel / np.linalg.norm(kernel), "valid")


def pairs(points):
    return np.stack([points.real, points.imag], -1)


def herded_flock(seed=0, frames=1200, effect=0.0, landmarks=20, fps=10.0):
    """Columns of a flock that stretches by `effect` for each standard deviation that the robot comes closer."""
    rng = np.random.default_rng(seed)
    noise = [wander(rng, frames, fps) for _ in range(9)]
    time = np.arange(frames) / fps
    ahead = np.exp(1j * (0.15 * time + 0.3 * noise[0]))
    velocity = (0.8 + 0.15 * noise[1]) * ahead * np.exp(0.2j * noise[2])
    centre = velocity.cumsum() / fps
    robot = centre - ahead * (4 + 0.7 * noise[3]) * np.exp(0.3j * noise[4])
    ring = np.exp(2j * np.pi * np.arange(landmarks) / landmarks)
    stretch = 0.2 - effect * noise[3] + 0.04 * noise[5]
    bumps = (
        np.outer(0.03 * noise[6], ring**2) + np.outer(0.02j * noise[7], ring**-2) + np.outer(0.01 * noise[8], ring**4)
    )
    points = centre[:, None] + ahead[:, None] * (ring + np.outer(stretch, ring.conj()) + bumps)
    points = pairs(points) + rng.normal(0, 0.003, (frames, landmarks, 2))
    track = {"time_s": time, "flock_x": centre.real, "flock_y": centre.imag, "flock_vx": velocity.real}
    track |= {"flock_vy": velocity.imag, "robot_x": robot.real, "robot_y": robot.imag}
    return track | {f"{axis}{i + 1}": points[:, i, k] for k, axis in enumerate("xy") for i in range(landmarks)}


def outlines(track):
    count = sum(name[0] == "x" for name in track)
    return np.array([[track[f"x{i}"], track[f"y{i}"]] for i in range(1, count + 1)], float).transpose(2, 0, 1)


def write_track(path, track, flags=None, gap=1.5, reference="principal-axis", **run):
    landmarks, frames = outlines(track).shape[1], len(track["time_s"])
    header = columns(landmarks, 8)
    table = np.column_stack([track.get(name, np.full(frames, np.nan)) for name in header[3:]])
    lines = (
        f"{i},{track['time_s'][i]:.6f},{(flags or {}).get(i, '')},{cells}\n"
        for i, cells in enumerate(format_numbers(table).split("\n"))
    )
    path.write_text(",".join(header) + "\n" + "".join(lines))
    settings = Config(flock=FlockSettings(gap), outline=OutlineSettings(landmarks, reference))
    usual = {"source": "clip.mp4", "started": "", "finished": True, "unit": "m", "handedness": "right"}
    RunFile(image_size=(640, 480), settings=settings, **usual | run).save(path)
    return path


def rows(path):
    """A CSV's rows so far."""
    return list(csv.DictReader(path.read_text("utf-8").splitlines())) if path.exists() else []


def read_columns(path):
    """A CSV's columns, by a reader that is not ours."""
    with path.open(newline="", encoding="utf-8") as file:
        header, *lines = csv.reader(file)
    cells = dict(zip(header, zip(*lines, strict=True), strict=True))
    text = ("file", "name", "flags", "Note (mine)")
    return {
        name: list(column) if name in text else np.array([float(cell or "nan") for cell in column])
        for name, column in cells.items()
    }
