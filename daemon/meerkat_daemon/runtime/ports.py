"""The sockets that the planes listen on, and the certificate that they show."""

import errno
import os
import socket
import ssl
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from meerkat_daemon.errors import CannotStart
from meerkat_daemon.runtime.settings import Settings


class Certificate:
    """Each handshake uses the latest pair that loaded, so a bad reload changes nothing."""

    def __init__(self, certificate: Path, key: Path) -> None:
        self._files = certificate, key
        self.context = self._latest = self._load()
        self.context.sni_callback = self._use_latest

    def reload(self) -> None:
        self._latest = self._load()

    def _use_latest(self, connection: ssl.SSLObject | ssl.SSLSocket, name: str | None, _: ssl.SSLContext) -> None:
        connection.context = self._latest

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        certificate, key = self._files
        try:
            context.load_cert_chain(certificate, key, password="")  # or OpenSSL would stop to ask for one
        except OSError as error:
            reason = (
                "they are not a PEM certificate and its unencrypted key" if isinstance(error, ssl.SSLError) else None
            )
            raise CannotStart(
                f"tls_cert {certificate} and tls_key {key} cannot be used: {reason or error.strerror}; check both files"
            ) from None
        return context


class Port(NamedTuple):
    socket: socket.socket
    tls: ssl.SSLContext | None
    url: str


def open_ports(plane: str, settings: Settings, certificate: Certificate | None, stack: ExitStack) -> list[Port]:
    """The plain port first, unless it is closed."""
    wanted: list[tuple[str, ssl.SSLContext | None]] = [] if settings.tls_only else [(f"{plane}_port", None)]
    if certificate:
        wanted.append((f"{plane}_tls_port", certificate.context))
    ports = []
    for key, tls in wanted:
        listener = stack.enter_context(_listen(settings.host, getattr(settings, key), key))
        url = f"{'https' if tls else 'http'}://{_shown_host(settings.host)}:{listener.getsockname()[1]}"
        ports.append(Port(listener, tls, url))
    return ports


def _listen(host: str, port: int, key: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server(
            (socket.getaddrinfo(host, port, family)[0][4][0], port), family=family, backlog=1024
        )
    except (socket.gaierror, UnicodeError):
        raise CannotStart(f"host: {host} cannot be found; use one of this machine's addresses") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CannotStart(f"port {port} on {host} is in use; stop what holds it, or set another {key}") from None
        reason = os.strerror(error.errno or 0)
        raise CannotStart(f"cannot listen on {host} port {port}: {reason}; check host and {key}") from None


def _shown_host(host: str) -> str:
    if host in ("0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{host}]" if ":" in host else host
