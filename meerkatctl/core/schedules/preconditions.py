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
        tag = etag(schedule) if schedule and (self.if_match or self.if_none_match) else None
        if self.if_match is not None and not (schedule and _names(self.if_match, tag)):
            change = "has changed since it was read" if schedule else "that If-Match expects is not there"
            raise Stale(f"the schedule {change}; read it again and redo the edit")
        if schedule:
            self.check_may_replace(schedule.id, tag)

    def check_may_replace(self, schedule_id: str, tag: str | None) -> None:
        """Checks If-None-Match alone. A schedule that cannot be read has no tag."""
        if self.if_none_match is not None and _names(self.if_none_match, tag):
            raise Stale(f"{schedule_id} is there already; leave If-None-Match out to replace it")


def _names(header: str, tag: str | None) -> bool:
    # Proxies that compress weaken a tag, and shells eat its quotes.
    tags = {each.strip().removeprefix("W/").strip('"') for each in header.split(",")}
    return "*" in tags or (tag is not None and tag.strip('"') in tags)
