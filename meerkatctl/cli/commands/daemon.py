"""The commands that run a daemon or open its database. They import it only when they run."""

import signal
import sys
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from meerkatctl.cli.framework.database_flags import DatabaseFlags, check_platform
from meerkatctl.cli.framework.declaring import WrongUsage, command, group
from meerkatctl.cli.framework.manifest_flags import Files, Meta, MorePaths, Var, scope_of
from meerkatctl.cli.output.printing import on_terminal, say
from meerkatctl.core.errors import about
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import counted

app = group()


@dataclass
class ServeFlags(DatabaseFlags):
    host: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Where to listen. Default 127.0.0.1.")] = None
    internal_port: Annotated[str | None, typer.Option(metavar="PORT", help="For services. Default 7070.")] = None
    console_port: Annotated[str | None, typer.Option(metavar="PORT", help="For people. Default 9090.")] = None
    tls_cert: Annotated[str | None, typer.Option(metavar="FILE", help="Also answer HTTPS, on 7443 and 9443.")] = None
    tls_key: Annotated[str | None, typer.Option(metavar="FILE", help="The certificate's key.")] = None
    node: Annotated[str | None, typer.Option(metavar="NAME", help="What history shows. Default: the host's.")] = None
    firing: Annotated[
        str | None, typer.Option(metavar="MODE", help="shared (default), single, or off to only look.")
    ] = None
    log_format: Annotated[str | None, typer.Option(metavar="FORMAT", help="text (default), or json.")] = None


@dataclass
class ApplyFlags:
    apply: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Apply a manifest or a folder, with prune, now and whenever it changes."),
    ] = None
    more: MorePaths = None
    meta: Meta = None
    var: Var = None

    def files(self) -> Files | None:
        if not self.apply:
            if self != ApplyFlags():
                raise WrongUsage("paths, --meta and --var are for manifests; name the first with --apply PATH")
            return None
        files = Files(self.apply, self.more, self.meta, self.var)
        for path in (*self.apply, *(self.more or ())):
            if not (path.is_file() or path.is_dir()):
                raise WrongUsage(f"--apply: {path} is no file or folder that can be watched; check the path")
        # No edit of a file can correct a flag, so a bad one stops the start.
        files.variables()
        scope_of(self.meta)
        return files


@command(
    app,
    "serve",
    """
    meerkatctl serve
    meerkatctl serve --apply schedules/
    meerkatctl serve --config meerkat.toml
    MEERKAT_VAULT_KEY=... meerkatctl serve --db postgresql://meerkat@db/meerkat --host 0.0.0.0
    """,
)
def serve(flags: ServeFlags, manifests: ApplyFlags) -> None:
    """Run the daemon in the foreground.

    Every setting is a key in the file and a variable (MEERKAT_ and the key in capitals). A flag wins, then the
    variable.

    Settings without a flag: internal_tls_port, console_tls_port, tls_only, internal_url, root_token, vault_key, lease,
    node_lease, retry_waits, min_every, min_defer, drain, backstop, max_concurrent, max_connections.
    """
    files, settings = manifests.files(), flags.settings()
    from meerkat_daemon.runtime.serve import serve
    from meerkatctl.cli.watching import watch

    serve(settings, partial(watch, files) if files else None)


@command(app, "demo", "meerkatctl demo\nmeerkatctl demo --for 15s")
def demo(
    length: Annotated[str | None, typer.Option("--for", metavar="DURATION", help="End after this long.")] = None,
) -> None:
    """Watch a throwaway daemon survive a sample service's outage: in the dashboard, or line by line in a pipe."""
    check_platform()
    from meerkat_daemon.runtime.demo import demo
    from meerkatctl.cli.output.narration import narrate

    with about("--for"):
        seconds = durations.parse(length) / 1000 if length else float("inf")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its folder is removed
    with demo() as context:
        if on_terminal() and sys.stdin.isatty():
            from meerkat_tui import Dashboard

            Dashboard(context, "demo", lifetime=seconds if length else None).run()
        else:
            narrate(context, until=time.monotonic() + seconds)


@command(app, "backup", "meerkatctl backup meerkat-monday.db")
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Must not exist yet.")], database: DatabaseFlags
) -> None:
    """Copy the SQLite database, while the daemon runs or not."""
    from meerkat_daemon.runtime.maintenance import backup

    settings = database.settings()
    backup(settings, file)
    say(f"copied {settings.sqlite_file} to {file}; it opens only with the vault key, so keep that too")


@command(app, "migrate-db", "meerkatctl migrate-db --to postgresql://meerkat@db/meerkat")
def migrate_db(
    to: Annotated[str, typer.Option(metavar="URL", help="An empty Postgres database.")], database: DatabaseFlags
) -> None:
    """Copy everything from SQLite into Postgres. Stop the daemon first."""
    from meerkat_daemon.runtime.maintenance import move_to_postgres

    copied: Counter[str] = Counter()

    def progress(table: str, rows: int) -> None:
        copied[table] += rows
        if copied[table] % 100_000 == 0:
            say(f"{table}: {copied[table]:,} rows so far")

    move_to_postgres(database.settings(), to, progress)
    say(f"copied {counted(copied['schedule'], 'schedule')} and {counted(copied['history'], 'history row')}")
    say("next: meerkatctl serve --db URL, with the same vault key")
