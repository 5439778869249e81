"""Accepts the planes' connections, and closes silent and idle ones so that they cannot crowd out others."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler

HEADER_TIMEOUT = 10.0  # seconds from a connection's opening to the end of its first request's headers
KEEP_ALIVE = 620.0  # longer than load balancers keep an idle connection, so that they close it first
_ACCEPT_RETRY = 0.1


class _Connection(asyncio.Protocol):
    """Wraps aiohttp's protocol to learn when a connection closes, which aiohttp does not tell."""

    def __init__(self, http: asyncio.Protocol) -> None:
        self._http = http
        self.has_asked = asyncio.Event()
        self.is_closed = asyncio.Event()
        self.task: asyncio.Task[None]

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._http.data_received(data)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._http.connection_lost(exc)
        self.has_asked.set()
        self.is_closed.set()


class Connections:
    """The open connections. At the limit, a new one takes the place of the one that has been idle longest."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._open: set[_Connection] = set()
        self._idle: dict[_Connection, None] = {}  # oldest first

    @web.middleware
    async def note_requests(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = request.transport and request.transport.get_protocol()
        if not isinstance(connection, _Connection):  # it has closed already
            return await handler(request)
        connection.has_asked.set()
        self._idle.pop(connection, None)
        try:
            return await handler(request)
        finally:
            if connection in self._open:
                self._idle[connection] = None

    async def accept(
        self, listener: socket.socket, tls: ssl.SSLContext | None, new_protocol: Callable[[], asyncio.Protocol]
    ) -> None:
        listener.setblocking(False)
        while True:
            try:
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # such as no file left; the client waits in the backlog
                await asyncio.sleep(_ACCEPT_RETRY)
                continue
            if len(self._open) >= self._limit and not self._idle:
                client.close()
                continue
            evicted = next(iter(self._idle)) if len(self._open) >= self._limit else None
            connection = _Connection(new_protocol())
            connection.task = asyncio.create_task(self._keep_open(connection, client, tls))
            self._open.add(connection)
            self._idle[connection] = None
            if evicted:
                del self._idle[evicted]
                evicted.task.cancel()
            await asyncio.sleep(0)  # the task starts, and an evicted connection's file is closed

    async def close(self) -> None:
        tasks = [connection.task for connection in self._open]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _keep_open(self, connection: _Connection, client: socket.socket, tls: ssl.SSLContext | None) -> None:
        loop, transport = asyncio.get_running_loop(), None
        try:
            with suppress(OSError):  # a failed handshake, or the deadline
                async with asyncio.timeout(HEADER_TIMEOUT):
                    transport, _ = await loop.connect_accepted_socket(lambda: connection, client, ssl=tls)
                    await connection.has_asked.wait()
                await connection.is_closed.wait()
        finally:
            self._open.discard(connection)
            self._idle.pop(connection, None)
            if transport and not connection.is_closed.is_set():
                transport.abort()
