"""Telling cameras from files, and naming them without their passwords."""

import re
from pathlib import Path
from urllib.parse import quote

from flocktrack.storage.files import StrPath

_URL = re.compile(r"[a-z][a-z0-9+]+:/", re.IGNORECASE)
_DEVICE = re.compile(r"\d{1,3}|/dev/(video\d+|v4l/.+)")
# Up to the last @ before any query, since passwords are typed with any character; host:port/ is not user:password.
_LOGIN = re.compile(r"(?P<scheme>\w+:/+)(?P<login>[^:/?]*:(?!\d+[/?])(?:(?!\?\w+=).)*|[^/?]*)@")


def is_live(source: StrPath | int) -> bool:
    """Whether this names a camera or a stream. A file or folder of the same name comes first."""
    if isinstance(source, int):
        return True
    text = str(source)
    if _URL.match(text):
        return True
    if Path(text).is_char_device():
        return text.startswith("/dev/") and Path(text).resolve().name.startswith("video")
    return bool(_DEVICE.fullmatch(text)) and not Path(text).exists()


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def public_name(address: str) -> str:
    """The address with no login, and with no `key=value` left whole unless the value is a small number."""
    address = _LOGIN.sub(r"\g<scheme>", address, count=1)
    address = re.sub(r"=(?!\d{1,2}(&|$))[^&]+", "=***", address)
    return re.sub(r"^(\w+:/+)?.*@", r"\1", address)


def for_ffmpeg(address: str) -> str:
    """Escape the characters in a password that would be taken for the end of the host."""
    return _LOGIN.sub(lambda found: f"{found['scheme']}{quote(found['login'], safe=':%')}@", address, count=1)
