"""Makes a run's HTTP call, for the daemon and for `listen --forward`.

It is the only module that knows pyreqwest, whose API is not yet stable.
"""

import asyncio
import socket
import zlib
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from typing import Self
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace
from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import DetailedPyreqwestError
from pyreqwest.response import Response

from meerkatctl.core.outcomes import MAX_ANSWER, Answer, is_success
from meerkatctl.core.values.durations import spell
from meerkatctl.system import certificates
from meerkatctl.system.shortage import Shortage, is_out_of_files
from meerkatctl.version import __version__

CONNECT_TIMEOUT = 10_000
_IDLE_CONNECTION = timedelta(milliseconds=500)  # servers keep one for a second or more, so ours always closes first
_NEED_A_LENGTH = ("POST", "PUT", "PATCH")
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_WRONG_NAME = "certificate not valid for name"
_ADVICE = {
    _WRONG_NAME: f"its certificate needs that name as a subjectAltName, as from: {certificates.SELF_SIGNED}",
    "CaUsedAsEndEntity": f"its certificate is marked as an authority's; make one with: {certificates.SELF_SIGNED}",
    "UnsupportedCertVersion": f"its certificate has no extensions; make one with: {certificates.SELF_SIGNED}",
    "UnknownIssuer": "give the route, as its ca, the certificate of the authority that signed the server's",
    "message head is too large": "the service answered, but with over 100 headers, which cannot be read",
}


class CallFailed(Exception):
    """No whole answer came. `status` is the one that a gateway would give."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(status, reason)  # so that it can be pickled
        self.status, self.reason = status, reason

    def describe(self, upstream: str) -> str:
        advice = next((f"; {advice}" for sign, advice in _ADVICE.items() if sign in self.reason), "")
        return f"{self.reason.partition('; certificate is')[0]}, calling {upstream}{advice}"


class CallLost(Exception):
    """The process that had the call has ended, so nobody knows whether it was made."""


class Request(Struct, frozen=True, gc=False):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes
    timeout: int  # milliseconds, for the whole answer
    ca: str | None = None
    wants_body: bool = False  # of a success too


class Caller:
    def __init__(self) -> None:
        # Never given an https URL. Without certificates to check it loads none, so it works on a machine that has none.
        self._plain = _builder().danger_accept_invalid_certs(True).build()
        self._secure: dict[tuple[str | None, str, tuple[str, ...]], Client] = {}
        self._named_by_host: set[tuple[str, str]] = set()  # an upstream, and the Host that its certificate is for

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def call(self, request: Request) -> Answer:
        """Raises TimeoutError, `CallFailed`, or `Shortage` if nothing was sent for lack of files."""
        try:
            if request.url.startswith("http://"):
                return await _send(self._plain, request)
            return await self._send_securely(request)
        except DetailedPyreqwestError as error:
            raise _failure(error) from None

    async def close(self) -> None:
        for client in (self._plain, *self._secure.values()):
            await client.close()

    async def _send_securely(self, request: Request) -> Answer:
        """The certificate may name the upstream or the Host header. A handshake that fails has sent nothing."""
        names = urlsplit(request.url).netloc, request.headers.get("Host", "")
        if names not in self._named_by_host:
            try:
                return await _send(self._secure_client(request.ca), request)
            except DetailedPyreqwestError as error:
                if not (names[1] and _WRONG_NAME in _causes(error)[-1]):
                    raise
        self._named_by_host.add(names)
        try:
            return await self._send_as_host(request)
        except DetailedPyreqwestError:
            self._named_by_host.discard(names)
            raise

    async def _send_as_host(self, request: Request) -> Answer:
        upstream, host = urlsplit(request.url), urlsplit(f"//{request.headers['Host']}").hostname or ""
        try:
            found = await asyncio.get_running_loop().getaddrinfo(upstream.hostname, None, type=socket.SOCK_STREAM)
        except OSError as error:
            raise CallFailed(502, str(error)) from None
        addresses = tuple(sorted(str(each[4][0]) for each in found))
        url = upstream._replace(netloc=f"{host}:{upstream.port or 443}").geturl()
        return await _send(self._secure_client(request.ca, host, addresses), replace(request, url=url))

    def _secure_client(self, ca: str | None, host: str = "", addresses: tuple[str, ...] = ()) -> Client:
        key = ca, host, addresses
        if key not in self._secure:
            builder = _builder().add_root_certificate_pem(ca.encode()) if ca else _builder()
            self._secure[key] = (builder.resolve(host, addresses[0], 0) if host else builder).build()
        return self._secure[key]


async def _send(client: Client, request: Request) -> Answer:
    method, headers, body = request.method, request.headers, request.body
    if not body and method in _NEED_A_LENGTH:
        headers = headers | {"Content-Length": "0"}  # pyreqwest sends none for an empty body
    builder = client.request(method, request.url).headers(headers).timeout(_span(request.timeout))
    if body:
        builder = builder.body_bytes(body)
    # With no buffer the status comes as soon as it is sent, whatever then becomes of the body.
    async with builder.streamed_read_buffer_limit(0).build_streamed() as response:
        status = response.status
        if not is_success(status):
            return await _read_failure(response)
        body, is_whole = b"", False
        try:
            if _header(response, "content-length") != "0":
                reader = response.body_reader
                while (chunk := await reader.read(MAX_ANSWER)) is not None:
                    if request.wants_body and not body:
                        body = bytes(chunk)
            is_whole = True
        except DetailedPyreqwestError:
            if status != 202:
                raise
        if not body:
            return Answer(status)
        return _decoded(Answer(status, body, _header(response, "content-type") or "", is_cut=not is_whole), response)


async def _read_failure(response: Response) -> Answer:
    """The status stands even if its explanation is cut short."""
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
    """By the causes alone: pyreqwest chooses its exception's class by searching text that holds the URL."""
    causes = _causes(error)
    reason, was_connecting = causes[-1], "client error (Connect)" in causes
    # A name that cannot be looked up for lack of files is reported as an unknown name.
    if was_connecting and (reason.startswith("Too many open files") or is_out_of_files()):
        return Shortage()
    if was_connecting and reason in ("deadline has elapsed", "operation timed out"):
        return CallFailed(504, f"no connection within {spell(CONNECT_TIMEOUT)}")
    if reason == "operation timed out":
        return TimeoutError()
    return CallFailed(502, reason)


def _causes(error: DetailedPyreqwestError) -> list[str]:
    messages = [cause["message"] for cause in error.details["causes"] or ()]
    return [message for message in messages if " for url (" not in message] or [error.message]


def _header(response: Response, name: str) -> str | None:
    try:
        return response.get_header(name)
    except ValueError:  # it is not ASCII
        return None


def _builder() -> ClientBuilder:
    return (
        ClientBuilder()
        .user_agent(f"meerkatctl/{__version__}")
        .follow_redirects(False)
        .no_proxy()
        .connect_timeout(_span(CONNECT_TIMEOUT))
        .pool_idle_timeout(_IDLE_CONNECTION)
        .http1_allow_obsolete_multiline_headers_in_responses(True)
        .http1_allow_spaces_after_header_name_in_responses(True)
        .http1_ignore_invalid_headers_in_responses(True)
        .gzip(False)
        .brotli(False)
        .zstd(False)
        .deflate(False)
    )


@lru_cache(maxsize=64)
def _span(milliseconds: int) -> timedelta:
    return timedelta(milliseconds=milliseconds)
