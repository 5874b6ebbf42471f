"""Connecting to a network or USB camera."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from flocktrack.errors import FlocktrackError
from flocktrack.settings.config import CameraSettings
from flocktrack.sources.address import is_url, public_name, readings
from flocktrack.sources.mjpeg import pictures_in
from flocktrack.sources.packets import ANY_METADATA
lazy from flocktrack.sources.certificates import distrust, tls_options, verifying

LONGEST_WAIT_S = 30.0  # some cameras send a keyframe, or any frame at all, this rarely
SCHEMES = ("rtsp://", "rtsps://", "http://", "https://")
MAX_RTSP_LOGIN = 127  # bytes; FFmpeg cuts a longer one short
_REFUSALS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError)
_NO_BACKLOG = {"probesize": "32", "analyzeduration": "0"}
_RTSP = {"rtsp_transport": "tcp", "allowed_media_types": "video"}
_HTTP = {"protocol_whitelist": "http,https,httpproxy,tcp,tls"}  # a playlist must not send us to local files
_AS_BYTES = {"raw_packet_size": "65536"}
_SEPARATE_REQUESTS = {"http_persistent": "0", "http_multiple": "0"}

Feed = InputContainer | Iterator[bytes]  # packets, or MJPEG's pictures


@contextmanager
def connect(address: str, camera: CameraSettings) -> Iterator[Feed]:
    """Open a stream or a USB camera, and give its feed.

    PyAV's errors quote the address with its password: only their `strerror` may be shown.
    """
    container, url, options = _connect_url(address, camera) if is_url(address) else (_usb(address, camera), "", {})
    with container:
        if feed := pictures_in(_chunks(container)) if url.startswith("http") else container:
            yield feed
            return
    with _open_stream(url, options) as container:
        yield container


def _connect_url(address: str, camera: CameraSettings) -> tuple[InputContainer, str, dict[str, str]]:
    """An RTSP stream or the bytes of an HTTP one, with the spelling and the options that opened it."""
    found, name = readings(address), public_name(address)
    if not found or found[0].scheme.lower() not in SCHEMES or int(found[0].port[1:] or 0) > 65535:
        raise FlocktrackError(
            f"{name}: not a camera's address. Begin it with rtsp:// or http://, as in "
            "rtsp://USER:PASSWORD@HOST:PORT/PATH, and write an @ in the path as %40."
        )
    *others, last = found[0].spellings()
    rtsp = last.startswith("rtsp")
    if rtsp and len(last.split("/")[2].rpartition("@")[0].encode()) > MAX_RTSP_LOGIN:
        raise FlocktrackError(f"{name}: the login is past the limit of {MAX_RTSP_LOGIN} bytes. Set a shorter password.")
    kind, options = (None, _RTSP) if rtsp else ("data", _HTTP | _AS_BYTES)
    options = options | tls_options(name, found[0], camera.fingerprint)
    for spelling in others:
        with suppress(*_REFUSALS):
            return _open(spelling, kind, options), spelling, options
    return _open(last, kind, options), last, options


def _open_stream(url: str, options: dict[str, str]) -> InputContainer:
    """FFmpeg does not hand its TLS options on to the parts of an HLS playlist, so those are fetched for it."""

    def fetch(part: str, _: int, wanted: dict[str, str]) -> io.BytesIO:
        trust = {} if urlsplit(part).netloc == urlsplit(url).netloc else verifying()
        stretch = {key: wanted[key] for key in ("offset", "end_offset") if key in wanted}
        with suppress(av.FFmpegError), _open(part, "data", options | trust | stretch) as container:
            return io.BytesIO(b"".join(_chunks(container)))
        return io.BytesIO()  # PyAV would print an error that is raised here, password and all

    if url.startswith("https") and ".m3u8" in url.lower():
        return _open(url, "hls", options | _SEPARATE_REQUESTS, io_open=fetch)
    return _open(url, None, options)


def _chunks(container: InputContainer) -> Iterator[bytes]:
    with suppress(OSError):  # which is how FFmpeg reports the end of an answer that stated no length
        yield from map(bytes, container.demux())


def _usb(device: str, camera: CameraSettings) -> InputContainer:
    options = {"video_size": "{}x{}".format(*camera.size)} if camera.size else {}
    if camera.fps:
        options["framerate"] = f"{camera.fps:g}"
    if sys.platform == "darwin":
        return _open(f"{device}:none", "avfoundation", {"framerate": "30", **options})
    if sys.platform == "win32":
        names = [found.name for found in av.enumerate_input_devices("dshow") if "video" in found.media_types]
        return _open(f"video={names[int(device)] if int(device) < len(names) else device}", "dshow", options)
    path = f"/dev/video{device}" if device.isdecimal() else device
    with suppress(av.FFmpegError):  # over USB 2, most cameras reach their full rate only as MJPEG
        return _open(path, "v4l2", {"input_format": "mjpeg", **options})
    return _open(path, "v4l2", options)


def _open(name: str, kind: str | None, options: dict[str, str], **more: Any) -> InputContainer:
    # The options for TLS are idle over plain HTTP, but must be there in case it redirects.
    warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)
    options = _NO_BACKLOG | options
    return av.open(name, "r", kind, container_options=options, timeout=LONGEST_WAIT_S, **ANY_METADATA, **more)


def explain(address: str, camera: CameraSettings, error: av.FFmpegError | OSError | None) -> FlocktrackError:
    """Why the first connection gave no picture."""
    cause = "no picture came" if error is None or isinstance(error, av.ExitError) else error.strerror or "no answer"
    if not is_url(address):
        remedy = "Check that it is plugged in and not in use, and that it offers `camera.size` and `camera.fps`."
        return FlocktrackError(f"camera {address}: cannot be opened ({cause}). {remedy}")
    found, name = readings(address), public_name(address)
    if isinstance(error, OSError) and not camera.fingerprint and (fault := distrust(found[0])):
        return FlocktrackError(f"{name}: {fault}")
    refused = isinstance(error, _REFUSALS)
    remedy = "Check the user name and password." if refused else "Check the address, and that the camera is on."
    if len(found) > 1:
        remedy += " Write each @ as %40, except the one before the host."
    return FlocktrackError(f"{name}: cannot connect ({cause}). {remedy}")
