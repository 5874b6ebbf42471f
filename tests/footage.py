"""Small films of one bright spot, whose place tells the time."""

from fractions import Fraction

import av
import numpy as np

WIDTH, HEIGHT = 160, 96
GROUND, SPOT = 60, 200


def place(time_s):
    return np.array([80 + 55 * np.sin(1.3 * time_s), 48 + 25 * np.cos(0.9 * time_s)])


def picture(time_s, size=(WIDTH, HEIGHT), grain=0):
    y, x = np.mgrid[: size[1], : size[0]]
    spot_x, spot_y = place(time_s)
    grey = GROUND + (SPOT - GROUND) * np.clip(7 - np.hypot(x - spot_x, y - spot_y), 0, 1)
    noise = np.random.default_rng(round(time_s * 1000)).normal(0, grain, grey.shape)
    return (grey + noise).round().clip(0, 255).astype(np.uint8)


def locate(grey):
    ground = np.median(grey)
    weight = np.clip(grey - ground - 0.3 * (grey.max() - ground), 0, None)
    y, x = np.mgrid[: grey.shape[0], : grey.shape[1]]
    return np.array([(weight * x).sum(), (weight * y).sum()]) / weight.sum()


def steady(count, fps=25):
    return np.arange(count) / fps


def film(path, times, codec="libx264", *, fps=25, draw=picture, pix_fmt="yuv420p", first=0, prepare=None, **options):
    """Write `draw(t)` at each time, as if the camera's clock had read `first` at the start."""
    tick = Fraction(1, fps) if np.allclose(times, steady(len(times), fps)) else Fraction(1, 1000)
    with av.open(
        str(path), "w", format=options.pop("format", None), container_options=options.pop("muxer", {})
    ) as file:
        options |= {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = file.add_stream(codec, fps, {"g": "10", **options})
        encoder, full = stream.codec_context, pix_fmt.startswith(("yuvj", "gray", "rgb", "bgr"))
        encoder.height, encoder.width = draw(0).shape[:2]
        encoder.pix_fmt, encoder.time_base, encoder.thread_count = pix_fmt, tick, 1
        encoder.bit_rate, encoder.color_range = 0 if codec.startswith("libx") else 1_000_000, 2 if full else 1
        if prepare:
            prepare(stream)
        for time_s in times:
            array = draw(time_s)
            layout = "rgb24" if array.ndim == 3 else "gray" if array.dtype == np.uint8 else "gray16le"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(array), layout)
            frame = frame.reformat(format=pix_fmt, src_color_range="JPEG", dst_color_range="JPEG" if full else "MPEG")
            frame.pts, frame.time_base = round((first + time_s) / tick), tick
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path


def assert_true(frames, times, tolerance=0.3):
    """The frames are at these times, and each shows the spot where it was then."""
    np.testing.assert_allclose([frame.time_s for frame in frames], times, atol=1e-3)
    for frame, time_s in zip(frames, times, strict=True):
        assert np.abs(locate(frame.grey) - place(time_s)).max() < tolerance, frame
