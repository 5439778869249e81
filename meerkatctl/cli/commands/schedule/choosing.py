"""The schedules that a command acts on: some by name, those that match, or all."""

from collections.abc import Callable
from typing import Annotated

import typer

from meerkatctl.cli.framework.declaring import WrongUsage
from meerkatctl.cli.framework.inputs import FilterFlags
from meerkatctl.client import ScheduleView
from meerkatctl.display import wording

Refs = Annotated[list[str] | None, typer.Argument(metavar="[REF]...", help="Names, ids, or the starts of ids.")]
Everything = Annotated[bool, typer.Option("--all", help="Every schedule.")]


def find_named(
    find: Callable[..., ScheduleView], refs: list[str] | None, filters: FilterFlags, everything: bool
) -> list[ScheduleView]:
    """All are found before any is touched, so one bad reference does nothing."""
    is_by_name = refs and filters.can_go_with_a_ref and not everything
    is_by_match = not refs and (filters or everything)
    if not (is_by_name or is_by_match):
        raise WrongUsage("name schedules, or give filters (--meta, --route, --tenant, --state) or --all; one of these")
    found = (find(ref, meta=filters.filters().meta) for ref in refs or ())
    return list({view.id: view for view in found}.values())


def summary(views: list[ScheduleView], verb: str, if_none: str) -> str:
    return f"{verb} {wording.naming(views)}" if views else f"{verb} 0 schedules: {if_none}"
