"""Makes a run's HTTP call, for the daemon and for `listen --forward`.

It is the only module that knows pyreqwest, whose API is not yet stable.
"""

import asyncio
import time
import zlib
from collections.abc import Awaitable
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from typing import Self

from msgspec import Struct
from msgspec.structs import replace
from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import DetailedPyreqwestError
from pyreqwest.http import Url
from pyreqwest.proxy import ProxyBuilder
from pyreqwest.response import Response

from meerkatctl.core.outcomes import MAX_ANSWER, Answer, is_success
from meerkatctl.core.values.durations import spell
from meerkatctl.system import certificates, es256
from meerkatctl.system.resolver import Addresses, Resolver
from meerkatctl.system.shortage import Shortage, is_out_of_files
from meerkatctl.version import __version__

CONNECT_TIMEOUT = 10_000
_LEAST_PER_ADDRESS = 2000  # milliseconds to connect, however many addresses share that timeout
_MAX_CLIENTS = 512  # one for https holds 100 KB, and takes 4 ms to make
_MAX_UNREACHABLE = 4096
_IDLE_CONNECTION = timedelta(milliseconds=500)  # servers keep one for a second or more, so ours always closes first
_NEED_A_LENGTH = ("POST", "PUT", "PATCH")
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_CONNECTING = "client error (Connect)"
_TIMED_OUT = ("deadline has elapsed", "operation timed out")
_WRONG_NAME = "certificate not valid for name"
_ADVICE = {
    _WRONG_NAME: f"its certificate needs that name as a subjectAltName, as from: {certificates.SELF_SIGNED}",
    "CaUsedAsEndEntity": f"its certificate is marked as an authority's; make one with: {certificates.SELF_SIGNED}",
    "UnsupportedCertVersion": f"its certificate has no extensions; make one with: {certificates.SELF_SIGNED}",
    "UnknownIssuer": "give the route, as its ca, the certificate of the authority that signed the server's",
    "tunnel error": "the proxy would not connect to it; check the proxy's login and rules, and that the service is up",
    "CertificateRequired": "it wants a client certificate; give the route a clientCert",
    "message head is too large": "the service answered, but with over 100 headers, which cannot be read",
}


