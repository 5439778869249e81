"""How a route's requests reach a server: whom they trust, which certificate they show, and through which proxy."""

from collections.abc import Mapping
from typing import NamedTuple

from meerkat_daemon.vault import client_certificates
from meerkatctl.core.routing.addresses import parse_proxy
from meerkatctl.core.routing.auth import encode_login
from meerkatctl.core.routing.routes import Route
from meerkatctl.system.caller import Proxy, Request
from meerkatctl.system.es256 import Jwt


class Connection(NamedTuple):
    ca: str | None = None
    client_cert: str | None = None
    proxy: Proxy | None = None

    def request(
        self,
        method: str,
        url: str,
        headers: dict[str, str],
        body: bytes,
        timeout: int,
        wants_body: bool,
        jwt: Jwt | None = None,
    ) -> Request:
        return Request(method, url, headers, body, timeout, self.ca, wants_body, self.client_cert, self.proxy, jwt)


_DIRECT = Connection()


def connection_of(route: Route, withheld: Mapping[str, str]) -> Connection:
    """`withheld` has the values of the route's secrets. Raises `Invalid` if its certificate cannot be used."""
    if not (route.ca or route.client_cert or route.proxy):
        return _DIRECT
    client_cert, proxy = None, None
    if route.client_cert:
        client_cert = client_certificates.read(route.client_cert, withheld[route.client_cert])
    if route.proxy:
        url, user, secret = parse_proxy(route.proxy)
        proxy = Proxy(url, encode_login(user, withheld[secret]) if user and secret else None)
    return Connection(route.ca, client_cert, proxy)
