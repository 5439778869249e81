from meerkat_daemon.engine import housekeeping
from meerkatctl.core.values.durations import DAY
from tests.support.counts import counts
from tests.support.waiting import until


def test_the_sweep_keeps_repeating_schedules(node):
    once, ended = node.create(), node.create(every="PT1M", endAt=node.moment())
    node.rows(once, 1), node.rows(ended, 1)
    node.leap(29 * DAY)
    assert len(node.client.runs()) == 2
    node.client.set_retention_days(28)
    until(lambda: not node.client.runs())
    assert ([each.id for each in node.client.schedules()], counts(node)) == ([ended], {"finished": 1})


def test_a_date_used_up_early_is_kept_until_it_is_old(node):
    job = node.create(at=node.moment(100 * DAY))
    node.client.run(job)
    node.rows(job, 1)
    node.leap(129 * DAY)
    assert counts(node) == {"finished": 1}
    node.leap(2 * DAY)
    assert counts(node) == {}


def test_armed_turns_are_worked_out_afresh_when_the_zones_have_changed(node, monkeypatch):
    job = node.create(cron="0 9 1 * *", timezone="Europe/Paris")
    armed = node.client.get(job).next_at
    node.settle()
    node.sql("UPDATE schedule SET spec = replace(spec, 'Paris', 'Athens')")  # as if Paris had moved its clocks
    monkeypatch.setattr(housekeeping, "calendar_data", lambda: "a later tzdata")
    node.restart()
    node.settle()
    assert node.client.get(job).next_at == armed - 3600
