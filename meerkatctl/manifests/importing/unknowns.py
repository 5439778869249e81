"""Values that an import must not print or cannot know: credentials, and what is only settled at run time."""

import re
from zlib import crc32

from meerkatctl.core.errors import Invalid

# Such a value stands in a word as its name between two control characters, which no entry may hold itself.
_MARK = re.compile("\x01([^:\x02]*):[0-9]+\x02")
COMPUTED = "\x01:0\x02"
MAX_EXPANDED = 1_000_000  # characters in one entry

_CREDENTIAL = re.compile(
    r".*(key|token|secret|password|passwd)|auth|authorization|cookie|credentials?|jwt|pass|pwd|sig|signature"
)
_HARMLESS = re.compile(
    r"(sort|cache|idempotency|partition|primary|foreign|public|page|hot|mon)(key|token)$|(url|uri|host|endpoint)$"
)


def is_credential(name: str) -> bool:
    """By whole words, so that `keyword`, `author` and `max_tokens` are not."""
    words = [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name[:200])]
    return any(map(_CREDENTIAL.fullmatch, words)) and not _HARMLESS.search("".join(words))


def unknown(name: str, value: str = "") -> str:
    """Two values of one variable get two marks."""
    return f"\x01{re.sub('[^A-Za-z0-9_.$?!#@*-]', '_', name)}:{crc32(value.encode(errors='replace'))}\x02"


def assigned(name: str, value: str) -> str:
    """A variable that is named like a credential keeps its value to itself."""
    return unknown(name, value) if is_credential(name) and COMPUTED not in value else value


def unknown_in(text: str) -> str | None:
    """The name of the first variable whose value it lacks."""
    if COMPUTED in text:
        raise Invalid("it works out a value as it runs, with $(...), ${...} or backquotes")
    return mark[1] if (mark := _MARK.search(text)) else None


def check_known(part: str, text: str) -> str:
    if name := unknown_in(text):
        raise Invalid(f"its {part} uses ${name}, which is secret or not set here; write the value, or use a header")
    return text


def check_size(size: int) -> None:
    if size > MAX_EXPANDED:
        raise Invalid(f"its variables expand to more than {MAX_EXPANDED:,} characters")
