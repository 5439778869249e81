import html
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core.outcomes import MAX_ANSWER, Answer, of_answer
from meerkatctl.core.values import scrubbing
from tests.support.clock import START


@pytest.mark.parametrize(
    "echo", [str, json.dumps, html.escape, quote, repr, lambda text: text.encode().decode("latin-1")]
)
@pytest.mark.parametrize("padding", [0, 270])
@pytest.mark.parametrize("content_type", ["text/plain", "text/html"])
def test_no_part_of_a_secret_is_kept(echo, padding, content_type):
    secret = 'XYZZY"/<é>  &+PLUGH'
    detail = of_answer(Answer(400, ("." * padding + echo(secret)).encode(), content_type), START, [secret]).detail
    assert "[secret]" in detail and "XYZ" not in detail and "PLUGH" not in detail


@pytest.mark.parametrize(
    ("body", "secret"),
    [
        ((b"<style>".ljust(MAX_ANSWER - 16) + b"</style>PLUGH-XYZZY")[:MAX_ANSWER], "PLUGH-XYZZY"),
        ("äPLUGH".encode("utf-16"), "äPLUGH"),
        (b"Bearer eyJhbGciOiJFUzI1NiJ9.PLUGH.x", "another"),
        (b"&#" + b"1" * 5000, "another"),
    ],
    ids=["cut in two", "mangled", "a JWT", "a huge entity"],
)
def test_an_awkward_echo_leaks_nothing_and_keeps_the_outcome(body, secret):
    outcome = of_answer(Answer(503, body, "text/html"), START, [secret])
    assert outcome.kind == "retryable" and "PLU" not in outcome.detail


@pytest.mark.parametrize("content_type", ["text/plain", "text/html"])
def test_no_more_of_a_long_answer_is_scrubbed_than_the_detail_needs(monkeypatch, content_type):
    looked_at, hide = [], scrubbing._hide
    monkeypatch.setattr(scrubbing, "_hide", lambda text, *more: looked_at.append(len(text)) or hide(text, *more))
    of_answer(Answer(500, b"<p>the ledger is locked</p>" * 2200, content_type), START, ["eyJ" + "a" * 400])
    assert 0 < sum(looked_at) < 10_000


@given(st.integers(990, 1030) | st.integers(4060, 4100), st.sampled_from([b" ", b"\n"]), st.booleans())
def test_a_secret_is_hidden_wherever_the_reading_pauses(blank, filler, is_cut):
    body = filler * blank + b"PLUGH-xyzzy-PLUGH" + (b"PLUGH-xy" if is_cut else b" then")
    detail = of_answer(Answer(500, body, is_cut=is_cut), START, ["plugh-XYZZY-plugh"]).detail
    assert detail.endswith("[secret]" if is_cut else "[secret] then")


@pytest.mark.parametrize(
    "secret", ["hunter2-hunter2", "mk_" + "Q" * 43, "eyJhbGciOiJIUzI1.eyJzdWIi.c2ln", "x://u:p@ss@"]
)
def test_output_that_is_cut_within_a_secret_keeps_no_part_of_it(secret):
    output = f"start {secret} end".encode()
    for limit in range(4, len(output) + 20):
        kept = scrubbing.of_output(output, ["hunter2-hunter2"], limit)
        assert f"start x://u:{scrubbing.HIDDEN}@ end".endswith(kept) or "start [secret] end".endswith(kept)
