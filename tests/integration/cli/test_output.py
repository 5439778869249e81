import re

import pytest
from rich.cells import cell_len

from tests.support.commands import CREATE

NAME = "job [/jobs/close] 締め" * 3


@pytest.fixture
def job(sh, service, monkeypatch):
    """Its name, its description and its answer hold markup, wide letters and escapes."""
    monkeypatch.setenv("NO_COLOR", "1")
    service.answers((500, {}, b"[/bold] " + b"word " * 50 + b"end"))
    sh.node.rows(job := sh.node.create(name=NAME, description="\x1b[2J\x9b", every="PT1H"), 1)
    return job


@pytest.fixture(params=[60, 80, 200])
def width(request, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(request.param))
    return request.param


def test_tables_fit_the_terminal_and_wrap_a_long_detail(sh, job, width):
    for line in ("schedule list", "runs", f"runs {job}", f"why {job}", "status"):
        shown = sh(line, terminal=True).out
        assert max(map(cell_len, shown.splitlines())) <= width and "\x1b" not in shown, shown
    assert "word end" in " ".join(sh("runs", terminal=True).out.split())


def test_control_characters_are_shown_as_escapes(sh, job, width):
    assert r"\x1b[2J\x9b" in sh(f"schedule show {job}").out and "\x9b" not in sh(f"schedule show {job} -o json").out


def test_a_piped_list_keeps_whole_names_and_exact_times(sh, job, width):
    columns = sh("schedule list").out.split("\t")
    assert columns[1] == NAME and re.fullmatch(r"[\d-]+T[\d:]+Z", columns[5])


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("schedul list", 2, "did you mean: meerkatctl schedule"),
        (CREATE, 2, "--every"),
        (f"{CREATE} --every 1h --cron @daily", 2, "keep one"),
        (f"{CREATE} --every 90", 1, "--every: '90' is not a duration"),
        (f"{CREATE} --every 1h --body hello", 1, "--text"),
        (f"{CREATE} --every 1h --body @missing.json", 1, "cannot read"),
        (f"{CREATE} --every 1h -H bad", 2, "Name: value"),
        ("schedule create job --route svx --in 1h", 1, "did you mean 'svc'"),
        ("schedule pause", 2, "filters"),
        ("schedule list --meta 'a=~('", 1, "RE2"),
        ("schedule show ../status", 1, "no schedule"),
        ("route show ..", 1, "no route"),
        ("next --cron '*/90 * * * *'", 1, "use every"),
    ],
)
def test_an_error_is_a_line_or_two(sh, line, code, cause):
    done = sh(line, code=code)
    assert cause in done.err and len(done.err.splitlines()) <= 2 and not done.out
