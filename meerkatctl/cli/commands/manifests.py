"""meerkatctl apply, diff, delete, validate and export."""

import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Annotated

import typer

from meerkatctl.cli.framework.declaring import ExitCode, WrongUsage, Yes, command, confirm, group
from meerkatctl.cli.framework.manifest_flags import Files, Meta, scope_of
from meerkatctl.cli.output.plans import PlanFormat, print_plan, print_removal
from meerkatctl.cli.output.printing import print_json, say
from meerkatctl.client import Client, Filters, ScheduleView
from meerkatctl.client.converging import Convergence
from meerkatctl.client.teardown import Teardown
from meerkatctl.core.errors import Conflict, Refusal, Unreachable, about
from meerkatctl.core.routing.credentials import HIDDEN
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import counted, quoted
from meerkatctl.manifests import writing

app = group()

Prune = Annotated[bool, typer.Option("--prune", help="Delete what the scope owns and the files lack.")]
Adopt = Annotated[
    bool, typer.Option("--adopt", help="Take over, or prune, what has the scope's metadata but is not its own.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the plan, and change nothing.")]
PlanOutput = Annotated[PlanFormat, typer.Option("--output", "-o", help="Text, JSON, or Markdown for a pull request.")]


@command(app, "apply", "meerkatctl apply -f schedules.toml\nmeerkatctl apply -f schedules/ --meta env=prod --prune")
def apply(
    connect: Callable[[], Client],
    files: Files,
    prune: Prune = False,
    adopt: Adopt = False,
    allow_empty: Annotated[bool, typer.Option("--allow-empty", help="Let an empty manifest prune its scope.")] = False,
    max_delete: Annotated[int | None, typer.Option(min=0, metavar="N", help="Refuse to delete more than this.")] = None,
    dry_run: DryRun = False,
    output: PlanOutput = PlanFormat.TEXT,
) -> None:
    """Make the daemon hold what the manifests say. It never prompts."""
    manifests = files.read()
    convergence = Convergence(
        connect(), manifests, prune=prune, adopt=adopt, allow_empty=allow_empty, max_delete=max_delete
    )
    try:
        difference = convergence.preview() if dry_run else convergence.carry_out()
    except (Refusal, Unreachable):
        if convergence.done.changes_anything:
            print_plan(convergence.done, output, is_done=True)
            say("that much was applied before the error below; apply again to finish")
        raise
    print_plan(difference, output, is_done=not dry_run)


@command(app, "diff", "meerkatctl diff -f schedules/ --prune\nmeerkatctl diff -f schedules/ -o markdown > comment.md")
def diff(
    connect: Callable[[], Client],
    files: Files,
    prune: Prune = False,
    adopt: Adopt = False,
    output: PlanOutput = PlanFormat.TEXT,
) -> None:
    """Print what apply would change. Exits 3 if that is anything."""
    manifests = files.read()
    difference = Convergence(connect(), manifests, prune=prune, adopt=adopt, allow_empty=True).preview()
    print_plan(difference, output, is_done=False)
    if difference.changes_anything:
        raise typer.Exit(ExitCode.DIFFERENT)


@command(
    app,
    "delete",
    """
    meerkatctl delete -f schedules/ --meta env=staging
    meerkatctl delete -f preview.toml --var ENV=pr-12 --yes
    """,
)
def delete(
    connect: Callable[[], Client],
    files: Files,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Also delete what has the scope's metadata but is not its own.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    output: PlanOutput = PlanFormat.TEXT,
) -> None:
    """Tear down what the manifests made. It shows its plan and asks.

    The scope's schedules go to the trash. With an admin or a root token it also removes the routes and alerts that the
    files declare, and the secrets and tokens that are bounded to those routes alone. Whatever is still used from
    outside the scope is left.
    """
    if not files.file and not any(path.exists() for path in files.more or ()):
        raise WrongUsage("name a manifest with -f PATH; for one schedule, use meerkatctl schedule delete NAME")
    manifests = files.read()
    teardown = Teardown(connect(), manifests, adopt=adopt)
    plan = teardown.plan()
    if dry_run or not plan.delete:
        print_removal(plan, output, is_done=not dry_run)
        return
    if not yes:
        with redirect_stdout(sys.stderr):
            print_removal(plan, PlanFormat.TEXT, is_done=False)
        confirm("Delete these? Only schedules can be restored.", yes=False)
    try:
        teardown.carry_out(plan)
    except (Refusal, Unreachable):
        if teardown.done.delete:
            print_removal(teardown.done, output, is_done=True)
            say("that much was deleted before the error below; delete again to finish")
        raise
    print_removal(teardown.done, output, is_done=True, seen=None if yes else plan)


