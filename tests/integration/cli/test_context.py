import pytest

from tests.support.commands import CREATE


@pytest.fixture(autouse=True)
def contexts(sh, closed_url):
    """`prod` leads to the daemon, and `away` to nothing."""
    context = sh.node.client.context
    sh(f"context add prod --url {context.url} --token - --timezone Asia/Tokyo", stdin=f"{context.token}\n")
    sh(f"context add away --console-url {closed_url} --console-token x")


def unset(monkeypatch, *names):
    for name in names:
        monkeypatch.delenv(f"MEERKAT_{name}")


@pytest.fixture
def no_variables(contexts, monkeypatch):
    unset(monkeypatch, "URL", "TOKEN", "CONSOLE_URL", "CONSOLE_TOKEN")


def test_the_list_of_contexts_shows_no_token(sh):
    assert sh.node.client.context.token not in sh("context list -o json").out


def test_a_plane_that_the_variables_lack_is_not_taken_from_a_context(sh, monkeypatch):
    unset(monkeypatch, "URL", "TOKEN")
    assert "internal plane" in sh(f"{CREATE} --cron @daily", code=1).err


def test_a_named_context_wins_over_the_variables(sh, monkeypatch):
    unset(monkeypatch, "URL", "TOKEN")
    assert "JST" in sh(f"--context prod {CREATE} --cron @daily").out


def test_a_token_variable_without_its_url_is_refused(sh, monkeypatch):
    unset(monkeypatch, "URL", "TOKEN", "CONSOLE_URL")
    assert "MEERKAT_CONSOLE_URL is not" in sh("schedule list", code=1).err


def test_without_variables_the_first_context_is_used(sh, no_variables):
    sh.node.create(cron="@yearly")
    assert len(sh.json("schedule list")) == 1


def test_the_context_in_use_gives_way_to_a_named_one(sh, no_variables):
    sh("context use away")
    sh("schedule list", code=4)
    sh("schedule list --context prod")


def test_removing_the_context_in_use_leaves_none_in_use(sh, no_variables):
    sh("context use away")
    sh("context remove away")
    assert "no daemon is known" in sh("status", code=4).err
