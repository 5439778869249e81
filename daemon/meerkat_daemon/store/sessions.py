"""Sessions, and which node each is attached to."""

from collections import Counter

import msgspec
from peewee import JOIN, fn

from meerkat_daemon.store.tables import Node, OpenRun, Session
from meerkat_daemon.store.transaction import Transaction, as_json
from meerkatctl.core.targets.kinds import holder_of
from meerkatctl.core.targets.placement import Presence, Roster
from meerkatctl.core.targets.sessions import AttachRequest, SessionView

_CUT_OFF, _LEFT, _ENDED = "cut off", "left", "ended"


def attach(
    tx: Transaction, session_id: str, request: AttachRequest, node_id: str, link: str, now: int, *, is_new: bool
) -> bool:
    """False if the session is unknown or has ended. `link` tells this connection from any before or after it."""
    tx.changes.sessions = True
    attached = {"node": node_id, "link": link, "seen_at": now, "parting": _CUT_OFF}
    attached |= {"flows": as_json(request.flows), "capacity": request.max_concurrent}
    if is_new:
        newest = tx.value(Session.select(fn.MAX(Session.created_at))) or 0  # whatever the nodes' clocks say
        tx.run(Session.insert(id=session_id, created_at=max(now, newest + 1), **attached).on_conflict_ignore())
    return tx.run(Session.update(**attached).where(Session.id == session_id, Session.parting != _ENDED)) == 1


def is_taken_over(tx: Transaction, session_id: str, link: str) -> bool:
    """Whether another connection has resumed it."""
    return tx.value(Session.select(Session.link).where(Session.id == session_id)) not in (None, link)


def cut_off(tx: Transaction, link: str, now: int) -> None:
    # A launcher's session cannot be resumed, so nothing of it is kept.
    gone = tx.run(Session.delete().where(Session.link == link, Session.id.contains("launcher:")))
    tx.changes.sessions |= (
        gone + tx.run(Session.update(node=None, link=None, seen_at=now).where(Session.link == link)) > 0
    )


def cut_off_from_absent_nodes(tx: Transaction, now: int) -> None:
    absent = Session.node.is_null(False) & Session.node.not_in(Node.select(Node.id))
    tx.changes.sessions |= tx.run(Session.update(node=None, link=None, seen_at=now).where(absent)) > 0


def part(tx: Transaction, session_id: str, now: int, *, for_good: bool, link: str | None = None) -> bool:
    """With `link`, only if no other connection has resumed it."""
    query = Session.update(node=None, seen_at=now, parting=_ENDED if for_good else _LEFT)
    tx.changes.sessions = True
    if for_good:
        tx.changes.stopped.append((session_id, None))
    if link:
        query = query.where(Session.link.is_null() | (Session.link == link))
    return tx.run(query.where(Session.id == session_id, Session.parting != _ENDED)) == 1


def roster(tx: Transaction) -> Roster:
    columns = Session.id, Node.id, Session.flows, Session.capacity, Session.seen_at, Session.parting
    query = Session.select(*columns).join(Node, JOIN.LEFT_OUTER, on=Node.id == Session.node)
    rows = tx.rows(query.where(Session.parting != _ENDED).order_by(Session.created_at.desc()))
    return Roster(
        [
            Presence(own, node, _words(flows), capacity, seen_at, parting == _CUT_OFF)
            for own, node, flows, capacity, seen_at, parting in rows
        ],
        {node: _words(offers) for node, offers in tx.rows(Node.select(Node.id, Node.offers).order_by(Node.id))},
        _open_runs(tx),
    )


def listed(tx: Transaction) -> list[SessionView]:
    """Those that have not ended, newest first."""
    columns = Session.id, Node.name, Session.flows, Session.created_at, Session.seen_at
    query = Session.select(*columns).join(Node, JOIN.LEFT_OUTER, on=Node.id == Session.node)
    busy = _open_runs(tx)
    return [
        SessionView(
            id=own,
            identity=holder_of(own),
            state="attached" if node else "detached",
            flows=_words(flows),
            node=node,
            open_runs=busy[own],
            created_at=created_at // 1000,
            seen_at=seen_at // 1000,
        )
        for own, node, flows, created_at, seen_at in tx.rows(
            query.where(Session.parting != _ENDED).order_by(Session.created_at.desc())
        )
    ]


def _open_runs(tx: Transaction) -> Counter[str]:
    query = OpenRun.select(OpenRun.session, fn.COUNT(OpenRun.id)).where(OpenRun.session.is_null(False))
    return Counter(dict(tx.rows(query.group_by(OpenRun.session))))


def _words(stored: str) -> list[str]:
    """A damaged list offers nothing, rather than stop every claim."""
    try:
        return msgspec.json.decode(stored, type=list[str])
    except msgspec.DecodeError:
        return []
