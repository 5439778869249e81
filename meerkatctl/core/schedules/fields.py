"""What a writer says about a schedule. Each field is declared here, once.

A spec is stored as JSON without its defaults, so a new field needs a default, and a default never changes.
"""

import re
from functools import partial
from operator import attrgetter
from typing import Annotated, Any, Literal, get_args

from msgspec import UNSET, Raw, UnsetType, field

from meerkatctl.core.errors import Invalid
from meerkatctl.core.routing.calls import check_expect_body, check_method, check_timeout
from meerkatctl.core.routing.headers import check_headers
from meerkatctl.core.routing.paths import check_path
from meerkatctl.core.schedules.body import body_meaning, check_body
from meerkatctl.core.schedules.metadata import check_metadata
from meerkatctl.core.targets import destinations
from meerkatctl.core.targets.written import Target
from meerkatctl.core.timing import cron as crons
from meerkatctl.core.timing import icalendar
from meerkatctl.core.timing.days_off import check_holidays, check_skip_dates
from meerkatctl.core.timing.retries import Retry, check_retry, retry_meaning
from meerkatctl.core.values import durations, moments, zones
from meerkatctl.core.values.declarations import Kind, declare, readable_by
from meerkatctl.core.values.names import check_role, check_roles
from meerkatctl.core.values.structs import Open, Wire
from meerkatctl.core.values.text import (
    check_choice,
    check_id,
    check_length,
    check_line,
    check_number,
    check_word,
    printable,
    shorten,
)

DEFAULT_TIMEOUT = "PT30S"
MAX_ROLES = 20

Overlap = Literal["skip", "allow"]
OnMissingTarget = Literal["fail", "skip"]
_check_every_weeks = partial(check_number, of="weeks", most=520)


def _check_name(name: str) -> str:
    check_line(name.strip(), 200, least=1)
    return check_line(name, 200)


def check_route_id(text: str) -> str:
    if "://" in text:
        upstream = re.sub("//.*@", "//", re.split("(?<=[^/:])[/?#]", text)[0])  # without a password or a path
        raise Invalid(
            "this is an address, and a route's id is wanted; add one with: meerkatctl route add NAME --upstream "
            f"{printable(shorten(upstream, 200))}, and then give that NAME, and the rest as the path"
        )
    return text and check_id(text)


def _check_catch_up(seconds: int) -> int:
    if not 0 <= seconds * durations.SECOND <= durations.MAX_DURATION:
        raise Invalid("give seconds from 0 (any lateness is fine) up to ten years")
    return seconds


