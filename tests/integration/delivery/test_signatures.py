import base64

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from meerkatctl.client import Invalid
from meerkatctl.testing.clock import ManualClock
from tests.support.clock import START

OLD, NEW = (f"whsec_{base64.b64encode(letter * 32).decode()}" for letter in (b"a", b"b"))


@pytest.fixture
def node(start_node):
    node = start_node(clock=ManualClock(START))  # it signs at the real time, by which the library checks
    node.client.put_secret("old", OLD)
    node.client.put_secret("new", NEW)
    node.change_route(signing_secrets=["old", "new"])
    return node


@pytest.mark.parametrize("fields", [{"body": {"é": 1}}, {"body": "plain"}, {}])
def test_the_library_verifies_a_call_with_either_secret(node, service, fields):
    node.create(**fields, headers={"Webhook-Signature": "v1,forged", "X-Leak": "$old"})
    call = service.call()
    assert (call.headers["webhook-id"], call.headers["X-Leak"]) == (call.turn, "$old")
    for secret in (OLD, NEW):
        Webhook(secret).verify(call.body, dict(call.headers), json_parse=False)
        with pytest.raises(WebhookVerificationError):
            Webhook(secret).verify(call.body + b" ", dict(call.headers), json_parse=False)


def test_nothing_goes_out_unsigned(node, service):
    with pytest.raises(Invalid, match="not base64") as refusal:
        node.client.put_secret("old", "not a key!")
    assert "not a key" not in str(refusal.value)
    node.client.delete_secret("old", force=True)
    assert "signs with the secret old" in node.why(node.create()) and service.calls == []
