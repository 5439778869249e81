"""The processes that share the database. A node's row is its lease: without it, no claim of its can be made."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from peewee import fn

from meerkat_daemon.db.tables import DeadNodes, Nodes, OpenRuns
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.events import Claim, NodeLeft, SessionsChanged
from meerkatctl.core.wire import NodeView
from meerkatctl.version import __version__


class Heartbeat(NamedTuple):
    id: str
    name: str
    beats: int
    lease: int
    is_executor: bool


def join(tx: Transaction, node_id: str, name: str, fires: bool, lease: int, offers: list[str], now: int) -> None:
    if not tx.dialect.shared:
        tx.run(Nodes.delete())  # this process owns the file, so any other is dead
    if tx.dialect.is_name_free:  # a namesake whose connection is gone is this node before its restart
        for (namesake,) in tx.rows(Nodes.select(Nodes.id).where(Nodes.name == name, Nodes.id != node_id)):
            if tx.sql(tx.dialect.is_name_free, namesake)[0][0]:
                leave(tx, namesake)
    _show_connection(tx, node_id)
    query = Nodes.insert(
        id=node_id,
        name=name,
        fires=int(fires),
        lease=lease,
        beats=0,
        seen_at=now,
        joined_at=now,
        offers=as_json(offers),
        version=__version__,
    )
    tx.run(query.on_conflict_ignore())
    missing = (tx.value(DeadNodes.select(fn.MAX(DeadNodes.cluster_size))) or 0) - tx.count(Nodes)
    latest = DeadNodes.select(DeadNodes.id).order_by(DeadNodes.at.desc()).limit(max(missing, 0))
    tx.run(DeadNodes.delete().where(DeadNodes.id.not_in(latest)))
    tx.events.append(SessionsChanged())


def note_vault_keys(tx: Transaction, node_id: str, fingerprints: Sequence[str]) -> None:
    tx.run(Nodes.update(vault_keys=" ".join(fingerprints)).where(Nodes.id == node_id))


def lacking_vault_key(tx: Transaction, fingerprint: str) -> list[str]:
    """Their names. Whoever asks this of SQLite owns the file, so any node there is dead."""
    if not tx.dialect.shared:
        return []
    rows = tx.rows(Nodes.select(Nodes.name, Nodes.vault_keys).order_by(Nodes.name))
    return [name for name, fingerprints in rows if fingerprint not in (fingerprints or "").split()]


def beat(tx: Transaction, node_id: str, trouble: str | None, notice: str | None, now: int) -> bool:
    """False if the node has been given up for dead."""
    _show_connection(tx, node_id)
    query = Nodes.update(beats=Nodes.beats + 1, seen_at=now, trouble=trouble, notice=notice)
    return tx.run(query.where(Nodes.id == node_id)) == 1


def _show_connection(tx: Transaction, node_id: str) -> None:
    """Said with every heartbeat, because the connection may be a new one."""
    if tx.dialect.hold_name:
        tx.send(tx.dialect.hold_name, node_id)


def heartbeats(tx: Transaction) -> list[Heartbeat]:
    rows = tx.rows(Nodes.select(Nodes.id, Nodes.name, Nodes.beats, Nodes.lease, Nodes.executor))
    return [Heartbeat(node_id, name, beats, lease, bool(executor)) for node_id, name, beats, lease, executor in rows]


def evict(tx: Transaction, heartbeat: Heartbeat, now: int) -> bool:
    """Removes a silent node, unless it has just stirred or is in the middle of a claim."""
    silent = Nodes.select(Nodes.seen_at).where(Nodes.id == heartbeat.id, Nodes.beats == heartbeat.beats)
    if (seen_at := tx.value(tx.unless_held(silent))) is None:
        return False
    leave(tx, heartbeat.id)
    if not tx.rows(Nodes.select(Nodes.id).where(Nodes.joined_at > seen_at)):  # or its place has been taken already
        size = tx.count(Nodes) + len(dead(tx)) + 1
        died = DeadNodes.insert(id=heartbeat.id, name=heartbeat.name, at=now, cluster_size=size, is_acknowledged=0)
        tx.run(died.on_conflict_ignore())
    return True


def dead(tx: Transaction) -> list[str]:
    """The names of those that were given up for dead, until the cluster has its number back or someone knows."""
    query = DeadNodes.select(DeadNodes.name).where(DeadNodes.is_acknowledged == 0)
    return [name for (name,) in tx.rows(query.order_by(DeadNodes.at))]


def acknowledge_the_dead(tx: Transaction, now: int) -> None:
    tx.run(DeadNodes.update(is_acknowledged=1, at=now).where(DeadNodes.is_acknowledged == 0))


def has_acknowledged_dead(tx: Transaction, since: int) -> bool:
    return tx.count(DeadNodes, DeadNodes.is_acknowledged == 1, DeadNodes.at >= since) > 0


def leave(tx: Transaction, node_id: str) -> None:
    tx.run(Nodes.delete().where(Nodes.id == node_id))
    tx.events.append(NodeLeft())


def take_executor_lease(tx: Transaction, node_id: str) -> None:
    """Grants it if nobody holds it."""
    tx.advisory_lock("executor")
    if tx.value(Nodes.select(Nodes.id).where(Nodes.executor == 1)) is None:
        tx.run(Nodes.update(executor=1, fires=1).where(Nodes.id == node_id))


def fires(tx: Transaction, node_id: str) -> Callable[[], bool | None]:
    """Gives None if the node may claim nothing. It holds the row, so the answer is true until the commit."""
    found = tx.send(f"SELECT fires FROM live_node WHERE id = ? {tx.dialect.keep_row}", node_id)
    return lambda: bool(found.rows[0][0]) if found.rows else None


def unattended_or_own(tx: Transaction, node_id: str) -> list[Claim]:
    """Calls whose node is gone, and those of this node."""
    others = Nodes.select(Nodes.id).where(Nodes.id != node_id)
    query = OpenRuns.select(OpenRuns.schedule_key, OpenRuns.id, OpenRuns.attempt, OpenRuns.owner)
    return [Claim(*row) for row in tx.rows(query.where(OpenRuns.owner.is_null(False), OpenRuns.owner.not_in(others)))]


def listed(tx: Transaction, own_id: str, own_trouble: str | None, own_notice: str | None) -> list[NodeView]:
    """This node knows how it stands itself, even when it cannot write that down."""
    query = Nodes.select(Nodes.id, Nodes.name, Nodes.fires, Nodes.seen_at, Nodes.version, Nodes.trouble, Nodes.notice)
    views = []
    for node_id, name, fires, seen_at, version, *written in tx.rows(query.order_by(Nodes.name, Nodes.id)):
        trouble, notice = (own_trouble, own_notice) if node_id == own_id else written
        firing = bool(fires and not trouble)
        views.append(
            NodeView(name=name, firing=firing, seen_at=seen_at // 1000, version=version, trouble=trouble, notice=notice)
        )
    return views
