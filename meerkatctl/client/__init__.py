"""The Python SDK: `Client()` connects as the command line does."""

from importlib import import_module
from typing import TYPE_CHECKING

from meerkatctl.client.client import AsyncClient, Client
from meerkatctl.client.contexts import Context
from meerkatctl.client.drafts import Draft, draft_of, json_body
from meerkatctl.client.filters import Filters
from meerkatctl.client.turns import TurnReport
from meerkatctl.core.access.organisations import Hours, Tenant
from meerkatctl.core.access.roles import Role
from meerkatctl.core.access.tokens import Token, TokenRequest
from meerkatctl.core.alerting.alerts import Alert, AlertView, Match
from meerkatctl.core.alerting.incidents import Affected, Incident
from meerkatctl.core.alerting.messages import Receipt, Undelivered
from meerkatctl.core.alerting.mutes import Mute
from meerkatctl.core.batches import Dismissal, DismissRequest, ReplayBatch, ReplayRequest
from meerkatctl.core.errors import (
    Conflict,
    Forbidden,
    Invalid,
    Malformed,
    NotFound,
    Problems,
    Refusal,
    RunClosed,
    ServerError,
    Stale,
    TooLarge,
    Unauthenticated,
    Unavailable,
    Unreachable,
)
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.retention import Retention
from meerkatctl.core.routing.auth import Auth, BasicAuth, OAuth2
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.routing.routes import EndpointRule, Route
from meerkatctl.core.routing.secrets import SecretView
from meerkatctl.core.schedules.owners import Owner
from meerkatctl.core.schedules.versions import Version
from meerkatctl.core.schedules.view import DeletedView, ScheduleView
from meerkatctl.core.targets.sessions import Identity, Mob, SessionView
from meerkatctl.core.targets.written import Target
from meerkatctl.core.timing.retries import Retry
from meerkatctl.core.wire import (
    AuditEntry,
    Backlog,
    Concern,
    Event,
    Failure,
    FaultyRow,
    ForecastMinute,
    ListPosition,
    NodeView,
    Occurrence,
    Percentiles,
    Reason,
    Recheck,
    Report,
    ReportRow,
    Rotation,
    RunView,
    Status,
    Traffic,
    Why,
)
from meerkatctl.manifests.plans import ApplyRequest, ConfigurationChange, ConfigurationRequest, Plan, PlanItem

if TYPE_CHECKING:
    from meerkatctl.client.listening.run import Run
    from meerkatctl.client.listening.session import Session
else:

    def __getattr__(name: str) -> type:
        """Loads what only a worker needs when it is asked for, so that commands start sooner."""
        if name not in ("Run", "Session"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"meerkatctl.client.listening.{name.lower()}"), name)


__all__ = [
    "Affected",
    "Alert",
    "AlertView",
    "ApplyRequest",
    "AsyncClient",
    "AuditEntry",
    "Auth",
    "Backlog",
    "BasicAuth",
    "Client",
    "Concern",
    "ConfigurationChange",
    "ConfigurationRequest",
    "Conflict",
    "Context",
    "DeletedView",
    "DismissRequest",
    "Dismissal",
    "Draft",
    "EndpointRule",
    "Event",
    "Failure",
    "FaultyRow",
    "Filters",
    "Forbidden",
    "ForecastMinute",
    "Hold",
    "Hours",
    "Identity",
    "Incident",
    "Invalid",
    "ListPosition",
    "Malformed",
    "Match",
    "Mob",
    "Mute",
    "NodeView",
    "NotFound",
    "OAuth2",
    "Occurrence",
    "Outcome",
    "Owner",
    "Percentiles",
    "Plan",
    "PlanItem",
    "Problems",
    "Reason",
    "Receipt",
    "Recheck",
    "Refusal",
    "ReplayBatch",
    "ReplayRequest",
    "Report",
    "ReportRow",
    "Retention",
    "Retry",
    "Role",
    "Rotation",
    "Route",
    "Run",
    "RunClosed",
    "RunView",
    "ScheduleView",
    "SecretView",
    "ServerError",
    "Session",
    "SessionView",
    "Stale",
    "Status",
    "Target",
    "Tenant",
    "Token",
    "TokenRequest",
    "TooLarge",
    "Traffic",
    "TurnReport",
    "Unauthenticated",
    "Unavailable",
    "Undelivered",
    "Unreachable",
    "Version",
    "Why",
    "draft_of",
    "json_body",
]
