"""What goes over the wire, and what is recorded of the answer."""

import re

from msgspec import Raw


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


def test_the_content_type(node, service):
    cases = [({}, None), ({"body": "x", "headers": {"content-type": "a/b"}}, ["a/b"])]
    cases += [({"body": 1, "headers": {"content-type": "a/b"}, "contentType": "c/d"}, ["c/d"])]
    for number, (fields, sent) in enumerate(cases, 1):
        node.create(**fields)
        assert service.call(number).headers.get_all("Content-Type") == sent


def endless(status):
    def answer(handler):
        handler.wfile.write(b"HTTP/1.1 %d X\r\n\r\n" % status)
        while True:
            handler.wfile.write(b"more " * 1000)

    return answer


def test_odd_answers_still_close_their_run(node, service):
    def stalls(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
        service.released.wait(60)

    cases = [
        ((500, {}, b"\xff\x00bad\x1b"), "PT30S", 500, "500 Internal Server Error: �bad"),
        ((307, {"Location": service.url}, b""), "PT30S", 307, "307 Temporary Redirect"),
        ((503, {"Content-Type": "caf\xe9", "Retry-After": "\xe9"}, b"x"), "PT30S", 503, "503 Service Unavailable: x"),
        (endless(200), "PT0.2S", None, "no answer within the 0.2s"),
        (endless(400), "PT30S", 400, "400 Bad Request: more more"),
        (None, "PT30S", 502, "502 Bad Gateway"),
        (
            lambda handler: handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n") and None,
            "PT30S",
            502,
            "502",
        ),
        (service.hold(), "PT0.2S", None, "no answer within the 0.2s that the schedule"),
        (stalls, "PT0.2S", None, "no answer within the 0.2s"),
    ]
    for number, (answer, timeout, status, detail) in enumerate(cases, 1):
        service.answers(answer)
        [row] = node.rows(node.create(timeout=timeout), 1)
        assert (row.status, row.detail[: len(detail)]) == (status, detail)
        assert service.call(number) is service.calls[-1]
