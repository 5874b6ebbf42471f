"""Measure the shape of a flock from one fixed camera, live or recorded."""

# Names load on first use, so that a command pays only for the libraries that it needs.
from flocktrack.version import __version__
lazy from flocktrack.analysis.comparison import compare
lazy from flocktrack.analysis.validation import validate
lazy from flocktrack.batch import track_batch
lazy from flocktrack.detection.detector import BackgroundDetector
lazy from flocktrack.detection.scene import SceneModel, learn_scene
lazy from flocktrack.errors import FlocktrackError
lazy from flocktrack.flock.tracker import FlockTracker
lazy from flocktrack.ground.footprints import to_ground
lazy from flocktrack.outputs.export import export
lazy from flocktrack.outputs.fitted import fit_to_csv
lazy from flocktrack.outputs.report import write_comparison, write_report
lazy from flocktrack.records.bodies import Bodies
lazy from flocktrack.records.detections import Detections, Detector, Status
lazy from flocktrack.records.frame import Frame
lazy from flocktrack.records.results import Result
lazy from flocktrack.run import track_to_csv
lazy from flocktrack.settings.config import Config, load_config
lazy from flocktrack.shape.model import ShapeModel
lazy from flocktrack.shape.training import train
lazy from flocktrack.sources import open_source
lazy from flocktrack.tracker import Tracker, track

__all__ = [
    "BackgroundDetector",
    "Bodies",
    "Config",
    "Detections",
    "Detector",
    "FlockTracker",
    "FlocktrackError",
    "Frame",
    "Result",
    "SceneModel",
    "ShapeModel",
    "Status",
    "Tracker",
    "__version__",
    "compare",
    "export",
    "fit_to_csv",
    "learn_scene",
    "load_config",
    "open_source",
    "to_ground",
    "track",
    "track_batch",
    "track_to_csv",
    "train",
    "validate",
    "write_comparison",
    "write_report",
]
