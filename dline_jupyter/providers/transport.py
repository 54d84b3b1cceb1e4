"""HTTP: connections that stay open, replies of bounded size, and hanging up from another thread."""

import _thread
import functools
import itertools
import socket
import ssl
import threading
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx
from httpx_sse import EventSource

from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import ProviderError, SettingError, TransientError
from dline_jupyter.providers import failures
from dline_jupyter.providers.base import LOCAL, Endpoint
from dline_jupyter.settings import keys
from dline_jupyter.version import __version__

CONNECT_SECONDS = 10
STALL_SECONDS = 600
# A model on this machine's CPU may read a long prompt for many minutes before its first byte.
LOOPBACK_STALL_SECONDS = 1_800
KEEP_ALIVE_SECONDS = 60
DRAIN_SECONDS = 1
MAX_IDLE_LINES = 64
PARTS_PER_WRITE = 200
MAX_EVENT_BYTES = 32_000_000
MAX_REPLY_BYTES = 128_000_000
MAX_ERROR_BYTES = 64_000
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class Line:
    """A client that serves one request at a time, so that the socket which a request waits on is known."""

    def __init__(self, client: httpx.Client) -> None:
        self.client = client
        self.hung_up = False
        self._socket: socket.socket | None = None

    def open(self, url: httpx.URL, parts: list[bytes]) -> AbstractContextManager[httpx.Response]:
        extensions = {"trace": self._trace}
        if not parts:
            return self.client.stream("GET", url, extensions=extensions)
        # Joined all at once, a long history would be copied whole several times on its way to the socket.
        batches = (
            b",".join(([b""] if at else []) + parts[at : at + PARTS_PER_WRITE])
            for at in range(0, len(parts), PARTS_PER_WRITE)
        )
        headers = {"content-length": str(sum(map(len, parts)) + len(parts) - 1)}
        return self.client.stream("POST", url, content=batches, headers=headers, extensions=extensions)

    def _trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")
            if self.hung_up:
                self.hang_up()

    def hang_up(self) -> None:
        """Wake the thread that is blocked on this line, and let the server know to stop generating."""
        self.hung_up = True
        if self._socket:
            with suppress(OSError):
                # SSLSocket's own method would also discard the TLS state, under the thread that is using it.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    @contextmanager
    def within(self, seconds: float | None) -> Iterator[None]:
        if seconds is None:
            yield
            return
        done = threading.Event()
        # Timer.start waits until its thread runs, which on a busy machine takes longer than a whole request.
        _thread.start_new_thread(lambda: None if done.wait(seconds) else self.hang_up(), ())
        try:
            yield
        finally:
            done.set()


class Body:
    """The body of an accepted request: a stream of events, or one JSON document."""

    def __init__(self, response: httpx.Response, line: Line) -> None:
        self._line = line
        self._raw = response.iter_bytes()
        self._event_bytes = 0
        self.streamed = "text/event-stream" in response.headers.get("content-type", "")

    def events(self) -> Generator[str]:
        """The data of each event."""
        bounded = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=self._chunks())
        for event in EventSource(bounded).iter_sse():
            self._event_bytes = 0
            if event.data:
                yield event.data

    def read(self) -> str:
        text = b"".join(self._chunks()).decode(errors="replace")
        if text.lstrip().startswith("<"):
            raise failures.Garbled("is a web page, perhaps a proxy's")
        return text

    def drain(self) -> None:
        """Read to the end, without which the connection can't be used again. The reply is whole already."""
        with suppress(httpx.RequestError), self._line.within(DRAIN_SECONDS):
            next(self._raw, None)

    def _chunks(self) -> Iterator[bytes]:
        total = 0
        for chunk in self._raw:
            if self._line.hung_up:
                raise httpx.ReadError("hung up")
            total += len(chunk)
            self._event_bytes += len(chunk)
            if total > MAX_REPLY_BYTES or self._event_bytes > MAX_EVENT_BYTES:
                raise ProviderError(
                    f"The reply is over the limit of {MAX_REPLY_BYTES // 10**6} MB in all, or "
                    f"{MAX_EVENT_BYTES // 10**6} MB in one piece. Check that base_url is a model's API."
                )
            yield chunk


