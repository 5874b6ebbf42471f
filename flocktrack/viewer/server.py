"""A web server on its own thread, for one page and the JSON that it asks for."""

import os
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Mapping
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Self

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from flocktrack.errors import FlocktrackError

USUAL_PORT = 8750
MAX_BODY = 1_000_000  # bytes
STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Handler = Callable[[Request], Awaitable[Any]]  # what it returns is sent as JSON: NaN as null, bytes as base64


class Server:
    """Serves static/`page` at `url` and each handler at api/NAME, while it is entered.

    Port 0 is the usual port, or any free one if that is taken. Off loopback, `url` holds a random token.
    """

    def __init__(
        self, page: str, host: str, port: int, get: Mapping[str, Handler], post: Mapping[str, Handler] | None = None
    ) -> None:
        self._socket = _listen(host, port)
        address, port = self._socket.getsockname()[:2]
        token = None if ip_address(address).is_loopback else secrets.token_urlsafe(16)
        name = socket.gethostname() if ip_address(address).is_unspecified else host if token else address
        root = f"/{token}/" if token else "/"
        self.url = f"http://{f'[{name}]' if ':' in name else name}:{port}{root}"
        routes = [
            _file(root, STATIC / page),
            *(_file(root + path.name, path) for path in STATIC.iterdir() if path.suffix in (".css", ".js", ".svg")),
            *(Route(f"{root}api/{name}", _json(handler)) for name, handler in get.items()),
            *(Route(f"{root}api/{name}", _json(handler), methods=["POST"]) for name, handler in (post or {}).items()),
        ]
        config = uvicorn.Config(
            _guarded(Starlette(routes=routes), token),
            log_config=None,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._uvicorn.run, args=([self._socket],), name="viewer", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._uvicorn.should_exit = True
        self._thread.join(0.7)  # a browser that has stopped reading must not hold the program up


def number(request: Request, name: str, default: float = 0) -> float:
    """A finite number from the query."""
    text = request.query_params.get(name, str(default))
    try:
        return msgspec.json.decode(text, type=float)
    except msgspec.DecodeError:
        raise FlocktrackError(f"`{name}` must be a number.") from None


async def body_of[T](request: Request, schema: type[T]) -> T:
    try:
        if not 0 < int(request.headers.get("content-length", 0)) <= MAX_BODY:
            raise ValueError("empty or too large")
        return msgspec.json.decode(await request.body(), type=schema)
    except (ValueError, msgspec.DecodeError) as error:
        raise FlocktrackError(f"The page sent something unreadable ({error}). Load it again.") from None


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        try:
            listener = socket.create_server((address[0], port or USUAL_PORT), family=family)
        except OSError:
            if port:
                raise
            listener = socket.create_server((address[0], 0), family=family)
    except (OSError, OverflowError, UnicodeError) as error:
        code = getattr(error, "errno", None) or 0
        cause = os.strerror(code) if code > 0 else "no such address"
        raise FlocktrackError(
            f"cannot listen on {host}, port {port or USUAL_PORT} ({cause}). Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small answer waits 40 ms
    return listener


def _file(url: str, path: Path) -> Route:
    return Route(url, lambda _: Response(path.read_bytes(), headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix]))


def _json(handler: Handler) -> Handler:
    async def respond(request: Request) -> Response:
        try:
            answer, status = await handler(request), 200
        except FlocktrackError as error:
            answer, status = {"error": str(error)}, 400
        body = msgspec.json.encode(answer, enc_hook=lambda array: array.tolist())
        return Response(body, status, _HEADERS, "application/json")

    return respond


def _guarded(app: ASGIApp, token: str | None) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if token:
            welcome = secrets.compare_digest(scope["path"][1:].partition("/")[0].encode(), token.encode())
        else:
            welcome = _is_loopback(host)  # another site's name may have been pointed at this machine
        if welcome and headers.get("origin") in (None, f"http://{host}", f"https://{host}"):
            await app(scope, receive, send)
        else:
            await PlainTextResponse("Open the whole link that flocktrack printed.", 403)(scope, receive, send)

    return guard


def _is_loopback(host: str) -> bool:
    """Any port will do, since an SSH tunnel may change it."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        return name.lower() == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False