class Fields(Wire, kw_only=True):
    """The written fields that a draft, a spec and a schedule as read all have."""

    name: Annotated[str, declare(Kind.OWN, "It need not be unique.", _check_name)]
    description: Annotated[str | None, declare(Kind.TEXT, "What it is for.", partial(check_length, limit=1000))] = None

    # Where the call goes
    route_id: Annotated[
        str,
        declare(Kind.TEXT, "The route to call.", check_route_id, flags=("--route",), metavar="ID"),
    ] = ""
    target: Annotated[Target | None, declare(Kind.OWN, "Where runs go instead of a route.", Target.checked)] = None
    path: Annotated[
        str,
        declare(Kind.TEXT, "The path, with its query. Default /.", check_path, metavar="PATH"),
    ] = "/"

    # What it carries
    method: Annotated[
        str,
        declare(
            Kind.TEXT,
            "POST (default), PUT, PATCH, DELETE, or GET if its route allows.",
            check_method,
            flags=("--method", "-X"),
            metavar="VERB",
        ),
    ] = "POST"
    roles: Annotated[
        list[str],
        declare(Kind.NAMES, "The roles that the call holds.", partial(check_roles, limit=MAX_ROLES), flags=("--role",)),
    ] = []
    tenant_id: Annotated[
        str | None,
        declare(
            Kind.TEXT,
            "The organisation that it belongs to.",
            partial(check_word, what="an organisation's id"),
            flags=("--tenant",),
            metavar="ID",
        ),
    ] = None
    headers: Annotated[
        dict[str, str], declare(Kind.HEADERS, "The call's own headers.", check_headers, flags=("--header", "-H"))
    ] = {}
    body: Annotated[
        Raw | UnsetType,
        declare(Kind.OWN, "Any JSON. A string goes out as plain text.", check_body, meaning=body_meaning),
    ] = UNSET
    content_type: Annotated[
        str | None,
        declare(
            Kind.TEXT,
            "The body's type, instead of the default.",
            partial(check_line, limit=200),
            metavar="TYPE",
        ),
    ] = None
    metadata: Annotated[
        dict[str, str], declare(Kind.PAIRS, "Metadata to file it under.", check_metadata, flags=("--meta",))
    ] = {}

    # When
    every: Annotated[
        str | None,
        declare(
            Kind.DURATION,
            "A cadence, counted from the end of the last turn.",
            readable_by(durations.parse_iso),
            is_timing=True,
        ),
    ] = None
    cron: Annotated[
        str | None,
        declare(
            Kind.TEXT,
            "A calendar: five fields, or @daily and the like.",
            readable_by(crons.parse),
            metavar="EXPRESSION",
            meaning=crons.parse,
            is_timing=True,
        ),
    ] = None
    rrule: Annotated[
        str | None,
        declare(
            Kind.TEXT,
            "A calendar: a rule of RFC 5545, such as FREQ=DAILY;INTERVAL=3, counted from its start.",
            readable_by(icalendar.read),
            metavar="RULE",
            meaning=icalendar.meaning,
            is_timing=True,
        ),
    ] = None
    at: Annotated[
        str | None,
        declare(
            Kind.TEXT,
            "Once, at this moment.",
            readable_by(moments.parse),
            metavar="MOMENT",
            meaning=moments.parse,
            is_timing=True,
        ),
    ] = None
    timezone: Annotated[
        str | None,
        declare(
            Kind.TEXT, "The calendar's IANA zone. Default UTC.", readable_by(zones.zone), metavar="ZONE", is_timing=True
        ),
    ] = None
    jitter: Annotated[
        str | None,
        declare(
            Kind.DURATION,
            "Put a calendar's turns back by a fixed part of this.",
            readable_by(durations.parse_iso),
            is_timing=True,
        ),
    ] = None
    holidays: Annotated[
        str | None,
        declare(
            Kind.TEXT,
            "No turn on the holidays of this place or market, as FR, US-NY or NYSE.",
            check_holidays,
            metavar="PLACE",
            is_timing=True,
        ),
    ] = None
    skip_dates: Annotated[
        list[str],
        declare(
            Kind.NAMES,
            "No turn on this local date, or in FIRST..LAST.",
            check_skip_dates,
            flags=("--skip-date",),
            metavar="DATE",
            is_timing=True,
        ),
    ] = []
    every_weeks: Annotated[
        int | None,
        declare(Kind.NUMBER, "Only every Nth week, from the week of its start.", _check_every_weeks, is_timing=True),
    ] = None

    # When things go wrong
    catch_up: Annotated[
        int, declare(Kind.SECONDS, "Drop a turn later than this. Default 0: never.", _check_catch_up)
    ] = 0
    timeout: Annotated[
        str,
        declare(
            Kind.DURATION,
            "For the whole answer. Default 30s. At most 2m, or its route's timeout.",
            check_timeout,
        ),
    ] = DEFAULT_TIMEOUT
    max_run_time: Annotated[
        str | None,
        declare(Kind.DURATION, "Fail a run that is open for this long, whatever it reports.", durations.check_wait),
    ] = None
    retry: Annotated[
        Retry | None, declare(Kind.GROUP, "Its retry policy, over its route's.", check_retry, meaning=retry_meaning)
    ] = None
    expect_within: Annotated[
        str | None,
        declare(Kind.DURATION, "Count it as silent after this long without a success.", durations.check_wait),
    ] = None
    expect_body: Annotated[
        str | None,
        declare(
            Kind.TEXT,
            "Fail a success whose body lacks this RE2 expression, instead of its route's.",
            check_expect_body,
            metavar="REGEX",
        ),
    ] = None
    overlap: Annotated[
        Open[Overlap],
        declare(
            Kind.TEXT,
            "skip (default), or allow for a calendar.",
            partial(check_choice, choices=get_args(Overlap)),
            metavar="POLICY",
        ),
    ] = "skip"
    cumulative: Annotated[
        bool, declare(Kind.SWITCH, "Tell each call since when, so that a success makes up for what was missed.")
    ] = False
    on_missing_target: Annotated[
        Open[OnMissingTarget],
        declare(
            Kind.TEXT,
            "fail (default) or skip.",
            partial(check_choice, choices=get_args(OnMissingTarget)),
            metavar="POLICY",
        ),
    ] = "fail"

    @property
    def has_calendar(self) -> bool:
        """Whether a calendar names its turns, rather than a cadence or a single date."""
        return bool(self.cron or self.rrule)

    @property
    def destination(self) -> str:
        """Where calls go, as one key: a route's id, or a target's such as `identity:reports`."""
        return self.target.destination if self.target else self.route_id


class Draft(Fields, kw_only=True):
    """A schedule to write. It needs a route or a target, and one of `every`, `cron`, `rrule`, `at`, `in_`.

    The SDK also takes a `datetime` for a moment, a `timedelta` or `"90m"` for a duration, and any JSON value as `body`.
    """

    in_: Annotated[
        str | None,
        declare(Kind.DURATION, "Once, after this long.", readable_by(durations.parse_iso), flags=("--in",)),
    ] = field(default=None, name="in")
    start_at: Annotated[
        str | float | None, declare(Kind.MOMENT, "No turn before this.", readable_by(moments.parse), is_timing=True)
    ] = None
    end_at: Annotated[
        str | float | None, declare(Kind.MOMENT, "No turn after this.", readable_by(moments.parse), is_timing=True)
    ] = None
    role: Annotated[str | None, declare(Kind.OWN, "One more role.", check_role)] = None
    paused: Annotated[bool | None, declare(Kind.SWITCH, "Hold its calls.")] = None


class Spec(Fields, kw_only=True, gc=False):
    """A checked draft, which an edit replaces whole. Durations keep the writer's text; the bounds are milliseconds."""

    start_at: int | None = None
    end_at: int | None = None

    @property
    def to(self) -> destinations.Destination:
        return destinations.parse(self.destination)


_read_shared = attrgetter(*Fields.__struct_fields__)


def shared_values(source: Fields) -> dict[str, Any]:
    """What is copied unchanged between a draft, a spec and a schedule as read."""
    return dict(zip(Fields.__struct_fields__, _read_shared(source), strict=True))


def as_draft(spec: Spec) -> Draft:
    start_at, end_at = moments.exact_seconds(spec.start_at), moments.exact_seconds(spec.end_at)
    return Draft(**shared_values(spec), start_at=start_at, end_at=end_at)
