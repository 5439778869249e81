import asyncio

import pytest

from meerkatctl.client import AsyncClient, DismissRequest, Filters, Invalid
from meerkatctl.core.values.durations import DAY


def test_a_report_follows_a_dismissal_and_says_what_is_kept(sh, service):
    node, client = sh.node, sh.node.client
    service.answers(500)
    node.rows(job := node.create(), 1)
    found = client.turn_report(since=node.moment(-DAY), schedule_id=job)
    assert (found.kept_since, [(row.key, row.name, row.undone) for row in found.rows]) == (None, [(job, "job", 1)])
    with pytest.raises(Invalid):
        client.dismiss(DismissRequest())

    async def dismiss_and_report():
        async with AsyncClient(client.context) as awaiting:
            assert (await awaiting.dismiss(DismissRequest(), Filters(route="svc"))).total == 1
            return await awaiting.turn_report(since=0, by="route")

    found = asyncio.run(dismiss_and_report())
    assert found.kept_since == (node.clock.now() - 30 * DAY) // 1000
    assert [(row.key, row.undone, row.dismissed) for row in found.rows] == [("svc", 0, 1)]
