"""`flocktrack demo`."""

from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from time import monotonic

from click import command, option

from flocktrack.cli import options
from flocktrack.cli.browser import announce
from flocktrack.cli.summary import summarise
from flocktrack.cli.track import execute
from flocktrack.storage.files import writing
lazy from flocktrack.cli import herd as herding
lazy from flocktrack.outputs.overlay import save_still
lazy from flocktrack.outputs.report import write_report
lazy from flocktrack.run import Run
lazy from flocktrack.simulation import Scene, simulate
lazy from flocktrack.sources import open_source
lazy from flocktrack.tracker import Tracker
lazy from flocktrack.viewer import Viewer


@command()
@option("--herd", is_flag=True, help="Let an example controller drive the ducks to a goal, by the tracker's rows.")
@options.view
@options.host
@options.port
def demo(herd: bool, view: bool, host: str, port: int) -> None:
    """Track simulated ducks, into a new folder here."""
    if herd:
        herding.herd(_new_folder(), view, host, port)
        return
    folder = _new_folder()
    print(f"Simulating ducks and a herding robot in {folder}/ ...", flush=True)
    scene = Scene.pasture(3, animals=10, coat="patched", weeds=0.025, arena_radius=4.6, duration=16, size=(768, 576))
    simulate(scene, folder, truth=False)
    with open_source(folder / "video.mp4") as frames:
        run = Run(frames, folder / "ducks.csv", folder / "config.yaml", overlay=folder / "overlay.mp4")
        began = monotonic()  # after the first run's compiling
        summarise(run, execute(run, []), monotonic() - began)
    save_still(folder / "overlay.mp4", 8.0, folder / "overlay.png")
    write_report(run.out, folder / "report.html")
    print(f"Open {folder / 'overlay.png'} for a picture, and {folder / 'report.html'} for the report.")
    if view:
        _play(folder, host, port)


def _new_folder() -> Path:
    folder = next(path for n in count(1) if not (path := Path(f"flocktrack-demo{f'-{n}' * (n > 1)}")).exists())
    with writing(folder):
        folder.mkdir()
    return folder


def _play(folder: Path, host: str, port: int) -> None:
    """Track the clip over and over in the viewer, as if a camera showed it."""
    tracker, indices = Tracker(folder / "config.yaml", folder / "ducks.model.json"), count()
    with (
        suppress(KeyboardInterrupt),
        open_source(folder / "video.mp4") as clip,
        Viewer(clip, tracker, host, port) as viewer,
    ):
        announce(viewer.url, "Watch (Ctrl-C ends it)")
        while True:
            for frame, index in zip(clip, indices, strict=False):
                shown = replace(frame, index=index, time_s=index / clip.fps)
                viewer(shown, tracker.update(shown))
