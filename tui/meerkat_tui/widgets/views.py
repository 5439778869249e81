"""The tables behind `:`. Each is its columns, and a function that reads its rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from meerkat_tui.state import DashboardState
from meerkat_tui.widgets import cells
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.table import Row
from meerkatctl.client import Filters, Hold, Incident, Route, Traffic
from meerkatctl.core.routing.routes import addresses_of
from meerkatctl.core.values.durations import roughly
from meerkatctl.display import wording
from meerkatctl.display.columns import Column

MAX_ROWS = 200
_MAX_BATCHES_EXPLAINED = 5


class View(NamedTuple):
    title: str
    columns: Sequence[Column]
    read: Callable[[DashboardState], list[Row]]
    if_empty: str
    is_newest_first: bool = False


def _routes(state: DashboardState) -> list[Row]:
    routes, holds = {route.id: route for route in state.client.routes()}, state.booked_holds
    owed = {route: backlog.turns for route, backlog in state.backlog.items()}
    traffic = state.client.traffic()
    traffic.sort(key=lambda each: (-max(each.failing, owed.get(each.route, 0)), each.route not in holds))
    return [_route(state, each, routes.get(each.route), holds.get(each.route)) for each in traffic[:MAX_ROWS]]


def _route(state: DashboardState, traffic: Traffic, route: Route | None, hold: Hold | None) -> Row:
    held = wording.hold(hold, state.now, state.when) if hold else ""
    median, longest = roughly(traffic.median_ms or 0), roughly(traffic.longest_ms or 0)
    has_successes = traffic.median_ms is not None
    limit = f" of {route.max_concurrent}" if route else ""
    backlog, trend = state.backlog.get(traffic.route), state.trend(traffic.route)
    columns = [
        Cell(traffic.route, "strong"),
        Cell(f"{traffic.schedules:,}"),
        cells.count(traffic.failing, "bad"),
        Cell(cells.number(backlog.turns, backlog.at_least), "held") if backlog else Cell("0", "quiet"),
        Cell(state.span(max(state.now - backlog.oldest_due_at, 0)) if backlog else ""),
        Cell(trend, "good" if trend == "shrinking" else "held"),
        Cell("held" if traffic.route in state.holds else "booked" if hold else "", "held"),
        Cell(f"{traffic.in_flight:,}{limit}", "busy" if traffic.in_flight else "quiet"),
        Cell((route and route.rate) or ""),
        Cell(f"{traffic.failed_runs:,} of {traffic.runs:,}", "bad" if traffic.failed_runs else "quiet"),
        Cell(f"{median} / {longest}" if has_successes else ""),
    ]
    recent = f"Of {traffic.runs:,} recent runs, {traffic.failed_runs:,} failed."
    recent += f" A success usually took {median}, and at most {longest}." if has_successes else ""
    addresses = addresses_of(route).items() if route else ()
    where = ", ".join(url if field == "upstream" else f"{field} {url}" for field, url in addresses)
    where += f", at {route.rate}" if route and route.rate else ""
    detail = [Cell(where), Cell(held, "held"), *_mutes(state, None, traffic.route), Cell(recent, "quiet")]
    return Row(traffic.route, columns, detail, Filters(route=traffic.route))


def _incidents(state: DashboardState) -> list[Row]:
    """The open ones first, and of those the largest."""
    over = [each for each in state.client.incidents(with_resolved=True, limit=MAX_ROWS) if each.resolved_at]
    still_open = sorted(state.client.incidents(limit=MAX_ROWS), key=lambda each: -each.count)
    return [_incident(state, each) for each in still_open + over]


def _incident(state: DashboardState, it: Incident) -> Row:
    word, mutes = wording.incident_state(it), [] if it.resolved_at else _mutes(state, it.alert, it.route or "")
    word = "muted" if mutes and word == "firing" else word
    sign, tone = {"firing": ("!", "bad"), "recovered": ("✓", "good")}.get(
        word, ("-" if it.resolved_at else "!", "held")
    )
    columns = [
        Cell(f"{sign} {word}", tone),
        Cell(state.when(it.since)),
        *map(Cell, (it.alert, it.kind, it.route or "", f"{it.count:,}", it.text)),
    ]
    origin = f"{it.id} of {it.alert}{wording.acknowledgement(it)}"
    return Row(it.id, columns, [Cell(it.text), Cell(origin, "quiet"), *mutes])


def _mutes(state: DashboardState, alert: str | None, destination: str) -> list[Cell]:
    """Of this alert, or with None of any."""
    covering = (each for each in state.mutes if each.covers(alert or each.alert or "", destination))
    return [Cell(f"muted: {wording.mute(each, state.when)}", "held") for each in covering]


def members_of(incident_id: str) -> View:
    def read(state: DashboardState) -> list[Row]:
        return [
            Row(each.id, [Cell(each.name, "strong"), Cell(each.detail)], [Cell(each.detail)], each.id)
            for each in state.client.incident_schedules(incident_id, limit=MAX_ROWS)
        ]

    columns = Column("NAME", is_name=True), Column("WHY", 1)
    return View(f"Schedules in {incident_id}", columns, read, "It names no schedule.")


def _replays(state: DashboardState) -> list[Row]:
    batches = state.client.batches(limit=MAX_ROWS)
    # A list leaves out what a batch waits for, so that costs a request for each.
    waiting = [batch.id for batch in batches if batch.waiting][:_MAX_BATCHES_EXPLAINED]
    waits = {each: [*map(state.sentence, state.client.batch(each).waiting_for)] for each in waiting}
    return [
        Row(
            batch.id,
            [
                Cell(state.when(batch.created_at)),
                Cell(batch.created_by),
                Cell(batch.which),
                Cell(batch.state, "busy" if batch.state == "running" else "bad" if batch.failed else "quiet"),
                Cell(cells.bar(100 - 100 * batch.waiting / max(batch.total, 1)), "busy" if batch.waiting else "quiet"),
                Cell(wording.progress(batch)),
            ],
            [
                Cell(f"{batch.id}: {wording.progress(batch)}" + (f", at {batch.rate}" if batch.rate else "")),
                *(Cell(sentence, "held") for sentence in waits.get(batch.id, ())),
            ],
        )
        for batch in batches
    ]


def _nodes(state: DashboardState) -> list[Row]:
    return [
        Row(
            node.name,
            [
                Cell(node.name, "strong"),
                Cell(wording.node(node), "bad" if node.trouble else "good" if node.firing else "quiet"),
                Cell(node.version),
                Cell(state.when(node.seen_at, "%H:%M:%S")),
                Cell(node.trouble or node.notice or "", "bad"),
            ],
            [Cell(node.trouble or node.notice or "")],
        )
        for node in state.client.status().nodes
    ]


def _sessions(state: DashboardState) -> list[Row]:
    return [
        Row(
            session.id,
            [
                Cell(session.id, "strong"),
                Cell(session.state, "good" if session.state == "attached" else "held"),
                Cell(session.node or ""),
                cells.count(session.open_runs, "busy"),
                Cell(state.when(session.created_at)),
                Cell(", ".join(session.flows)),
            ],
        )
        for session in state.client.sessions()[:MAX_ROWS]
    ]


def _trash(state: DashboardState) -> list[Row]:
    return [
        Row(
            view.id,
            [
                Cell(view.name, "strong"),
                Cell(view.destination),
                cells.rule(view, state),
                Cell(state.when(view.deleted_at)),
                Cell(view.deleted_by),
            ],
            [Cell(f"{view.id}  {wording.call(view)}", "quiet")],
        )
        for view in state.client.deleted(hide_bodies=True, limit=MAX_ROWS)
    ]


def _audit(state: DashboardState) -> list[Row]:
    return [
        Row(
            f"{entry.at} {entry.action} {entry.target}",
            [
                Cell(state.when(entry.at, "%H:%M:%S")),
                *map(Cell, (entry.actor, entry.action, entry.target, entry.detail)),
            ],
            [Cell(f"{entry.target}  {entry.detail}"), *cells.diff(entry.changes)],
            entry.target if entry.target.startswith("sch_") else None,
        )
        for entry in state.client.audit(limit=MAX_ROWS)
    ]


ROUTES = View(
    "Routes",
    [
        Column("ROUTE", is_name=True),
        Column("SCHEDULES", 5),
        *map(Column, ("FAILING", "OWED", "OLDEST", "TREND", "HOLD")),
        Column("CALLS", 3),
        Column("RATE", 2),
        Column("FAILED", 4),
        Column("TOOK / MAX", 1),
    ],
    _routes,
    "There is no route yet; see meerkatctl route add.",
)
INCIDENTS = View(
    "Incidents",
    [
        Column("STATE"),
        Column("SINCE"),
        Column("ALERT", 2),
        Column("KIND"),
        Column("ROUTE", is_name=True),
        Column("COUNT"),
        Column("WHAT", 1),
    ],
    _incidents,
    "No alert has found anything; see meerkatctl alert list.",
)
REPLAYS = View(
    "Replays",
    [Column("MADE"), Column("BY", 1), Column("OF"), Column("STATE"), Column("PROGRESS"), Column("TURNS", 2)],
    _replays,
    "No batch of replays has been made. In the list, ! replays all that is undone.",
    is_newest_first=True,
)
NODES = View(
    "Nodes",
    [Column("NODE", is_name=True), *map(Column, ("STATE", "VERSION", "SEEN")), Column("TROUBLE", 1)],
    _nodes,
    "No node has joined.",
)
SESSIONS = View(
    "Sessions",
    [
        Column("ID", is_name=True),
        Column("STATE"),
        Column("NODE", 1),
        Column("RUNS"),
        Column("SINCE"),
        Column("FLOWS", 2),
    ],
    _sessions,
    "No process is attached; see meerkatctl listen.",
)
TRASH = View(
    "Trash",
    [Column("NAME", is_name=True), Column("ROUTE", 2), Column("RULE", 1), Column("DELETED"), Column("BY", 3)],
    _trash,
    "The trash is empty.",
    is_newest_first=True,
)
AUDIT = View(
    "Audit trail",
    [
        Column("WHEN"),
        Column("ACTOR", is_name=True),
        Column("ACTION"),
        Column("TARGET", is_name=True),
        Column("DETAIL", 1),
    ],
    _audit,
    "Nothing has been changed yet.",
    is_newest_first=True,
)
