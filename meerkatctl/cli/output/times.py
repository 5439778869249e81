"""Moments, as the command line shows them."""

import time

from meerkatctl.cli.output.printing import on_terminal
from meerkatctl.core.values import moments, zones
from meerkatctl.display import wording


class Times:
    """Shows epoch seconds: relative or in the operator's zone on a terminal, and in RFC 3339 in a pipe."""

    def __init__(self, timezone: str | None = None) -> None:
        self._zone = zones.zone(timezone) if timezone else None
        self.now = int(time.time())

    def brief(self, moment: int | None) -> str:
        if not moment:
            return ""
        return wording.relative(moment, self.now) if on_terminal() else moments.rfc3339(moment * 1000)

    def exact(self, moment: float, form: str = "%a %Y-%m-%d %H:%M:%S %Z") -> str:
        return f"{moments.to_datetime(int(moment * 1000), self._zone):{form}}"

    def full(self, moment: float | None) -> str:
        return f"{self.exact(moment)} ({wording.relative(int(moment), self.now)})" if moment else ""
