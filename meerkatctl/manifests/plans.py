"""What an apply is asked, and what it answers. The SDK needs only these, and so need not load the planner."""

from typing import Any

from msgspec import Raw

from meerkatctl.core.values.structs import Wire


class ApplyRequest(Wire, kw_only=True):
    """Each of `schedules` is a draft. A dry run may assume routes and organisations that are yet to be made.

    With `adopt`, the scope takes over what belongs to another owner, and a prune deletes that too.
    """

    scope: dict[str, str]
    key: str | None = None
    schedules: list[Raw]
    prune: bool = False
    dry_run: bool = False
    allow_empty: bool = False
    max_delete: int | None = None
    assume_routes: list[str] = []
    assume_tenants: list[str] = []
    adopt: bool = False


class PlanItem(Wire, kw_only=True):
    """A schedule in a plan. `changes` holds the old and the new value of each field that differs.

    A new entry has its `rule` and `path`. One that is `restored` comes back from the trash, where a prune put it.
    """

    name: str
    id: str | None = None
    changes: dict[str, tuple[Any, Any]] = {}
    warnings: list[str] = []
    rule: str | None = None
    path: str | None = None
    restored: bool = False


class Plan(Wire, kw_only=True, omit_defaults=False):
    """An `expired` single date is older than the retention: it may have gone out and been swept.

    What is `left_alone` has the scope's metadata and no entry, and is not pruned because the scope does not own it.
    """

    create: list[PlanItem] = []
    update: list[PlanItem] = []
    delete: list[PlanItem] = []
    unchanged: list[PlanItem] = []
    expired: list[PlanItem] = []
    left_alone: list[PlanItem] = []

    @property
    def changes_anything(self) -> bool:
        """Whether it creates, updates or deletes a schedule."""
        return bool(self.create or self.update or self.delete)


class ConfigurationRequest(Wire, kw_only=True):
    """Configuration to compare, each piece under its id or name and as its `PUT` takes it."""

    tenants: dict[str, Raw] = {}
    roles: dict[str, Raw] = {}
    routes: dict[str, Raw] = {}
    alerts: dict[str, Raw] = {}


class ConfigurationChange(Wire, kw_only=True):
    """A route, role, tenant or alert that differs from the daemon's. A `schedules` token is told no more than that."""

    kind: str
    name: str
    is_new: bool = False
    changes: dict[str, tuple[Any, Any]] = {}
