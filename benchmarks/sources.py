"""Reading video: the cost over plain decoding, and sampling and seeking in an hour of it."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import numpy as np

from flocktrack import open_source
from flocktrack.simulation import Scene, simulate

CLIP_S, HOUR_S = 4, 3600


def repeat(clip: Path, out: Path, seconds: float) -> Path:
    """The clip over and over, without encoding it again."""
    with av.open(clip) as source, av.open(out, "w") as target:
        stream = source.streams.video[0]
        copy, length = target.add_stream_from_template(stream), round(CLIP_S / stream.time_base)
        packets = [(bytes(p), p.pts, p.dts, p.is_keyframe) for p in source.demux(stream) if p.size]
        for turn in range(round(seconds / CLIP_S)):
            for data, pts, dts, keyframe in packets:
                packet = av.Packet(data)
                packet.pts, packet.dts, packet.is_keyframe = pts + turn * length, dts + turn * length, keyframe
                packet.stream, packet.time_base = copy, stream.time_base
                target.mux(packet)
    return out


def timed(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def decode_plainly(path: Path) -> None:
    with av.open(path) as file:
        file.streams.video[0].thread_count = 1
        for _ in file.decode(video=0):
            pass


def read(path: Path) -> None:
    for _ in open_source(path, threads=1):
        pass


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    scene = Scene(size=(1280, 720), duration=CLIP_S, noise=1)
    clip = simulate(scene, folder / "clip", truth=False, preset="veryfast", overwrite=True) / "video.mp4"
    minute = repeat(clip, folder / "minute.mp4", 60)
    ratio = min(timed(read, minute) for _ in range(3)) / min(timed(decode_plainly, minute) for _ in range(3))
    yield "Reading 720p H.264 as frames, over plain decoding on one thread", f"{ratio:.2f} x"
    for suffix in (".mp4", ".mkv", ".ts"):
        hour = repeat(clip, folder / f"hour{suffix}", HOUR_S)
        with open_source(hour) as source:
            time.sleep(0.3)  # its queue is filling
            yield f"Sampling 24 frames from an hour of 720p {suffix}", f"{1000 * timed(source.sample, 24):.0f} ms"
            jumps = [timed(source.frame_at, t) for t in np.random.default_rng(0).uniform(0, HOUR_S, 30)]
            steps = [timed(source.frame_at, 1800 + n / 25) for n in range(100)]
        figures = 1000 * np.array([np.median(jumps), max(jumps), np.mean(steps[1:])])
        yield (
            f"A frame from that {suffix}: median and worst jump; step",
            "{:.0f} and {:.0f} ms; {:.1f} ms".format(*figures),
        )
        hour.unlink()
