import re

import pytest
from rich.cells import cell_len

CREATE = "schedule create job --route svc"


@pytest.mark.parametrize("width", [60, 80, 200])
def test_outside_text_is_only_text_and_tables_fit(sh, service, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setenv("NO_COLOR", "1")
    service.answers((500, {}, b"[/bold] " + b"word " * 50 + b"end"))
    name = "job [/jobs/close] 締め" * 3
    sh.node.rows(job := sh.node.create(name=name, description="\x1b[2J\x9b", every="PT1H"), 1)
    for line in ("schedule list", "runs", f"runs {job}", f"why {job}", "status"):
        shown = sh(line, terminal=True).out
        assert max(map(cell_len, shown.splitlines())) <= width and "\x1b" not in shown, shown
    assert "word end" in " ".join(sh("runs", terminal=True).out.split())
    assert r"\x1b[2J\x9b" in sh(f"schedule show {job}").out and "\x9b" not in sh(f"schedule show {job} -o json").out
    columns = sh("schedule list").out.split("\t")
    assert columns[1] == name and re.fullmatch(r"[\d-]+T[\d:]+Z", columns[5])


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("schedul list", 2, "Did you mean 'schedule'"),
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
