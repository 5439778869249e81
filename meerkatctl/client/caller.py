"""Makes the HTTP call. The only module that knows pyreqwest, whose API is not yet stable."""

from datetime import timedelta
from functools import lru_cache

from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import ConnectTimeoutError, DetailedPyreqwestError, RequestTimeoutError
from pyreqwest.response import Response

from meerkatctl import __version__
from meerkatctl.core.outcomes import LONGEST_ANSWER, Answer, is_success

CONNECT_PATIENCE = 10_000
_IDLE_CONNECTION = timedelta(seconds=2)  # closed by us before a service closes it under a call


class Unreachable(Exception):
    pass


class NoConnection(Exception):
    pass


class Caller:
    def __init__(self) -> None:
        # Never given an https URL. Without certificates to check it loads none, so it works on a machine that has none.
        self._plain = _builder().danger_accept_invalid_certs(True).build()
        self._secure: dict[str | None, Client] = {}  # by private authority

    async def call(
        self, method: str, url: str, headers: dict[str, str], body: bytes, deadline: int, ca: str | None
    ) -> Answer:
        """Raises TimeoutError if the whole answer has not come within `deadline` milliseconds."""
        try:
            client = self._plain if url.startswith("http://") else self._secure_client(ca)
            request = client.request(method, url).headers(headers).body_bytes(body).timeout(_span(deadline))
            async with request.streamed_read_buffer_limit(LONGEST_ANSWER).build_streamed() as response:
                status = response.status
                if is_success(status):
                    return Answer(status)
                content = await response.body_reader.read(LONGEST_ANSWER)
                content_type, retry_after = _header(response, "content-type"), _header(response, "retry-after")
                return Answer(status, bytes(content or b""), content_type or "", retry_after)
        except RequestTimeoutError as error:
            if isinstance(error, ConnectTimeoutError) and "connect" in _causes(error) and deadline > CONNECT_PATIENCE:
                raise NoConnection from None
            raise TimeoutError from None
        except DetailedPyreqwestError as error:
            raise Unreachable(_causes(error).rpartition("\n")[2]) from None

    async def close(self) -> None:
        for client in (self._plain, *self._secure.values()):
            await client.close()

    def _secure_client(self, ca: str | None) -> Client:
        if ca not in self._secure:
            self._secure[ca] = (_builder().add_root_certificate_pem(ca.encode()) if ca else _builder()).build()
        return self._secure[ca]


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
        .connect_timeout(_span(CONNECT_PATIENCE))
        .pool_idle_timeout(_IDLE_CONNECTION)
        .gzip(False)
        .brotli(False)
        .zstd(False)
        .deflate(False)
    )


@lru_cache(maxsize=64)
def _span(milliseconds: int) -> timedelta:
    return timedelta(milliseconds=milliseconds)


def _causes(error: DetailedPyreqwestError) -> str:
    return "\n".join(cause["message"] for cause in error.details["causes"] or [{"message": error.message}])