class Transport:
    """Requests to one endpoint, from any number of threads. No redirect is followed."""

    def __init__(
        self,
        endpoint: Endpoint,
        auth: httpx.Auth,
        headers: dict[str, str],
        injected: httpx.BaseTransport | None = None,
    ) -> None:
        self._endpoint = endpoint
        self._auth = auth
        self._injected = injected
        self._idle: list[Line] = []
        self._closed = False
        try:
            self.base = httpx.URL(endpoint.base_url)
            self._loopback = self.base.host in LOOPBACK_HOSTS
        except (httpx.InvalidURL, UnicodeError) as error:
            raise SettingError(f"base_url is not a valid address: {error}") from None
        self._stall_seconds = LOOPBACK_STALL_SECONDS if self._loopback else STALL_SECONDS
        self._headers = {"user-agent": f"dline-jupyter/{__version__}"}
        self._headers |= {"content-type": "application/json", "accept-encoding": "identity"} | headers

    def url(self, path: str, *, root: bool = False) -> httpx.URL:
        """`path` under the base URL, or with `root` beside its /v1."""
        prefix = self.base.path.rstrip("/")
        return self.base.copy_with(path=(prefix.removesuffix("/v1") if root else prefix) + path)

    @contextmanager
    def request(
        self, url: httpx.URL, parts: list[bytes], cancel: Cancel, deadline_seconds: float | None = None
    ) -> Iterator[Body]:
        """POST `parts` joined by commas, or GET. A fault, in the block too, becomes a typed error."""
        line, sound = self._take(), False  # after a fault or an interrupt, its state is unknown
        try:
            with (
                cancel.calling(line.hang_up),
                line.within(deadline_seconds),
                line.open(url, parts) as response,
            ):
                if not response.is_success:
                    body = _error_body(response)
                    raise failures.refusal(self._endpoint, response.status_code, body, response.headers)
                yield Body(response, line)
            sound = not line.hung_up
        except failures.Reported as error:
            raise failures.refusal(self._endpoint, None, error.body, {}) from None
        except (httpx.RequestError, failures.Garbled) as error:
            cancel.check()
            if line.hung_up and deadline_seconds is not None:
                late = f"No whole reply came from {self._endpoint.address} within {deadline_seconds:g} s."
                raise TransientError(f"{late} Try again, or switch to a faster model with /model.") from None
            raise self._broken(error) from None
        finally:
            if not sound or self._closed or len(self._idle) >= MAX_IDLE_LINES:
                line.client.close()
            else:
                self._idle.append(line)

    def close(self) -> None:
        self._closed = True
        idle, self._idle = self._idle, []
        for line in idle:
            line.client.close()

    def _take(self) -> Line:
        with suppress(IndexError):
            # A cancel or a deadline can land just after its request has ended.
            while (line := self._idle.pop()).hung_up:
                line.client.close()
            return line
        try:
            client = httpx.Client(
                auth=self._auth,
                headers=self._headers,
                cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
                verify=_tls(self.base.scheme == "https" and not self._injected),
                timeout=httpx.Timeout(self._stall_seconds, connect=CONNECT_SECONDS),
                limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
                transport=self._injected,
                trust_env=not self._loopback,  # a proxy can't reach this machine's own servers
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            cure = "Check the proxy variables, such as HTTPS_PROXY, and SSL_CERT_FILE."
            raise SettingError(f"No connection can be set up ({type(error).__name__}). {cure}") from None
        return Line(client)

    def _broken(self, error: Exception) -> ProviderError:
        address = self._endpoint.address
        detail = keys.redact(str(error)).rstrip(".") or type(error).__name__
        if isinstance(error, failures.Garbled):
            return TransientError(f"The reply from {address} {detail}. Check base_url and protocol.")
        if "CERTIFICATE_VERIFY_FAILED" in detail:
            cure = "If your network has its own certificate authority, set SSL_CERT_FILE to its file."
            return ProviderError(f"The certificate of {address} can't be verified. {cure}")
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            cure = (
                "Check that the server is running, and base_url." if self._loopback else "Check the network."
            )
            cure = "Ask again to restart it." if self._endpoint.vendor == LOCAL else cure
            return failures.Unreachable(f"Can't reach {address} ({detail}). {cure}")
        if isinstance(error, httpx.TimeoutException):
            return TransientError(
                f"Nothing came from {address} for {self._stall_seconds:g} s. Try again later."
            )
        return TransientError(f"The connection to {address} broke ({detail}). Try again.")


@functools.cache
def _tls(needed: bool) -> ssl.SSLContext:
    """Loading the certificate authorities takes tens of milliseconds. Without them nobody is trusted."""
    return httpx.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _error_body(response: httpx.Response) -> str:
    chunks = itertools.islice(response.iter_bytes(MAX_ERROR_BYTES), 1)
    try:
        return b"".join(chunks).decode(errors="replace")
    except httpx.RequestError:
        return ""
