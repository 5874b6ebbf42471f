"""Whom to trust over rtsps and https.

FFmpeg's own default differs between versions, it does not find every system's authorities, and it reports a bad
certificate as an input/output error. So all three are settled here.
"""

import hashlib
import socket
import ssl

import certifi

from flocktrack.errors import FlocktrackError
from flocktrack.sources.address import Address

HANDSHAKE_S = 5.0
_PORTS = {"https://": 443, "rtsps://": 322}


def verifying() -> dict[str, str]:
    """FFmpeg's options for accepting only what an authority has signed."""
    return {"tls_verify": "1", "ca_file": ssl.get_default_verify_paths().cafile or certifi.where()}


def tls_options(name: str, address: Address, trusted: str | None) -> dict[str, str]:
    """FFmpeg's options for this camera. With a `trusted` fingerprint, the camera must first show that certificate."""
    if not trusted or address.scheme.lower() not in _PORTS:
        return verifying()
    if (shown := _fingerprint(address)) != trusted.replace(":", "").lower():
        raise FlocktrackError(
            f"{name}: its certificate is not the one in `camera.fingerprint`. Check that this is your camera; if it "
            f"has been given a new one, set camera.fingerprint={shown}"
        )
    return {"tls_verify": "0"}


def distrust(address: Address) -> str | None:
    """The cause and the remedy, if it is the certificate that stands in the way."""
    if address.scheme.lower() not in _PORTS:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(verifying()["ca_file"])
        try:
            _certificate(address, context)
        except ssl.SSLCertVerificationError as error:
            return (
                f"its certificate is not trusted ({error.verify_message.rstrip('.')}). If this is your camera, add "
                f"--set camera.fingerprint={_fingerprint(address)}"
            )
    except OSError:
        pass
    return None


def _fingerprint(address: Address) -> str:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_ciphers("DEFAULT:@SECLEVEL=1")  # cameras keep short keys and old ciphers, which FFmpeg accepts
    return hashlib.sha256(_certificate(address, context)).hexdigest()


def _certificate(address: Address, context: ssl.SSLContext) -> bytes:
    host, port = address.host.strip("[]"), int(address.port[1:] or _PORTS[address.scheme.lower()])
    with (
        socket.create_connection((host, port), HANDSHAKE_S) as plain,
        context.wrap_socket(plain, server_hostname=host) as secure,
    ):
        return secure.getpeercert(binary_form=True) or b""
