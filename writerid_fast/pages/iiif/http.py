"""Downloads as a considerate client: two connections to a host, patience when it asks for that, and bounded replies."""

import logging
import os
import ssl
import threading
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from functools import cache, lru_cache
from importlib.metadata import version
from typing import BinaryIO

import httpx

from ...storage.identity import is_address
from ..errors import RefusedError, UnreadablePageError

logger = logging.getLogger(__name__)
CONNECTIONS = 2
MOST_REDIRECTS = 10
ATTEMPTS, FIRST_PAUSE = 5, 0.25  # Each further pause is twice as long, in seconds.
MOST_SECONDS = 600  # Of one download, and of a wait that the server asks for.
_TIMEOUT = httpx.Timeout(60, connect=15)
# A host that has failed so many downloads in a row is left alone for a while, so that a book's pages fail quickly.
_FAILURES_TO_GIVE_UP, _SECONDS_GIVEN_UP = 3, 60
_BUSY, _PASSING = (429, 503), (408, 500, 502, 504)
_SECONDS_WORTH_A_NOTICE = 5
_finding_host = threading.Lock()


class _Setback(Exception):
    """An attempt has failed for a cause that may pass. `host` is given if the whole of it seems to be affected."""

    def __init__(self, cause: str, host: "_Host | None" = None, pause: float | None = None) -> None:
        super().__init__(cause)
        self.host, self.pause = host, pause


class _Host:
    def __init__(self, name: str) -> None:
        self.name, self.turn = name, threading.BoundedSemaphore(CONNECTIONS)
        self.client = httpx.Client(
            headers={"User-Agent": f"writerid-fast/{version('writerid-fast')}", "Accept-Encoding": "gzip"},
            limits=httpx.Limits(max_connections=CONNECTIONS),
            timeout=_TIMEOUT,
            verify=_certificates(),
        )
        self.resumes_at = self.given_up_until = 0.0
        self.failures = 0

    def wait(self, stop: threading.Event) -> None:
        if time.monotonic() < self.given_up_until:
            raise UnreadablePageError(f"{self.name} has failed several times in a row; try again later")
        while (seconds := self.resumes_at - time.monotonic()) > 0 and not stop.is_set():
            if seconds > MOST_SECONDS:
                raise UnreadablePageError(f"{self.name} asks for a pause of {seconds / 60:.0f} minutes; try again then")
            stop.wait(seconds)

    def pause(self, seconds: float) -> None:
        if _SECONDS_WORTH_A_NOTICE <= seconds <= MOST_SECONDS:
            logger.info("%s asks for a pause of %.0f seconds", self.name, seconds)
        self.resumes_at = max(self.resumes_at, time.monotonic() + seconds)


def download(address: str, file: BinaryIO, most_bytes: int, stop: threading.Event | None = None, **headers: str) -> str:
    """Fills the file, and returns the address after any redirects. Setting `stop` abandons it.

    Whatever goes wrong with the server becomes an UnreadablePageError.
    """
    stop = stop or threading.Event()

    def keep(reply: httpx.Response) -> None:
        file.seek(0)
        file.truncate()
        _receive(reply, file, most_bytes, stop)

    for attempt in range(ATTEMPTS):
        try:
            return _attempt(address, headers, keep, stop)
        except _Setback as setback:
            cause, host = str(setback), setback.host
            if attempt < ATTEMPTS - 1 and setback.pause is None:
                stop.wait(FIRST_PAUSE * 2**attempt)
    if host:
        host.failures += 1
        if host.failures >= _FAILURES_TO_GIVE_UP:
            host.given_up_until = time.monotonic() + _SECONDS_GIVEN_UP
    raise UnreadablePageError(f"{cause}, {ATTEMPTS} times")


def _attempt(
    address: str, headers: dict[str, str], keep: Callable[[httpx.Response], None], stop: threading.Event
) -> str:
    """Redirects are followed here, since each host has its own connections and pauses."""
    for _ in range(MOST_REDIRECTS + 1):
        if not is_address(address):
            raise UnreadablePageError(f"{address!r} is no http or https address")
        try:
            host = _host_of(url := httpx.URL(address))
            with host.turn:
                host.wait(stop)
                _require_wanted(stop)
                with host.client.stream("GET", url, headers=headers) as reply:
                    if reply.next_request is None:
                        _require_success(reply, host)
                        keep(reply)
                        return address
                    address = str(reply.next_request.url)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.DecodingError, UnicodeError) as error:
            raise UnreadablePageError(f"{address!r} cannot be read ({error})") from error
        except (httpx.ConnectError, httpx.ProxyError, httpx.TimeoutException) as error:
            raise _Setback(f"{host.name} does not answer ({error})", host) from error
        except httpx.TransportError as error:
            raise _Setback(f"the reply from {host.name} was cut short") from error
    raise UnreadablePageError(f"the server redirects more than the limit of {MOST_REDIRECTS} times")


def _require_success(reply: httpx.Response, host: _Host) -> None:
    status = reply.status_code
    cause = (
        f"the server answers {status} ({httpx.codes.get_reason_phrase(status)}) for {reply.url.copy_with(userinfo=b'')}"
    )
    if status in _BUSY:
        host.pause(FIRST_PAUSE if (pause := _retry_after(reply)) is None else pause)
        raise _Setback(cause, host, pause or None)
    host.failures = 0
    if status in _PASSING:
        raise _Setback(cause)
    if status != httpx.codes.OK:
        raise RefusedError(cause)


def _receive(reply: httpx.Response, file: BinaryIO, most_bytes: int, stop: threading.Event) -> None:
    too_large = UnreadablePageError(f"the download is larger than the limit of {most_bytes // 10**6} MB")
    if float(reply.headers.get("Content-Length", 0)) > most_bytes:
        raise too_large
    if "," in reply.headers.get("Content-Encoding", ""):  # One small piece of it could fill the memory.
        raise UnreadablePageError("the reply is compressed more than once")
    deadline = time.monotonic() + MOST_SECONDS
    for piece in reply.iter_bytes():
        _require_wanted(stop)
        if file.tell() + len(piece) > most_bytes:
            raise too_large
        if time.monotonic() > deadline:
            raise UnreadablePageError(f"the download takes longer than the limit of {MOST_SECONDS // 60} minutes")
        file.write(piece)


def _require_wanted(stop: threading.Event) -> None:
    if stop.is_set():
        raise UnreadablePageError("the download was abandoned")


def _retry_after(reply: httpx.Response) -> float | None:
    """In seconds. The header gives those or a date."""
    text = reply.headers.get("Retry-After", "").strip()
    try:
        return float(text) if text.isdigit() else max(0, parsedate_to_datetime(text).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def _host_of(url: httpx.URL) -> _Host:
    with _finding_host:
        return _host(url.host, url.port, os.getpid())


@lru_cache(maxsize=64)  # A forked process must not share its parent's connections.
def _host(name: str, port: int | None, process: int) -> _Host:
    return _Host(name)


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
