"""What a service said or a command wrote, without its secrets. The work is in proportion to what is kept."""

import html
import json
import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from urllib.parse import quote, quote_plus

from meerkatctl.core.values import regex
from meerkatctl.core.values.text import one_line, shorten

MAX_DETAIL = 300
MAX_OUTPUT = 32 * 1024  # bytes
HIDDEN = "[secret]"
_FIRST_WINDOW = 1024  # bytes
# Every branch can end at the end of the text, so broken markup takes linear time too.
_MARKUP = regex.lazy(
    r"<(script|style)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|<[a-z/!?][^>]*(?:>|\Z)|&#\d{20,}",
    re.IGNORECASE | re.DOTALL,
)
_JWT = regex.lazy(r"(?<![\w-])eyJ[\w-]{10,}+\.[\w.-]++")
# What is a secret by its form alone: a JWT, one of our tokens, and the password in an address.
_SECRET_FORMS = regex.lazy(rf"({_JWT.pattern})|(mk_[\w-]{{43}})|://[^\s/:]*+:([^\s/]+)@".encode())
_PAGE_START = regex.lazy(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html)", re.IGNORECASE)
_NEVER_ESCAPED = regex.lazy(r"[A-Za-z0-9_.-]*")


def of_exception(error: BaseException) -> str:
    return safe_detail(f"{type(error).__name__}: {error}".removesuffix(": "))


def safe_detail(text: str, secrets: Collection[str] = ()) -> str:
    return _detail(text.encode(errors="replace"), secrets, is_page=False, is_cut=False)


def of_body(body: bytes, content_type: str, secrets: Collection[str], *, is_cut: bool, limit: int = MAX_DETAIL) -> str:
    """Makes a body one line without secrets, and HTML its text. One that `is_cut` may end in half of a secret."""
    is_page = "html" in content_type.lower() or _PAGE_START.match(body) is not None
    return _detail(body.replace(b"\0", b""), secrets, is_page=is_page, is_cut=is_cut, limit=limit)


def of_output(output: bytes, secrets: Collection[str], limit: int = MAX_OUTPUT) -> str:
    """The last `limit` bytes of what a command wrote, without secrets, even one that begins before them."""
    output = output.replace(b"\0", b"")
    spellings = {spelling for secret in secrets for spelling in _spellings(secret)}
    by_form = [match.span(match.lastindex or 0) for match in _SECRET_FORMS.finditer(output)]
    text = _hide(output, spellings, len(output), begin=max(len(output) - limit, 0), known=by_form)
    return text.decode(errors="replace").encode()[-limit:].decode(errors="ignore")


def _detail(body: bytes, secrets: Collection[str], *, is_page: bool, is_cut: bool, limit: int = MAX_DETAIL) -> str:
    """Scrubs a growing window at the body's start, until that gives a full line."""
    spellings = {spelling for secret in secrets for spelling in _spellings(secret)}
    margin = max(map(len, spellings), default=0)
    safe_end = max(len(body) - margin, 0) if is_cut else len(body)
    window = _FIRST_WINDOW
    while True:
        end = min(window, safe_end)
        text = _hide(body[: end + margin], spellings, end).decode("utf-8-sig", errors="replace")
        if is_page:
            text = html.unescape(_MARKUP.sub(" ", text))
        # Again, because dropping markup and spaces may have put a secret together.
        line = one_line(text).encode()
        kept = _JWT.sub(HIDDEN, _hide(line, spellings, len(line)).decode())
        if end == safe_end or len(kept) > 2 * limit + margin:
            return shorten(kept, limit)
        window *= 4


def _hide(
    text: bytes, spellings: Collection[bytes], end: int, begin: int = 0, known: Iterable[tuple[int, int]] = ()
) -> bytes:
    """The text from `begin` to `end`, without the secrets that begin before its end, nor the `known` spans."""
    folded, spans = text.lower(), list(known)
    for spelling in spellings:
        start = folded.find(spelling)
        while 0 <= start < end:
            spans.append((start, start + len(spelling)))
            start = folded.find(spelling, start + len(spelling))
    parts, position = [], begin
    for start, stop in sorted(spans):
        if start >= position:
            parts += [text[position:start], HIDDEN.encode()]
        position = max(position, stop)
    return b"".join([*parts, text[position:end]])


def _spellings(secret: str) -> frozenset[bytes]:
    """The ways in which services quote a header back, in lower case."""
    if _NEVER_ESCAPED.fullmatch(secret):  # as a JWT, which is new for each call and so not worth remembering
        return frozenset([secret.encode().lower()] if secret else [])
    return _escaped_spellings(secret.strip().encode(errors="replace").decode())


@lru_cache(maxsize=256)
def _escaped_spellings(secret: str) -> frozenset[bytes]:
    # However its other characters are mangled, what is ASCII in it survives.
    spellings = set() if secret.isascii() else set(re.findall(r"[!-~]{4,}", secret))
    as_latin_1 = secret.encode().decode("latin-1")  # many servers read a header's bytes so
    for text in (secret, secret.lower(), secret.upper(), as_latin_1):
        in_json = json.dumps(text)[1:-1]
        spellings |= {text, one_line(text), html.escape(text), repr(text)[1:-1], repr(text.encode())[2:-1]}
        spellings |= {in_json, in_json.replace("/", "\\/"), json.dumps(text, ensure_ascii=False)[1:-1]}
        spellings |= {re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", in_json)}
        spellings |= {quote(text), quote(text, safe=""), quote_plus(text)}
    return frozenset(spelling.encode().lower() for spelling in spellings if spelling)
