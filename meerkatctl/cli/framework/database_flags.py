"""The flags of the commands that open the database themselves."""

import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meerkatctl.core.errors import Invalid

if TYPE_CHECKING:
    from meerkat_daemon.runtime.settings import Settings


@dataclass
class DatabaseFlags:
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The settings, in TOML.")] = None
    data_dir: Annotated[str | None, typer.Option(metavar="DIR", help="Holds the SQLite file and the vault key.")] = None
    db: Annotated[str | None, typer.Option(metavar="URL", help="A postgresql:// URL, instead of SQLite.")] = None
    db_schema: Annotated[str | None, typer.Option(metavar="NAME", help="The Postgres schema for its tables.")] = None

    def settings(self) -> "Settings":
        check_platform()
        from meerkat_daemon.runtime.settings import load_settings

        return load_settings(self.config, os.environ, asdict(self))


def check_platform() -> None:
    if sys.platform == "win32":
        raise Invalid("the daemon runs on Linux and macOS, and only its client on Windows; use WSL or a container")
