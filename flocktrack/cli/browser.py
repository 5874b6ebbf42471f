"""What the commands that serve a page share."""

import os
import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flocktrack.run import Listener, Run


def viewer_for(run: "Run", host: str, port: int) -> "Listener":
    from flocktrack.sources import Source
    from flocktrack.tracker import Tracker
    from flocktrack.viewer import Viewer

    assert isinstance(run.tracker, Tracker) and isinstance(run.source, Source)
    run.tracker.learn_model = True  # so that a recording, too, has b values to plot before it ends
    viewer = Viewer(run.source, run.tracker, host, port)
    announce(viewer.url, "Watch")
    return viewer


def announce(url: str, what: str) -> None:
    """Print the link, and open it if somebody is at this machine's own screen."""
    print(f"{what}: {url}", flush=True)
    has_screen = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if has_screen and sys.stdout.isatty() and "SSH_CONNECTION" not in os.environ:
        import webbrowser

        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def serve_until_interrupted(url: str, what: str) -> None:
    with suppress(KeyboardInterrupt):
        announce(url, f"{what} (Ctrl-C ends it)")
        while True:
            time.sleep(3600)
