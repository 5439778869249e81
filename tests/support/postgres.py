"""A throwaway Postgres server, which can be stopped and started."""

import os
import shutil
import subprocess
import tempfile
from functools import cached_property
from itertools import count
from pathlib import Path

import psycopg

from meerkat_daemon.runtime.settings import Settings
from tests.support.tables import create_tables
from tests.support.waiting import free_port


def server_binaries():
    """The folder that holds initdb, or None."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(initdb).resolve().parent for initdb in found if initdb), None)


class Postgres:
    def __init__(self, *options):
        self._options = options
        self._user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
        self._folder = Path(tempfile.mkdtemp(prefix="meerkat-pg-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._numbers, self._databases = count(), []
        self.port = free_port()
        self._run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-sync")
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(check=False)
        shutil.rmtree(self._folder)

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, options=""):
        name = f"meerkat_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        self._databases.append(name)
        return self.url(name)

    def migrated_database(self):
        """A copy of one that has its tables, which is far quicker than migrating each."""
        return self.new_database(f"TEMPLATE {self._template}")

    @cached_property
    def _template(self):
        self.execute("CREATE DATABASE migrated")
        create_tables(Settings(db=self.url("migrated")))
        return "migrated"

    def drop_databases(self):
        """It is far quicker now than once their files have reached the disk."""
        while self._databases:
            self.execute(f"DROP DATABASE IF EXISTS {self._databases.pop()} WITH (FORCE)")

    def start(self):
        options = " ".join([f"-p {self.port} -h 127.0.0.1 -k {self._folder}", *(f"-c {o}" for o in self._options)])
        self._run("pg_ctl", "-w", "-l", self._folder / "log", "-o", options, "start")

    def restart_as_standby(self):
        self._run("pg_ctl", "-w", "stop")
        (self._folder / "data/standby.signal").touch()
        self.start()

    def stop(self, check=True):
        """As a crash: no checkpoint, and every connection is cut."""
        self._run("pg_ctl", "-w", "-m", "immediate", "stop", check=check)

    def _run(self, program, *arguments, check=True):
        command = [server_binaries() / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=check, capture_output=True)
