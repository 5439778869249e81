"""The burst, beside what else an installation has."""

import socket
import threading
import time
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from selectors import EVENT_READ, DefaultSelector
from urllib.parse import urlsplit

from benchmarks import burst, harness
from meerkatctl import Session
from meerkatctl.client import Context, Identity, TokenRequest

_IDLE_ROUTES = 10_000


def run(sink, postgres):
    def rate(new_database, neighbour, routes):
        with harness.daemon(sink, new_database(), routes) as daemon, neighbour(daemon.client):
            return burst.rate_on(daemon, sink)

    shapes = {
        "alone": (nullcontext, 0),
        "10,000 idle routes": (_idle_routes, _IDLE_ROUTES),
        "ten busy listeners": (partial(_busy_listeners, 5), 0),
        "ten that each end a run a second": (partial(_busy_listeners, 1), 0),
        "200 event streams": (_event_streams, 0),
    }
    for database, new_database in harness.databases_of(postgres).items():
        contenders = {f"{database}, {name}": partial(rate, new_database, *shape) for name, shape in shapes.items()}
        alone, *others = contenders
        yield from harness.compared(harness.in_turns(contenders), [(other, alone) for other in others])


@contextmanager
def _idle_routes(client):
    """Each has a schedule that is far from due."""
    harness.load(
        client, "idle", ({"name": f"{n}", "routeId": f"route-{n}", "at": harness.FAR} for n in range(_IDLE_ROUTES))
    )
    yield


@contextmanager
def _busy_listeners(seconds, client):
    """Each takes one run at a time, works on it for `seconds`, and has 500 more waiting."""
    is_over = threading.Event()
    with ExitStack() as stack:
        for name in (f"worker-{n}" for n in range(10)):
            client.put_identity(Identity(name=name))
            token = client.create_token(TokenRequest(name=name, perimeter="identity", identity=name)).token
            session = stack.enter_context(
                Session(name, max_concurrent=1, context=Context(url=client.context.url, token=token))
            )
            threading.Thread(target=session.serve, args=[lambda run, body: is_over.wait(seconds)], daemon=True).start()
            session.attached.wait(30)
            owed = {"routeId": "", "target": {"identity": name}, "at": harness.at(time.time())}
            harness.load(client, name, ({"name": f"{n}"} | owed for n in range(500)))
        yield
        is_over.set()


@contextmanager
def _event_streams(client):
    """As 200 dashboards have, all read as fast as they come."""
    token = client.create_token(TokenRequest(name="dashboards", perimeter="viewer")).token
    address, done = urlsplit(client.context.console_url), threading.Event()

    def read():
        while not done.is_set():
            for ready, _ in streams.select(0.1):
                assert ready.fileobj.recv(1 << 20), "a stream has ended"

    with ExitStack() as stack, DefaultSelector() as streams:
        for _ in range(200):
            stream = stack.enter_context(socket.create_connection((address.hostname, address.port)))
            stream.sendall(f"GET /api/events HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {token}\r\n\r\n".encode())
            assert b" 200 " in stream.recv(1024)
            streams.register(stream, EVENT_READ)
        (reader := threading.Thread(target=read)).start()
        try:
            yield
        finally:
            done.set()
            reader.join()
