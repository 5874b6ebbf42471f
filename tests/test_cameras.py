"""The ways in which real cameras differ from a well-behaved one."""

import hashlib
import re
import ssl
import sys
import threading
from itertools import islice

import av
import cv2
import numpy as np
import pytest
import trustme
from cameras import PART, HlsCamera, MjpegCamera, RtspCamera, number_of, numbered, wait_for

from flocktrack import FlocktrackError, cli, open_source
from flocktrack.outputs.recording import Recorder
from flocktrack.sources.mjpeg import pictures_in

FORMS = {
    "boundary after the picture": PART[9:] + b"--frame\r\n",
    "image/jpg": PART.replace(b"jpeg", b"jpg"),
    "charset": PART.replace(b"jpeg", b"jpeg; charset=UTF-8"),
    "no type": PART.replace(b"Content-Type: image/jpeg\r\n", b""),
    "no dashes": PART[2:],
    "no length or line end": b"--frame\r\nContent-Type: image/jpeg\r\n\r\nJPEG",
    "no length, bare line feeds": b"--frame\nContent-Type: image/jpeg\n\nJPEG\n",
    "wrong length": PART.replace(b"LENGTH", b"100"),
    "pictures alone": b"JPEG",
}


@pytest.mark.parametrize("form", FORMS)
def test_mjpeg_is_read_however_it_is_wrapped(form):
    with MjpegCamera(fps=100, part=FORMS[form]) as camera, open_source(camera.url) as source:
        frames = source.sample(4)
    assert not any(frame.flags for frame in frames)
    assert len({number_of(frame) - frame.index for frame in frames}) == 1


@pytest.mark.parametrize("seed", range(10))
def test_each_jpeg_is_given_whole_as_soon_as_it_is_in(seed):
    rng = np.random.default_rng(seed)
    how = [cv2.IMWRITE_JPEG_PROGRESSIVE, seed % 2, cv2.IMWRITE_JPEG_RST_INTERVAL, seed % 3]
    thumbnail, *plain = (
        cv2.imencode(".jpg", rng.integers(0, 256, (24, 24), np.uint8), how)[1].tobytes() for _ in "abcd"
    )
    jpegs = [jpeg[:2] + b"\xff\xe1" + (len(thumbnail) + 2).to_bytes(2) + thumbnail + jpeg[2:] for jpeg in plain]
    stream, step, sent = b"".join(PART.replace(b"JPEG", jpeg) for jpeg in jpegs), (1, 2, 3, 50, 4000)[seed % 5], []
    chunks = (sent.append(at + step) or stream[at : at + step] for at in range(0, len(stream), step))
    for found, jpeg in zip(pictures_in(chunks), jpegs, strict=True):
        assert found == jpeg and sent[-1] - step < stream.index(jpeg) + len(jpeg)


def test_a_camera_slower_than_a_stall_is_not_hung_up_on(monkeypatch):
    monkeypatch.setattr("flocktrack.sources.connection.STALL_S", 0.1)
    with MjpegCamera(fps=3) as camera, open_source(camera.url) as source:
        frames = source.sample(4)
    assert [(frame.flags, number_of(frame) - number_of(frames[0])) for frame in frames] == [((), n) for n in range(4)]


def test_h264_reports_the_rate_of_its_frames(tmp_path):
    with RtspCamera(tmp_path, fps=25) as camera, open_source(camera.url) as source:
        assert source.fps == 25


def test_every_frame_of_hls_comes_once_at_its_own_time(tmp_path):
    frames = []
    with HlsCamera(tmp_path) as camera, open_source(camera.url) as source:
        reader = threading.Thread(target=lambda: [frames.append(frame) for frame in source])
        reader.start()
        wait_for(lambda: len(frames) > 40)
        camera.kill()
        wait_for(lambda: source.state == "reconnecting")
        camera.shown = 4  # a new connection starts three segments back, so it brings the second again
        camera.start()
        wait_for(lambda: len(frames) > 90)
        camera.shown, camera.over = 6, True  # the sixth is the first again, as from an encoder that has restarted
        reader.join(30)
        assert not reader.is_alive() and source.fps == 25
    assert [(f.index, number_of(f), f.time_s, f.flags) for f in frames[:120]] == [
        (n, n, n / 25, ()) for n in range(120)
    ]
    assert (np.diff([frame.time_s for frame in frames]) > 0).all()
    assert [(number_of(f), f.flags) for f in frames[-25:]] == [(n, ("after_gap",) * (n == 0)) for n in range(25)]


AUTHORITY = trustme.CA()


