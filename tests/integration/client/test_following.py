import pytest

from meerkatctl.client import Filters
from meerkatctl.client.following import Chain, Tail


def test_a_tail_gives_each_new_run_once(sh):
    node = sh.node
    node.rows(node.create(), 1)
    tail = Tail(node.client, None, Filters())
    [row] = node.rows(node.create(), 1)
    assert (tail.fresh(), tail.fresh()) == ([row], [])


@pytest.mark.parametrize("by_replay", [False, True])
def test_a_chain_goes_on_when_someone_brings_its_retry_forward(sh, service, by_replay):
    node, client, seen = sh.node, sh.node.client, []
    service.answers(503, 200)
    job = node.create(cron="@yearly", retry={"backoff": "PT1M"})
    chain = Chain(client, client.get(job))
    client.run(job)

    def bring_forward(row):
        seen.append(row.state)
        if row.state == "failed":
            client.run(job, replay_of=row.id if by_replay else None)

    assert chain.follow(bring_forward, lambda view: None).cause == ("replay" if by_replay else "manual")
    assert seen == ["failed", "done"]
