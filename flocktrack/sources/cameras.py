"""Connecting to a network or USB camera."""

import sys
from contextlib import suppress

import av
from av.container import InputContainer

from flocktrack.errors import FlocktrackError
from flocktrack.settings.config import CameraSettings
from flocktrack.sources.address import is_url, public_name, readings
from flocktrack.sources.packets import ANY_METADATA

OPEN_TIMEOUT_S = 5.0
STALL_S = 3.0
SCHEMES = ("rtsp://", "rtsps://", "http://", "https://")
MAX_RTSP_LOGIN = 127  # bytes; FFmpeg cuts a longer one short
_REFUSALS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError)
_NO_BACKLOG = {"probesize": "32", "analyzeduration": "0"}
_RTSP = {"rtsp_transport": "tcp", "allowed_media_types": "video"}
_HTTP = {"protocol_whitelist": "http,https,httpproxy,tcp,tls"}  # a playlist must not send us to local files


def connect(address: str, camera: CameraSettings) -> InputContainer:
    """PyAV's errors quote the address with its password: only their `strerror` may be shown."""
    if not is_url(address):
        return _connect_usb(address, camera)
    found = readings(address)
    if not found or found[0].scheme.lower() not in SCHEMES:
        raise FlocktrackError(
            f"{public_name(address)}: not a camera's address. Begin it with rtsp:// or http://, as in "
            "rtsp://USER:PASSWORD@HOST:PORT/PATH, and write an @ in the path as %40."
        )
    *others, last = found[0].spellings()
    options = _RTSP if last.startswith("rtsp") else _HTTP
    if options is _RTSP and len(last.split("/")[2].rpartition("@")[0].encode()) > MAX_RTSP_LOGIN:
        raise FlocktrackError(
            f"{public_name(address)}: the login is past the limit of {MAX_RTSP_LOGIN} bytes. Set a shorter password."
        )
    for spelling in others:
        with suppress(*_REFUSALS):
            return _open(spelling, None, options)
    return _open(last, None, options)


def _connect_usb(device: str, camera: CameraSettings) -> InputContainer:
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


def _open(name: str, kind: str | None, options: dict[str, str]) -> InputContainer:
    return av.open(
        name,
        format=kind,
        container_options={**_NO_BACKLOG, **options},
        timeout=(OPEN_TIMEOUT_S, STALL_S),
        **ANY_METADATA,
    )


def explain(address: str, error: av.FFmpegError | None) -> FlocktrackError:
    """Why the first connection gave no picture."""
    cause = "no picture came" if error is None else "no answer" if isinstance(error, av.ExitError) else error.strerror
    if not is_url(address):
        remedy = "Check that it is plugged in and not in use, and that it offers `camera.size` and `camera.fps`."
        return FlocktrackError(f"camera {address}: cannot be opened ({cause}). {remedy}")
    refused = isinstance(error, _REFUSALS)
    remedy = "Check the user name and password." if refused else "Check the address, and that the camera is on."
    if len(readings(address)) > 1:
        remedy += " Write each @ as %40, except the one before the host."
    return FlocktrackError(f"{public_name(address)}: cannot connect ({cause}). {remedy}")
