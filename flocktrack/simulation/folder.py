"""A scene as the files that a user would have, and the truth beside them."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from flocktrack.records.frame import NEUTRAL
from flocktrack.settings.calibration import Calibration, Lens, Mark
from flocktrack.settings.yamlfile import write_yaml
from flocktrack.simulation.footage import Footage
from flocktrack.simulation.scene import Scene
from flocktrack.simulation.tag import tag_height
from flocktrack.simulation.truth import ground_truth
from flocktrack.storage.files import StrPath, check_outputs, replacing, writing

FILES = ("video.mp4", "config.yaml", "calibration.yaml", "empty.png", "truth.npz")
KEYFRAME_SECONDS = 2
BT601 = 6  # FFmpeg's number for the colour space of a frame's planes; players guess another for large pictures


def simulate(
    scene: Scene,
    folder: StrPath,
    *,
    truth: bool = True,
    overwrite: bool = False,
    preset: str = "ultrafast",
    crf: int = 23,
    on_frame: Callable[[], object] = lambda: None,
) -> Path:
    """Write `FILES` into `folder` and return it. `preset` and `crf` are the H.264 encoder's."""
    folder = Path(folder)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    check_outputs([folder / name for name in FILES], [], overwrite)
    footage = Footage(scene)
    with replacing(folder / "video.mp4") as scratch:
        _encode(footage, scratch, {"preset": preset, "crf": str(crf)}, on_frame)
    write_settings(scene, folder)
    write_empty(footage, folder)
    if truth:
        with replacing(folder / "truth.npz") as scratch:
            np.savez(scratch, allow_pickle=False, **ground_truth(scene, footage.motion))
    else:
        (folder / "truth.npz").unlink(missing_ok=True)  # it would be another scene's
    return folder


def write_empty(footage: Footage, folder: StrPath) -> None:
    with replacing(Path(folder, "empty.png")) as scratch:
        scratch.write_bytes(cv2.imencode(".png", footage.empty())[1].tobytes())


def write_settings(scene: Scene, folder: StrPath, **more: Any) -> Path:
    """Write the scene's calibration.yaml, and config.yaml with any `more` keys, and return the path of the latter."""
    camera, turns = scene.camera, np.arange(8)
    world = (scene.arena_radius / max(scene.zoom, 1) * np.where(turns % 2, 0.6, 1) * 1j ** (turns / 2)).round(2) + 0
    marks = tuple(
        Mark(image=(seen.real, seen.imag), world=(place.real, place.imag))
        for seen, place in zip(camera.project(world).round(2).tolist(), world.tolist(), strict=True)
    )
    focal = round(camera.focal, 3)
    lens = Lens(
        camera_matrix=((focal, 0, camera.centre.real), (0, focal, camera.centre.imag), (0, 0, 1)),
        distortion=(float(camera.k1), float(camera.k2), 0, 0, 0),
    )
    calibration = Calibration(image_size=scene.size, points=marks, lens=lens if scene.distortion else None)
    config: dict[str, Any] = {
        "calibration": "calibration.yaml",
        "arena": {"centre": [0, 0], "radius": float(scene.arena_radius)},
        "flock": {"gap": float(scene.gap)},
    }
    if scene.body_height:
        config["body_height"] = float(scene.body_height)
    if scene.marker is not None:
        config["robot"] = {"marker": scene.marker, "marker_height": round(tag_height(scene), 3)}
    write_yaml(Path(folder, "calibration.yaml"), calibration)
    write_yaml(Path(folder, "config.yaml"), config | more)
    return Path(folder, "config.yaml")


def _encode(footage: Footage, path: Path, options: dict[str, str], on_frame: Callable[[], object]) -> None:
    (width, height), rate = footage.scene.size, Fraction(footage.scene.fps).limit_denominator(100_000)
    planes = np.full((height * 3 // 2, width), NEUTRAL, np.uint8)
    with av.open(str(path.absolute()), "w", format="mp4") as container:
        keyframes = {"g": str(max(1, round(KEYFRAME_SECONDS * rate)))}
        stream = container.add_stream("libx264", rate, options | keyframes)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        codec.colorspace = BT601
        codec.thread_type, codec.thread_count = "FRAME", 2  # a fixed count gives the same file on any machine
        for frame in footage:
            cv2.convertScaleAbs(frame.grey, planes[:height], 219 / 255, 16)
            for plane, chroma in zip(planes[height:].reshape(2, height // 2, -1), frame.chroma or (), strict=False):
                cv2.convertScaleAbs(chroma, plane, 224 / 255, NEUTRAL * (1 - 224 / 255))
            picture = av.VideoFrame.from_ndarray(planes.copy(), format="yuv420p")
            picture.pts, picture.time_base = round(frame.time_s * rate), 1 / rate
            container.mux(stream.encode(picture))
            on_frame()
        container.mux(stream.encode())
