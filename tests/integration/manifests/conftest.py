import pytest

from tests.support.shell import Shell


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def both(node, monkeypatch):
    """The command line, on each database."""
    return Shell(node, monkeypatch)
