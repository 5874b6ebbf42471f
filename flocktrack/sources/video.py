"""Video files, with their true times."""

import os
import threading
from array import array
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from itertools import chain, dropwhile, islice
from math import ceil, inf
from pathlib import Path

import numpy as np

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.records.flags import Flag
from flocktrack.records.frame import Frame
from flocktrack.sources.damage import describe_loss
from flocktrack.sources.decoder import Stamped, Timeline, decode
from flocktrack.sources.levels import Window
from flocktrack.sources.packets import Packets
from flocktrack.sources.pictures import Converter, luma
from flocktrack.sources.recording import Sampler
from flocktrack.sources.sampling import Sampling

ONE_THREAD_WORK = 7500  # about a millisecond a frame: below it, on two cores, the tracker has better use for the other
STEP_FRAMES = 30  # this far ahead, decoding on is cheaper than seeking


class Video:
    """Ticks are the file's own time since its first frame. With `fps` set, time_s is a frame's index over that."""

    def __init__(
        self, path: Path, fps: float | None, threads: int | None, levels: tuple[int, int] | None = None
    ) -> None:
        """Deep footage keeps the `levels` of an earlier chapter, if they are given."""
        self.path, self.parts, self._forced_fps = path, {path: [path]}, fps
        self.loss: str | None = None
        packets = Packets(path)
        codec = packets.stream.codec_context
        self._cores = min(threads or usable_cores(), 4)
        busy = self._cores > 2 or (self._cores == 2 and _work_per_frame(packets) > ONE_THREAD_WORK)
        self._threads = self._cores + 2 if busy else 1  # frame threads often wait for each other
        frames = decode(packets, packets, self._threads)
        head = list(islice(frames, 5 if codec.has_b_frames else 1))
        if not head:
            raise FlocktrackError(f"{path}: no frame of it can be decoded. Check that it is a video and that it plays.")
        self._timeline = Timeline.of(packets, head)
        self._convert = Converter(path, head[0][0], packets.stream.sample_aspect_ratio, codec.field_order)
        self._tick, self._period, self._raw = packets.tick.as_integer_ratio(), packets.period, packets.raw
        self._marks, self._kind = packets.marks, packets.kind
        self._unread: tuple[Packets, Iterator[Stamped]] | None
        self._unread = packets, self._timeline.stamp(chain(iter(head), frames), packets.period)
        self._replay: tuple[Packets, Iterator[Stamped], list[Stamped]] | None = None
        self._replay_lock = threading.Lock()
        self.size, self.fps = self._convert.size, fps or packets.fps
        end = packets.declared_end_s()
        self._declared_s = end and max(0.0, end - self._seconds(self._timeline.first))
        self.duration_s = len(self._all_ticks) / fps if fps else self._declared_s
        if self._convert.needs_window and isinstance(levels, Window):
            self._convert.levels = levels
        elif self._convert.needs_window:
            sampling, ticks = self._sampling(), [self._ticks_at(t) for t in np.linspace(0, self.last_time(), 8)]
            spread = sampling.fetch(sampling.plan(ticks))
            self._convert.levels = Window.measure(map(luma, chain([head[0][0]], (item.frame for item in spread))))
        self.levels = self._convert.levels

    def frames(self, start: float, end: float, sample: Sampler) -> Generator[Frame]:
        packets, stamped, index = self._begin(start)
        convert, period, forced_fps = self._convert, self._period, self._forced_fps
        previous, length = -period if start <= 0 else -inf, period  # the latest frame's ticks, and how long it lasts
        offset, flagged, lost, cut_at_s, shaken = 0.0, 0, 0, None, False
        with closing(packets):
            for ticks, frame, doubtful in stamped:
                flags: tuple[Flag, ...] = ()
                step = ticks + offset - previous
                if step < -4 * period and frame.key_frame:  # the clock restarts where recordings were joined
                    offset, step, flags = offset + period - step, period, (Flag.AFTER_GAP,)
                if doubtful:
                    if step <= 0 or ticks > packets.latest - self._timeline.first or not convert.fits(frame):
                        continue
                    flags, flagged = (*flags, Flag.DAMAGED), flagged + 1
                if (doubtful or shaken) and 1.5 * period < step < inf:  # keep the numbers of a whole copy
                    missing = round(step / period) - 1
                    index, lost = index + missing, lost + missing
                previous = ticks + offset if step > 0 else previous + period / 1000  # no two frames share a time
                shaken, length = doubtful, frame.duration
                time_s = index / forced_fps if forced_fps else self._seconds(previous)
                if time_s >= end:
                    break
                grey, chroma = convert(frame, time_s)
                yield Frame(index, time_s, grey, flags, convert.levels, None, sample, chroma)
                index += 1
            else:
                reached = max(0, packets.latest - self._timeline.first)
                if (shaken or packets.broken) and previous > -inf:
                    lost += max(0, round((reached - previous) / period))
                reached_s = self._seconds(reached + max(period, length * (not self._raw)))
                cut_at_s = reached_s if packets.is_cut(reached_s + self._seconds(self._timeline.first)) else None
        self.loss = describe_loss(flagged, lost, cut_at_s, self._declared_s)

    def count(self) -> int:
        return len(self._all_ticks)

    def last_time(self) -> float:
        if self._forced_fps:
            return (len(self._all_ticks) - 1) / self._forced_fps
        if not self._declared_s:
            return self._seconds(self._all_ticks[-1])
        first = self._timeline.first
        with closing(self._open()) as packets:  # a cut file ends before it says
            packets.keyframe_before(first + self._ticks_at(self._declared_s), first)
            return min(self._declared_s, self._seconds(max(0, packets.latest - first)))

    def frames_near(self, times: Sequence[float]) -> list[Frame]:
        """Sound frames, spread as `times` are."""

        def fetch(share: Array) -> list[Frame]:
            found = sampling.fetch(share.tolist())
            return [self._frame(item).copy() for item in found if self._convert.fits(item.frame)]

        sampling = self._sampling()
        plan = sampling.plan([self._ticks_at(time_s) for time_s in times]) if times else []
        if not plan:
            return []
        ours, *others = np.array_split(plan, min(self._cores, len(plan)))
        with ThreadPoolExecutor(self._cores) as pool:  # what this thread's decoder frees, its caller can use again
            rest = pool.map(fetch, others)
            return [*fetch(ours), *chain.from_iterable(rest)]

    def frame_at(self, time_s: float) -> Frame:
        target = self._ticks_at(time_s)
        with self._replay_lock:
            packets, stamped, pair = self._replay or (self._open(), iter(()), [])
            if not pair or not pair[0].ticks <= target <= pair[-1].ticks + STEP_FRAMES * self._period:
                stamped, pair = self._timeline.seek(packets, target, self._cores), []
            while (not pair or pair[-1].ticks < target) and (following := next(stamped, None)):
                pair = [*pair[-1:], following]
            self._replay = packets, stamped, pair
            if not pair:
                raise FlocktrackError(f"{self.path}: no frame near {time_s:.2f} s can be decoded. Try another time.")
            return self._frame(min(pair, key=lambda item: abs(item.ticks - target)))

    def close(self) -> None:
        with self._replay_lock:
            if self._replay:
                self._replay[0].close()
            self._replay = None

    def _begin(self, start: float) -> tuple[Packets, Iterator[Stamped], int]:
        """A reader, its frames from `start` on, and the index of the first."""
        unread, self._unread = self._unread, None
        ticks, index = 0.0, 0
        if start > 0:
            ticks = self._ticks_at(ceil(start * self.fps) / self.fps if self._forced_fps else start)
            index, unread = int(np.searchsorted(self._scan(ticks), ticks)), None
        packets, stamped = unread or (packets := self._open(), self._from(packets, ticks, self._threads))
        return packets, stamped if self._threads == 1 else self._alone_when_damaged(packets, stamped, ticks), index

    def _from(self, packets: Packets, ticks: float, threads: int) -> Iterator[Stamped]:
        return dropwhile(lambda item: item.ticks < ticks, self._timeline.seek(packets, ticks, threads))

    def _alone_when_damaged(self, packets: Packets, stamped: Iterator[Stamped], begin: float) -> Iterator[Stamped]:
        """Threads mend damage differently from run to run, and can swallow the last frames. Go on with one."""
        count, last = 0, begin
        for item in stamped:
            if item.doubtful:
                break
            count, last = count + 1, item.ticks
            yield item
        else:
            if last + self._period / 2 >= packets.latest - self._timeline.first:
                return
        resume, skip = (begin, count) if packets.went_back or not count else (last, 1)
        packets.rewind()
        yield from islice(self._from(packets, resume, 1), skip, None)

    def _sampling(self) -> Sampling:
        return Sampling(self._open, self._timeline, self._period)

    def _frame(self, item: Stamped) -> Frame:
        ticks, frame, doubtful = item
        if self._forced_fps:
            index = int(np.searchsorted(self._all_ticks, ticks - self._period / 16))
            time_s = index / self._forced_fps
        else:
            index, time_s = round(ticks / self._period), self._seconds(ticks)
        grey, chroma = self._convert(frame, time_s)
        return Frame(index, time_s, grey, (Flag.DAMAGED,) * doubtful, self._convert.levels, chroma=chroma)

    def _open(self) -> Packets:
        packets = Packets(self.path, probe=self._kind != "mov")  # an MP4's header says all that is needed
        if self._raw:
            self._all_ticks  # noqa: B018  (finds the marks)
        packets.marks = self._marks
        return packets

    def _seconds(self, ticks: float) -> float:
        return float(ticks * self._tick[0] / self._tick[1])

    def _ticks_at(self, time_s: float) -> float:
        if self._forced_fps:
            return float(self._all_ticks[min(max(0, round(time_s * self.fps)), len(self._all_ticks) - 1)])
        return max(0.0, time_s * self._tick[1] / self._tick[0])

    @cached_property
    def _all_ticks(self) -> Array:
        return self._scan(inf)

    def _scan(self, until: float) -> Array:
        """The ticks of every frame up to `until`, from reading without decoding."""
        found, marks, first = array("q"), [], self._timeline.first
        with closing(Packets(self.path)) as packets:
            for packet in packets:
                stamp = packets.stamp(packet)
                if stamp is None:
                    stamp = first + round(found[-1] + self._period if found else 0)
                if (stamp if packet.dts is None else packet.dts) - first > until + 2 * self._period:
                    break
                if stamp >= first and not packet.is_discard:
                    found.append(stamp - first)
                if packets.raw and packet.is_keyframe and packet.pos is not None:
                    marks.append((stamp, packet.pos))
        if until == inf:
            self._marks = marks
        return np.sort(found or [0])


def _work_per_frame(packets: Packets) -> float:
    """A rough price of decoding, in compressed bytes of H.264. The older codecs' bytes are much cheaper."""
    codec = packets.stream.codec_context
    cheap = codec.name in ("mpeg4", "mpeg2video", "mjpeg")
    return codec.width * codec.height / 400 + (packets.container.bit_rate or 0) / 8 / packets.fps / (10 if cheap else 1)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
