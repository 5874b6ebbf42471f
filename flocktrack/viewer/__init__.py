"""The pages in the browser: a run as it happens, a finished run, and calibration."""

from flocktrack.viewer.live import Viewer

__all__ = ["Viewer"]
