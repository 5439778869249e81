import csv
import io

import pytest

from meerkatctl.core.schedules.record import OUTCOMES
from meerkatctl.core.wire import Percentiles, ReportRow
from meerkatctl.display import report


def row(key="a", name=None, **counts):
    sums = dict.fromkeys(OUTCOMES, 0) | counts | {"due": sum(counts.values()), "runs": 0}
    return ReportRow(key=key, name=name, late_ms=Percentiles(), duration_ms=Percentiles(), **sums)


@pytest.mark.parametrize(
    ("counts", "rate"),
    [
        ({"done": 99_999, "undone": 1}, 99.9),
        ({"done": 1, "dismissed": 1}, 50),
        ({"done": 1, "owed": 1, "open": 1, "skipped": 1, "cancelled": 1, "unknown": 1}, 100),
        ({"owed": 1}, None),
    ],
)
def test_the_success_rate_hides_no_failure(counts, rate):
    assert report.success(row(**counts)) == rate


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        *((text, f"'{text}") for text in ("=1+1", "+1", "-1", "@SUM(A1)", "  =1", '"=1', "\uff1d1")),
        ("a;=1", "a;'=1"),
        ("\t=1", r"\t=1"),
        ("a\r\n=1", r"a\r\n=1"),
        ('a, "b" = c', 'a, "b" = c'),
    ],
)
def test_no_text_is_a_formula_in_csv(text, cell):
    [line] = csv.DictReader(io.StringIO(report.as_csv([row(text, text, done=1)])))
    assert (line["key"], line["name"], line["due"]) == (cell, cell, "1")


def test_no_text_is_markup_in_markdown():
    heading, _, line, total = report.as_markdown([row("a\\|<b>[c](http://www.d)\n*", done=1)], "meta.a_b")
    assert heading.startswith(r"| meta.a\_b | due | done | undone | success |")
    assert line.startswith(r"| a\\\|\<b\>\[c\](http\://www\.d)\\n\* | 1 | 1 | 0 | 100% |")
    assert total.startswith("| **total** | 1 |")


def test_rows_are_labelled_for_people():
    schedules = [row("sch_a", "job"), row("sch_b", "job"), row("sch_c", "other")]
    assert report.columns(schedules, "schedule")["schedule"] == ["job (sch_a)", "job (sch_b)", "other", "total"]
    assert report.columns([row("")], "tenant")["organisation"][0] == "(none)"
    assert report.columns([row("2030-01-07T09:00:00Z")], "hour")["hour (UTC)"][0] == "2030-01-07 09:00"
    assert report.columns([row("2030-01-07T00:00:00Z")], "day")["day (UTC)"][0] == "2030-01-07"
