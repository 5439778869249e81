"""How many runs a route or a session takes at once."""

from meerkatctl.core.values.text import check_number

DEFAULT_MAX_CONCURRENT = 64


def check_max_concurrent(calls: int) -> int:
    return check_number(calls, "calls", 100_000)
