"""Serves an application on a free port of this machine, from a thread."""

import inspect
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server


def serving(app: Any, announce: Callable[[str], object]) -> AbstractContextManager[str]:
    """Serves an ASGI or WSGI application. `announce` gets its URL first, since its start-up may need the route."""
    is_asgi = inspect.iscoroutinefunction(app) or inspect.iscoroutinefunction(app.__call__)
    return _asgi(app, announce) if is_asgi else _wsgi(app, announce)


@contextmanager
def _asgi(app: Any, announce: Callable[[str], object]) -> Iterator[str]:
    import uvicorn  # only an ASGI application needs it

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=5))
    with socket.create_server(("127.0.0.1", 0)) as listening, ThreadPoolExecutor(1) as thread:
        announce(url := f"http://127.0.0.1:{listening.getsockname()[1]}")
        running = thread.submit(server.run, [listening])
        try:
            while not server.started:
                if wait([running], timeout=0.005).done:
                    raise RuntimeError("the application did not start; see its log") from running.exception()
            yield url
        finally:
            server.should_exit = True


class _ThreadingServer(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 256


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def _wsgi(app: Any, announce: Callable[[str], object]) -> Iterator[str]:
    with make_server("127.0.0.1", 0, app, _ThreadingServer, _QuietHandler) as server:
        announce(url := f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()
