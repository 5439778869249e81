"""What goes over the wire, and what is recorded of the answer."""

import re

import pytest
from msgspec import Raw

from tests.support.service import raw


def test_a_call_carries_its_payload_and_its_identity(node, service):
    body = Raw(b'{"b": 1.10, "a": "\\u0000"}')
    job = node.create(method="put", path="/a b/é?q=%26", body=body, role="closer", headers={"X-Note": "café"})
    [row], [call] = node.rows(job, 1), service.calls
    assert (call.method, call.path, call.body) == ("PUT", "/a%20b/%C3%A9?q=%26", b'{"b":1.10,"a":"\\u0000"}')
    expected = {
        "Content-Type": "application/json",
        "X-Note": "café".encode().decode("latin-1"),
        "X-Remote-User": "meerkat",
        "X-Roles": "closer",
        "Meerkat-Job": job,
        "Meerkat-Job-Attempt": "1",
        "Meerkat-Job-Due": "2030-01-07T12:00:00Z",
    }
    assert {name: call.headers[name] for name in expected} == expected
    assert re.fullmatch(r"[\w-]{16}", call.run) and call.headers["User-Agent"].startswith("meerkatctl/")
    assert (row.state, row.status, row.detail, row.run_id, row.node) == ("done", 200, "200 OK", call.run, "a")


@pytest.mark.parametrize(
    ("fields", "sent"),
    [
        ({}, None),
        ({"body": "x", "headers": {"content-type": "a/b"}}, ["a/b"]),
        ({"body": 1, "headers": {"content-type": "a/b"}, "contentType": "c/d"}, ["c/d"]),
    ],
)
def test_the_content_type_is_the_fields_or_else_the_headers(node, service, fields, sent):
    node.create(**fields)
    assert service.call().headers.get_all("Content-Type") == sent


def endless(status):
    def answer(handler):
        handler.wfile.write(b"HTTP/1.1 %d X\r\n\r\n" % status)
        while True:
            handler.wfile.write(b"more " * 1000)

    return answer


@pytest.fixture
def ending_of(node, service):
    """Gives the status and the detail of a run that makes one call and gets this answer."""

    def call(answer, timeout="PT30S"):
        service.answers(answer)
        [row] = node.rows(node.create(timeout=timeout), 1)
        assert len(service.calls) == 1 or (row.status is None and not service.calls)  # it may time out unsent
        return row.status, row.detail

    return call


def test_a_binary_answer_is_kept_as_printable_text(ending_of):
    status, detail = ending_of((500, {}, b"\xff\x00bad\x1b"))
    assert status == 500 and detail.startswith("500 Internal Server Error: �bad")


def test_a_redirect_is_not_followed(ending_of, service):
    status, detail = ending_of((307, {"Location": service.url}, b""))
    assert status == 307 and detail.startswith("307 Temporary Redirect")


def test_headers_that_are_not_ascii_do_not_hide_the_status(ending_of):
    status, detail = ending_of((503, {"Content-Type": "caf\xe9", "Retry-After": "\xe9"}, b"x"))
    assert status == 503 and detail.startswith("503 Service Unavailable: x")


def test_an_endless_success_times_out(ending_of):
    status, detail = ending_of(endless(200), "PT0.2S")
    assert status is None and detail.startswith("no answer within the 0.2s")


def test_an_endless_failure_keeps_its_status(ending_of):
    status, detail = ending_of(endless(400))
    assert status == 400 and detail.startswith("400 Bad Request: more more")


def test_a_hang_up_is_a_502(ending_of):
    status, detail = ending_of(None)
    assert status == 502 and detail.startswith("502 Bad Gateway")


def test_a_success_whose_body_never_comes_is_a_502(ending_of):
    status, detail = ending_of(raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"))
    assert status == 502 and detail.startswith("502")


def test_silence_is_blamed_on_the_schedules_timeout(ending_of, service):
    status, detail = ending_of(service.hold(), "PT0.2S")
    assert status is None and detail.startswith("no answer within the 0.2s that the schedule")


def test_a_body_that_stalls_times_out(ending_of, service):
    def stalls(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
        service.released.wait(60)

    status, detail = ending_of(stalls, "PT0.2S")
    assert status is None and detail.startswith("no answer within the 0.2s")
