"""If-Match and If-None-Match: a write that goes ahead only if the schedule is as its writer expects."""

from typing import NamedTuple

from meerkatctl.core.errors import Stale
from meerkatctl.core.schedules.fingerprints import etag
from meerkatctl.core.schedules.state import Schedule


class Preconditions(NamedTuple):
    """Each is the header's text, if it was sent."""

    if_match: str | None = None
    if_none_match: str | None = None

    def check(self, schedule: Schedule | None) -> None:
        if self.if_match is not None and not _names(self.if_match, schedule):
            change = "has changed since it was read" if schedule else "that If-Match expects is not there"
            raise Stale(f"the schedule {change}; read it again and redo the edit")
        if self.if_none_match is not None and schedule and _names(self.if_none_match, schedule):
            raise Stale(f"{schedule.id} is there already; leave If-None-Match out to replace it")


def _names(header: str, schedule: Schedule | None) -> bool:
    # Proxies that compress weaken a tag, and shells eat its quotes.
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")}
    return schedule is not None and ("*" in tags or etag(schedule).strip('"') in tags)
