"""What an answer means for its run, and the sentence that records it."""

import html
import json
import re
from collections.abc import Collection
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus
from typing import Literal
from urllib.parse import quote, quote_plus

from msgspec import Struct

from meerkatctl.core import durations, moments
from meerkatctl.core.text import one_line, shorten

LONGEST_DETAIL = 300
LONGEST_ANSWER = 64 * 1024
HIDDEN = "[secret]"
_RETRIED = frozenset({401, 403, 404, 502, 503, 504})
_NOTES = dict.fromkeys((301, 302, 303, 307, 308), " (redirects are not followed)") | {
    424: " (not deferred: it had no Retry-After that could be read)"
}
# Every branch can end at the end of the text, so broken markup takes linear time too.
_MARKUP = re.compile(
    r"<(script|style)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|<[a-z/!?][^>]*(?:>|\Z)|&#\d{20,}", re.IGNORECASE | re.DOTALL
)
_JWT = re.compile(r"(?<![\w-])eyJ[\w-]{10,}+\.[\w.-]++")
_PAGE_START = re.compile(r"\s*<(?:!doctype html|html)", re.IGNORECASE)


class Outcome(Struct, frozen=True, gc=False):
    """How a delivery ended, whatever its target."""

    kind: Literal["done", "accepted", "failed", "retryable", "deferred", "missing"]
    detail: str
    status: int | None = None
    wait: int = 0  # for a deferral


class Answer(Struct, frozen=True, gc=False):
    """An HTTP answer. Only a failure needs more than its status."""

    status: int
    body: bytes = b""
    content_type: str = ""
    retry_after: str | None = None


def of_answer(answer: Answer, now: int, secrets: Collection[str] = ()) -> Outcome:
    status = answer.status
    if is_success(status):
        return _success(status)
    detail = with_status_line(status, safe_detail(_readable(answer, secrets), secrets))
    if status == 424 and (wait := _retry_after(answer.retry_after or "", now)) is not None:
        return Outcome("deferred", detail, status, wait)
    if note := _NOTES.get(status):
        detail = shorten(detail, LONGEST_DETAIL - len(note)) + note
    return Outcome("retryable" if status in _RETRIED else "failed", detail, status)


def is_success(status: int) -> bool:
    return 200 <= status < 300


def refused(status: int, reason: str) -> Outcome:
    """The front door's own answer, recorded like a service's."""
    return Outcome("retryable", with_status_line(status, reason), status)


def missing(reason: str) -> Outcome:
    return Outcome("missing", shorten(reason, LONGEST_DETAIL), 404)


def timed_out(timeout: int) -> Outcome:
    bound = durations.spell(timeout)
    return Outcome("retryable", f"no answer within the {bound} that the schedule's timeout allows")


def with_status_line(status: int, said: str = "") -> str:
    try:
        line = f"{status} {HTTPStatus(status).phrase}"
    except ValueError:
        line = str(status)
    said = said.removeprefix(line).lstrip(": ")
    return shorten(f"{line}: {said}" if said else line, LONGEST_DETAIL)


def safe_detail(text: str, secrets: Collection[str] = ()) -> str:
    """One short line without secrets. They go before the cut, which could leave half of one."""
    line = _without_secrets(one_line(_without_secrets(text, secrets)), secrets)
    return shorten(_JWT.sub(HIDDEN, line), LONGEST_DETAIL)


@cache
def _success(status: int) -> Outcome:
    return Outcome("accepted" if status == 202 else "done", with_status_line(status), status)


def _readable(answer: Answer, secrets: Collection[str]) -> str:
    body = answer.body
    if len(body) >= LONGEST_ANSWER:  # it was cut, perhaps through a secret
        body = body[: LONGEST_ANSWER - max((len(each) for secret in secrets for each in _spellings(secret)), default=0)]
    text = body.decode("utf-8-sig", errors="replace").replace("\0", "")
    if "html" in answer.content_type.lower() or _PAGE_START.match(text):
        return html.unescape(_MARKUP.sub(" ", _without_secrets(text, secrets)))
    return text


def _without_secrets(text: str, secrets: Collection[str]) -> str:
    spellings = {spelling for secret in secrets for spelling in _spellings(secret) if spelling}
    if not spellings:
        return text
    return re.sub("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))), HIDDEN, text, flags=re.IGNORECASE)


def _spellings(secret: str) -> set[str]:
    """The ways in which services quote a header back. Many read its bytes as Latin-1."""
    # However its other characters are mangled, what is ASCII in it survives.
    spellings = set() if secret.isascii() else set(re.findall(r"[!-~]{4,}", secret))
    for text in (secret.strip(), secret.strip().encode().decode("latin-1")):
        in_json = json.dumps(text)[1:-1]
        spellings |= {text, one_line(text), html.escape(text), repr(text)[1:-1], repr(text.encode())[2:-1]}
        spellings |= {in_json, in_json.replace("/", "\\/"), json.dumps(text, ensure_ascii=False)[1:-1]}
        spellings |= {re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", in_json)}
        spellings |= {quote(text), quote(text, safe=""), quote_plus(text)}
    return spellings


def _retry_after(header: str, now: int) -> int | None:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header.strip()):
        return round(min(float(header) * durations.SECOND, durations.LONGEST))
    try:
        moment = parsedate_to_datetime(header)
        return moments.from_datetime(moment.replace(tzinfo=moment.tzinfo or UTC)) - now
    except (ValueError, OverflowError):
        return None
