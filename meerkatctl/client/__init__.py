"""The Python SDK: `Client()` connects as the command line does."""

from meerkatctl.client.client import Client, Filters
from meerkatctl.client.contexts import Context
from meerkatctl.client.session import Session
from meerkatctl.client.work import Run
from meerkatctl.core.access import Token, TokenRequest
from meerkatctl.core.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    Refusal,
    RunClosed,
    ServerError,
    Stale,
    Unauthenticated,
    Unavailable,
    Unreachable,
)
from meerkatctl.core.planner import ApplyRequest, Plan
from meerkatctl.core.roles import Role
from meerkatctl.core.routes import EndpointRule, Route
from meerkatctl.core.sessions import Identity, Mob, SessionView
from meerkatctl.core.spec import Draft, json_body
from meerkatctl.core.targets import Target
from meerkatctl.core.tenants import Hours, Tenant
from meerkatctl.core.views import draft_of
from meerkatctl.core.wire import Event, Occurrence, Recheck, Report, RunView, ScheduleView, Status, Why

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
    "Identity",
    "Invalid",
    "Mob",
    "NotFound",
    "Occurrence",
    "Plan",
    "Recheck",
    "Refusal",
    "Report",
    "Role",
    "Route",
    "Run",
    "RunClosed",
    "RunView",
    "ScheduleView",
    "ServerError",
    "Session",
    "SessionView",
    "Stale",
    "Status",
    "Target",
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
