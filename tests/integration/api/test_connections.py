"""Connections that say nothing cost the daemon little."""

import socket
from contextlib import ExitStack

import httpx
import pytest

from tests.support.certificates import Authority


def connect(url):
    return socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=20)


@pytest.mark.parametrize("sent", [b"", b"GET /healthz HTTP/1.1\r\n"])
def test_a_connection_that_does_not_finish_its_headers_is_closed(start_node, monkeypatch, sent):
    node = start_node()
    monkeypatch.setattr("meerkat_daemon.api.connections.HEADER_TIMEOUT", 0.1)
    with connect(node.url) as silent:
        silent.sendall(sent)
        assert silent.recv(1) == b""


def test_a_handshake_that_never_begins_is_closed(start_node, monkeypatch, tmp_path):
    authority = Authority(tmp_path)
    node = start_node(tls_cert=authority.certificate, tls_key=authority.key, internal_tls_port=0, console_tls_port=0)
    monkeypatch.setattr("meerkat_daemon.api.connections.HEADER_TIMEOUT", 0.1)
    with connect(node.daemon.ports["internal"][1].url) as silent:
        assert silent.recv(1) == b""


def test_at_the_limit_the_longest_idle_connection_gives_way_and_a_stream_does_not(start_node, monkeypatch):
    monkeypatch.setattr("meerkat_daemon.api.connections.HEADER_TIMEOUT", 600)
    node = start_node(max_connections=10)
    with node.client.events() as events, ExitStack() as stack:
        heap = [stack.enter_context(connect(node.url)) for _ in range(50)]
        assert [each.recv(1) for each in heap[:41]] == [b""] * 41
        job = node.create(cron="@yearly")
        assert next(events).changed == [job]
