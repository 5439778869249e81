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
        if schedule and (self.if_match is not None or self.if_none_match is not None):
            self.check_tag(schedule.id, etag(schedule))
        elif self.if_match is not None:
            raise Stale("the schedule that If-Match expects is not there; read it again and redo the edit")

    def check_tag(self, schedule_id: str, tag: str | None) -> None:
        """Checks a schedule that exists. One that cannot be read has no tag."""
        if self.if_match is not None and not _names(self.if_match, tag):
            if tag is None:
                raise Stale(f"{schedule_id} can no longer be read; leave If-Match out to replace it")
            raise Stale("the schedule has changed since it was read; read it again and redo the edit")
        if self.if_none_match is not None and _names(self.if_none_match, tag):
            raise Stale(f"{schedule_id} is there already; leave If-None-Match out to replace it")


def _names(header: str, tag: str | None) -> bool:
    # Proxies that compress weaken a tag, and shells eat its quotes.
    tags = {each.strip().removeprefix("W/").strip('"') for each in header.split(",")}
    return "*" in tags or (tag is not None and tag.strip('"') in tags)
