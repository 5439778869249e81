from meerkat_daemon.db.migrations.runner import migrate
from meerkat_daemon.runtime import databases


def create_tables(settings):
    with databases.for_a_daemon(settings) as dialect, databases.connected(dialect) as connection:
        connection.run(migrate, in_any_format=True)
