"""What an answer means for its run, and the sentence that records it."""

import re
from collections.abc import Collection
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus
from typing import Literal

from msgspec import Struct

from meerkatctl.core.values import durations, moments, scrubbing
from meerkatctl.core.values.expressions import compile_search
from meerkatctl.core.values.scrubbing import MAX_DETAIL
from meerkatctl.core.values.text import shorten

MAX_ANSWER = 64 * 1024
_MAX_KEPT = 2048  # bytes
_MAX_LOCATION = 160
_RETRIED = frozenset({401, 403, 404, 408, 429, 502, 503, 504})
_AWAY = frozenset({429, 502, 503, 504})
_REDIRECTS = frozenset({301, 302, 303, 307, 308})


class Outcome(Struct, frozen=True, gc=False):
    """How a delivery ended, whatever its target."""

    kind: Literal["done", "accepted", "failed", "retryable", "deferred", "missing", "unsent"]
    detail: str
    status: int | None = None
    wait: int = 0  # what Retry-After asked for
    service: Literal["away", "there"] | None = None  # None if the call never tried it
    answer: str | None = None  # the start of the body, for a route that keeps answers
    is_unanswered: bool = False
    secrets: dict[str, str] | None = None  # sealed: what an accepted call carried that its claim did not know

    @property
    def cause(self) -> str:
        """What tells one kind of failure from another."""
        if self.is_unanswered:
            return "no connection" if self.status == 502 else "no answer"
        return "unexpected" if self.is_unexpected else str(self.status)

    @property
    def never_reached_the_service(self) -> bool:
        """A timeout or a 504 may have reached it, and the work may be under way."""
        return self.kind == "missing" or (self.service == "away" and self.status in (429, 502, 503))

    @property
    def is_unexpected(self) -> bool:
        """Whether it is a success that lacked the body which was expected."""
        return self.kind == "failed" and is_success(self.status or 0)

    @property
    def asks_all_to_wait(self) -> bool:
        """Whether its Retry-After speaks of the service, and not only of this call."""
        return self.wait > 0 and self.status in (429, 503)


UNSENT = Outcome("unsent", "")
_ACCEPTED = Outcome("accepted", "202 Accepted", 202, service="there")


class Answer(Struct, frozen=True, gc=False, omit_defaults=True):
    """An HTTP answer. A success has its body only if that was asked for."""

    status: int
    body: bytes = b""
    content_type: str = ""
    retry_after: str | None = None
    location: str | None = None
    is_cut: bool = False  # the body was not read to its end
    jwt: str = ""  # the one that the call carried, which the answer may quote


def of_success(answer: Answer, expect_body: str | None = None, *, reports: bool = True) -> Outcome | None:
    """What a 2xx means, or None if it is no success. `reports` says whether a 202 is followed by a report."""
    if not is_success(answer.status):
        return None
    if answer.status == 202 and reports:
        return _ACCEPTED
    if expect_body and not compile_search(expect_body)(answer.body.decode("utf-8-sig", errors="replace")):
        return None
    return _done(answer.status)


def of_answer(answer: Answer, now: int, secrets: Collection[str] = ()) -> Outcome:
    return of_success(answer) or of_failure(answer, now, secrets)


def of_failure(answer: Answer, now: int, secrets: Collection[str]) -> Outcome:
    """What an answer that is no success means."""
    status = answer.status
    detail = with_status_line(status, _scrubbed_body(answer, secrets, MAX_DETAIL))
    wait = _retry_after(answer.retry_after or "", now)
    if status == 424 and wait is not None:
        return Outcome("deferred", detail, status, wait, "there")
    if note := _note(answer, secrets):
        detail = shorten(detail, MAX_DETAIL - len(note)) + note
    service: Literal["away", "there"] = "away" if status in _AWAY else "there"
    return Outcome("retryable" if status in _RETRIED else "failed", detail, status, wait or 0, service)


def kept(answer: Answer, secrets: Collection[str]) -> str | None:
    """The start of the body, for the history."""
    text = _scrubbed_body(answer, secrets, _MAX_KEPT + 1)
    return text.encode()[:_MAX_KEPT].decode(errors="ignore") or None


def is_success(status: int) -> bool:
    return 200 <= status < 300


def refused(status: int, reason: str) -> Outcome:
    """The front door's own answer, recorded like a service's."""
    return Outcome("retryable", with_status_line(status, reason), status)


def unanswered(status: int, reason: str) -> Outcome:
    """No answer came. `status` is the one that a gateway would give."""
    return Outcome("retryable", with_status_line(status, reason), status, service="away", is_unanswered=True)


def missing(reason: str) -> Outcome:
    return Outcome("missing", shorten(reason, MAX_DETAIL), 404)


def timed_out(timeout: int) -> Outcome:
    bound = durations.spell(timeout)
    detail = f"no answer within the {bound} that the schedule's timeout allows"
    return Outcome("retryable", detail, service="away", is_unanswered=True)


def with_status_line(status: int, said: str = "") -> str:
    try:
        line = f"{status} {HTTPStatus(status).phrase}"
    except ValueError:
        line = str(status)
    said = said.removeprefix(line).lstrip(": ")
    return shorten(f"{line}: {said}" if said else line, MAX_DETAIL)


@cache
def _done(status: int) -> Outcome:
    return Outcome("done", with_status_line(status), status, service="there")


def _scrubbed_body(answer: Answer, secrets: Collection[str], limit: int) -> str:
    is_cut = answer.is_cut or len(answer.body) >= MAX_ANSWER
    return scrubbing.of_body(answer.body, answer.content_type, secrets, is_cut=is_cut, limit=limit)


def _note(answer: Answer, secrets: Collection[str]) -> str:
    if is_success(answer.status):
        return " (expectBody was not found)"
    if answer.status == 424:
        return " (not deferred: it had no Retry-After that could be read)"
    if answer.status not in _REDIRECTS:
        return ""
    if not answer.location:
        return " (redirects are not followed)"
    without_login = re.sub(r"(?<=//)[^/@]*@", "", scrubbing.safe_detail(answer.location, secrets))
    return f" (redirects are not followed; it points to {shorten(without_login, _MAX_LOCATION)})"


def _retry_after(header: str, now: int) -> int | None:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header.strip()):
        return round(min(float(header) * durations.SECOND, durations.MAX_DURATION))
    try:
        moment = parsedate_to_datetime(header)
        return moments.from_datetime(moment.replace(tzinfo=moment.tzinfo or UTC)) - now
    except (ValueError, OverflowError):
        return None
