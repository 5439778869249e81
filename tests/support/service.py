"""A service on a real socket that records its calls and answers as it is told."""

import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

from tests.support.waiting import free_port, until


@dataclass
class Call:
    method: str
    path: str
    headers: Message
    body: bytes
    port: int  # the caller's, which tells one connection from another

    @property
    def run(self):
        return self.headers["Meerkat-Job-Run"]

    @property
    def job(self):
        return self.headers["Meerkat-Job"]

    @property
    def turn(self):
        return self.headers["Meerkat-Job-Turn"]

    @property
    def due(self):
        return self.headers["Meerkat-Job-Due"]

    @property
    def since(self):
        return self.headers["Meerkat-Job-Since"]

    @property
    def attempt(self):
        return int(self.headers["Meerkat-Job-Attempt"])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        lacks_a_length = self.command not in ("GET", "DELETE") and "Content-Length" not in self.headers
        if lacks_a_length and self.server.service.wants_a_length:
            self.send_error(411)  # as lighttpd does
            return
        call = Call(
            self.command,
            self.path,
            self.headers,
            self.rfile.read(int(self.headers["Content-Length"] or 0)),
            self.client_address[1],
        )
        answer = self.server.service.take(call)
        if callable(answer):
            answer = answer(self)
        if answer is None:
            self.close_connection = True
            return
        status, headers, body = answer if isinstance(answer, tuple) else (answer, {}, b"")
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


def raw(*parts):
    """An answer of these bytes, after which the service hangs up. A function among them is called in its place."""

    def answer(handler):
        for part in parts:
            part() if callable(part) else handler.wfile.write(part)

    return answer


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self):
        TCPServer.server_bind(self)  # without HTTPServer's reverse lookup, which may ask a name server

    def handle_error(self, *_):
        """An abandoned call resets its connection."""


class Service:
    """An answer is a status, (status, headers, body), None to hang up, or a function of the handler that gives one."""

    def __init__(self, tls=None, address="127.0.0.1", port=0):
        self.calls, self._answers, self._lock = [], [200], threading.Lock()
        self.released, self.wants_a_length = threading.Event(), True
        self._server = _Server((address, port or free_port()), _Handler)  # so that it stays closed once this stops
        self._server.service = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://{address}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    def answers(self, *answers):
        """In order. The last one repeats."""
        self._answers = list(answers)

    def hold(self, answer=200):
        """An answer that waits for `released`."""
        return lambda handler: self.released.wait(60) and answer

    def take(self, call):
        with self._lock:
            self.calls.append(call)
            return self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]

    def call(self, number=1):
        until(lambda: len(self.calls) >= number)
        return self.calls[number - 1]
