"""The pages in the browser: a run as it happens, a finished run, and calibration."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flocktrack.viewer.live import Viewer
else:

    def __getattr__(name: str) -> Any:
        """`Viewer` loads on first use, since it brings the tracker, which the other pages do without."""
        if name != "Viewer":
            raise AttributeError(f"module 'flocktrack.viewer' has no attribute {name!r}")
        from flocktrack.viewer.live import Viewer

        return Viewer


__all__ = ["Viewer"]
