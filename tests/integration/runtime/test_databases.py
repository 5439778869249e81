import pytest

from meerkat_daemon.errors import CannotStart


def test_a_database_that_cannot_be_used_is_one_line_without_the_password(start_node, postgres):
    latin = postgres.new_database("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    host = f"127.0.0.1:{postgres.port}"
    for url, cause in [
        (f"postgres://nobody:hunter2@{host}/postgres", 'role "nobody" does not exist'),
        (f"postgresql://postgres:x@hunter2@{host}/postgres", "cannot be read"),
        (f"postgresql://postgres:hunter2/x@{host}/postgres", "cannot be read"),
        (f"postgresql://postgres:hunter2%zz@{host}/postgres", "cannot be read"),
        (latin, "UTF8"),
    ]:
        with pytest.raises(CannotStart, match=cause) as caught:
            start_node(db=url)
        assert "hunter2" not in str(caught.value) and "\n" not in str(caught.value)


def test_a_newer_database_and_a_wrong_vault_key_are_refused(node, start_node):
    node.stop()
    with pytest.raises(CannotStart, match="does not open the database's vault"):
        start_node(db=node.settings.db, vault_key="another key, long enough")
    with pytest.raises(CannotStart, match="no vault key"):
        start_node(db=node.settings.db, vault_key=None)
    node.sql("INSERT INTO migration VALUES (999)")
    with pytest.raises(CannotStart, match="newer than this program"):
        node.start()
