"""Accounting for turns, as it is typed: the report, dismissing, and the ways to replay."""

import csv
import io

import pytest

from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.runtime.maintenance import backup
from meerkatctl.cli.commands import dismiss, report
from meerkatctl.cli.output import waiting
from meerkatctl.client import ReportRow
from meerkatctl.client.following import follow_batch
from meerkatctl.core.schedules.record import OUTCOMES
from meerkatctl.core.values.durations import HOUR, MINUTE
from meerkatctl.core.wire import Percentiles
from tests.support.clock import ManualClock
from tests.support.process import ROOT_TOKEN
from tests.support.shell import Shell
from tests.support.waiting import until


@pytest.fixture
def rows(sh, service):
    """One row of each of four single dates, due one to four hours ago. Only the first is done."""
    service.answers(200, 500, 500, 500, 200)
    teams = enumerate(["pay", "pay", "=1+1", "=1+1"], 1)
    made = (sh.node.create(name=f"job-{n}", at=sh.node.moment(-n * HOUR), metadata={"team": it}) for n, it in teams)
    return [sh.node.rows(job, 1)[0] for job in made]


@pytest.fixture
def earlier(start_node, monkeypatch):
    """Its daemon's clock is five hours behind the command line's."""
    return Shell(start_node(clock=ManualClock(Clock().now() - 5 * HOUR)), monkeypatch)


