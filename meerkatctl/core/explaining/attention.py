"""What needs someone's attention. `status`, its `--check` and the dashboard all go by this."""

from collections.abc import Iterator

from meerkatctl.core.alerting.incidents import BACKLOG_AFTER
from meerkatctl.core.routing import holds
from meerkatctl.core.routing.breaker import BREAKER
from meerkatctl.core.values.durations import SECOND
from meerkatctl.core.values.text import counted, listed, shorten
from meerkatctl.core.wire import Concern, Status


def concerns(status: Status, long_overdue: int, now: int) -> list[Concern]:
    """The gravest first. A mute or an acknowledgement takes nothing away, and having no alert is not among them."""
    stalled = [node.name for node in status.nodes if node.trouble]
    tripped = [route for route, hold in status.holds.items() if hold.by == BREAKER]
    forgotten = dict(_behind_endless_holds(status, now))
    at_least = "at least " if any(each.at_least for each in status.backlog if each.route in forgotten) else ""
    behind = sum(forgotten.values())
    found = (
        ("noNode", int(not any(node.firing for node in status.nodes)), "no node is firing"),
        ("stalled", len(stalled), f"no calls are made by {_some(stalled)}"),
        _counted("undelivered", len(status.undelivered), "alert message", "not delivered"),
        _counted("incidents", len(status.incidents), "incident", "open"),
        ("breaker", len(tripped), f"the breaker holds {_some(tripped)}"),
        _counted("failing", status.failing, "schedule", "failing"),
        _counted("undone", status.undone, "turn", "undone"),
        _counted("unknown", status.unknown, "turn", "unknown"),
        _counted("silent", status.silent, "schedule", "silent"),
        _counted("overdue", long_overdue, "turn", "over five minutes overdue"),
        ("backlog", behind, f"{at_least}{counted(behind, 'turn')} behind a hold with no end on {_some([*forgotten])}"),
        _counted("setAside", len(status.faulty), "schedule", "set aside"),
    )
    return [Concern(kind=kind, count=count, text=text) for kind, count, text in found if count]


def _behind_endless_holds(status: Status, now: int) -> Iterator[tuple[str, int]]:
    for backlog in status.backlog:
        hold, is_old = status.holds.get(backlog.route), backlog.oldest_due_at * SECOND <= now - BACKLOG_AFTER
        if is_old and hold and hold.until is None and hold.by != BREAKER and holds.is_in_force(hold, now):
            yield backlog.route, backlog.turns


def _counted(kind: str, count: int, noun: str, state: str) -> tuple[str, int, str]:
    return kind, count, f"{counted(count, noun)} {state}"


def _some(names: list[str]) -> str:
    return shorten(listed(names, "and"), 100) if names else ""
