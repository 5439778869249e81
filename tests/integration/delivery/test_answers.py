"""Answers as real servers give them. Each case is a route's call, and the same call through `listen --forward`."""

import asyncio
import gzip
import threading
import time
import zlib

import pytest

from meerkatctl import Session
from meerkatctl.client import Context, Identity, Route
from meerkatctl.core.outcomes import MAX_ANSWER
from meerkatctl.system.caller import Caller, Request
from tests.support.service import Service, raw
from tests.support.waiting import until

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
CHUNK = b"2710\r\n" + b"x" * 10_000 + b"\r\n"


@pytest.fixture
def node(start_node):
    return start_node()


@pytest.fixture(params=["route", "forwarded"])
def create(request, node, service):
    if request.param == "route":
        yield node.create
        return
    token = node.client.put_identity(Identity(name="dev")).token
    with Session(context=Context(url=node.url, token=token)) as session:
        threading.Thread(target=session.forward, args=[service.url], daemon=True).start()
        assert session.attached.wait(20)
        yield lambda **fields: node.create(routeId=None, target={"identity": "dev"}, **fields)


@pytest.fixture
def row_for(create, node, service):
    def call(answer, **fields):
        service.answers(answer)
        return node.rows(create(**fields), 1)[0]

    return call


@pytest.mark.parametrize(("method", "lengths"), [("POST", ["0"]), ("PUT", ["0"]), ("PATCH", ["0"]), ("DELETE", None)])
def test_a_call_with_no_body_says_so(row_for, service, method, lengths):
    assert row_for(200, method=method).state == "done"
    assert service.call().headers.get_all("Content-Length") == lengths


def test_a_streamed_success_is_not_done_before_its_end(create, node, service):
    has_streamed = threading.Event()
    service.answers(raw(CHUNKED, CHUNK * 3000, has_streamed.set, lambda: service.released.wait(60), b"0\r\n\r\n"))
    job = create()
    assert has_streamed.wait(20) and node.client.get(job).run_state == "calling"
    service.released.set()
    assert node.rows(job, 1)[0].state == "done"


def test_a_long_success_that_is_cut_fails_as_a_short_one_does(row_for):
    assert row_for(raw(CHUNKED, CHUNK * 20)).status == 502


def test_a_long_success_that_outlasts_the_timeout_fails(row_for, service):
    row = row_for(raw(CHUNKED, CHUNK * 20, lambda: service.released.wait(60)), timeout="PT0.3S")
    assert row.detail.startswith("no answer within")


@pytest.mark.parametrize("stalls", [False, True], ids=["cut", "stalled"])
def test_a_202_is_accepted_whatever_becomes_of_its_body(create, node, service, stalls):
    service.answers(raw(b"HTTP/1.1 202 OK\r\nContent-Length: 9\r\n\r\n", lambda: stalls and service.released.wait(60)))
    job = create(timeout="PT2S")
    until(lambda: node.client.get(job).run_state == "accepted" or node.client.runs(job))
    assert node.client.runs(job) == []


def test_a_failure_whose_body_is_cut_keeps_its_status(row_for):
    row = row_for(raw(b"HTTP/1.1 500 Oops\r\nContent-Length: 99\r\n\r\nthe ledger"))
    assert row.detail == "500 Internal Server Error: the ledger"


@pytest.mark.parametrize(
    ("coding", "body", "said"),
    [
        ("gzip", gzip.compress(b"no ledger"), ": no ledger"),
        ("X-Gzip", gzip.compress(b"no ledger"), ": no ledger"),
        ("deflate", zlib.compress(b"no ledger"), ": no ledger"),
        ("identity", b"no ledger", ": no ledger"),
        ("br", b"\x0b\x04\x80no ledger\x03", ""),
        ("gzip, gzip", gzip.compress(gzip.compress(b"no ledger")), ""),
        ("gzip\r\nContent-Encoding: gzip", gzip.compress(gzip.compress(b"no ledger")), ""),
        ("gzip", b"\x1f\x8b broken", ""),
        ("gz\xefp", b"\x1f\x8b unknown", ""),
    ],
    ids=["gzip", "x-gzip", "deflate", "identity", "br", "twice", "two headers", "broken", "not ASCII"],
)
def test_a_compressed_body_is_read_or_left_out(row_for, coding, body, said):
    assert row_for((500, {"Content-Encoding": coding}, body)).detail == f"500 Internal Server Error{said}"


