"""The pages in the browser: a run as it happens, a finished run, and calibration."""

lazy from flocktrack.viewer.live import Viewer  # it brings the tracker, which the other pages do without

__all__ = ["Viewer"]