@command(app, "validate", "meerkatctl validate -f schedules/\nmeerkatctl validate --schema > manifest.schema.json")
def validate(
    files: Files,
    min_every: Annotated[
        str, typer.Option(metavar="DURATION", envvar="MEERKAT_MIN_EVERY", help="The daemon's min_every.")
    ] = "1m",
    schema: Annotated[bool, typer.Option("--schema", help="Print the manifest's JSON Schema, for editors.")] = False,
) -> None:
    """Check manifests, without a daemon."""
    if schema:
        print_json(writing.json_schema())
        return
    with about("--min-every"):
        least = durations.parse(min_every)
    scopes = files.read(least).scopes
    say(f"valid: {counted(sum(len(scope.places) for scope in scopes), 'schedule')} in {counted(len(scopes), 'scope')}")


@command(app, "export", "meerkatctl export --meta svc=stations > schedules.toml\nmeerkatctl export --all > all.toml")
def export(
    client: Client,
    meta: Meta = None,
    route: Annotated[str | None, typer.Option(metavar="ID", help="Only this route's.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every schedule.")] = False,
    key: Annotated[str | None, typer.Option(metavar="NAME", help="The metadata key that identifies an entry.")] = None,
) -> None:
    """Print schedules as a manifest, without finished single dates. It is JSON where TOML cannot hold a value."""
    if bool((scope := scope_of(meta)) or route) == everything:
        raise WrongUsage("name the scope with --meta KEY=VALUE, or give --route, or else --all")
    if any(value.startswith("~") for value in scope.values()):
        raise WrongUsage("a scope is exact, so --meta cannot search here; give the value itself")
    selected = client.schedules(Filters(meta=scope, route=route))
    whole_scope = client.schedules(Filters(meta=scope), hide_bodies=True) if scope and route else selected
    owned = [view for view in whole_scope if view.owner and view.owner.scope == scope]
    if route:
        _check_is_the_whole_scope(owned, route)
    schedules = [view for view in selected if not _is_finished_date(view)]
    finished = [view for view in selected if _is_finished_date(view)]
    print(writing.render(writing.exported(scope, schedules, key, finished)), end="")
    say(f"exported {counted(len(schedules), 'schedule')}")
    _tell_of_finished_dates(finished, owned)
    if any(HIDDEN in (*view.headers.values(), *re.split("[=&]", view.path)) for view in schedules):
        say(f"this token reads credentials as {HIDDEN}, which apply refuses; export with a schedules token")
    if not scope:
        say("it has no scope, so give one with --meta when you apply it; applied here, it would make copies")


def _is_finished_date(view: ScheduleView) -> bool:
    """Whether it is a single date with nothing to come. Its state does not say, since a pause hides `finished`."""
    return bool(view.at) and not view.next_at and view.run_id is None


def _tell_of_finished_dates(left_out: list[ScheduleView], owned: list[ScheduleView]) -> None:
    if left_out:
        say(f"left out {counted(len(left_out), 'finished date')}, which an apply elsewhere would send again")
    if failing := sum(view.failing_since is not None for view in left_out):
        say(f"{failing:,} of those {'is' if failing == 1 else 'are'} failing; see meerkatctl runs --undone")
    if pruned := sum(map(_is_finished_date, owned)):
        say(f"applied here, --prune would delete {counted(pruned, 'finished date')} that this scope owns")


def _check_is_the_whole_scope(owned: list[ScheduleView], route: str) -> None:
    """Refuses to leave out what the scope owns on other routes, but for finished dates, which no export has."""
    for view in owned:
        if view.destination != route and not _is_finished_date(view):
            raise Conflict(
                f"this scope also owns {quoted(view.name)} on {view.destination}, which a prune with such a manifest "
                "would delete; leave out --route, or --meta"
            )