def test_a_report_has_a_total_and_a_success_rate(sh, rows, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    done = sh("report --by meta.team", terminal=True)
    assert [line.split()[:5] for line in done.out.splitlines()] == [
        ["meta.team", "DUE", "DONE", "UNDONE", "SUCCESS"],
        ["=1+1", "2", "0", "2", "0%"],
        ["pay", "2", "1", "1", "50%"],
        ["total", "4", "1", "3", "25%"],
    ]
    assert "turns due from" in done.err and "retention" not in done.err
    assert sh("report").out.splitlines()[-1].startswith("total\t-\t4\t1\t3\t")
    assert "HOUR (UTC)" in sh("report --by hour", terminal=True).out
    assert "| **total** | 4 | 1 | 3 | 25% |" in sh("report -o markdown").out
    lines = csv.DictReader(io.StringIO(sh("report --by meta.team -o csv").out))
    assert [(line["key"], line["successPercent"]) for line in lines] == [("'=1+1", "0.0"), ("pay", "50.0")]


def test_a_report_can_be_narrowed(sh, rows):
    for flags, names in {"job-2": [2], "--meta team=pay": [1, 2], "--since 210m --until 90m": [2, 3]}.items():
        assert [row["name"] for row in sh.json(f"report {flags}")] == [f"job-{number}" for number in names]
    assert "no turn that matches was due" in sh("report --until 3d").err
    assert "meta.KEY" in sh("report --by team", code=1).err
    sh("report job-2 --route svc", code=2)


@pytest.mark.parametrize("output", report.ReportFormat)
def test_a_report_says_when_it_reaches_past_the_retention(sh, output):
    done = sh(f"report --since 40d -o {output}")
    assert "reaches past the retention" in done.err
    assert ("reaches past the retention" in done.out) == (output == "markdown")


def test_every_outcome_fits_80_columns(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    counts, took = dict.fromkeys(OUTCOMES, 123_456), Percentiles(p50=1, p95=2)
    row = ReportRow(key="a", name="\x1b[2J" + "n" * 99, due=987_648, runs=1, late_ms=took, duration_ms=took, **counts)
    report._print_table([row], "schedule")
    shown = capsys.readouterr().out
    assert max(map(len, shown.splitlines())) <= 80 and "\x1b" not in shown
    assert all(f"123,456 {outcome}" in " ".join(shown.split()) for outcome in OUTCOMES[2:])


def test_dismissing_by_filter_time_and_name(sh, rows):
    assert sh("dismiss --dry-run").err == "this would dismiss 3 undone turns\n"
    assert "Dismiss 3 undone turns?); add --yes" in sh("dismiss", code=2).err
    assert sh.json("dismiss --unknown") == {"total": 0}
    assert sh.json("dismiss --route svc --until 210m --note 'done by hand'") == {"total": 1}
    assert "job-4: 1 turn: done by hand" in sh("audit --action run.dismiss").out
    assert sh("dismiss job-3").err == "dismissed 1 undone turn\n"
    assert sh("runs --undone -o ids").out.split() == [rows[1].id]


def test_a_turn_that_falls_due_while_dismiss_asks_is_left(sh, rows, service, monkeypatch):
    def fail_another(question, yes):
        service.answers(500)
        sh.node.leap(HOUR)
        sh.node.rows(sh.node.create(retry={"attempts": 1}), 1)

    monkeypatch.setattr(dismiss, "confirm", fail_another)
    assert sh.json("dismiss") == {"total": 3} and sh.node.client.status().undone == 1


def test_dismiss_asks_again_if_a_turn_that_was_due_is_undone_meanwhile(sh, rows, service, monkeypatch):
    def fail_an_earlier_one(question, yes):
        questions.append(question)
        if len(questions) == 1:
            service.answers(500)
            sh.node.rows(sh.node.create(at=sh.node.moment(-HOUR), retry={"attempts": 1}), 1)

    questions = []
    monkeypatch.setattr(dismiss, "confirm", fail_an_earlier_one)
    assert sh.json("dismiss") == {"total": 4}
    assert questions == ["Dismiss 3 undone turns?", "Dismiss 4 undone turns?"]


@pytest.mark.parametrize("number", ["7", "3600", "86400"])
def test_a_length_without_its_unit_is_not_a_moment_in_1970(sh, number):
    assert "write it with units" in sh(f"schedule restore --since {number}", code=1).err


def test_dismissing_rows_leaves_them_to_be_replayed(sh, rows):
    for line in (f"{rows[1].id} --since 1d", "- --route svc", "job-2 --route svc", "--undone --unknown"):
        sh(f"dismiss {line}", code=2)
    assert "nothing to dismiss" in sh("dismiss -").err
    assert sh.json(f"dismiss {rows[1].id}") == {"total": 1}
    assert sh.json("dismiss -", stdin=sh("runs -o ids").out) == {"total": 2}
    assert sh.json(f"replay {rows[1].id} --wait")["state"] == "done"
    assert [sh.json("report --by route")[0][outcome] for outcome in ("done", "dismissed")] == [2, 2]


@pytest.mark.parametrize("again", ["", "--again"])
@pytest.mark.parametrize("what", ["{row}", "{row} --each", "-", "job-2 --undone"])
def test_a_replay_keeps_the_identifier_unless_it_is_to_be_done_again(sh, rows, what, again):
    sh(f"replay {what.format(row=rows[1].id)} {again} --wait", stdin=rows[1].id)
    assert (sh.json("runs job-2")[0]["turnId"] == rows[1].turn_id) == (not again)


def test_a_backfill_may_ask_for_the_work_again(sh, service):
    service.answers(500)
    sh("schedule create job --route svc --cron @yearly")
    for again in ("", "", "--again"):
        sh(f"backfill job --since 2020-01-01T00:00:00Z --until 2020-01-02T00:00:00Z {again} --wait", code=1)
    anew, second, first = (row["turnId"] for row in sh.json("runs job"))
    assert first == second != anew


def test_each_sends_the_missed_turns_that_would_be_skipped(earlier):
    job = earlier.node.create(cron="0 * * * *")
    earlier.node.leap(4 * HOUR)
    earlier.node.rows(job, 2)
    planned = earlier("replay --undone --dry-run").err
    assert "would send 1 turn" in planned and "2 earlier missed turns would be skipped; --each" in planned
    assert earlier.json("replay --undone --each --wait")["done"] == 3


def test_undone_runs_are_listed_by_when_they_were_due(sh, rows, monkeypatch):
    assert sh("runs --undone --since 150m -o ids").out.split() == [rows[1].id]
    for columns, has_route in (80, False), (160, True):
        monkeypatch.setenv("COLUMNS", str(columns))
        shown = sh("runs --undone", terminal=True).out
        assert "DUE" in shown and ("ROUTE" in shown) == has_route
    assert ["route", "svc"] in map(str.split, sh(f"runs {rows[1].id}").out.splitlines())


@pytest.mark.parametrize("line", ["schedule run job", "replay {row}"])
@pytest.mark.parametrize("is_date", [False, True])
def test_wait_follows_a_retry_that_it_brought_forward(sh, service, line, is_date):
    service.answers(503, 200)
    job = sh.node.create(retry={"backoff": "PT1M"}, **{} if is_date else {"every": "PT1H"})
    [failed] = sh.node.rows(job, 1)
    ended = sh.json(f"{line.format(row=failed.id)} --wait")
    assert (ended["state"], ended["turnId"], len(service.calls)) == ("done", failed.turn_id, 2)


def test_a_batch_says_once_what_it_waits_for(sh, monkeypatch):
    job = sh.node.create(cron="@daily")
    sh("schedule pause job --until 2100-01-01T00:00:00Z")
    batch = sh("backfill job --since 2020-01-01T00:00:00Z --until 2020-01-02T00:00:00Z -o ids").out.strip()

    def resumed_at_the_third_look(client, asked):
        for look, latest in enumerate(follow_batch(client, asked)):
            yield latest
            if look == 2:
                client.resume(job)

    monkeypatch.setattr(waiting, "follow_batch", resumed_at_the_third_look)
    context = sh.node.client.context
    sh(f"context add far --console-url {context.console_url} --console-token - --timezone Asia/Tokyo", stdin=ROOT_TOKEN)
    for flag in ("", "--wait"):
        said = sh(f"batch show {batch} {flag} --context far").err
        assert said.count("is paused by root, until Fri 2100-01-01 09:00:00 JST") == 1


def test_after_a_restore_status_leads_to_the_unknown_turns(earlier, tmp_path, monkeypatch):
    node = earlier.node
    node.load(2, at=node.moment(MINUTE), catchUp=10)
    assert "restored" not in earlier("status").out
    backup(node.settings, tmp_path / "copy.db")
    node.stop()
    (tmp_path / "copy.db").replace(node.settings.sqlite_file)
    node.restart(after=HOUR)
    until(lambda: node.client.status().unknown == 2)
    sh = Shell(node, monkeypatch)
    shown = sh("status").out
    assert all(text in shown for text in ("from a backup", "2 turns that may have run", "meerkatctl replay --unknown"))
    assert sh("dismiss job-0 --unknown").err == "dismissed 1 unknown turn\n"
    assert sh.json("replay --unknown --wait")["done"] == 1
    assert "unknown" not in sh("status").out


def test_completion_knows_the_report(sh, rows, monkeypatch):
    def offered(line):
        return sh(f"__complete zsh 'meerkatctl {line}'").out.split()

    monkeypatch.setattr("meerkatctl.cli.framework.completer._TIMEOUT", 30)
    assert offered("rep") == ["replay", "report"] and offered("dis") == ["dismiss"]
    assert offered("report --by h") == ["hour"] and offered("report --by meta.") == ["meta.team"]
    assert offered("schedule list --state o") == ["overdue"]