@pytest.mark.parametrize("status", [200, 500])
def test_a_compressed_answer_is_kept_without_its_secrets(node, service, status):
    node.change_route(keep_answers=True)
    node.client.put_secret("key", "hunter2hunter2")
    service.answers((status, {"Content-Encoding": "gzip"}, gzip.compress(b"your key is hunter2hunter2")))
    assert node.rows(node.create(headers={"X-Key": "$key"}), 1)[0].answer == "your key is [secret]"


def test_a_compressed_body_that_ends_within_a_secret_keeps_none_of_it(node, service):
    node.client.put_secret("key", "hunter2hunter2")
    whole = gzip.compress(b"the ledger does not know the key hunter2hunter2", compresslevel=0)
    service.answers((500, {"Content-Encoding": "gzip"}, whole[: whole.rindex(b"hunter2")]))
    detail = node.rows(node.create(headers={"X-Key": "$key"}), 1)[0].detail
    assert "the ledger" in detail and "hunter" not in detail


def test_a_small_body_that_inflates_hugely_is_cut(service):
    service.answers((500, {"Content-Encoding": "gzip"}, gzip.compress(b"x" * 30_000_000)))
    answer = asyncio.run(Caller().call(Request("POST", service.url, {}, b"", 30_000)))
    assert (answer.body == b"x" * MAX_ANSWER, answer.is_cut) == (True, True)


@pytest.mark.parametrize("path", ["/connectors/sync", "/timeout", "/x?Too many open files"])
def test_the_kind_of_a_failure_does_not_depend_on_the_url(row_for, path):
    assert row_for(None, path=path).detail.startswith("502 Bad Gateway: connection closed")


def test_a_hang_on_a_path_that_speaks_of_connecting_is_a_timeout(start_node, service, monkeypatch):
    monkeypatch.setattr("meerkatctl.system.caller.CONNECT_TIMEOUT", 1000)
    node = start_node()
    service.answers(service.hold())
    [row] = node.rows(node.create(path="/connectors/sync", timeout="PT1.1S"), 1)
    assert row.detail.startswith("no answer within")


@pytest.mark.parametrize("header", [b"X-Long: a\r\n b", b"X-Spaced : a", b"not a header"])
def test_an_untidy_header_does_not_spoil_a_success(row_for, header):
    assert row_for(raw(b"HTTP/1.1 200 OK\r\n%s\r\nContent-Length: 0\r\n\r\n" % header)).state == "done"


def test_more_headers_than_the_client_can_read_are_named_as_the_cause(row_for):
    assert "over 100 headers" in row_for((200, {f"X-{number}": "a" for number in range(120)}, b"")).detail


def test_a_redirect_says_where_it_points(row_for):
    row = row_for((308, {"Location": "https://user:hunter2@orders.test/jobs/close/"}, b"moved " * 100))
    assert row.detail.endswith("it points to https://orders.test/jobs/close/)") and len(row.detail) <= 300


def test_a_secret_in_a_location_is_scrubbed(node, service):
    node.client.put_secret("key", "p@ss word")
    service.answers((302, {"Location": "/login?key=p%40ss%20word"}, b""))
    assert node.rows(node.create(headers={"X-Key": "$key"}), 1)[0].detail.endswith("/login?key=[secret])")


def test_a_connection_is_not_used_again_when_a_server_may_be_closing_it(node):
    with Service() as service:
        node.client.put_route(Route(id="svc", upstream=service.url))
        node.rows(node.create(), 1)
        time.sleep(0.8)  # the pool's clock is the HTTP client's own, and a slow machine only makes this longer
        node.rows(node.create(), 1)
    assert service.calls[0].port != service.calls[1].port
