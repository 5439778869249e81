"""Lets a program write durations and metadata as a manifest may."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, cast

from msgspec import UNSET, Raw

from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.schedules import body, fields
from meerkatctl.core.schedules import view as views
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.values.declarations import declared_fields
from meerkatctl.core.values.loose import in_the_apis_form
from meerkatctl.core.values.structs import given

if TYPE_CHECKING:

    class Draft(fields.Draft, kw_only=True):
        """The same class at run time. `as_sent` and JSON make these values what the API takes."""

        at: str | datetime | None = None  # type: ignore[assignment]
        start_at: str | float | datetime | None = None  # type: ignore[assignment]
        end_at: str | float | datetime | None = None  # type: ignore[assignment]
        in_: str | timedelta | None = None  # type: ignore[assignment]
        every: str | timedelta | None = None  # type: ignore[assignment]
        jitter: str | timedelta | None = None  # type: ignore[assignment]
        expect_within: str | timedelta | None = None  # type: ignore[assignment]
        max_run_time: str | timedelta | None = None  # type: ignore[assignment]
        timeout: str | timedelta = fields.DEFAULT_TIMEOUT  # type: ignore[assignment]
        catch_up: int | str | timedelta = 0  # type: ignore[assignment]
        body: Any = UNSET

else:
    Draft = fields.Draft


def draft_of(view: ScheduleView) -> Draft:
    """The payload that recreates a schedule."""
    return cast("Draft", views.draft_of(view))


def json_body(value: object) -> Raw:
    """A Python value as JSON. `ApplyRequest` takes its drafts in this form."""
    return body.json_body(as_sent(value))


def as_sent(value: object) -> object:
    if isinstance(value, fields.Draft | Route | Alert):
        return in_the_apis_form(given(value), declared_fields(type(value)))
    return value