def secure_camera(kind, folder, certificate):
    makers = {"rtsps": RtspCamera, "hls": HlsCamera, "https": lambda _, tls: MjpegCamera(tls=tls)}
    return makers[kind](folder, tls=certificate)


@pytest.mark.parametrize("kind", ["https", "rtsps", "hls"])
def test_a_certificate_needs_an_authority_or_its_fingerprint(tmp_path, monkeypatch, capfd, kind):
    certificate = AUTHORITY.issue_cert("127.0.0.1")
    true = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.cert_chain_pems[0].bytes().decode())).digest()
    with secure_camera(kind, tmp_path, certificate) as camera:
        url = getattr(camera, "secure_url", camera.url)
        with pytest.raises(FlocktrackError, match=f"certificate is not trusted.*camera.fingerprint={true.hex()}$"):
            open_source(url)
        with pytest.raises(FlocktrackError, match="certificate is not the one"):
            open_source(url, {"camera": {"fingerprint": "0" * 64}})
        with open_source(url, {"camera": {"fingerprint": true.hex(":").upper()}}) as source:
            assert len(source.sample(3)) == 3
        AUTHORITY.cert_pem.write_to_path(tmp_path / "authority.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        with open_source(url) as source:
            assert len(source.sample(3)) == 3
    assert capfd.readouterr() == ("", "")


def test_a_certificate_for_another_name_is_named_as_the_cause(tmp_path, monkeypatch):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with MjpegCamera(tls=AUTHORITY.issue_cert("camera")) as camera:
        with pytest.raises(FlocktrackError, match=r"certificate is not trusted.*mismatch") as caught:
            open_source(camera.url)
        open_source(camera.url, {"camera": {"fingerprint": re.findall("[0-9a-f]{64}", str(caught.value))[0]}}).close()


def test_no_frame_yet_is_not_a_hang_up(monkeypatch):
    """A stand-in for macOS's camera driver, which answers "try again" before each frame."""
    real_open, opened = av.open, []

    class Device:
        def __init__(self, name, mode, format, **_):
            opened.append(format)
            self._stream = real_open(camera.url, container_options={"probesize": "32"}, timeout=5)

        def __getattr__(self, name):
            return getattr(self._stream, name)

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self._stream.close()

        def demux(self, stream):
            yield from islice(self._stream.demux(stream), 1)
            raise av.error.BlockingIOError(35, "Resource temporarily unavailable")

    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr(av, "open", Device)
    with MjpegCamera(plain=True) as camera, open_source(0) as source:
        assert not any(frame.flags for frame in source.sample(5))
    assert opened == ["avfoundation"]


@pytest.mark.parametrize(
    ("kind", "suffix", "scale"),
    [("mjpeg", ".mkv", 0.5), ("plain", ".mkv", 2), ("rtsp", ".mp4", 2), ("rtsp", ".mkv", 0.5)],
)
def test_a_camera_that_comes_back_at_another_size_is_scaled(tmp_path, kind, suffix, scale):
    kept = tmp_path / f"kept{suffix}"
    camera = RtspCamera(tmp_path) if kind == "rtsp" else MjpegCamera(plain=kind == "plain")
    with camera, open_source(camera.url) as source, Recorder(kept, source):
        frames = source.sample(3)
        camera.kill()
        camera.draw = lambda number: cv2.resize(numbered(number), None, fx=scale, fy=scale)
        camera.start()
        frames += source.sample(15)
    assert any("after_gap" in frame.flags for frame in frames)
    with open_source(kept) as recording:
        stored = {frame.time_s: frame for frame in recording}
        assert recording.loss is None
        sought = recording.frame_at(frames[-1].time_s)
    for frame, copy in [*((frame, stored[frame.time_s]) for frame in frames), (frames[-1], sought)]:
        assert frame.grey.shape == copy.grey.shape == (96, 192) and number_of(frame) == number_of(copy)
        assert copy.chroma[0].shape == (48, 96) and (kind == "plain" or frame.chroma[1].shape == (48, 96))


def test_on_windows_names_are_expanded_and_passwords_are_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b.csv", "a.csv"):
        (tmp_path / name).touch()
    address = "rtsp://duck:Pa$$w0rd%PATH%*@127.0.0.1/cam"
    monkeypatch.setattr(sys, "argv", ["flocktrack", "*.csv", address, "--set", "robot.start=[1,2]"])
    monkeypatch.setattr(sys, "platform", "win32")
    assert cli._arguments() == ["a.csv", "b.csv", address, "--set", "robot.start=[1,2]"]
