"""Sessions, and which node each is attached to."""

from collections import Counter

import msgspec
from peewee import JOIN, fn

from meerkat_daemon.db.tables import Nodes, Sessions
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.events import SessionEnded, SessionsChanged
from meerkatctl.core.targets.destinations import holder_of, launcher_offer
from meerkatctl.core.targets.placement import Presence, Roster
from meerkatctl.core.targets.sessions import AttachRequest, SessionView

_CUT_OFF, _LEFT, _ENDED = "cut off", "left", "ended"
_PRESENCES = """
    SELECT session.id, live_node.id, flows, capacity, session.seen_at, parting
    FROM session LEFT JOIN live_node ON live_node.id = session.node WHERE parting != ? ORDER BY created_at DESC
"""


def attach(
    tx: Transaction, session_id: str, request: AttachRequest, node_id: str, link: str, now: int, *, is_new: bool
) -> bool:
    """Attaches a session to a node by the connection `link`. Returns False if it is unknown or has ended."""
    tx.events.append(SessionsChanged())
    attached = {"node": node_id, "link": link, "seen_at": now, "parting": _CUT_OFF}
    attached |= {"flows": as_json(request.flows), "capacity": request.max_concurrent}
    if is_new:
        newest = tx.value(Sessions.select(fn.MAX(Sessions.created_at))) or 0  # whatever the nodes' clocks say
        tx.run(Sessions.insert(id=session_id, created_at=max(now, newest + 1), **attached).on_conflict_ignore())
    return tx.run(Sessions.update(**attached).where(Sessions.id == session_id, Sessions.parting != _ENDED)) == 1


def is_taken_over(tx: Transaction, session_id: str, link: str) -> bool:
    """Whether a connection other than `link` has resumed the session."""
    return tx.value(Sessions.select(Sessions.link).where(Sessions.id == session_id)) not in (None, link)


def cut_off(tx: Transaction, link: str, now: int) -> None:
    # A launcher's session cannot be resumed, so nothing of it is kept.
    gone = tx.run(Sessions.delete().where(Sessions.link == link, Sessions.id.contains(launcher_offer(""))))
    detached = tx.run(Sessions.update(node=None, link=None, seen_at=now).where(Sessions.link == link))
    if gone or detached:
        tx.events.append(SessionsChanged())


def cut_off_from_absent_nodes(tx: Transaction, now: int) -> None:
    absent = Sessions.node.is_null(False) & Sessions.node.not_in(Nodes.select(Nodes.id))
    if tx.run(Sessions.update(node=None, link=None, seen_at=now).where(absent)):
        tx.events.append(SessionsChanged())


def detach(tx: Transaction, session_id: str, now: int, *, for_good: bool, link: str | None = None) -> bool:
    """Detaches a session, or ends it `for_good`. With `link`, only if no other connection has resumed it."""
    query = Sessions.update(node=None, seen_at=now, parting=_ENDED if for_good else _LEFT)
    tx.events.append(SessionsChanged())
    if for_good:
        tx.events.append(SessionEnded(session_id))
    if link:
        query = query.where(Sessions.link.is_null() | (Sessions.link == link))
    return tx.run(query.where(Sessions.id == session_id, Sessions.parting != _ENDED)) == 1


def roster(tx: Transaction) -> Roster:
    """Reads the sessions and what each node offers. Steps need it, so it is plain SQL in one round trip."""
    presences = tx.send(_PRESENCES, _ENDED)
    offers = tx.send("SELECT id, offers FROM live_node ORDER BY id")
    open_runs = _open_runs(tx)
    return Roster(
        [
            Presence(own, node, _decode_names(flows), capacity, seen_at, parting == _CUT_OFF)
            for own, node, flows, capacity, seen_at, parting in presences.rows
        ],
        {node: _decode_names(words) for node, words in offers.rows},
        open_runs,
    )


def listed(tx: Transaction) -> list[SessionView]:
    """Lists the sessions that have not ended, newest first."""
    columns = Sessions.id, Nodes.name, Sessions.flows, Sessions.created_at, Sessions.seen_at
    query = Sessions.select(*columns).join(Nodes, JOIN.LEFT_OUTER, on=Nodes.id == Sessions.node)
    busy = _open_runs(tx)
    return [
        SessionView(
            id=own,
            identity=holder_of(own),
            state="attached" if node else "detached",
            flows=_decode_names(flows),
            node=node,
            open_runs=busy[own],
            created_at=created_at // 1000,
            seen_at=seen_at // 1000,
        )
        for own, node, flows, created_at, seen_at in tx.rows(
            query.where(Sessions.parting != _ENDED).order_by(Sessions.created_at.desc())
        )
    ]


def _open_runs(tx: Transaction) -> Counter[str]:
    return Counter(dict(tx.sql("SELECT session, count(*) FROM open_run WHERE session IS NOT NULL GROUP BY session")))


def _decode_names(stored: str) -> list[str]:
    """Decodes a stored list of names. A damaged one counts as empty, rather than stop every claim."""
    try:
        return msgspec.json.decode(stored, type=list[str])
    except msgspec.DecodeError:
        return []
