import pytest

from meerkat_daemon.errors import CannotStart


def check_refused_in_one_line(start_node, url, cause):
    with pytest.raises(CannotStart, match=cause) as caught:
        start_node(db=url)
    assert "hunter2" not in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("login", "cause"),
    [
        ("postgres://nobody:hunter2", 'role "nobody" does not exist'),
        ("postgresql://postgres:x@hunter2", "cannot be read"),
        ("postgresql://postgres:hunter2/x", "cannot be read"),
        ("postgresql://postgres:hunter2%zz", "cannot be read"),
    ],
)
def test_a_url_that_cannot_be_used_is_one_line_without_the_password(start_node, postgres, login, cause):
    check_refused_in_one_line(start_node, f"{login}@127.0.0.1:{postgres.port}/postgres", cause)


def test_a_database_that_is_not_utf_8_is_refused_in_one_line(start_node, postgres):
    latin = postgres.new_database("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    check_refused_in_one_line(start_node, latin, "UTF8")


def test_a_wrong_vault_key_is_refused(node, start_node):
    node.stop()
    with pytest.raises(CannotStart, match="does not open the database's vault"):
        start_node(db=node.settings.db, vault_key="another key, long enough")


def test_a_missing_vault_key_is_refused(node, start_node):
    node.stop()
    with pytest.raises(CannotStart, match="no vault key"):
        start_node(db=node.settings.db, vault_key=None)


def test_a_database_newer_than_the_program_is_refused(node):
    node.stop()
    node.sql("INSERT INTO migration VALUES (999)")
    with pytest.raises(CannotStart, match="newer than this program"):
        node.start()
