"""Reading the audit trail. An admin reads the entries about what it reaches."""

from collections.abc import Sequence

from meerkat_daemon.access import queries
from meerkat_daemon.db import audit
from meerkat_daemon.db.pages import Page, Paging
from meerkat_daemon.operations.operation import Operation, scans
from meerkat_daemon.schedules.queries import lookup, trash
from meerkatctl.core.wire import AuditEntry, AuditSearch

_AT_ONCE = 2000  # entries


@scans
def trail(op: Operation, wanted: AuditSearch, paging: Paging) -> Page[AuditEntry]:
    if not op.actor.token.is_bounded:
        page = audit.page(op.tx, wanted, paging)
        return Page([entry for _, entry in page.items], page.more_after)
    own_tokens = set(queries.ids_within(op.tx, op.reach, op.configuration.roles))
    found, after = list[tuple[int, AuditEntry]](), paging.after
    while True:
        entries, after = audit.page(op.tx, wanted, Paging(after, _AT_ONCE))
        reached = _schedules_reached(op, [entry.target for _, entry in op.tx.while_wanted(entries)])
        found += (it for it in entries if it[1].target in reached or _is_within(op, it[1], own_tokens))
        if paging.limit and len(found) > paging.limit:
            return Page([entry for _, entry in found[: paging.limit]], (found[paging.limit - 1][0],))
        if after is None:
            return Page([entry for _, entry in found], None)


def _schedules_reached(op: Operation, targets: Sequence[str]) -> set[str]:
    ids = sorted({target for target in targets if target.startswith("sch_")})
    return {entry.id for entry in (*lookup.by_ids(op.tx, ids), *trash.entries(op.tx, ids)) if op.reach.holds(entry)}


def _is_within(op: Operation, entry: AuditEntry, own_tokens: set[str]) -> bool:
    """Someone else's change of a secret or an alert is left out: its old or new value may name another team."""
    noun = entry.action.partition(".")[0]
    if noun == "route":
        return op.reach.covers(entry.target)
    return entry.token_id in own_tokens or (noun == "token" and entry.target in own_tokens)
