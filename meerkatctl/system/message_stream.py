"""Typed messages between two processes of ours. Those of one turn of the event loop travel in groups."""

import asyncio
import socket
from contextlib import suppress
from typing import Generic, Self, TypeVar

from msgspec import Raw, msgpack

T = TypeVar("T")

_LENGTH_SIZE = 8  # bytes, before each list of messages
_FULL = 256 * 1024  # bytes. Both ends copy a list as a whole, so a long one is sent in parts
_MOST_TOGETHER = 16  # messages. The other end then works on the first ones while this end makes the rest


class MessageStream(Generic[T]):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, received: type[list[T]]) -> None:
        self._reader, self._writer, self._decoder = reader, writer, msgpack.Decoder(received)
        writer.transport.set_write_buffer_limits(0)  # uvloop then writes at once, and not in a later callback
        self._buffered = writer.transport.get_write_buffer_size
        self._unsent: list[Raw] = []
        self._unsent_size = 0
        self._draining = asyncio.Lock()

    @classmethod
    async def over(cls, connected: socket.socket, received: type[list[T]]) -> Self:
        return cls(*await asyncio.open_connection(sock=connected), received)

    def send(self, message: object) -> None:
        """Queues a message. Once the other end has gone, it is dropped."""
        encoded = msgpack.encode(message)  # now, so that one which cannot be encoded fails no other
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(Raw(encoded))
        self._unsent_size += len(encoded)
        if self._unsent_size >= _FULL or len(self._unsent) == _MOST_TOGETHER:
            self._flush()

    @property
    def is_full(self) -> bool:
        """Whether a sender should `drain` first, so that its message does not wait here as a copy."""
        return self._draining.locked() or self._buffered() >= _FULL

    async def drain(self) -> None:
        """Lets senders through one by one, as the other end reads or once it has gone."""
        async with self._draining:
            with suppress(OSError):
                if not self._writer.is_closing():
                    await self._writer.drain()

    async def receive(self) -> list[T]:
        """Waits for the next list of messages. Raises EOFError or OSError once the other end has gone."""
        length = int.from_bytes(await self._reader.readexactly(_LENGTH_SIZE))
        return self._decoder.decode(await self._reader.readexactly(length))

    def close(self) -> None:
        self._writer.transport.abort()

    def _flush(self) -> None:
        unsent, self._unsent, self._unsent_size = self._unsent, [], 0
        if unsent and not self._writer.is_closing():
            encoded = msgpack.encode(unsent)
            self._writer.writelines([len(encoded).to_bytes(_LENGTH_SIZE), encoded])
