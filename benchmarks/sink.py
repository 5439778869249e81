"""A loopback service in its own process, as cheap as can be, that notes when each call arrives."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

import httpx
import uvloop

_OK = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s"
_EMPTY = _OK % (0, b"")
_ACCEPTED = _EMPTY.replace(b"200 OK", b"202 Accepted")


class Arrival(NamedTuple):
    at: float
    path: str


class Sink:
    """The answer under /hang never comes, under /slow it takes 50 ms, and under /accept it is 202.

    It reads no body, but passes over one that is made of dots.
    """

    def __init__(self, url):
        self.url = url
        self._http = httpx.Client(base_url=url, verify=False, trust_env=False, timeout=60)

    def count(self):
        return self._ask("count")

    def take(self):
        return [Arrival(*arrival) for arrival in self._ask("take")]

    def wait_for(self, calls, seconds=300):
        deadline = time.monotonic() + seconds
        while self.count() < calls:
            if time.monotonic() > deadline:
                raise TimeoutError(f"only {self.count()} of {calls} calls came")
            time.sleep(0.25)

    def _ask(self, what):
        return self._http.get(f"/{what}").json()


@contextmanager
def running():
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as child:
        try:
            yield Sink(child.stdout.readline().strip())
        finally:
            child.kill()


class _Connection(asyncio.Protocol):
    def __init__(self, arrivals):
        self.arrivals, self.unread = arrivals, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        *requests, self.unread = (self.unread + data).lstrip(b".").split(b"\r\n\r\n")
        for request in requests:
            method, path, _ = request.split(b" ", 2)
            if method == b"GET":
                self.report(path)
            elif not path.startswith(b"/hang"):
                self.arrivals.append((time.time(), path.decode()))
                self.answer(path)

    def answer(self, path):
        if path.startswith(b"/slow"):
            asyncio.get_running_loop().call_later(0.05, self.transport.write, _EMPTY)
        else:
            self.transport.write(_ACCEPTED if path.startswith(b"/accept") else _EMPTY)

    def report(self, path):
        answer = json.dumps(self.arrivals if path == b"/take" else len(self.arrivals)).encode()
        if path == b"/take":
            self.arrivals.clear()
        self.transport.write(_OK % (len(answer), answer))


async def _serve():
    arrivals = []
    server = await asyncio.get_running_loop().create_server(lambda: _Connection(arrivals), "127.0.0.1", backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve())
