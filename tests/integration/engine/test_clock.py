import pytest

from meerkat_daemon.engine import housekeeping
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.waiting import until


@pytest.mark.parametrize("while_stopped", [False, True])
def test_a_clock_that_jumps_ahead_and_back_parks_nothing(node, while_stopped):
    cadence, calendar = node.create(every="PT1H"), node.create(cron="* * * * *")
    node.rows(cadence, 1)
    node.clock.wall += 3650 * DAY
    node.leap(5 * SECOND)
    assert [row.state for row in node.rows(calendar, 2)] == ["dropped", "done"]
    node.rows(cadence, 2)
    if while_stopped:
        node.stop()
    node.clock.wall -= 3650 * DAY
    node.start() if while_stopped else node.leap(5 * SECOND)
    now = node.clock.now() // 1000
    until(lambda: node.client.get(cadence).next_at == now + 3600)
    assert node.client.get(calendar).next_at == now - now % 60 + 60


def test_a_clock_put_back_again_while_schedules_follow_it_parks_nothing(node, monkeypatch):
    job, follow, chores = node.create(every="PT1H"), housekeeping.follow_clock_back, node.daemon.parts.housekeeping
    node.rows(job, 1)

    async def put_back_before_the_end(actor):
        monkeypatch.setattr(housekeeping, "follow_clock_back", follow)
        await follow(actor)
        node.clock.wall -= 100 * DAY
        await node.daemon.parts.membership.beat()

    monkeypatch.setattr(housekeeping, "follow_clock_back", put_back_before_the_end)
    expected = (node.clock.now() - 100 * DAY + HOUR) // 1000
    node.on_loop(chores.note_clock_back)
    until(lambda: node.client.get(job).next_at == expected)


def test_a_small_step_back_repeats_no_turn(node):
    job = node.create(cron="@hourly")
    node.leap(HOUR)
    node.rows(job, 1)
    node.clock.wall -= 10 * MINUTE
    node.leap(5 * SECOND)
    node.leap(15 * MINUTE)
    assert (len(node.rows(job, 1)), node.client.get(job).state) == (1, "waiting")
