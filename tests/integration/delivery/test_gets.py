import pytest

from meerkatctl.client import Invalid


def test_a_get_needs_its_routes_leave_when_it_is_written_and_when_it_is_called(node, service):
    with pytest.raises(Invalid, match="route update svc --allow-get"):
        node.create(method="get")
    node.change_route(allow_get=True)
    with pytest.raises(Invalid, match="body: a GET has none"):
        node.create(method="GET", body="x")
    now, later = node.create(method="GET"), node.create(method="GET", at=node.moment(1000))
    assert node.rows(now, 1)[0].state == "done"
    assert (service.call().method, service.call().headers["Content-Length"]) == ("GET", None)
    node.change_route(allow_get=False)
    assert "allowGet" in node.why(later)
    node.leap(1000)
    assert (node.rows(later, 1)[0].status, len(service.calls)) == (403, 1)


def test_a_secret_in_the_query_is_encoded_wins_and_is_scrubbed(node, service):
    node.change_route(set_query={"key": "${cron-key}", "a b": "$$1"})
    assert "cron-key is missing" in node.why(node.create(at=node.moment(9000)))
    node.client.put_secret("cron-key", "p&ss wörd")
    service.answers(lambda handler: (500, {}, f"cannot run {handler.path}".encode()))
    [row] = node.rows(node.create(path="/tick.php?quiet&k%65y=mine"), 1)
    assert service.call().path == "/tick.php?quiet&key=p%26ss%20w%C3%B6rd&a%20b=%241"
    assert row.detail.endswith("cannot run /tick.php?quiet&key=[secret]&a%20b=%241")