class CallFailed(Exception):
    """No whole answer came. `status` is the one that a gateway would give."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(status, reason)  # so that it can be pickled
        self.status, self.reason = status, reason

    def describe(self, upstream: str, proxy: "Proxy | None" = None) -> str:
        through = f" through the proxy {proxy.url}" if proxy else ""
        advice = next((f"; {advice}" for sign, advice in _ADVICE.items() if sign in self.reason), "")
        return f"{self.reason.partition('; certificate is')[0]}, calling {upstream}{through}{advice}"


class CallLost(Exception):
    """The process that had the call has ended, so nobody knows whether it was made."""


class Proxy(Struct, frozen=True, gc=False):
    url: str
    login: str | None = None  # in Base64


class Request(Struct, frozen=True, gc=False, array_like=True):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes
    timeout: int  # milliseconds, for the whole answer
    ca: str | None = None
    wants_body: bool = False  # keep the answer's body even if the call succeeds
    client_cert: str | None = None  # PEM, with its key
    proxy: Proxy | None = None
    jwt: es256.Jwt | None = None  # sent as the bearer token


class Caller:
    """Makes HTTP calls. It looks names up itself, since in pyreqwest a slow lookup holds a thread of a shared pool."""

    def __init__(self) -> None:
        self._resolver = Resolver()
        self._client = lru_cache(_MAX_CLIENTS)(_new_client)
        # The first starts pyreqwest's thread, which needs files.
        self._client(False, None, CONNECT_TIMEOUT, None, None, None)
        self._unreachable: dict[tuple[str, int | None], float] = {}  # when each address and port last failed
        self._named_by_host: set[tuple[str, str]] = set()  # an upstream, and the Host that its certificate is for

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def notice(self) -> str | None:
        """A warning for `meerkatctl status`, or None while all is well."""
        return None

    async def call(self, request: Request) -> Answer:
        """Makes one call. Raises TimeoutError, `CallFailed`, or `Shortage` if nothing was sent for lack of files."""
        if (jwt := request.jwt) and not jwt.token:
            es256.sign([jwt])
        url = Url(request.url)
        peer = Url(request.proxy.url) if request.proxy else url  # a proxy looks up the service's name itself
        try:
            if name := peer.domain:
                answer = await self._send_to_name(name, peer.port, url, request)
            else:
                answer = await self._send_to_address((peer.host_str or "").strip("[]"), url, request, CONNECT_TIMEOUT)
        except DetailedPyreqwestError as error:
            raise _failure(error) from None
        if jwt and answer != Answer(answer.status):  # it may quote the token
            return replace(answer, jwt=jwt.token)
        return answer

    async def close(self) -> None:
        self._client.cache_clear()  # a client's connections end with it

    async def _send_to_name(self, name: str, port: int | None, url: Url, request: Request) -> Answer:
        """Tries each address until one takes the connection. Those that lately took none come last."""
        timeout, started = request.timeout, time.monotonic()
        addresses = self._resolver.known(name)
        if not addresses:
            addresses = await self._look_up(name, request)
            request = _with_time_left(request, timeout, started)
        if len(addresses) == 1:
            return await self._send_to_address(addresses[0], url, request, CONNECT_TIMEOUT)
        connect_timeout = min(max(CONNECT_TIMEOUT // len(addresses), _LEAST_PER_ADDRESS), timeout // 2)
        failures = []
        for address in sorted(addresses, key=lambda each: self._unreachable.get((each, port), 0)):
            try:
                return await self._send_to_address(address, url, request, connect_timeout)
            except DetailedPyreqwestError as error:
                if not _is_unreachable(error):
                    raise
                failures.append(_failure(error))
            if len(self._unreachable) >= _MAX_UNREACHABLE:
                self._unreachable.clear()
            self._unreachable[address, port] = time.monotonic()
            request = _with_time_left(request, timeout, started)
        raise failures.pop(0)  # left in the list, it would form a cycle with this frame, which holds the body

    async def _look_up(self, name: str, request: Request) -> Addresses:
        try:
            async with asyncio.timeout(min(request.timeout, CONNECT_TIMEOUT) / 1000):
                return await asyncio.wrap_future(self._resolver.look_up(name))
        except TimeoutError:
            if request.timeout < CONNECT_TIMEOUT:
                raise
            raise CallFailed(504, f"its name was not resolved within {spell(CONNECT_TIMEOUT)}") from None
        except OSError as error:
            raise CallFailed(502, f"its name could not be resolved: {error.strerror}") from None

    def _send_to_address(self, address: str, url: Url, request: Request, connect_timeout: int) -> Awaitable[Answer]:
        if "Host" in request.headers and url.scheme == "https" and not request.proxy:  # it would connect to the Host
            return self._send_as_upstream_or_host(address, url, request, connect_timeout)
        return self._send_as(address, url, request, connect_timeout)

    def _send_as(self, address: str, url: Url, request: Request, connect_timeout: int) -> Awaitable[Answer]:
        name = Url(request.proxy.url).domain if request.proxy else url.domain
        pinned = (name, address) if name else None
        client = self._client(
            url.scheme == "https", pinned, connect_timeout, request.ca, request.client_cert, request.proxy
        )
        return _send(client, url, request)

    async def _send_as_upstream_or_host(self, address: str, url: Url, request: Request, connect_timeout: int) -> Answer:
        """Accepts a certificate for the upstream or for the Host, by trying each. A failed handshake sends nothing."""
        host = request.headers["Host"]
        names, as_host = (url.authority, host), _as_host(url, host, address)
        if not as_host or names not in self._named_by_host:
            try:
                return await self._send_as(address, url, request, connect_timeout)
            except DetailedPyreqwestError as error:
                if not as_host or _WRONG_NAME not in _causes(error)[-1]:
                    raise
        self._named_by_host.add(names)
        try:
            return await self._send_as(address, as_host, request, connect_timeout)
        except DetailedPyreqwestError:
            self._named_by_host.discard(names)
            raise


def _as_host(url: Url, host: str, address: str) -> Url | None:
    """The URL under its Host header's name. None if that is another address, to which the call would then go."""
    try:
        renamed = url.with_host(Url(f"https://{host}").host_str)
    except ValueError:
        return None
    return renamed if renamed.domain or renamed.host_str in (address, f"[{address}]") else None


def _with_time_left(request: Request, timeout: int, started: float) -> Request:
    left = timeout - int((time.monotonic() - started) * 1000)
    if left <= 0:
        raise TimeoutError
    return replace(request, timeout=left)


async def _send(client: Client, url: Url, request: Request) -> Answer:
    method, headers, body = request.method, request.headers, request.body
    if request.jwt:
        headers = headers | {"Authorization": f"Bearer {request.jwt.token}"}
    if not body and method in _NEED_A_LENGTH:
        headers = headers | {"Content-Length": "0"}  # pyreqwest sends none for an empty body
    builder = client.request(method, url).headers(headers).timeout(_span(request.timeout))
    if body:
        builder = builder.body_bytes(body)
    # With no buffer the status comes as soon as it is sent, whatever then becomes of the body.
    async with builder.streamed_read_buffer_limit(0).build_streamed() as response:
        status = response.status
        if status == 407 and request.proxy:
            raise CallFailed(502, "the proxy answered 407, so it wants another login")
        if not is_success(status):
            return await _read_failure(response)
        body, is_whole = b"", False
        try:
            if _header(response, "content-length") != "0":
                reader = response.body_reader
                while (chunk := await reader.read(MAX_ANSWER)) is not None:
                    if request.wants_body and not body:
                        body = bytes(chunk)
                    if (task := asyncio.current_task()) and task.cancelling():
                        raise asyncio.CancelledError  # pyreqwest swallows a cancel that comes as a read ends
            is_whole = True
        except DetailedPyreqwestError:
            if status != 202:
                raise
        if not body:
            return Answer(status)
        return _decoded(Answer(status, body, _header(response, "content-type") or "", is_cut=not is_whole), response)


