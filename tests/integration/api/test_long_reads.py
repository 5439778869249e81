import socket
import threading
from contextlib import ExitStack, contextmanager
from itertools import cycle, takewhile

from meerkatctl.client import Alert, Filters
from meerkatctl.core.explaining import forecast
from meerkatctl.core.values.durations import SECOND
from tests.support.waiting import until


@contextmanager
def endless_forecasts(node, monkeypatch, count):
    """Gives the clients' sockets, once both threads for long reads are working on a forecast."""
    working, is_over, grouped = set(), threading.Event(), forecast._grouped

    def for_ever(*arguments):
        working.add(threading.get_ident())
        return takewhile(lambda _: not is_over.wait(0.001), cycle(list(grouped(*arguments))))

    monkeypatch.setattr(forecast, "_grouped", for_ever)
    node.create(name="soon", at=node.moment(1000 * SECOND))
    request = f"GET /api/forecast HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {node.client.context.token}\r\n\r\n"
    with ExitStack() as stack:
        stack.callback(is_over.set)
        address = "127.0.0.1", int(node.url.rpartition(":")[2])
        clients = [stack.enter_context(socket.create_connection(address)) for _ in range(count)]
        for client in clients:
            client.sendall(request.encode())
        until(lambda: len(working) == 2)
        yield clients


def test_a_read_ends_when_its_client_leaves(node, monkeypatch):
    with endless_forecasts(node, monkeypatch, 2) as clients:
        for client in clients:
            client.close()
        assert node.client.audit()  # which needs one of those threads


def test_pauses_and_alerts_do_not_wait_behind_long_reads(node, service, monkeypatch):
    node.client.put_alert(Alert(name="on-call", route_id="svc", path="/page", gather="PT1S"))
    service.answers(lambda call: 200 if call.path == "/page" else 500)
    with endless_forecasts(node, monkeypatch, 6):
        assert len(node.client.pause_matching(Filters(q="soon"))) == 1
        node.rows(node.create(), 1)
        node.live(10 * SECOND)
        until(lambda: any(call.path == "/page" for call in service.calls))
