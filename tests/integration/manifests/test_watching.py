import logging
from pathlib import Path

import pytest

from meerkatctl.cli.framework.manifest_flags import Files
from meerkatctl.cli.watching import RETRY, STILL, STILL_TO_PRUNE, Watcher
from meerkatctl.client import Client, Unavailable
from tests.support.manifests import HEAD, entry, stored, write

OTHER = '[scope]\nsvc = "other"\n[defaults]\nrouteId = "svc"\n'
ROUTE = '[[route]]\nid = "new"\nupstream = "{}"\n'
FILE = Path("jobs/m.toml")


class Session:
    """A watched folder, and the time."""

    def __init__(self, sh, **flags):
        self.sh, self.now, self.watcher = sh, 0, Watcher(Files([Path("jobs")], **flags), sh.node.client)

    def after(self, seconds=60):
        """The schedules' names, once the files have been left alone for so long."""
        self.watcher.look(self.now)
        self.now += seconds
        self.watcher.look(self.now)
        return sorted(stored(self.sh))


@pytest.fixture
def session(sh, caplog):
    caplog.set_level(logging.INFO, "meerkat")
    Path("jobs").mkdir()
    write(entry("a"), entry("b"), name=FILE)
    session = Session(sh)
    assert session.after(0) == ["a", "b"]
    return session


def test_a_save_is_applied_once_with_its_configuration(session, caplog, service):
    route = ROUTE.format(service.url)
    write(entry("a"), entry("b"), entry("c", 'routeId = "new"\nevery = "1h"'), head=HEAD + route, name=FILE)
    assert session.after(STILL / 2) == ["a", "b"]
    assert session.after(STILL) == session.after() == ["a", "b", "c"]
    assert "+ route new" in caplog.messages and caplog.text.count("applied: ") == 1
    assert ("meerkat", logging.WARNING, "c: It will fire at once.") in caplog.record_tuples


def test_a_prune_waits_until_the_files_have_been_still_for_longer(session):
    write(entry("a"), name=FILE)
    assert session.after(STILL_TO_PRUNE - 1) == ["a", "b"]
    assert session.after(1) == ["a"]


def test_a_slow_save_prunes_nothing_wherever_it_pauses(session):
    text, before = FILE.read_text(), stored(session.sh)
    for length in range(len(text) + 1):
        FILE.write_text(text[:length])
        assert session.after(STILL_TO_PRUNE - 1) == ["a", "b"], text[:length]
    assert stored(session.sh) == before


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "is empty"),
        (HEAD, "has lost all its schedules"),
        (HEAD + '[[schedule]]\nname = "a', "not valid TOML"),
        (HEAD + '[[schedule]]\nname = "a"\ncron = "never"', "cron"),
        (HEAD + '[[schedule]]\nname = "a"\nevery = "1h"\nrouteId = "none"', "no route 'none'"),
    ],
)
def test_a_bad_file_is_reported_once_and_changes_nothing(session, caplog, service, text, error):
    good = FILE.read_text()
    FILE.write_text(text)
    write(entry("c"), head=HEAD + ROUTE.format(service.url), name="jobs/more.toml")
    assert session.after() == session.after() == ["a", "b"] and len(session.sh.node.client.routes()) == 1
    [logged] = [each.message for each in caplog.records if each.levelname == "ERROR"]
    assert str(FILE) in logged and error in logged
    FILE.write_text(good)
    assert session.after() == ["a", "b", "c"]


def test_an_emptied_file_is_taken_once_it_has_been_pruned_by_hand(session, caplog):
    FILE.write_text(HEAD)
    session.sh("apply -f jobs --prune --allow-empty")
    assert session.after() == [] and "not applied" not in caplog.text


@pytest.mark.parametrize("text", ["", HEAD])
def test_a_start_on_a_half_saved_file_prunes_nothing(session, text):
    FILE.write_text(text)
    assert Session(session.sh, meta=["svc=stations"]).after() == ["a", "b"]


def test_an_editor_may_save_by_rename(session):
    write(entry("c"), head=OTHER, name="jobs/other.toml")
    session.after()
    FILE.rename("jobs/m.toml~")
    write(entry("a"), entry("b"), entry("d"), name="jobs/.m.toml")
    assert session.after(1) == ["a", "b", "c"]
    Path("jobs/.m.toml").rename(FILE)
    assert session.after(1) == ["a", "b", "c", "d"] and not session.sh.json("schedule list --deleted")


@pytest.mark.parametrize("head", [HEAD, OTHER])
def test_a_file_may_join_and_leave_the_folder(session, head):
    Path("jobs/sub").mkdir()
    write(entry("c"), head=head, name="jobs/sub/more.toml")
    assert session.after() == ["a", "b", "c"]
    Path("jobs/sub/more.toml").unlink()
    assert session.after() == ["a", "b"]


def test_a_folder_that_has_lost_every_file_prunes_nothing(session, caplog):
    FILE.rename("jobs/.m.toml")
    assert session.after() == ["a", "b"] and "holds no .toml" in caplog.text
    Path("jobs").rename("elsewhere")
    assert session.after() == ["a", "b"] and "cannot read jobs" in caplog.text


def test_a_scope_that_is_renamed_leaves_no_copies(session):
    write(entry("a"), entry("b"), head=OTHER, name=FILE)
    session.after()
    assert [view.metadata["svc"] for view in session.sh.node.client.schedules()] == ["other", "other"]


def test_a_file_that_is_written_while_it_is_planned_is_not_applied(session, monkeypatch):
    whole, apply = FILE.read_text(), Client.apply
    write(entry("a"), name=FILE)
    session.after(1)
    monkeypatch.setattr(Client, "apply", lambda *arguments: FILE.write_text(whole) and apply(*arguments))
    session.watcher.look(session.now + 60)
    assert sorted(stored(session.sh)) == ["a", "b"]


def test_it_tries_again_when_the_database_was_away(session, monkeypatch):
    def away(*_):
        raise Unavailable("the database is away")

    write(entry("a"), entry("b"), entry("c"), name=FILE)
    with monkeypatch.context() as patch:
        patch.setattr(Client, "apply", away)
        assert session.after() == ["a", "b"]
    assert session.after(RETRY) == ["a", "b", "c"]


@pytest.mark.parametrize("flags", ["--apply none.toml", "--apply -", "--var A=1", ".", "--apply . --var A"])
def test_flags_that_no_edit_can_correct_stop_the_start(offline, flags):
    offline(f"serve {flags} --firing neither", code=2)