async def _read_failure(response: Response) -> Answer:
    """Reads an answer that is no success. Its status counts even if its body is cut short."""
    body, is_whole = bytearray(), False
    try:
        while not is_whole and len(body) < MAX_ANSWER:
            chunk = await response.body_reader.read_chunk()
            is_whole = chunk is None
            body += bytes(chunk or b"")
    except DetailedPyreqwestError:
        pass
    answer = Answer(
        response.status,
        bytes(body[:MAX_ANSWER]),
        content_type=_header(response, "content-type") or "",
        retry_after=_header(response, "retry-after"),
        location=_header(response, "location"),
        is_cut=not is_whole,
    )
    return _decoded(answer, response)


def _decoded(answer: Answer, response: Response) -> Answer:
    """Inflates the start of a compressed body, which some servers send unasked. One that cannot be read is left out."""
    with suppress(ValueError, zlib.error):
        coding = ",".join(response.headers.getall("content-encoding")).lower()
        if coding in ("", "identity"):
            return answer
        if coding in ("gzip", "x-gzip", "deflate"):
            inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
            body = inflater.decompress(answer.body, MAX_ANSWER)
            return replace(answer, body=body, is_cut=answer.is_cut or not inflater.eof or bool(inflater.unused_data))
    return replace(answer, body=b"")


def _failure(error: DetailedPyreqwestError) -> Exception:
    """Translates an error by its causes. Its class is no guide: pyreqwest picks that from text that holds the URL."""
    causes = _causes(error)
    reason, was_connecting = causes[-1], _CONNECTING in causes
    if was_connecting and (reason.startswith("Too many open files") or is_out_of_files()):
        return Shortage()
    if was_connecting and reason in _TIMED_OUT:
        return CallFailed(504, f"no connection within {spell(CONNECT_TIMEOUT)}")
    if reason == "operation timed out":
        return TimeoutError()
    return CallFailed(502, reason)


def _is_unreachable(error: DetailedPyreqwestError) -> bool:
    """Whether the TCP connection failed, so that nothing was sent and another address may be tried."""
    causes = _causes(error)
    return _CONNECTING in causes and (causes[-1] in _TIMED_OUT or any(cause.startswith("tcp ") for cause in causes))


def _causes(error: DetailedPyreqwestError) -> list[str]:
    messages = [cause["message"] for cause in error.details["causes"] or ()]
    return [message for message in messages if " for url (" not in message] or [error.message]


def _header(response: Response, name: str) -> str | None:
    try:
        return response.get_header(name)
    except ValueError:  # it is not ASCII
        return None


def _new_client(
    is_secure: bool,
    pinned: tuple[str, str] | None,
    connect_timeout: int,
    ca: str | None,
    client_cert: str | None,
    proxy: Proxy | None,
) -> Client:
    """Builds a client. `pinned` is a name and its address: pyreqwest takes one for a name, so each needs a client."""
    if is_secure and is_out_of_files():  # it could not read the system's certificates
        raise Shortage
    builder = (
        ClientBuilder()
        .user_agent(f"meerkatctl/{__version__}")
        .follow_redirects(False)
        .no_proxy()
        .connect_timeout(_span(connect_timeout))
        .pool_idle_timeout(_IDLE_CONNECTION)
        .http1_allow_obsolete_multiline_headers_in_responses(True)
        .http1_allow_spaces_after_header_name_in_responses(True)
        .http1_ignore_invalid_headers_in_responses(True)
        .gzip(False)
        .brotli(False)
        .zstd(False)
        .deflate(False)
    )
    if pinned:
        builder = builder.resolve(*pinned, 0)
    if not is_secure:  # with no certificates to check it loads none, so it works on a machine that has none
        builder = builder.danger_accept_invalid_certs(True)
    elif ca:
        builder = builder.add_root_certificate_pem(ca.encode())
    if client_cert:
        builder = builder.identity_pem(client_cert.encode())
    if proxy:
        through = ProxyBuilder.all(proxy.url)
        builder = builder.proxy(through.custom_http_auth(f"Basic {proxy.login}") if proxy.login else through)
    return builder.build()


@lru_cache(maxsize=64)
def _span(milliseconds: int) -> timedelta:
    return timedelta(milliseconds=milliseconds)
