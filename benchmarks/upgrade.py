"""How long calls wait while the last release's database is migrated, with a million schedules and history rows."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from benchmarks import harness
from meerkat_daemon.db.migrations.runner import migrate
from meerkat_daemon.runtime import databases
from meerkat_daemon.runtime.settings import Settings
from tests.support.releases import RELEASES, restore

_COUNT, _ABOVE = 1_000_000, 1000  # the copies' keys are above those of the release's own schedules
_NUMBERS = f"(SELECT i + {_ABOVE} AS i FROM {harness.numbers(_COUNT)}) AS keys"
_OF_THE_MODEL = "(SELECT min(key) FROM schedule WHERE name = 'handled')"
_COPIES = [
    f"""INSERT INTO schedule SELECT i, 'sch_' || i, name, folded_name, destination, tenant_id, roles, created_at,
        updated_at, created_by, spec FROM schedule, {_NUMBERS} WHERE key = {_OF_THE_MODEL}""",
    f"""INSERT INTO standing (schedule_key, destination, state, failing, open_runs, finished_at, written_at, data)
        SELECT i, destination, state, failing, open_runs, finished_at, written_at, data
        FROM standing, {_NUMBERS} WHERE schedule_key = {_OF_THE_MODEL}""",
    f"INSERT INTO metadata SELECT i, 'n', CAST(i AS text) FROM {_NUMBERS}",
    f"""INSERT INTO history SELECT i, ordinal, run_id, state, ended_at, data
        FROM history, {_NUMBERS} WHERE schedule_key = {_OF_THE_MODEL}""",
]


def run(sink, postgres):
    for database, new_database in harness.databases_of(postgres).items():
        with TemporaryDirectory() as home:
            settings = Settings(data_dir=Path(home, "data"), db=new_database())
            restore(max(each.name for each in RELEASES.iterdir()), settings.data_dir, settings.db, sink.url)
            with closing(psycopg.connect(settings.db) if settings.db else sqlite3.connect(settings.sqlite_file)) as old:
                for statement in _COPIES:
                    old.execute(statement)
                old.commit()
            with databases.connected(databases.existing(settings)) as connection:
                took = harness.timed(lambda: connection.run(migrate, in_any_format=True))
                # Each history row has become a turn in the record.
                recorded = connection.run(lambda tx: tx.sql(f"SELECT count(*) FROM turn WHERE schedule_key > {_ABOVE}"))
                assert recorded[0][0] == _COUNT
            yield f"on {database}", f"{took / 1000:.1f} s"
