"""An alert, as root writes it: what to watch, and whom to tell."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal, get_args

from meerkatctl.core.access import patterns
from meerkatctl.core.errors import in_field
from meerkatctl.core.routing.paths import check_path
from meerkatctl.core.routing.secrets import check_secret_name
from meerkatctl.core.schedules.filters import META, Filter, read_filter
from meerkatctl.core.schedules.metadata import check_metadata
from meerkatctl.core.targets.destinations import route_label
from meerkatctl.core.values import decoding, durations
from meerkatctl.core.values.declarations import Kind, declare
from meerkatctl.core.values.names import check_roles, own_id
from meerkatctl.core.values.structs import Open, Wire, with_defaults
from meerkatctl.core.values.text import check_choice, check_id, check_line, check_number, listed

Trouble = Literal["undone", "silent", "route", "cluster", "stuck", "backlog", "deleted"]
TROUBLES: tuple[Trouble, ...] = get_args(Trouble)
_ON = f"{listed(TROUBLES)}. Default: all, but with a match not cluster."
_check_turns = partial(check_number, of="turns", most=1000)


def _check_troubles(names: list[str]) -> list[str]:
    chosen = {check_choice(name, TROUBLES) for name in names or [""]}
    return [name for name in TROUBLES if name in chosen]


class Match(Wire, kw_only=True):
    """Which schedules an alert watches, as a list's filters."""

    meta: Annotated[
        dict[str, str] | None, declare(Kind.PAIRS, "Only schedules with this metadata.", check_metadata)
    ] = None
    route: Annotated[
        str | None,
        declare(
            Kind.TEXT, "Only this route's. It may end in *.", partial(check_line, limit=400, least=1), metavar="ID"
        ),
    ] = None
    tenant: Annotated[str | None, declare(Kind.TEXT, "Only this organisation's.", check_id, metavar="ID")] = None


def filter_of(match: Match | None) -> Filter:
    match = match or Match()
    wanted = read_filter((META + key, value) for key, value in (match.meta or {}).items())
    wanted.route, wanted.tenant = match.route, match.tenant
    return wanted


def is_matched(match: Match | None, metadata: Mapping[str, str], destination: str, tenant_id: str | None) -> bool:
    """Whether the match takes in a schedule, worked out in memory: a deleted one cannot be queried."""
    wanted = filter_of(match)
    return (
        (wanted.route in (None, destination) or patterns.covers(wanted.route or "", route_label(destination)))
        and wanted.tenant in (None, tenant_id)
        and all(metadata.get(key) == value for key, value in wanted.exact)
        and all(key in metadata and search(metadata[key]) for key, search in wanted.searches)
    )


def _check_match(match: Match) -> Match:
    filter_of(checked := decoding.check_group(match))
    if checked.route and "*" in checked.route:
        patterns.check_route_pattern(checked.route)
    return checked


class Alert(Wire, kw_only=True):
    """What to watch, and whom to tell. Its channel is `route_id` with `path`, or else `url_secret`."""

    name: Annotated[str, declare(Kind.OWN, "It comes from the request's path.")] = ""
    on: Annotated[
        list[Open[Trouble]],
        declare(Kind.NAMES, _ON, _check_troubles, metavar="KIND"),
    ] = []
    match: Annotated[Match | None, declare(Kind.GROUP, "Which schedules it watches. Default: all.", _check_match)] = (
        None
    )
    after: Annotated[
        int, declare(Kind.NUMBER, "Undone turns in a row before a schedule counts. Default 1.", _check_turns)
    ] = 1
    gather: Annotated[
        str,
        declare(Kind.DURATION, "Collect for this long before the first message. Default 30s.", durations.check_wait),
    ] = "PT30S"
    repeat: Annotated[
        str,
        declare(Kind.DURATION, "Tell what is new in an incident no more often. Default 5m.", durations.check_wait),
    ] = "PT5M"
    remind: Annotated[
        str,
        declare(
            Kind.DURATION,
            "Tell again this often until it is acknowledged. Default 4h; 0s is never.",
            lambda text: text if durations.parse_iso(text) == 0 else durations.check_wait(text),
        ),
    ] = "PT4H"
    url_secret: Annotated[
        str | None, declare(Kind.TEXT, "The secret that holds an Apprise URL.", check_secret_name, metavar="NAME")
    ] = None
    route_id: Annotated[
        str | None,
        declare(Kind.TEXT, "Or POST each message to this route.", check_id, flags=("--route",), metavar="ID"),
    ] = None
    path: Annotated[
        str | None, declare(Kind.TEXT, "The path on that route. Default /.", check_path, metavar="PATH")
    ] = None
    roles: Annotated[
        list[str], declare(Kind.NAMES, "The roles that the POST holds.", check_roles, flags=("--role",))
    ] = []
    only_roles: Annotated[
        list[str] | None,
        declare(
            Kind.OWN, "It watches only schedules within these. An admin's own are filled in.", meaning=lambda _: None
        ),
    ] = None

    def __post_init__(self) -> None:
        if not self.on:  # one dead node must not page every team
            self.on = [kind for kind in TROUBLES if kind != "cluster" or self.match in (None, Match())]

    def shown(self) -> dict[str, Any]:
        """As the API shows it: with the defaults filled in, and without what has no value."""
        return with_defaults(self)


class AlertView(Alert, kw_only=True):
    """An alert as it is read. `matches` counts the schedules that it watches, and is ignored when it is written."""

    matches: int = 0


def read_alert(name: str, fields: decoding.Fields) -> Alert:
    alert = decoding.read_fields(fields, Alert, ignored=("matches",))
    alert.name = own_id(name, alert.name, "name")
    if bool(alert.route_id) == bool(alert.url_secret):
        raise in_field("urlSecret", "an alert has one channel; give urlSecret, or else routeId")
    if alert.url_secret and (alert.path or alert.roles):
        field = "path" if alert.path else "roles"
        raise in_field(field, "it is for a route; leave it out beside urlSecret")
    return alert
