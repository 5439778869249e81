"""Checks text from users and services, and makes it safe to print and to quote in messages."""

import re
import unicodedata
from collections.abc import Iterable

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import regex

# Line and paragraph separators break lines too, and a lone surrogate cannot be stored or sent.
_CONTROLS = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff"
_DIRECTION_OVERRIDES = r"\u202a-\u202e\u2066-\u2069"
CONTROL = regex.lazy(f"[{_CONTROLS}]")
_UNPRINTABLE = regex.lazy(f"[{_CONTROLS}{_DIRECTION_OVERRIDES}]")
_RAW_IN_JSON = regex.lazy(rf"[\x7f-\x9f\u2028\u2029{_DIRECTION_OVERRIDES}]")
# What a web page or a word processor puts in place of a space, a quotation mark or a hyphen.
_LOOK_ALIKE = regex.lazy(r"[\xa0\u2000-\u200b\u2013\u2014\u2018\u2019\u201c\u201d\u202f\u3000\ufeff]")
_ID = regex.lazy(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")  # no colon: it marks a destination that is not a route
_WORD = regex.lazy(r"[A-Za-z0-9_.:-]+")


def printable(text: str) -> str:
    """Escapes the control characters that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def printable_lines(text: str) -> str:
    """As `printable`, but it keeps lines and tabs. The last line has no end."""
    lines = re.split(r"\r?\n|\r", text.rstrip("\r\n"))
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines)


def escaped_json(document: str) -> str:
    """The same JSON, without the characters that JSON allows and terminals obey."""
    return _RAW_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", document)


def look_alike(text: str) -> str | None:
    """Names a character that would explain why text which looks right cannot be read."""
    if not (found := _LOOK_ALIKE.search(text)):
        return None
    name = unicodedata.name(found[0]).lower()
    return f"it holds {'an' if name[0] in 'aeiou' else 'a'} {name} (U+{ord(found[0]):04X}); type the plain character"


def one_line(text: str) -> str:
    return " ".join(_UNPRINTABLE.sub(" ", text).split())


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quoted(text: str) -> str:
    """A user's value, fit to stand inside a message."""
    return f"'{printable(shorten(text, 80))}'"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def listed(words: Iterable[str], conjunction: str = "or") -> str:
    *most, last = words
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def nearest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # only refusals pay for the import

    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word[:100].casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str], otherwise: str) -> str:
    match = nearest(word, known)
    return f"did you mean {quoted(match)}?" if match else otherwise


def whole_number(text: str, least: int, most: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10 and least <= int(text) <= most):
        raise Invalid(f"{quoted(text)} is not a whole number from {least} to {most}")
    return int(text)


def check_length(text: str, limit: int, least: int = 0) -> str:
    if len(text) < least:
        raise Invalid("it is empty; give it a value")
    if len(text) > limit:
        raise Invalid(f"it has {len(text):,} characters; at most {limit:,} are allowed")
    return text


def check_line(text: str, limit: int, least: int = 0) -> str:
    if control := CONTROL.search(check_length(text, limit, least)):
        raise Invalid(f"it holds the control character {quoted(control[0])}; write it on one line without it")
    return text


def check_note(text: str) -> str:
    return check_line(text, 1000)


def check_word(text: str, what: str, limit: int = 100) -> str:
    if len(text) > limit or not _WORD.fullmatch(text):
        raise Invalid(f"{quoted(text)} is not {what}; use 1 to {limit} letters, digits and _.:-")
    return text


def check_id(text: str) -> str:
    if not _ID.fullmatch(text):
        raise Invalid(f"{quoted(text)} is not an id; use up to 100 letters, digits and _.-, not starting with . or -")
    return text


def check_choice(text: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    if text not in choices:
        raise Invalid(f"{quoted(text)} is not known; use {listed(choices)}")
    return text


def check_count(items: int, limit: int) -> None:
    if items > limit:
        raise Invalid(f"it has {items:,} entries; at most {limit:,} are allowed")


def check_number(number: int, of: str, most: int) -> int:
    if not 1 <= number <= most:
        raise Invalid(f"give a number of {of} from 1 to {most:,}")
    return number
