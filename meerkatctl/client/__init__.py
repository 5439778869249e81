"""The Python SDK: `Client()` connects as the command line does."""

from meerkatctl.client.client import Client, Filters
from meerkatctl.client.contexts import Context
from meerkatctl.core.access import Token, TokenRequest
from meerkatctl.core.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    Refusal,
    RunClosed,
    Stale,
    Unauthenticated,
    Unavailable,
    Unreachable,
)
from meerkatctl.core.planner import ApplyRequest, Plan
from meerkatctl.core.roles import Role
from meerkatctl.core.routes import EndpointRule, Route
from meerkatctl.core.spec import Draft, json_body
from meerkatctl.core.tenants import Hours, Tenant
from meerkatctl.core.views import draft_of
from meerkatctl.core.wire import Event, Occurrence, Report, RunView, ScheduleView, Status, Why

__all__ = [
    "ApplyRequest",
    "Client",
    "Conflict",
    "Context",
    "Draft",
    "EndpointRule",
    "Event",
    "Filters",
    "Forbidden",
    "Hours",
    "Invalid",
    "NotFound",
    "Occurrence",
    "Plan",
    "Refusal",
    "Report",
    "Role",
    "Route",
    "RunClosed",
    "RunView",
    "ScheduleView",
    "Stale",
    "Status",
    "Tenant",
    "Token",
    "TokenRequest",
    "Unauthenticated",
    "Unavailable",
    "Unreachable",
    "Why",
    "draft_of",
    "json_body",
]
