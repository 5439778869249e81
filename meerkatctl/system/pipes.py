"""Reads a command's two output streams in the order in which it wrote to them."""

import os
import select
import sys
from collections.abc import Iterator
from contextlib import suppress

_CHUNK = 65536  # bytes


class Pipes:
    """A pipe for each of a command's descriptors in `streams`.

    One pipe for both would keep the order, but not tell them apart. So on Linux each pipe holds one write at a time,
    and edge-triggered epoll tells which was filled first. Elsewhere, writes that come close together may swap places.
    """

    def __init__(self, *streams: int) -> None:
        self.write_ends: dict[int, int] = {}  # by stream
        self._streams: dict[int, int] = {}  # by read end
        if sys.platform == "linux":
            self._poller, events = select.epoll(), select.EPOLLIN | select.EPOLLET
        else:
            self._poller, events = select.poll(), select.POLLIN
        try:
            for stream in streams:
                read_end, self.write_ends[stream] = os.pipe()
                self._streams[read_end] = stream
                self._poller.register(read_end, events)
                _hold_one_write(self.write_ends[stream])
        except OSError:
            self.close()
            raise

    def close_write_ends(self) -> None:
        """Call it once the command has them."""
        while self.write_ends:
            os.close(self.write_ends.popitem()[1])

    def close(self) -> None:
        self.close_write_ends()
        while self._streams:
            os.close(self._streams.popitem()[0])
        if sys.platform == "linux":
            self._poller.close()

    def read(self) -> Iterator[tuple[int, bytes]]:
        """Yields each stream with what was written to it, until all have ended."""
        reading = set(self._streams)
        while reading:
            for end, events in self._poller.poll():
                while chunk := os.read(end, _CHUNK):
                    yield self._streams[end], chunk
                    if not events & select.POLLHUP:  # after that no event follows, so the pipe is read to its end
                        break
                else:
                    self._poller.unregister(end)
                    reading.remove(end)


def _hold_one_write(pipe: int) -> None:
    if sys.platform == "linux":
        import fcntl  # Windows, where the other commands run, has none

        with suppress(OSError):  # a sandbox may lack packet mode
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1)  # it is rounded up to a page
            fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_DIRECT)
