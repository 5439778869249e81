"""The method and the timeout that a call may have, and what it may expect of its answer."""

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import durations
from meerkatctl.core.values.expressions import compile_search
from meerkatctl.core.values.text import check_choice, check_length, listed, quoted

METHODS = ("POST", "PUT", "PATCH", "DELETE", "GET")
MAX_TIMEOUT = 2 * durations.MINUTE  # unless its route's own is longer
_MAX_ROUTE_TIMEOUT = 30 * durations.MINUTE


def check_method(text: str) -> str:
    if text.upper() == "HEAD":
        raise Invalid(f"HEAD only reads, and a scheduled call is an action; use {listed(METHODS)}")
    return check_choice(text.upper(), METHODS)


def check_timeout(text: str) -> str:
    if not 0 < durations.parse_iso(text) <= _MAX_ROUTE_TIMEOUT:
        raise Invalid(f"{quoted(text)} is not between 1 ms and PT30M; for longer work, answer 202 and report")
    return text


def check_expect_body(expression: str) -> str:
    compile_search(check_length(expression, 1000))
    return expression
