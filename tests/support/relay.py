"""A TCP relay in front of a server of the test's own, which can go silent or lose answers."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, port):
        self._target = "127.0.0.1", port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]
        self.flowing = threading.Event()  # while it is clear, bytes wait and connections stay open
        self.flowing.set()
        self.answers_to_lose = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.flowing.set()
        _close(*self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                self._sockets.append(client := self._listener.accept()[0])
                self._sockets.append(server := socket.create_connection(self._target))
                threading.Thread(target=self._pump, args=(client, server, False), daemon=True).start()
                threading.Thread(target=self._pump, args=(server, client, True), daemon=True).start()

    def _pump(self, source, sink, is_answer):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                self.flowing.wait()
                if is_answer and self.answers_to_lose:
                    self.answers_to_lose -= 1
                    break
                sink.sendall(data)
        _close(source, sink)


def _close(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
