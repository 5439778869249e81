import pytest

from meerkatctl.client import (
    ApplyRequest,
    Client,
    Context,
    Forbidden,
    Invalid,
    ServerError,
    json_body,
)
from meerkatctl.core.errors import Problems


@pytest.mark.parametrize("caught_as", [Forbidden, Invalid, Problems])
def test_several_forbidden_entries_are_forbidden_and_still_what_they_were(start_node, caught_as):
    node = start_node()
    request = ApplyRequest(scope={"a": "b"}, schedules=[json_body(node.payload(name=name)) for name in "ab"])
    with Client(Context(url=node.url, token=node.mint(routes=["other"]).token)) as client, pytest.raises(caught_as):
        client.apply(request)


def test_a_fault_of_the_daemons_is_a_server_error_and_not_the_requests(start_node, monkeypatch):
    node = start_node()
    job = node.create(cron="@yearly")
    monkeypatch.setattr("meerkatctl.core.explaining.why.explain", lambda *_: 1 / 0)
    with pytest.raises(ServerError, match="a fault of its own") as caught:
        node.client.why(job)
    assert caught.value.status == 500 and not isinstance(caught.value, Invalid)
