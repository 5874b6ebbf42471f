"""Telling cameras from files, and naming them without their passwords."""

import re
from pathlib import Path
from typing import NamedTuple

from flocktrack.storage.files import StrPath

_URL = re.compile(r"\s*[a-z][a-z0-9+]+:/", re.IGNORECASE)
_DEVICE = re.compile(r"\d{1,3}|/dev/(video\d+|v4l/.+)")
_SCHEME = re.compile(r"([\w+]+:/+)?(.*)", re.DOTALL)
_LOGIN = re.compile(r"[^:/?]*(:.*)?", re.DOTALL)
# Past the host, an @ is believed only in the value of a `key=value`.
_PLACE = re.compile(r"(?P<host>[\w.-]+|\[[\w:.%]+\])(?P<port>:\d{1,5})?(?P<path>[/?][^@=]*(=.*)?)?", re.DOTALL)
_NUMERIC = re.compile(r"\d+(\.\d+){3}|\[.*")
_SECRET_KEY = re.compile(r"((pass|pw|secret|token|key|auth)\w*=).*", re.IGNORECASE | re.DOTALL)
_ENDS_A_LOGIN = r"[/?#\[\]\x00- \x7f]"


class Address(NamedTuple):
    """A camera's address in parts, each as it was typed."""

    scheme: str  # with its ://
    login: str
    host: str
    port: str  # with its colon
    path: str  # with the query

    def spellings(self) -> list[str]:
        """The address as FFmpeg needs it. A password that holds %41 may mean A or %41, so it gives both, A first."""
        scheme = self.scheme.lower()
        path = self.path.replace("#", "%23") if scheme.startswith("http") else self.path
        logins = (
            re.sub(f"{_ENDS_A_LOGIN}|{percent}", lambda found: f"%{ord(found[0]):02X}", self.login)
            for percent in ("%(?![0-9a-fA-F]{2})", "%")
        )
        return [f"{scheme}{login}{'@' * bool(login)}{self.host}{self.port}{path}" for login in dict.fromkeys(logins)]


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


def readings(address: str) -> list[Address]:
    """Every way to part the login from the host, the likeliest first. Passwords are typed with any character."""
    scheme, rest = _SCHEME.findall(address.strip())[0]
    found = []
    for cut in [*(i for i in reversed(range(len(rest))) if rest[i] == "@"), -1]:
        login, place = rest[: max(cut, 0)], _PLACE.fullmatch(rest[cut + 1 :])
        if place and _LOGIN.fullmatch(login):
            found.append(Address(scheme, login, place["host"], place["port"] or "", place["path"] or ""))
    return sorted(found, key=lambda each: (not _NUMERIC.fullmatch(each.host), not (each.port or each.path)))


def public_name(address: str) -> str:
    """The address with no login, and with no `key=value` left whole unless the value is a small number.

    If it is not certain where the login ends, any part may be a password's, and only the scheme is left.
    """
    found = readings(address)
    if len(found) != 1:
        return f"{_SCHEME.findall(address.strip())[0][0]}***"
    scheme, _, host, port, path = found[0]
    return scheme + host + port + re.sub(r"=(?!\d{1,2}(&|$))[^&]+", "=***", _SECRET_KEY.sub(r"\1***", path))
