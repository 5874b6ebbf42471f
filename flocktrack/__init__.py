"""Measure the shape of a flock from one fixed camera, live or recorded."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from flocktrack.version import __version__ as __version__

if TYPE_CHECKING:  # the same names as below, for editors and type checkers
    from flocktrack.analysis.comparison import compare as compare
    from flocktrack.analysis.validation import validate as validate
    from flocktrack.batch import track_batch as track_batch
    from flocktrack.detection.detector import BackgroundDetector as BackgroundDetector
    from flocktrack.detection.scene import SceneModel as SceneModel
    from flocktrack.detection.scene import learn_scene as learn_scene
    from flocktrack.errors import FlocktrackError as FlocktrackError
    from flocktrack.flock.tracker import FlockTracker as FlockTracker
    from flocktrack.ground.footprints import to_ground as to_ground
    from flocktrack.outputs.export import export as export
    from flocktrack.outputs.fitted import fit_to_csv as fit_to_csv
    from flocktrack.outputs.report import write_comparison as write_comparison
    from flocktrack.outputs.report import write_report as write_report
    from flocktrack.records.bodies import Bodies as Bodies
    from flocktrack.records.detections import Detections as Detections
    from flocktrack.records.detections import Detector as Detector
    from flocktrack.records.detections import Status as Status
    from flocktrack.records.frame import Frame as Frame
    from flocktrack.records.results import Result as Result
    from flocktrack.run import track_to_csv as track_to_csv
    from flocktrack.settings.config import Config as Config
    from flocktrack.settings.config import load_config as load_config
    from flocktrack.shape.model import ShapeModel as ShapeModel
    from flocktrack.shape.training import train as train
    from flocktrack.sources import open_source as open_source
    from flocktrack.tracker import Tracker as Tracker
    from flocktrack.tracker import track as track

# Names load on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Config": "settings.config",
    "load_config": "settings.config",
    "FlocktrackError": "errors",
    "Frame": "records.frame",
    "Result": "records.results",
    "Bodies": "records.bodies",
    "Detections": "records.detections",
    "Detector": "records.detections",
    "Status": "records.detections",
    "FlockTracker": "flock.tracker",
    "learn_scene": "detection.scene",
    "SceneModel": "detection.scene",
    "BackgroundDetector": "detection.detector",
    "to_ground": "ground.footprints",
    "open_source": "sources",
    "ShapeModel": "shape.model",
    "train": "shape.training",
    "validate": "analysis.validation",
    "compare": "analysis.comparison",
    "fit_to_csv": "outputs.fitted",
    "write_report": "outputs.report",
    "write_comparison": "outputs.report",
    "export": "outputs.export",
    "Tracker": "tracker",
    "track": "tracker",
    "track_to_csv": "run",
    "track_batch": "batch",
}

if not TYPE_CHECKING:  # or a checker would take any misspelt name for one of them
    __all__ = ["__version__", *_HOMES]

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'flocktrack' has no attribute {name!r}")
        return getattr(import_module(f"flocktrack.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
