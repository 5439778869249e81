"""Sends a request to the right plane, and turns a refusal back into an exception."""

import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Literal, TypeVar
from urllib.parse import quote, urlencode

import httpx
import msgspec

from meerkatctl import __version__
from meerkatctl.client.contexts import Context
from meerkatctl.core import errors
from meerkatctl.core.errors import Forbidden, Invalid, Problems, Refusal, RunClosed, Unreachable
from meerkatctl.core.values.text import quoted
from meerkatctl.core.wire import Problem
from meerkatctl.system import certificates

T = TypeVar("T")
Plane = Literal["internal", "console", "either"]
Parameters = Sequence[tuple[str, object]]

_KINDS = (errors.Malformed, errors.Unauthenticated, Forbidden, errors.NotFound, errors.Conflict, errors.Stale)
_REFUSALS = {kind.status: kind for kind in (*_KINDS, errors.TooLarge, errors.Unavailable)}
_ADVICE = {
    "mismatch": f"use a name that its certificate has, or make one for this name with: {certificates.SELF_SIGNED}",
    "has expired": "renew its certificate",
    "CERTIFICATE_VERIFY_FAILED": "give the context its --ca, or set MEERKAT_CA beside the other variables",
    "WRONG_VERSION_NUMBER": "that port speaks plain HTTP, so use http://",
}
_FROM_A_PROXY = {
    413: "a proxy there takes no request of this size; raise its limit (client_max_body_size in nginx)",
    **dict.fromkeys((502, 503, 504), "a proxy there cannot reach the daemon behind it; is meerkatctl serve running?"),
}
_NEEDS = {
    "internal": "the internal plane; set MEERKAT_URL and MEERKAT_TOKEN, or use a context that has --url and --token",
    "console": "the console plane; set MEERKAT_CONSOLE_URL and MEERKAT_CONSOLE_TOKEN, or use a context that has them",
    "either": "an address and a token; see meerkatctl context add --help",
}


def path(template: str, *names: str) -> str:
    """Each name stays one segment, whatever it holds."""
    if not all(names):
        raise Invalid("a name or an id is empty; give it a value")
    return template.format(*(quote(name, safe="", errors="replace").replace(".", "%2E") for name in names))


def decode(response: httpx.Response, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content, type=shape)
    except msgspec.DecodeError:
        raise _stranger(response) from None


class Transport:
    def __init__(self, context: Context, timeout: float) -> None:
        self._context = context
        self._http = httpx.Client(
            headers={"User-Agent": f"meerkatctl/{__version__}"},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5)),
            verify=_trust(context),
            trust_env=False,  # a proxy meant for the web must not be shown the token
        )

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        plane: Plane,
        method: str,
        target: str,
        parameters: Parameters = (),
        body: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        """Where either plane would do, the console's is asked first, and the internal one if that token may not."""
        *others, last = self._requests(plane, method, target, parameters, body, headers or {})
        for request in others:
            try:
                return self._send(request)
            except Forbidden:
                continue
        return self._send(last)

    @contextmanager
    def events(self, plane: Plane, method: str, target: str, body: object = None) -> Iterator[Iterator[bytes]]:
        """The data of each server-sent event."""
        request = self._requests(plane, method, target, (), body, {})[0]
        with closing(self._send(request, stream=True)) as response, _reaching(request):
            yield (line[5:] for line in _lines(response) if line.startswith(b"data:"))

    def _requests(
        self, plane: Plane, method: str, target: str, parameters: Parameters, body: object, headers: Mapping[str, str]
    ) -> list[httpx.Request]:
        context = self._context
        pairs = {"console": (context.console_url, context.console_token), "internal": (context.url, context.token)}
        usable = [(url, token) for name, (url, token) in pairs.items() if url and token and plane in (name, "either")]
        if not usable:
            raise Invalid(f"this needs {_NEEDS[plane]}")
        try:
            query = urlencode([(name, value) for name, value in parameters if value is not None])
            content = None if body is None else msgspec.json.encode(body)
        except UnicodeEncodeError:
            raise Invalid("some of the text given is not UTF-8; check the terminal's encoding") from None
        target += f"?{query}" if query else ""
        return [self._request(method, url, token, target, content, headers) for url, token in usable]

    def _request(
        self, method: str, url: str, token: str, target: str, content: bytes | None, headers: Mapping[str, str]
    ) -> httpx.Request:
        headers = {**headers, "Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                raise Invalid(f"the {name} header would hold a character that is not plain ASCII; copy its value again")
        try:
            if httpx.URL(url).scheme in ("http", "https"):
                return self._http.build_request(method, url.rstrip("/") + target, content=content, headers=headers)
        except httpx.InvalidURL:
            pass
        raise Invalid(f"{quoted(url)} is not an address; write it like http://127.0.0.1:7070")

    def _send(self, request: httpx.Request, *, stream: bool = False) -> httpx.Response:
        with _reaching(request):
            response = self._http.send(request, stream=stream)
            if response.is_success:
                return response
            response.read()
        raise _refusal(response)


def _lines(response: httpx.Response) -> Iterator[bytes]:
    """Not `iter_lines`, which also breaks at separators that a JSON string may hold."""
    rest = b""
    for chunk in response.iter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines


def _refusal(response: httpx.Response) -> Refusal:
    problem = decode(response, Problem)
    if problem.stop:
        return RunClosed(problem.error, problem.stop)
    status = response.status_code
    kind = _REFUSALS.get(status, errors.ServerError if status >= 500 else Invalid)
    refusals: list[Refusal] = [kind(each.error, each.field, entry=each.entry) for each in problem.problems or [problem]]
    if len(refusals) == 1:
        return refusals[0]
    return errors.ForbiddenProblems(refusals) if kind is Forbidden else Problems(refusals)


def _stranger(response: httpx.Response) -> Unreachable:
    answer = f"{_origin(response.request)} answered {response.status_code}"
    if advice := _FROM_A_PROXY.get(response.status_code):
        return Unreachable(f"{answer}: {advice}")
    return Unreachable(f"{answer}, but not as a meerkatctl daemon does; check the address")


@contextmanager
def _reaching(request: httpx.Request) -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        advice = next(
            (advice for sign, advice in _ADVICE.items() if sign in str(error)), "is meerkatctl serve running there?"
        )
        raise Unreachable(f"cannot reach {_origin(request)} ({error or type(error).__name__}); {advice}") from None


def _origin(request: httpx.Request) -> str:
    return f"{request.url.scheme}://{request.url.netloc.decode()}"


def _trust(context: Context) -> ssl.SSLContext:
    if not any(url and url.lower().startswith("https") for url in (context.url, context.console_url)):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts nobody, and saves loading the authorities
    try:
        trust = ssl.create_default_context(cafile=context.ca)
    except OSError as error:
        raise Invalid(f"the CA file {context.ca} cannot be used ({error.strerror}); give a PEM certificate") from None
    # As curl does: the server's own certificate can be what is trusted, and an authority needs no keyUsage.
    trust.verify_flags = (trust.verify_flags | ssl.VERIFY_X509_PARTIAL_CHAIN) & ~ssl.VERIFY_X509_STRICT
    return trust
