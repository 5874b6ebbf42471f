"""A run as it happens. The tracking thread only leaves its newest frame here; browsers fetch it when they are ready."""

import asyncio
import time
from collections import deque
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

from starlette.requests import Request

from flocktrack.detection.detector import BackgroundDetector
from flocktrack.errors import FlocktrackError
from flocktrack.outputs.alerts import Alerts
from flocktrack.outputs.pacing import Pacer
from flocktrack.records.frame import Frame
from flocktrack.records.results import Result
from flocktrack.sources import LiveSource, Source
from flocktrack.viewer import messages
from flocktrack.viewer.messages import Message
from flocktrack.viewer.server import Server, number
lazy from flocktrack.tracker import Tracker

LONGEST_PAUSE = 1.0  # seconds for which a recording's gap or time-lapse interval is played
LAYER_SHARE = 0.1  # of the tracking thread's time, at most, goes into the background or mask while one is watched
PATIENCE = 0.4  # seconds for which a request waits for a new frame before it gets the state alone
FAREWELL = 2.0  # seconds for which the end waits, at most, until every open page has heard of it


class _Shot(NamedTuple):
    picture: Frame | None
    result: Result


class Viewer:
    """Shows a run at `url`. Enter it, then call it with each frame and its result, on the thread that tracks.

    A recording is slowed to its own pace, unless `paced` is false. A live source is never held up.
    """

    sees_the_end = True  # of a `Run`, whose last files may yet fail

    def __init__(
        self, source: Source, tracker: Tracker, host: str = "127.0.0.1", port: int = 0, *, paced: bool = True
    ) -> None:
        self._source, self._tracker = source, tracker
        self._pacer = Pacer(LONGEST_PAUSE) if paced and not source.live else None
        self._layers = {"background": BackgroundDetector.background, "mask": BackgroundDetector.mask}
        self._shots: dict[str, _Shot] = {}
        self._asked = dict.fromkeys(["picture", *self._layers], float("-inf"))
        self._history: deque[tuple[float, Result]] = deque(maxlen=messages.MAX_PLOTTED_ROWS)
        self._setup: Message | None = None
        self._layers_due = 0.0
        self._delay: float | None = None
        self._ending: str | None = None
        self._reason: str | None = None
        self._alerts = Alerts(tracker)
        self._untold: dict[str, float] = {}  # the pages that have not heard of the end, and when each last asked
        self._server = Server("viewer.html", host, port, {"setup": self._send_setup, "live": self._send_news})
        self.url = self._server.url

    def __enter__(self) -> Self:
        self._server.__enter__()
        return self

    def __exit__(self, _: object, error: BaseException | None, *__: object) -> None:
        self._alerts.update()
        if isinstance(error, Exception):
            self._reason = str(error) if isinstance(error, FlocktrackError) else "The terminal says why."
        self._ending = "failed" if self._reason else "stopped" if error else "finished"
        deadline = time.monotonic() + FAREWELL
        while time.monotonic() < min(deadline, max([*self._untold.values()], default=-FAREWELL) + FAREWELL):
            time.sleep(0.01)
        self._server.__exit__()

    def __call__(self, frame: Frame, result: Result) -> None:
        if self._pacer:
            self._pacer.wait_for(frame.time_s)
        now = time.monotonic()
        self._delay = None if frame.arrived is None else now - frame.arrived
        self._alerts(frame, result)
        self._history.append((now, result))
        self._shots["picture"] = _Shot(frame, result)
        if now >= self._layers_due:
            for name in self._layers:
                if now - self._asked[name] < 2 * PATIENCE:
                    self._draw(name)
                    self._layers_due = now + (time.monotonic() - now) / LAYER_SHARE
                else:
                    self._shots.pop(name, None)

    def _draw(self, layer: str) -> None:
        detector = self._tracker.detector
        picture = self._layers[layer](detector) if isinstance(detector, BackgroundDetector) else None
        self._shots[layer] = _Shot(picture, self._shots["picture"].result)

    async def _send_setup(self, _: Request) -> Message | None:
        """None until the first frame has shown the tracker how the picture lies on the ground."""
        if self._setup is None and self._shots:
            source, tracker = self._source, self._tracker
            name = source.name if source.live else Path(source.name).name
            self._setup = messages.setup("live", name, tracker.ground, tracker.config, 1 / (source.fps or 25))
        return self._setup

    async def _send_news(self, request: Request) -> Message:
        """The state; and if there is a frame later than number `after`, the newest, with the plot points up to it.

        At the end every layer comes along, since the page can then ask for no more.
        """
        after, layer = number(request, "after", -1), request.query_params.get("layer", "")
        layer, page = layer if layer in self._layers else "picture", request.query_params.get("page", "")
        self._asked[layer] = asked = time.monotonic()
        self._untold = {name: when for name, when in self._untold.items() if when > asked - FAREWELL} | {page: asked}
        while not (self._ending or self._newer(layer, after)) and time.monotonic() < asked + PATIENCE:
            await asyncio.sleep(0.01)
        ending, history, width = self._ending, list(self._history), number(request, "width", 1280)
        if history and (ending or time.monotonic() - history[-1][0] > PATIENCE):  # no frame comes to bring a layer
            for name in self._layers.keys() & (self._layers if ending else {layer}):
                if not self._newer(name, history[-1][1].index - 1):
                    self._draw(name)
        news: Message = {"id": self._setup and self._setup["id"], "state": self._state(ending, history)}
        if shot := self._newer(layer, -1 if ending else after):
            news["moment"] = self._moment(shot, width)
            since = number(request, "plotted", after)
            fresh = list(takewhile(lambda result: result.index > since, (result for _, result in reversed(history))))
            news["points"] = [messages.plot_point(r.row()) for r in reversed(fresh) if r.index <= shot.result.index]
        if ending:
            news["layers"] = {name: self._moment(each, width) for name, each in self._shots.items()}
            self._untold = {name: when for name, when in self._untold.items() if name != page}
        return news

    def _moment(self, shot: _Shot, width: float) -> Message:
        picture = messages.jpeg(shot.picture, width) if shot.picture else None
        return messages.moment(shot.result.row(), self._tracker.ground, self._tracker.config, picture)

    def _newer(self, layer: str, after: float) -> _Shot | None:
        shot = self._shots.get(layer)
        return shot if shot and shot.result.index > after else None

    def _state(self, ending: str | None, history: list[tuple[float, Result]]) -> Message:
        now, camera = time.monotonic(), self._source if isinstance(self._source, LiveSource) else None
        recent = list(takewhile(lambda when: when > now - 2, (when for when, _ in reversed(history))))
        rate = (len(recent) - 1) / max(recent[0] - recent[-1], 1e-3) if len(recent) > 1 else 0
        running = {"rate": rate, "delay": self._delay, "learning": self._tracker.flock_tracker.learning_progress}
        return (dict.fromkeys(running) if ending else running) | {
            "connection": ending or (camera.state if camera else "playing" if recent else "working"),
            "reason": self._reason,
            "dropped": camera.dropped if camera else None,
            "warnings": [*self._alerts.current.values()],
            "flags": [*self._alerts.tally.counts.flags],
            "modes": messages.modes(self._tracker.model),
        }
