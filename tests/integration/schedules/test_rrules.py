"""An rrule is a calendar like any other."""

import json
from types import SimpleNamespace

from meerkat_daemon.engine import housekeeping
from meerkatctl.core.timing import calendars, days_off, rules
from meerkatctl.core.values import moments
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE
from tests.support.turns import outcomes, replayed, sums

PASTED = "DTSTART;TZID=Europe/Paris:20900131T090000\nRRULE:FREQ=MONTHLY\nEXDATE:20900331T090000"


def test_missed_turns_are_counted_after_an_edit_and_a_count_ends_it(start_node, service):
    node = start_node()
    job = node.create(rrule="FREQ=MINUTELY;INTERVAL=90;COUNT=6", startAt=node.moment(-HOUR))
    node.leap(DAY)
    node.rows(job, 2)
    assert node.client.get(job).state == "finished" and [call.due[11:16] for call in service.calls] == ["18:30"]
    assert replayed(node, "calendar", since=node.moment(-3 * DAY), until=node.moment(-DAY)) == 1  # its first
    node.client.update(job, lambda draft: node.payload(cron="@yearly"))
    assert [key[11:13] for key in sums(node, by="hour")] == ["11", "12", "14", "15", "17", "18"]
    assert replayed(node, "undone", each=True) == 4 and outcomes(node, job) == {"done": 6}


def test_its_turns_keep_their_jitter_and_may_overlap(start_node, service):
    node = start_node()
    service.answers(service.hold())
    job = node.create(rrule="FREQ=HOURLY", startAt=node.moment(MINUTE), jitter="PT30M", overlap="allow")
    first = node.clock.now() + MINUTE + rules.jitter_offset(SimpleNamespace(id=job, spec=node.client.get(job)))
    for number, length in enumerate((31 * MINUTE, HOUR), 1):
        node.leap(length)
        service.call(number)
    assert [moments.parse(call.due) for call in service.calls] == [first, first + HOUR]
    assert outcomes(node, job) == {"open": 2}


def test_the_forecast_tells_like_rules_apart_by_their_phase_and_end(start_node):
    node = start_node()
    for rule, start in (("", 10), ("", -10), ("", 0), (";COUNT=2", 10)):
        node.create(rrule=f"FREQ=MINUTELY;INTERVAL=20{rule}", startAt=node.moment(start * MINUTE))
    assert [minute.calls for minute in node.client.forecast(within="1h")] == [3, 1, 3, 1, 2, 1]


def test_a_calendar_that_ended_with_its_holidays_goes_on_with_newer_ones(start_node, monkeypatch):
    node = start_node()
    job = node.create(cron="0 9 2 * *", holidays="LK")
    assert node.client.get(job).state == "finished" and "No holidays of LK are known after 2027" in node.why(job)
    monkeypatch.setattr(days_off, "_years_known", lambda place: range(2003, 2031))
    monkeypatch.setattr(calendars, "_after", calendars._after.__wrapped__)
    monkeypatch.setattr(housekeeping, "calendar_data", lambda: "later holidays")
    node.restart()
    node.settle()
    assert node.client.get(job).state == "waiting"


def test_a_pasted_rule_is_written_changed_exported_and_applied(sh, tmp_path):
    assert "skips February" in sh(f"schedule create rent --route svc --cumulative --meta a=b --rrule '{PASTED}'").err
    assert "on the 31st day of the month, at 09:00, with 1 exception" in sh("schedule show rent").out
    (manifest := tmp_path / "jobs.toml").write_text(sh("export --meta a=b").out)
    assert len(sh.json(f"apply {manifest}")["unchanged"]) == 1
    moved = sh.json(f"schedule update rent --rrule '{PASTED.replace('Europe/Paris', 'Asia/Tokyo')}'")
    assert (moved["timezone"], moved["cumulative"]) == ("Asia/Tokyo", True)
    assert "skips February" in sh(f"apply {manifest}").err
    assert "2090-01-31 08:00 there" in sh("schedule update rent --timezone UTC").err
    assert not sh.json("schedule update rent --in 1h").keys() & {"rrule", "cumulative", "startAt"}


def test_a_vercel_project_moves_in(sh, service, tmp_path):
    crons = [{"path": "/api/sync?all=1", "schedule": "0 5 * * *"}, {"path": "api", "schedule": "0 5 * * *"}, {}]
    done = sh(f"import vercel - --upstream {service.url}", stdin=json.dumps({"regions": [], "crons": crons}))
    assert "carried over 1 job, and left out 2" in done.err
    (manifest := tmp_path / "jobs.toml").write_text(done.out)
    sh(f"apply {manifest}")
    sh(done.err.split("with: meerkatctl ")[1].splitlines()[0], stdin="Bearer s3cret")
    [view] = sh.node.client.schedules()
    sh(f"schedule run {view.id} --wait")
    [call] = service.calls
    assert (call.method, call.path, call.headers["Authorization"]) == ("GET", "/api/sync?all=1", "Bearer s3cret")
    assert (view.timezone, call.headers["X-Vercel-Cron-Schedule"]) == ("UTC", "0 5 * * *")
    assert "not JSON" in sh(f"import vercel - --upstream {service.url}", 1, stdin='{"crons": [,]}').err
