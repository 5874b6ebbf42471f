"""What the commands that serve a page share."""

import os
import sys
import threading
import time
from contextlib import suppress
lazy import webbrowser

lazy from flocktrack.run import Listener, Run
lazy from flocktrack.sources import Source
lazy from flocktrack.tracker import Tracker
lazy from flocktrack.viewer import Viewer


def viewer_for(run: Run, host: str, port: int) -> Listener:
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
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def serve_until_interrupted(url: str, what: str) -> None:
    with suppress(KeyboardInterrupt):
        announce(url, f"{what} (Ctrl-C ends it)")
        while True:
            time.sleep(3600)
