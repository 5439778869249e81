import pytest
from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core.outcomes import Answer, of_answer
from meerkatctl.core.values.text import printable
from tests.support.clock import START


@pytest.mark.parametrize(
    ("statuses", "kind"),
    [
        ([200, 201, 204, 299], "done"),
        ([202], "accepted"),
        ([401, 403, 404, 408, 429, 502, 503, 504], "retryable"),
        ([301, 307, 400, 409, 424, 500, 599], "failed"),
    ],
)
def test_the_status_decides_the_outcome(statuses, kind):
    assert {of_answer(Answer(status), START).kind for status in statuses} == {kind}


@pytest.mark.parametrize(
    ("status", "header", "kind", "wait"),
    [
        (424, "120", "deferred", 120_000),
        (424, "Mon, 07 Jan 2030 12:10:00 GMT", "deferred", 600_000),
        (424, "soon", "failed", 0),
        (424, "-5", "failed", 0),
        (429, "120", "retryable", 120_000),
    ],
)
def test_only_a_424_with_a_readable_retry_after_defers(status, header, kind, wait):
    outcome = of_answer(Answer(status, retry_after=header), START)
    assert (outcome.kind, outcome.wait) == (kind, wait)


def test_a_page_is_kept_as_its_readable_text():
    page = b"<!doctype html><style>p{}</style><!-- a > b --><h1>Ledger&nbsp;locked</h1>\n<p>1 < 2</p><script>x('<p>')"
    assert of_answer(Answer(500, page), START).detail == "500 Internal Server Error: Ledger locked 1 < 2"


@given(st.binary(max_size=2000), st.sampled_from(["", "text/html"]))
def test_any_answer_gives_one_short_clean_line(body, content_type):
    detail = of_answer(Answer(400, body, content_type), START).detail
    assert detail.startswith("400 Bad Request") and len(detail) <= 300 and printable(detail) == detail
