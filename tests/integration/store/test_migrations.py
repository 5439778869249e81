from meerkat_daemon.store import tables
from meerkat_daemon.store.tables import columns_of, name_of


def test_the_models_are_the_migrated_schema(node):
    query = "SELECT name FROM pragma_table_info(?)"
    if node.settings.db:
        query = "SELECT column_name FROM information_schema.columns WHERE table_name = ? ORDER BY ordinal_position"
    for table in tables.ALL:
        assert [name for (name,) in node.sql(query, name_of(table))] == [name for name, _ in columns_of(table)]
