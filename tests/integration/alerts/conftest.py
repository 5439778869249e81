import json

import pytest

from meerkatctl.client import Alert, Route
from meerkatctl.core.values.durations import SECOND
from tests.support.service import Service
from tests.support.waiting import until


class Pager(Service):
    """A webhook receiver, and the alert `oncall` that tells it."""

    def watch(self, node, name="oncall", **fields):
        node.client.put_route(Route(id="pager", upstream=self.url))
        node.client.put_alert(Alert(name=name, route_id="pager", path=f"/{name}", **fields))
        node.settle()

    @property
    def messages(self):
        return [json.loads(call.body) for call in self.calls]

    def after(self, node, length, count):
        """The messages, once a second has passed for trouble to be noticed, and then `length`."""
        for step in (SECOND, length):
            node.leap(step)
        until(lambda: len(self.calls) >= count)
        until(lambda: not node.sql("SELECT * FROM alert_message WHERE error IS NULL OR claimed_until IS NOT NULL"))
        assert len(self.calls) == count
        return self.messages


@pytest.fixture
def pager():
    with Pager() as pager:
        yield pager
