"""meerkatctl import."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import command, noun
from meerkatctl.cli.framework.manifest_flags import Meta, scope_of
from meerkatctl.cli.output.printing import say
from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.routing.routes import read_route
from meerkatctl.core.values import decoding
from meerkatctl.core.values.text import counted
from meerkatctl.manifests import planning
from meerkatctl.manifests.importing.conversion import Conversion
from meerkatctl.manifests.importing.formats import check_format
from meerkatctl.system.files import read_text

app, importers = noun("import", "Print a manifest from a crontab, Kubernetes CronJobs or a vercel.json.")

Source = Annotated[Path, typer.Argument(metavar="FILE", help="Or - for standard input.")]
Zone = Annotated[
    str | None,
    typer.Option("--timezone", metavar="ZONE", help="For entries that name none: their machine's."),
]


@command(importers, "crontab", "crontab -l | meerkatctl import crontab - --meta host=web1 --timezone Europe/Paris")
def import_crontab(file: Source, meta: Meta = None, timezone: Zone = None) -> None:
    """Carry over the entries that are curl or wget calls. The others are listed with their reasons."""
    from meerkatctl.manifests.importing.crontab import read_crontab

    _import("crontab", read_crontab, file, meta, timezone)


@command(importers, "cronjob", "kubectl get cronjobs -o yaml | meerkatctl import cronjob - --meta cluster=eu")
def import_cronjob(file: Source, meta: Meta = None, timezone: Zone = None) -> None:
    """Carry over the CronJobs that are curl or wget calls. The others are listed with their reasons."""
    from meerkatctl.manifests.importing.cronjob import read_cronjobs

    _import("cronjob", read_cronjobs, file, meta, timezone)


@command(importers, "vercel", "meerkatctl import vercel vercel.json --upstream https://shop.example.com")
def import_vercel(
    file: Source,
    upstream: Annotated[str, typer.Option(metavar="URL", help="The deployment's address.")],
    meta: Meta = None,
) -> None:
    """Carry over the crons of a vercel.json: GET calls in UTC, with the bearer secret that Vercel sends."""
    from meerkatctl.manifests.importing.vercel import read_vercel

    read_route("unnamed", decoding.as_fields({"upstream": upstream}))
    _import("vercel", lambda text, _: read_vercel(text, upstream), file, meta, None)


def _import(
    kind: str, read: Callable[[str, str | None], Conversion], file: Path, meta: Meta, timezone: str | None
) -> None:
    inputs.check_timezone(timezone)
    name = "stdin" if str(file) == "-" else file.name
    with about("--meta"):
        scope = planning.check_scope(scope_of(meta) or {"source": name})
    text = read_text(file)
    with about(name):
        conversion = read(text, timezone)
        if not conversion.schedules:
            check_format(text, kind)
        if kind == "crontab" and conversion.needs_a_zone() and (time.timezone or time.daylight):
            raise Invalid(
                "cron reads its times in its machine's zone, and this machine does not keep UTC; "
                "name the zone with --timezone, as Europe/Paris or UTC"
            )
    for remark in (*conversion.remarks, *conversion.general_remarks()):
        say(remark)
    if any("not curl or wget" in reason for reason in conversion.left_out):
        say("a job that is a script can be scheduled too; see meerkatctl listen --help")
    if not conversion.schedules:
        cause = "every entry was left out, for the reason above" if conversion.left_out else "it holds no job"
        raise Invalid(f"{name}: carried over nothing, since {cause}")
    print(conversion.manifest(scope), end="")
    say(f"carried over {counted(len(conversion.schedules), 'job')}, and left out {len(conversion.left_out):,}")
