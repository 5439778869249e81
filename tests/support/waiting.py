import socket
import time
from contextlib import contextmanager


def until(condition, seconds=20):
    """Waits for another thread or process to get there. The limit is only so that a failure ends."""
    deadline, pause = time.monotonic() + seconds, 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"it did not happen within {seconds} s"
        time.sleep(pause := min(pause * 1.5, 0.05))
    return value


def free_port():
    """The port is left in TIME_WAIT, so a server can bind it but the kernel offers it to nobody else."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        client.connect(address := server.getsockname())
        server.accept()[0].close()
    return address[1]


@contextmanager
def closed_port():
    """It refuses connections, and nobody else can take it meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
