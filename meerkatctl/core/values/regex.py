"""Regular expressions that are compiled when they are first used, since a command uses few of the core's."""

import re
from typing import Any, AnyStr, cast


class _Uncompiled:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return found


def lazy(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """As `re.compile`. Use the result's own methods: the functions of `re` do not take it."""
    return cast(re.Pattern[AnyStr], _Uncompiled(pattern, flags))
