"""The report of turns as text: its total, its success rate, and its CSV and Markdown."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence

from meerkatctl.core.schedules.record import OUTCOMES
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import printable
from meerkatctl.core.wire import Percentiles, ReportRow

FIELDS = (
    *("key", "name", "due", *OUTCOMES, "successPercent", "runs"),
    *("lateMsP50", "lateMsP95", "durationMsP50", "durationMsP95"),
)
TIMINGS = ("late p95", "took p95")
_HEADINGS = {"tenant": "organisation", "hour": "hour (UTC)", "day": "day (UTC)"}
# Where a spreadsheet would begin a formula. In many languages it splits cells at a semicolon, quoted or not.
_FORMULA = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#@]|:(?=\D)|(?<=www)\.", re.IGNORECASE)


def total(rows: Sequence[ReportRow]) -> ReportRow:
    """Adds the rows up. Percentiles cannot be added, so it has none."""
    sums = {name: sum(getattr(row, name) for row in rows) for name in ("due", "runs", *OUTCOMES)}
    return ReportRow(key="total", name=None, late_ms=Percentiles(), duration_ms=Percentiles(), **sums)


def success(row: ReportRow) -> float | None:
    """The percentage done, of the turns that are done, undone or dismissed. Rounded down, so 100 means all."""
    judged = row.done + row.undone + row.dismissed
    return 1000 * row.done // judged / 10 if judged else None


def values(row: ReportRow) -> list[str]:
    """A value for each of `FIELDS`, for a program."""
    counts = (getattr(row, outcome) for outcome in OUTCOMES)
    timings = (row.late_ms.p50, row.late_ms.p95, row.duration_ms.p50, row.duration_ms.p95)
    found = (row.key, row.name, row.due, *counts, success(row), row.runs, *timings)
    return ["" if value is None else str(value) for value in found]


def columns(rows: Sequence[ReportRow], by: str) -> dict[str, list[str]]:
    """The cells under each heading, for people, with the total last. A rare outcome that no turn has is left out."""
    summed = [*rows, total(rows)]
    outcomes = (each for each in OUTCOMES if each in ("done", "undone") or getattr(summed[-1], each))
    return {
        _HEADINGS.get(by, by): [*_labels(rows, by), "total"],
        **{name: [f"{getattr(row, name):,}" for row in summed] for name in ("due", *outcomes)},
        "success": ["-" if (rate := success(row)) is None else f"{rate:g}%" for row in summed],
        TIMINGS[0]: [_length(row.late_ms.p95) for row in summed],
        TIMINGS[1]: [_length(row.duration_ms.p95) for row in summed],
    }


def as_csv(rows: Sequence[ReportRow]) -> str:
    """A heading and the rows. There is no total, so that a column can be summed."""
    text = io.StringIO()
    cells = ([_FORMULA.sub("'", printable(value)) for value in values(row)] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([FIELDS, *cells])
    return text.getvalue()


def as_markdown(rows: Sequence[ReportRow], by: str) -> list[str]:
    """The lines of a table in which nobody's text is markup."""
    table = columns(rows, by)
    lines = [list(table), *zip(*table.values(), strict=True)]
    heading, *body = ([_MARKUP.sub(r"\\\g<0>", printable(cell)) for cell in line] for line in lines)
    body[-1][0] = "**total**"
    return [f"| {' | '.join(line)} |" for line in (heading, ["---", *["---:"] * (len(table) - 1)], *body)]


def _labels(rows: Sequence[ReportRow], by: str) -> list[str]:
    if by in ("hour", "day"):
        return [row.key[: 16 if by == "hour" else 10].replace("T", " ") for row in rows]
    names = Counter(row.name for row in rows)
    return [
        (row.key or "(none)") if row.name is None else row.name + (f" ({row.key})" if names[row.name] > 1 else "")
        for row in rows
    ]


def _length(milliseconds: int | None) -> str:
    return "-" if milliseconds is None else durations.roughly(milliseconds)
