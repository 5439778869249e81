"""The settings that a schedule's rules read: the daemon's, its route's and its organisation's."""

from msgspec import Struct
from msgspec.structs import replace

from meerkatctl.core.access.organisations import Tenant
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.timing.retries import Retry
from meerkatctl.core.values.durations import MINUTE, SECOND


class Policy(Struct, frozen=True, kw_only=True):
    """Lengths are in milliseconds."""

    lease: int = 5 * MINUTE
    retry_waits: tuple[int, ...] = (30 * SECOND, 2 * MINUTE)
    min_every: int = MINUTE
    min_defer: int = MINUTE
    # These two are the route's.
    retry: Retry | None = None
    has_breaker: bool = False
    tenant: Tenant | None = None  # the schedule's organisation, if that has opening hours

    def on(self, route: Route | None) -> "Policy":
        if route is None or not (route.retry or route.hold_after):
            return self
        return replace(self, retry=route.retry, has_breaker=bool(route.hold_after))
