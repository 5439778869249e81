"""Where `:` leads."""

from collections.abc import Callable
from typing import NamedTuple

from meerkat_tui.screens.activity import Activity
from meerkat_tui.screens.forecast import Forecast
from meerkat_tui.screens.live import LiveScreen
from meerkat_tui.screens.report import Report
from meerkat_tui.screens.tables import Incidents, Replays, Routes, TableScreen, Trash
from meerkat_tui.state import DashboardState
from meerkat_tui.widgets import views
from meerkatctl.client import Filters


class Place(NamedTuple):
    about: str
    screen: Callable[[DashboardState, Filters], LiveScreen] | None  # it is given the list's filters


PLACES = {
    "schedules": Place("the list", None),
    "routes": Place("failures, backlogs, holds and durations", lambda state, _: Routes(state, views.ROUTES)),
    "report": Place("what became of the turns, hour by hour", Report),
    "incidents": Place("what the alerts have found", lambda state, _: Incidents(state, views.INCIDENTS)),
    "replays": Place("batches, and how far they have come", lambda state, _: Replays(state, views.REPLAYS)),
    "forecast": Place("calls a minute, for an hour or a day", Forecast),
    "nodes": Place("the daemons on this database", lambda state, _: TableScreen(state, views.NODES)),
    "sessions": Place("the processes that are attached", lambda state, _: TableScreen(state, views.SESSIONS)),
    "trash": Place("deleted schedules", lambda state, _: Trash(state, views.TRASH)),
    "audit": Place("who changed what", lambda state, _: TableScreen(state, views.AUDIT)),
    "activity": Place("runs as they end", Activity),
}
