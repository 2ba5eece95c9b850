"""Connect calls and event streams over HTTP/1.1. `http.client` blocks, so each connection has a thread."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import TypeVar
from urllib.parse import urlsplit

from google.protobuf.message import DecodeError, Message

from .errors import CarrierError, UnauthenticatedError

T = TypeVar("T")
M = TypeVar("M", bound=Message)

PROTO = "application/proto"
CONNECT_SECONDS = 10


class Endpoint:
    """A server and the way there. `token` is asked for each new attachment, and `ca` replaces the system's roots."""

    def __init__(self, url: str, token: Callable[[], str], *, ca: str = "", proxy: str = "") -> None:
        self.url = urlsplit(url)
        self.proxy = urlsplit(proxy) if proxy else None
        if self.url.scheme not in ("http", "https") or not self.url.hostname:
            raise ValueError("the server's URL must start with http:// or https://")
        if self.proxy and (self.proxy.scheme != "http" or self.proxy.username):
            raise ValueError("the proxy's URL must start with http:// and hold no credentials")
        self.token = token
        self._tls = ssl.create_default_context(cadata=ca or None) if self.url.scheme == "https" else None

    def route(self) -> tuple[HTTPConnection, str]:
        """A connection that is not yet made, and the prefix of its request targets."""
        host = (self.proxy or self.url).netloc
        path = self.url.path.rstrip("/") + "/towline.v1.SessionService/"
        if not self._tls:
            return HTTPConnection(
                host, timeout=CONNECT_SECONDS
            ), f"http://{self.url.netloc}{path}" if self.proxy else path
        if not self.proxy:
            return HTTPSConnection(host, timeout=CONNECT_SECONDS, context=self._tls), path
        tunnel = HTTPSConnection(
            self.proxy.hostname or "", self.proxy.port or 80, timeout=CONNECT_SECONDS, context=self._tls
        )
        tunnel.set_tunnel(self.url.netloc)
        return tunnel, path


class Connection:
    """Makes one request at a time. After an error or a cancellation, it can only be closed."""

    def __init__(self, endpoint: Endpoint, max_bytes: int = 256 * 1024) -> None:
        self._http, self._prefix = endpoint.route()
        self._headers = {"Authorization": f"Bearer {endpoint.token()}", "Content-Type": PROTO}
        self._max_bytes = max_bytes
        self._thread = ThreadPoolExecutor(1)
        self._socket: socket.socket | None = None
        self._closed = False

    async def call(self, method: str, request: Message, reply: type[M]) -> M:
        def exchange() -> M:
            with self._post(method, request, PROTO) as response:
                body = response.read(self._max_bytes + 1)
                if len(body) > self._max_bytes or response.length:
                    raise CarrierError(f"{method}: the reply is too long, or was cut short")
            return reply.FromString(body)

        return await self._run(exchange)

    async def stream(self, method: str, request: Message) -> AsyncIterator[bytes]:
        response = await self._run(lambda: self._post(method, request, "text/event-stream"))
        while piece := await self._run(lambda: response.read1(65536)):
            yield piece

    def close(self) -> None:
        self._closed = True
        if self._socket:
            # Wakes the thread. SSLSocket's own method would take the TLS layer from under it.
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
        self._thread.submit(self._http.close)
        self._thread.shutdown(wait=False)

    async def _run(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except (OSError, HTTPException, DecodeError) as error:
            raise CarrierError(str(error) or type(error).__name__) from error

    def _post(self, method: str, request: Message, reply_type: str) -> HTTPResponse:
        reused = self._http.sock is not None
        try:
            response = self._send(method, request)
        except (ConnectionError, ssl.SSLEOFError):
            if not reused or self._closed:
                raise
            # The other end had dropped the idle connection. A batch may be repeated without harm.
            self._http.close()
            response = self._send(method, request)
        content_type = response.headers.get_content_type()
        if response.status != 200 or content_type != reply_type:  # CAR-4
            detail = (
                response.read1(1024).decode(errors="replace") if content_type == "application/json" else content_type
            )
            failure = UnauthenticatedError if response.status == 401 else CarrierError
            raise failure(f"{method}: HTTP {response.status}, {detail}")
        return response

    def _send(self, method: str, request: Message) -> HTTPResponse:
        if self._http.sock is None:
            self._http.connect()
        self._socket = self._http.sock
        self._socket.settimeout(None)  # from here on, the caller keeps the time
        if self._closed:
            raise CarrierError("the connection was closed")
        self._http.request("POST", self._prefix + method, request.SerializeToString(), self._headers)
        return self._http.getresponse()
