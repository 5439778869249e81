"""The addresses that a route may have: its upstream, its host, a token endpoint and a proxy."""

from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from meerkatctl.core.errors import Invalid
from meerkatctl.core.routing.credentials import hidden_field
from meerkatctl.core.routing.headers import sole_reference
from meerkatctl.core.routing.paths import check_path
from meerkatctl.core.values import regex
from meerkatctl.core.values.text import check_line, quoted

_HOST = regex.lazy(r"([A-Za-z0-9_.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(:[0-9]{1,5})?")


class ProxyAddress(NamedTuple):
    url: str  # without its login
    user: str | None = None
    secret: str | None = None  # the name of the one that holds its password


def check_upstream(url: str) -> str:
    check_line(url, 2000)
    if "@" in url:
        raise Invalid("it holds a user or a password; keep credentials in the vault and send them with auth")
    if not _is_url(url):
        raise Invalid(f"{quoted(url)} is not an http or https URL; write it like http://127.0.0.1:8000/base")
    if "?" in url or "#" in url:
        raise Invalid("the schedule's path is appended to it, so it cannot have a query or a fragment")
    check_path(urlsplit(url).path or "/")
    return url


def check_host(host: str) -> str:
    if not _HOST.fullmatch(host):
        raise Invalid(f"{quoted(host)} is not a host; write it like api.example.com or api.example.com:8443")
    return host


def check_token_url(url: str) -> str:
    check_line(url, 2000, least=1)
    if "@" in url or hidden_field(url) != url:
        raise Invalid("it holds a credential; give that as clientId and clientSecret")
    if not _is_url(url) or "#" in url:
        raise Invalid(f"{quoted(url)} is not an http or https URL; write it like https://login.example/oauth/token")
    return url


@lru_cache(maxsize=256)
def parse_proxy(text: str) -> ProxyAddress:
    """Reads `http://user:${name}@host:port`. No refusal quotes it, since it may hold a password."""
    scheme, _, rest = check_line(text, 2000).partition("://")
    login, has_login, host = rest.removesuffix("/").rpartition("@")
    url = f"http://{host}"
    if scheme != "http" or not (_HOST.fullmatch(host) and _is_url(url)):
        raise Invalid("it is not an HTTP proxy's URL; write it like http://proxy.internal:3128, also for https calls")
    if not has_login:
        return ProxyAddress(url)
    user, _, password = login.partition(":")
    secret = sole_reference(password)
    if not (user and secret) or "$" in user:
        raise Invalid(
            "its login must be a plain user and a vault reference; store the password with meerkatctl secret set NAME, "
            "and write 'http://user:${NAME}@proxy.internal:3128' in single quotes"
        )
    return ProxyAddress(url, unquote(user), secret)


def _is_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = _HOST.fullmatch(parts.netloc) is not None and parts.port != 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and has_address and " " not in url
