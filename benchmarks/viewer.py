"""What watching costs the tracker, and how quickly replay finds a frame in a long run."""

import http.client
import json
import multiprocessing
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from msgspec.structs import replace

from benchmarks.tools import COMMAND, repeat
from flocktrack import Tracker, open_source, track_to_csv
from flocktrack.simulation import Scene, simulate
from flocktrack.storage.runfile import FootageIdentity, load_run_file
from flocktrack.viewer import Viewer
from flocktrack.viewer.replay import Replay

SCENE = Scene(size=(1280, 720), duration=10, animals=12, robot="through")
SEEKS = 40
LOOPS = 367  # about an hour; with 360, evenly spaced samples would all show one frame


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    clip = simulate(SCENE, folder / "viewer", truth=False, overwrite=True, preset="veryfast", crf=26)
    track_to_csv(clip / "video.mp4", clip / "out.csv", clip / "config.yaml", overwrite=True)
    cases = {"no browser": None, "a browser on the picture": "picture", "a browser on the mask": "mask"}
    rounds = [[_track(clip, False, None), *(_track(clip, True, layer) for layer in cases.values())] for _ in range(5)]
    for column, case in enumerate(cases, 1):
        ratio = statistics.median(times[column] / times[0] for times in rounds)
        yield f"Tracking 720p flat out with the viewer and {case}", f"{ratio:.2f} x without it"
    yield from _set_up(repeat(clip / "video.mp4", clip / "hour.mp4", LOOPS))
    for name, repeats, video in (("an hour of 720p", LOOPS, "hour.mp4"), ("a day's rows, no video", 8640, "none.mp4")):
        yield from _replay(name, _repeat_track(clip / "out.csv", repeats, clip / video))
    (clip / "hour.mp4").unlink()


def _set_up(video: Path) -> Iterator[tuple[str, str]]:
    """From typing `calibrate ground` to its page, and to the answers to what is seen."""
    command, files = [sys.executable, "-c", COMMAND, "calibrate", "ground", video], ["-o", "a.yaml", "-c", "b.yaml"]
    began, what = time.perf_counter(), "Set-up page of an hour of 720p"
    with subprocess.Popen([*command, *files, "--port", "0"], cwd=video.parent, stdout=subprocess.PIPE) as page:
        try:
            url = page.stdout.readline().decode().split()[-1]
            yield f"{what}: opening", f"{time.perf_counter() - began:.1f} s"
            draft = _get(url, "setup")["draft"]
            for turn in "the first time", "again":
                began = time.perf_counter()
                assert _get(url, "see", draft)["gap"]
                yield f"{what}: seeing {turn}", f"{time.perf_counter() - began:.2f} s"
        finally:
            page.terminate()


def _track(clip: Path, viewed: bool, layer: str | None) -> float:
    """Seconds to track the clip, from its second frame. The browser is stood in for by a process that only fetches."""
    tracker = Tracker(clip / "config.yaml", clip / "out.model.json")
    with open_source(clip / "video.mp4") as source, ExitStack() as stack:
        frames = list(source)
        tracker.update(frames[0])
        viewer = stack.enter_context(Viewer(source, tracker, paced=False)) if viewed else None
        if viewer and layer:
            context = multiprocessing.get_context("spawn")
            watching = context.Event()
            context.Process(target=_watch, args=(viewer.url, layer, watching), daemon=True).start()
            watching.wait()
        began = time.perf_counter()
        for frame in frames[1:]:
            result = tracker.update(frame)
            if viewer:
                viewer(frame, result)
        return time.perf_counter() - began


def _watch(url: str, layer: str, watching: Any) -> None:
    after = -1
    with suppress(OSError, http.client.HTTPException):
        _get(url, "setup")
        watching.set()
        while True:
            due = time.monotonic() + 1 / 30
            news = _get(url, f"live?after={after}&layer={layer}&width=960")
            after = news["moment"]["values"]["frame"] if "moment" in news else after
            time.sleep(max(due - time.monotonic(), 0))


def _replay(name: str, table: Path) -> Iterator[tuple[str, str]]:
    began = time.perf_counter()
    with Replay(table) as replay:
        end = _get(replay.url, "setup")["end"]
        yield f"Replay of {name}: opening", f"{1000 * (time.perf_counter() - began):.0f} ms"
        seeks = []
        for time_s in np.random.default_rng(0).uniform(0, end, SEEKS):
            began = time.perf_counter()
            moment = _get(replay.url, f"frame?time={time_s}")
            _get(replay.url, f"points?from={time_s - 15}&to={time_s + 15}")
            seeks.append(1000 * (time.perf_counter() - began))
            assert bool(moment["picture"]) == (replay.note is None)
        yield (
            f"Replay of {name}: a seek, plots included",
            f"median {np.median(seeks):.0f} ms, worst {max(seeks):.0f} ms",
        )
        began = time.perf_counter()
        while _get(replay.url, "review")["suspects"] is None:
            pass
        yield f"Replay of {name}: finding all flags and suspects, meanwhile", f"{time.perf_counter() - began:.1f} s"
    table.unlink()


def _get(url: str, path: str, posted: object = None) -> Any:
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    method, body = ("POST", json.dumps(posted)) if posted else ("GET", None)
    connection.request(method, f"/api/{path}", body, {"Content-Type": "application/json"})
    return json.load(connection.getresponse())


def _repeat_track(table: Path, repeats: int, video: Path) -> Path:
    header, *lines = table.read_text().splitlines(keepends=True)
    rests, out = [line.split(",", 2)[2] for line in lines], table.with_name("long.csv")
    with out.open("w") as file:
        file.write(header)
        file.writelines(f"{i},{i / SCENE.fps:.2f},{rests[i % len(rests)]}" for i in range(repeats * len(rests)))
    footage = (FootageIdentity.of(video, [video]),) if video.exists() else ()
    replace(load_run_file(table), source=str(video.absolute()), footage=footage).save(out)
    return out
