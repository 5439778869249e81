"""Users' regular expressions. RE2 takes linear time, whatever they write."""

from collections.abc import Callable
from functools import lru_cache

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import printable, quoted

Search = Callable[[str], object]


@lru_cache(maxsize=128)
def compile_search(expression: str) -> Search:
    import re2  # only a search pays for the import

    options = re2.Options()
    options.log_errors = False
    try:
        search: Search = re2.compile(expression, options).search
    except re2.error as error:
        reason = printable(error.args[0].decode(errors="replace"))
        raise Invalid(f"{quoted(expression)} is not an RE2 expression ({reason}); correct it") from None
    return search
