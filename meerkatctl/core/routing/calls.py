"""The method and the timeout that a call may have."""

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import check_choice, listed, quoted

METHODS = ("POST", "PUT", "PATCH", "DELETE", "GET")
MAX_TIMEOUT = 2 * durations.MINUTE


def check_method(text: str) -> str:
    if text.upper() == "HEAD":
        raise Invalid(f"HEAD only reads, and a scheduled call is an action; use {listed(METHODS)}")
    return check_choice(text.upper(), METHODS)


def check_timeout(text: str) -> str:
    if not 0 < durations.parse_iso(text) <= MAX_TIMEOUT:
        raise Invalid(f"{quoted(text)} is not between 1 ms and PT2M; for longer work, answer 202 and report")
    return text
