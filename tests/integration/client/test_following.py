from meerkatctl.client import Filters
from meerkatctl.client.following import Tail


def test_a_tail_gives_each_new_run_once(sh):
    node = sh.node
    node.rows(node.create(), 1)
    tail = Tail(node.client, None, Filters())
    [row] = node.rows(node.create(), 1)
    assert (tail.fresh(), tail.fresh()) == ([row], [])
