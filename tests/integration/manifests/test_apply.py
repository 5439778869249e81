import pytest

from meerkatctl.client import Client
from tests.support.manifests import HEAD, entry, stored, write

ONE = entry("one", 'every = "60m"\nstartAt = 2100-01-01T01:00:00+01:00\nroles = ["a", "b"]')
ONE_SLOWER = entry("one", 'every = "2h"\nstartAt = 4102444800')


@pytest.fixture
def created(both):
    """`one` and `two` are applied, `one` is then paused, and `foreign` is outside their scope."""
    both.node.create(name="foreign", cron="@yearly")
    write(ONE, entry("two"))
    created = both.json("apply -f m.toml")["create"]
    both("schedule pause one --note mine")
    return created


def test_a_diff_lists_what_would_be_created(both):
    both.node.create(name="foreign", cron="@yearly")
    write(ONE, entry("two"))
    assert both("diff -f m.toml", code=3).out == "+ one: every 1h, /\n+ two: @yearly (UTC), /\n"
    assert stored(both).keys() == {"foreign"}


def test_another_spelling_of_the_same_schedules_writes_nothing(both, created):
    before = stored(both), both.node.client.audit()
    write(
        entry("one", 'every = "PT1H"\nstartAt = 4102444800\nroles = ["b", "a"]'), entry("two", 'cron = "0 0 1 JAN *"')
    )
    both("diff -f m.toml"), both("apply -f m.toml")
    assert (stored(both), both.node.client.audit()) == before


def test_a_diff_shows_the_old_and_the_new_value(both, created):
    write(ONE_SLOWER)
    assert '    every: "PT1H" -> "PT2H"\n' in both("diff -f m.toml", code=3).out


def test_a_prune_beyond_max_delete_changes_nothing(both, created):
    before = stored(both)
    write(ONE_SLOWER)
    assert "maxDelete" in both("apply -f m.toml --prune --max-delete 0", code=1).err
    assert stored(both) == before


def test_a_dry_run_changes_nothing(both, created):
    before = stored(both)
    write(ONE_SLOWER)
    both("apply -f m.toml --prune --dry-run")
    assert stored(both) == before


def test_a_prune_stays_in_its_scope_and_an_update_keeps_the_id_and_the_pause(both, created):
    write(ONE_SLOWER)
    both("apply -f m.toml --prune --max-delete 1")
    now = stored(both)
    assert (now.keys(), now["one"].id, now["one"].pause_note) == ({"one", "foreign"}, created[0]["id"], "mine")


def test_pruning_a_whole_scope_needs_allow_empty(both, created):
    write()
    assert "--allow-empty" in both("apply -f m.toml --prune", code=1).err
    both("apply -f m.toml --prune --allow-empty")
    assert stored(both).keys() == {"foreign"}


def test_an_apply_that_stops_between_scopes_says_what_it_did(sh, monkeypatch):
    write(entry("one"))
    write(entry("two", 'cron = "@yearly"\nrouteId = "brief"'), name="n.toml", head=HEAD.replace("stations", "other"))
    sh("route add brief --upstream " + sh.node.client.routes()[0].upstream)
    apply = Client.apply

    def apply_while_the_route_goes(client, request):
        if not request.dry_run and request.scope == {"svc": "other"}:
            sh.node.client.delete_route("brief")
        return apply(client, request)

    monkeypatch.setattr(Client, "apply", apply_while_the_route_goes)
    said = sh("apply -f .", code=1)
    assert said.out == "+ one: @yearly (UTC), /\n" and "apply again" in said.err and "n.toml: entry 1" in said.err


def test_what_only_the_daemon_can_refuse_stops_every_scope_and_the_configuration(sh):
    write(entry("fine"), head=HEAD + '[[role]]\nname = "admin"\n')
    write(
        entry("fine"),
        entry("lost", 'cron = "@daily"\nrouteId = "nowhere"'),
        name="n.toml",
        head=HEAD.replace("stations", "b"),
    )
    assert sh("apply -f m.toml n.toml", code=1).err.startswith("error: n.toml: entry 2 'lost': routeId:")
    assert (stored(sh), sh.node.client.roles()) == ({}, [])


def test_defaults_merge_into_an_entry_of_a_file_saved_on_windows(sh):
    defaults = (
        'cron = "@daily"\ntimezone = "Asia/Tokyo"\nrole = "a"\nheaders = { A = "1", B = "1" }\nmetadata = { n = 1 }\n'
    )
    own = 'at = 2100-01-01T00:00:00Z\nroles = ["b"]\nheaders = { b = "2" }\nmetadata = { on = true }\ncatchUp = "1m"'
    text = f"\ufeff{HEAD}{defaults}[[schedule]]\n{entry('one', own)}\nbody = {{ z = 1.10, a = 2 }}\n"
    sh("apply -f - --meta env=prod", stdin=text.replace("\n", "\r\n"))
    view = stored(sh)["one"]
    assert (view.cron, view.roles, view.headers, view.catch_up) == (None, ["b"], {"A": "1", "b": "2"}, 60)
    assert (view.metadata, bytes(view.body)) == (
        {"n": "1", "on": "true", "svc": "stations", "env": "prod"},
        b'{"z":1.10,"a":2}',
    )


def test_configuration_that_differs_stops_an_apply_without_root(sh, monkeypatch):
    monkeypatch.setenv("MEERKAT_CONSOLE_TOKEN", sh.node.mint("operator").token)
    write(entry("one"), head=HEAD + '[[tenant]]\nid = "acme"\n')
    assert "tenant acme differs" in sh("apply -f m.toml", code=1).err
    assert (stored(sh), sh.node.client.tenants()) == ({}, [])
