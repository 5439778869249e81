"""Reads the options of curl or wget. One that is not understood is never guessed at."""

from collections.abc import Iterator
from typing import NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import quoted
from meerkatctl.manifests.importing.unknowns import check_filled, check_known

NOT_VERIFIED = "it did not verify the certificate, and the daemon does; if that is a private one, give the route its ca"
OWN_AUTHORITY = "it trusted an authority from a file; give that to the route as its ca"
NO_REDIRECTS = "it followed redirects, and the daemon does not; if the URL redirects, use the one that it leads to"
HEAD = "it sent a HEAD, and this sends a GET"
FROM_A_FILE = "its body is read from a file; paste the content in"
FORM = "application/x-www-form-urlencoded"


class Option(NamedTuple):
    meaning: str
    takes_a_value: bool


class Arguments:
    """A command's arguments, looked up by meaning: `-H` and `--header` both mean `header`, and an operand `url`."""

    def __init__(self, arguments: list[str], known: dict[str, Option]) -> None:
        self.in_order = list(_read(arguments, known))

    def __contains__(self, meaning: str) -> bool:
        return bool(self.all(meaning))

    def all(self, meaning: str) -> list[str]:
        return [value for each, value in self.in_order if each == meaning]

    def last(self, meaning: str) -> str | None:
        return next(reversed(self.all(meaning)), None)

    def url(self) -> str:
        if len(urls := self.all("url")) > 1:
            for each in urls:
                if "://" not in each:
                    check_known("command", each)  # it may have held options
            raise Invalid("it calls several URLs, or a value lacks its quotes; give each URL its own schedule")
        if not urls:
            raise Invalid("it names no URL")
        return check_filled(urls[0])


def valued(**meanings: str) -> dict[str, Option]:
    return {name: Option(meaning, True) for meaning, names in meanings.items() for name in names.split()}


def switches(**meanings: str) -> dict[str, Option]:
    return {name: Option(meaning, False) for meaning, names in meanings.items() for name in names.split()}


def _read(arguments: list[str], known: dict[str, Option]) -> Iterator[tuple[str, str]]:
    """Yields each argument's meaning and value. Not getopt, which takes wget's --wait as short for --waitretry."""
    pending = arguments[::-1]
    while pending:
        word = pending.pop()
        if word == "--":
            yield from (("url", each) for each in reversed(pending))
            return
        if not word.startswith("-"):
            yield "url", word
            continue
        is_long = word.startswith("--") or word in known
        name, has_value, joined = word.partition("=") if is_long else (word[:2], word[2:], word[2:])
        if name not in known:
            raise Invalid(f"the option {quoted(check_known('command', name))} cannot be carried over")
        meaning, takes_a_value = known[name]
        if not takes_a_value:
            pending += [f"-{joined}"] if joined and not is_long else []
            yield meaning, ""
        elif has_value or pending:
            yield meaning, joined if has_value else pending.pop()
        else:
            raise Invalid(f"the option {name} lacks its value")
