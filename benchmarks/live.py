"""Live tracking: the delay to each datagram, and the share of a core that it takes.

The camera and the listener are other processes on loopback. All read the same monotonic clock.
"""

import json
import multiprocessing
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import cycle
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from flocktrack import Frame, Result, ShapeModel, open_source, track_to_csv
from flocktrack.outputs.udp import UdpSender
from flocktrack.run import Run
from flocktrack.simulation import Footage, Scene, simulate

FPS, WARM_UP_S, MEASURED_S = 30, 3, 12


def encode(scene: Scene, codec: str) -> list[bytes]:
    """The scene forwards and then backwards, so that it can loop, as a camera would send it."""
    pictures = [frame.bgr() for frame in Footage(scene)]
    pictures += pictures[::-1]
    if codec == "MJPEG":
        jpegs = (cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1] for picture in pictures)
        part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
        return [part % (jpeg.size, jpeg.tobytes()) for jpeg in jpegs]
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate = *scene.size, "yuv420p", FPS
    encoder.thread_count, encoder.options = 1, {"preset": "veryfast", "tune": "zerolatency", "g": str(2 * FPS)}
    frames = (av.VideoFrame.from_ndarray(picture, "bgr24") for picture in pictures)
    return [bytes(packet) for frame in frames for packet in encoder.encode(frame)]


def camera(pipe: Connection, parts: list[bytes]) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        pipe.send(server.getsockname()[1])
        while True:
            with server.accept()[0] as client, suppress(OSError):
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                client.recv(4096)
                client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
                began = time.monotonic()
                for number, part in enumerate(cycle(parts)):
                    time.sleep(max(0, began + number / FPS - time.monotonic()))
                    client.sendall(part)


def listener(pipe: Connection) -> None:
    heard = {}
    with socket.socket(type=socket.SOCK_DGRAM) as port:
        port.bind(("127.0.0.1", 0))
        pipe.send(port.getsockname()[1])
        while datagram := port.recv(65536):
            now = time.monotonic()
            heard[json.loads(datagram)["frame"]] = now
    pipe.send(heard)


@contextmanager
def running(target: Any, *arguments: Any) -> Iterator[tuple[int, Connection]]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=target, args=(theirs, *arguments))
    process.start()
    try:
        yield ours.recv(), ours
    finally:
        process.kill()
        process.join()


class Stopwatch(nullcontext):
    """Notes, for each frame after the warm-up, when it arrived and the processor time used so far."""

    def __init__(self) -> None:
        super().__init__(self)
        self.marks: list[tuple[int, float, float]] = []

    def __call__(self, frame: Frame, result: Result) -> None:
        if frame.time_s > WARM_UP_S:
            self.marks.append((frame.index, frame.arrived, time.process_time()))


def track_live(url: str, folder: Path, model: ShapeModel) -> tuple[np.ndarray, float]:
    """The delays in milliseconds, and the share of a core."""
    watch, config = Stopwatch(), folder / "config.yaml"
    with running(listener) as (port, pipe), open_source(url, end=WARM_UP_S + MEASURED_S) as source:
        sender = UdpSender(f"127.0.0.1:{port}", forecast=model.forecast_modes)
        Run(source, folder / "live.csv", config, model, overwrite=True).execute([sender, watch])
        with socket.socket(type=socket.SOCK_DGRAM) as farewell:
            farewell.sendto(b"", ("127.0.0.1", port))
        heard = pipe.recv()
    _, seconds, used = np.subtract(watch.marks[-1], watch.marks[0])
    return np.array([1000 * (heard[index] - arrived) for index, arrived, _ in watch.marks]), used / seconds


def decoding_share(url: str) -> float:
    marks = []
    with av.open(url, options={"probesize": "32"}) as stream:
        for _ in zip(range(5 * FPS), stream.decode(video=0), strict=False):
            marks.append((time.monotonic(), time.process_time()))
    seconds, used = np.subtract(marks[-1], marks[FPS])
    return used / seconds


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    for size, codecs in (((1280, 720), ("H.264", "MJPEG")), ((1920, 1080), ("H.264",))):
        scene = Scene(size=size, fps=FPS, duration=3, noise=1.5)
        simulate(scene, folder, truth=False, overwrite=True)
        track_to_csv(folder / "video.mp4", folder / "clip.csv", folder / "config.yaml", overwrite=True)
        for codec in codecs:
            with running(camera, encode(scene, codec)) as (port, _):
                url, what = f"http://127.0.0.1:{port}/", f"{size[1]}p {codec} at {FPS} frames/s"
                delays, share = track_live(url, folder, ShapeModel.load(folder / "clip.model.json"))
                median, worst = np.percentile(delays, (50, 99))
                yield f"Arrival to datagram, {what}: median, 99th percentile", f"{median:.1f} ms, {worst:.1f} ms"
                if size[1] == 1080:
                    floor = decoding_share(url)
                    yield f"Share of a core, {what}: decoding, and all else", f"{floor:.1%}, {share - floor:.1%}"
