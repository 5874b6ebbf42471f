"""Measure the shape of a flock from one fixed camera, live or recorded."""

from importlib import import_module
from typing import Any

from flocktrack.version import __version__

# Names load on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Config": "settings.config",
    "load_config": "settings.config",
    "FlocktrackError": "errors",
    "Frame": "records.frame",
    "Result": "records.results",
    "open_source": "sources",
    "ShapeModel": "shape.model",
    "train": "shape.training",
    "validate": "analysis.validation",
    "fit_to_csv": "outputs.fitted",
    "write_report": "outputs.report",
    "export": "outputs.export",
    "Tracker": "tracker",
    "track": "tracker",
    "track_to_csv": "run",
    "track_batch": "batch",
}
__all__ = ["__version__", *_HOMES]  # noqa: PLE0604, RUF100


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'flocktrack' has no attribute {name!r}")
    return getattr(import_module(f"flocktrack.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
