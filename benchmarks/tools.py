"""What the benchmarks share."""

import subprocess
import sys
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import av

from flocktrack.simulation import Scene, simulate

COMMAND = "from flocktrack.cli import main; main()"
# A child's rusage counts its parent's memory too, so it reads its own peak from Linux.
_PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))"


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def python(code: str, *arguments: object, folder: Path | None = None) -> Cost:
    """Of a whole process, start-up included."""
    began = perf_counter()
    printed = subprocess.check_output(
        [sys.executable, "-c", f"{_PEAK}\n{code}", *map(str, arguments)], cwd=folder, stderr=subprocess.PIPE
    )
    return Cost(perf_counter() - began, int(printed.split()[-1]) / 1024)


def command(*arguments: object, folder: Path | None = None) -> Cost:
    return python(COMMAND, *arguments, folder=folder)


def film(scene: Scene, folder: Path, seconds: float) -> Path:
    """The scene as H.264 with B-frames, over and over for `seconds`. Its config.yaml is beside it."""
    simulate(scene, folder, truth=False, overwrite=True, preset="faster", crf=22)
    return repeat(folder / "video.mp4", folder / "long.mp4", round(seconds / scene.duration))


def repeat(clip: Path, out: Path, times: int) -> Path:
    """Without encoding it again."""
    with av.open(clip) as source, av.open(out, "w") as target:
        stream = source.streams.video[0]
        copy, length = target.add_stream_from_template(stream), stream.duration or 0
        packets = [(bytes(p), p.pts, p.dts, p.is_keyframe) for p in source.demux(stream) if p.size]
        for turn in range(times):
            for data, pts, dts, keyframe in packets:
                packet = av.Packet(data)
                packet.pts, packet.dts, packet.is_keyframe = pts + turn * length, dts + turn * length, keyframe
                packet.stream, packet.time_base = copy, stream.time_base
                target.mux(packet)
    return out
