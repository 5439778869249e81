"""How many runs a route or a session takes at once."""

from meerkatctl.core.errors import Invalid

DEFAULT_MAX_CONCURRENT = 64


def check_max_concurrent(calls: int) -> int:
    if not 1 <= calls <= 100_000:
        raise Invalid("give a number of calls from 1 to 100,000")
    return calls
