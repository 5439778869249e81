"""Typed messages between two processes of ours. Those of one turn of the event loop travel together."""

import asyncio
import socket
from typing import Generic, Self, TypeVar

from msgspec import Raw, msgpack

T = TypeVar("T")

_LENGTH_SIZE = 8  # bytes, before each list of messages


class MessageStream(Generic[T]):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, received: type[list[T]]) -> None:
        self._reader, self._writer, self._decoder = reader, writer, msgpack.Decoder(received)
        self._unsent: list[Raw] = []

    @classmethod
    async def over(cls, connected: socket.socket, received: type[list[T]]) -> Self:
        return cls(*await asyncio.open_connection(sock=connected), received)

    def send(self, message: object) -> None:
        """Once the other end has gone, it does nothing."""
        encoded = msgpack.encode(message)  # now, so that one which cannot be encoded fails no other
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(Raw(encoded))

    async def receive(self) -> list[T]:
        """Raises EOFError or OSError once the other end has gone."""
        length = int.from_bytes(await self._reader.readexactly(_LENGTH_SIZE))
        return self._decoder.decode(await self._reader.readexactly(length))

    def close(self) -> None:
        self._writer.transport.abort()

    def _flush(self) -> None:
        encoded, self._unsent = msgpack.encode(self._unsent), []
        if not self._writer.is_closing():
            self._writer.writelines([len(encoded).to_bytes(_LENGTH_SIZE), encoded])
