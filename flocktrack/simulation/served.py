"""A simulator in real time, on loopback: an MJPEG camera, and a robot that takes commands by UDP."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

import cv2
import msgspec

from flocktrack.errors import FlocktrackError
from flocktrack.simulation.steering import Command, Simulator

HOST = "127.0.0.1"
WATCHDOG_S = 0.5  # without a command for this long, the robot stops
QUALITY = 90
_PART = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"


class _Order(msgspec.Struct, forbid_unknown_fields=True):
    speed: float
    turn: float


class Served:
    """Runs `simulator` on a thread of its own between entering and leaving. A port of 0 is any that is free.

    The camera is at `url`. The robot is at the address `robot`, and takes JSON such as {"speed": 0.5, "turn": -1}.
    `warn` is told of the first datagram that is no such command.
    """

    def __init__(
        self, simulator: Simulator, camera_port: int = 0, robot_port: int = 0, warn: Callable[[str], object] = print
    ) -> None:
        self.simulator, self._warn, self._warned = simulator, warn, False
        self._news, self._part, self._ended = threading.Condition(), b"", False
        self._command, self._commanded = Command(), 0.0
        self._failure: Exception | None = None
        served = self

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm, timeout = True, 5

            def do_GET(self) -> None:
                with suppress(OSError):  # the viewer has gone
                    self.send_response(200)
                    self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                    self.end_headers()
                    part = b""
                    while part := served._part_after(part):
                        self.wfile.write(part)

            def log_message(self, *_: object) -> None:
                pass

        with ExitStack() as opened:
            port = camera_port
            try:
                self._server = opened.enter_context(ThreadingHTTPServer((HOST, port), Handler))
                self._commands = opened.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                self._commands.bind((HOST, port := robot_port))
            except OSError as error:
                raise FlocktrackError(f"port {port}: {error.strerror}. Choose another, or 0 for any.") from None
            self._opened = opened.pop_all()
        self._commands.setblocking(False)
        self.url, self.robot = f"http://{HOST}:{self._server.server_port}/", self._commands.getsockname()
        self._clock = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        self._clock.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended = True
        self._clock.join()
        self._server.shutdown()
        self._opened.close()
        if self._failure:
            raise self._failure

    def wait(self, seconds: float | None = None) -> None:
        """Until so many seconds have passed, or the simulator has failed."""
        with self._news:  # a join that Ctrl-C interrupts would take the thread for ended, and not wait for it again
            self._news.wait_for(lambda: self._ended, seconds)

    def _run(self) -> None:
        """The world keeps to the clock. If rendering cannot, frames are left out, as by a camera."""
        simulator, zero = self.simulator, time.monotonic() - self.simulator.state.time_s
        interval = 1 / simulator.scene.fps
        try:
            while not self._ended:
                jpeg = cv2.imencode(".jpg", simulator.render().bgr(), [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1]
                self._show(_PART % (jpeg.size, jpeg.tobytes()))
                time.sleep(max(zero + simulator.state.time_s + interval - time.monotonic(), 0))
                command = self._latest_command()
                while zero + simulator.step(command).time_s + interval < time.monotonic():
                    pass
        except Exception as error:
            self._failure = error
        finally:
            self._ended = True
            self._show(b"")

    def _latest_command(self) -> Command:
        with suppress(BlockingIOError):
            while True:
                try:
                    order = msgspec.json.decode(self._commands.recv(65536), type=_Order)
                    self._command, self._commanded = Command(order.speed, order.turn), time.monotonic()
                except ValueError as error:
                    if not self._warned:
                        self._warn(f'warning: a command was ignored ({error}). Send JSON: {{"speed": 0.5, "turn": 0}}.')
                    self._warned = True
        return self._command if time.monotonic() - self._commanded < WATCHDOG_S else Command()

    def _show(self, part: bytes) -> None:
        with self._news:
            self._part = part
            self._news.notify_all()

    def _part_after(self, last: bytes) -> bytes:
        """The newest picture, once there is another than `last`; empty at the end."""
        with self._news:
            self._news.wait_for(lambda: self._ended or self._part is not last)
            return b"" if self._ended else self._part
