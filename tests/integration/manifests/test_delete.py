import json
from pathlib import Path

import pytest

from meerkatctl.cli.commands import manifests as commands
from meerkatctl.cli.framework import declaring
from meerkatctl.client import Alert, Client, Match, Tenant, TokenRequest
from meerkatctl.core.errors import Unreachable
from tests.support.manifests import stored

PREVIEW = """
scope = { env = "{{ENV}}" }
route = [{ id = "{{ENV}}", upstream = "SERVICE" }]
alert = [{ name = "{{ENV}}-down", routeId = "{{ENV}}", match = { route = "{{ENV}}" } }]
defaults = { routeId = "{{ENV}}", cron = "@yearly" }
schedule = [{ name = "bill-{{ENV}}" }, { name = "sweep-{{ENV}}" }]
"""
FLAGS = "-f preview.toml --var ENV=pr-12"
WHOLE = {"bill-pr-12", "sweep-pr-12", "route pr-12", "alert pr-12-down", "secret key", "token app"}


def make(sh):
    Path("preview.toml").write_text(PREVIEW.replace("SERVICE", sh.node.client.route("svc").upstream))
    sh(f"apply {FLAGS}")
    sh.node.client.put_secret("key", "v", routes=["pr-12"])
    sh.app = sh.node.mint(name="app", routes=["pr-12"])
    return sh


@pytest.fixture
def preview(sh):
    return make(sh)


def held(sh):
    client = sh.node.client
    named = {"route": [each.id for each in client.routes()], "alert": [each.name for each in client.alerts()]}
    named |= {"secret": [each.name for each in client.secrets()], "token": [each.name for each in client.tokens()]}
    found = {f"{kind} {name}" for kind, names in named.items() for name in names}
    return found.union(stored(sh)) - {"route svc", "token tests"}


def without(monkeypatch, *variables):
    for name in variables:
        monkeypatch.delenv(f"MEERKAT_{name}", raising=False)


def test_an_environment_goes_whole_and_a_second_delete_is_no_error(both):
    sh = make(both)
    sh("apply -f preview.toml --var ENV=pr-13")
    others = held(sh) - WHOLE
    done = sh(f"delete {FLAGS} --yes")
    assert "deleted 1 alert, 2 schedules, 1 route, 1 secret and 1 token" in done.err
    assert held(sh) == others and len(others) == 4
    again = sh(f"delete {FLAGS}")
    assert "deleted nothing" in again.err and "route pr-12: not there" in again.out


def test_an_apply_brings_the_schedules_back(preview):
    before = {name: view.id for name, view in stored(preview).items()}
    preview(f"delete {FLAGS} --yes")
    preview(f"apply {FLAGS}")
    assert {name: view.id for name, view in stored(preview).items()} == before


def test_it_shows_its_plan_and_asks(preview, monkeypatch):
    asked = preview(f"delete {FLAGS}", code=2)
    assert "- route pr-12" in asked.err and "add --yes" in asked.err
    plan = preview.json(f"delete {FLAGS} --dry-run")
    assert [item["kind"] for item in plan["delete"]] == ["alert", "schedule", "schedule", "route", "secret", "token"]
    monkeypatch.setattr(declaring, "can_ask", lambda: True)
    preview(f"delete {FLAGS}", stdin="n\n", code=1)
    assert held(preview) == WHOLE
    preview(f"delete {FLAGS}", stdin="y\n")
    assert held(preview) == set()


def test_what_is_shared_or_unbounded_stays(preview):
    client = preview.node.client
    client.put_secret("everywhere", "v")
    client.put_secret("shared", "v", routes=["pr-12", "svc"])
    preview.node.mint(name="wide", routes=["pr-12", "svc"])
    client.put_tenant(Tenant(id="acme"))
    client.put_secret("of-acme", "v", tenant="acme", routes=["pr-12"])
    Path("preview.toml").write_text(Path("preview.toml").read_text() + 'tenant = [{ id = "acme" }]')
    done = preview(f"delete {FLAGS} --yes")
    assert held(preview) == {"secret everywhere", "secret shared", "token wide"}
    assert "secret shared: left, since it is also for svc" in done.out and "tenant acme: left" in done.out
    assert "everywhere" not in done.out


@pytest.mark.parametrize(
    ("use", "user"),
    [
        (lambda node: node.create(routeId="pr-12", cron="@yearly"), "job"),
        (lambda node: node.create(routeId="pr-12", cron="@yearly", metadata={"env": "pr-12"}), "job"),
        (lambda node: node.client.put_alert(Alert(name="ops", route_id="pr-12")), "alert ops"),
        (
            lambda node: node.client.put_alert(Alert(name="ops", route_id="svc", match=Match(route="pr-12"))),
            "alert ops",
        ),
    ],
)
def test_a_route_that_is_used_from_outside_stays_with_its_secrets_and_tokens(preview, use, user):
    use(preview.node)
    plan = preview.json(f"delete {FLAGS} --dry-run")
    assert preview.json(f"delete {FLAGS} --yes") == plan
    assert held(preview) == {user, "route pr-12", "secret key", "token app"}
    reasons = {item["name"]: item["reason"] for item in plan["left"]}
    assert user in reasons["pr-12"] and reasons["key"] == reasons["app"] == "the route pr-12 stays"


def test_a_secret_that_is_the_channel_of_another_alert_stays(preview, service):
    preview.node.client.put_secret("key", service.url.replace("http", "json"))
    preview.node.client.put_alert(Alert(name="ops", url_secret="key"))
    assert "secret key: left, since the alert ops" in preview(f"delete {FLAGS} --yes").out
    assert held(preview) == {"alert ops", "secret key"}


def test_adopt_takes_what_an_application_filed_in_the_scope(preview):
    preview.node.client.upsert({"env": "pr-12", "cart": 1}, preview.node.payload(routeId="pr-12", cron="@yearly"))
    preview(f"delete {FLAGS} --yes --adopt")
    assert held(preview) == set()


def test_what_comes_while_it_asks_is_left(preview, monkeypatch):
    def meanwhile(*_, **__):
        preview.node.create(routeId="pr-12", cron="@yearly", metadata={"env": "pr-12"})

    monkeypatch.setattr(commands, "confirm", meanwhile)
    done = preview(f"delete {FLAGS} --adopt")
    assert held(preview) == {"job", "route pr-12", "secret key", "token app"}
    assert "route pr-12 is used by 1 schedule\n" in done.out and "3 left" in done.err


@pytest.mark.parametrize("perimeter", ["schedules", "operator"])
def test_a_lesser_token_deletes_the_schedules_and_says_what_it_left(preview, monkeypatch, perimeter):
    if perimeter == "schedules":
        without(monkeypatch, "CONSOLE_URL", "CONSOLE_TOKEN")
    else:
        without(monkeypatch, "URL", "TOKEN")
        monkeypatch.setenv("MEERKAT_CONSOLE_TOKEN", preview.node.mint("operator").token)
    assert "route pr-12: left, since only an admin or a root token" in preview(f"delete {FLAGS} --yes").out
    assert held(preview) == WHOLE - {"bill-pr-12", "sweep-pr-12"}
    assert len(preview.json("schedule list --deleted")) == 2


def test_a_viewer_can_only_plan(preview, monkeypatch):
    without(monkeypatch, "URL", "TOKEN")
    monkeypatch.setenv("MEERKAT_CONSOLE_TOKEN", preview.node.mint("viewer").token)
    assert "2 schedules to delete" in preview(f"delete {FLAGS} --dry-run").err
    preview(f"delete {FLAGS} --yes", code=1)
    assert held(preview) == WHOLE


def test_it_goes_on_without_the_schedules_token_that_it_revoked(preview, monkeypatch):
    monkeypatch.setenv("MEERKAT_TOKEN", preview.app.token)
    preview(f"delete {FLAGS} --yes")
    preview(f"delete {FLAGS} --yes")
    assert held(preview) == set()
    without(monkeypatch, "CONSOLE_URL", "CONSOLE_TOKEN")
    assert "that was its last step" in preview(f"delete {FLAGS} --yes", code=1).err


def become_admin(sh, monkeypatch, name="admin", **bounds):
    """Mints an admin with the console token in use, and then has no other."""
    request = TokenRequest(name=name, perimeter="admin", upstreams=[sh.node.client.route("svc").upstream], **bounds)
    with Client() as client:
        monkeypatch.setenv("MEERKAT_CONSOLE_TOKEN", client.create_token(request).token)
    without(monkeypatch, "URL", "TOKEN")


def test_the_admin_of_all_previews_removes_one_and_stays(both, monkeypatch):
    sh = make(both)
    become_admin(sh, monkeypatch, routes=["pr-*"])
    sh(f"delete {FLAGS} --yes")
    assert "deleted nothing" in sh(f"delete {FLAGS} --yes").err and held(sh) == {"token admin"}


def test_the_admin_of_one_preview_revokes_itself_last(preview, monkeypatch):
    become_admin(preview, monkeypatch, routes=["pr-12"])
    preview.node.mint("admin", name="sibling", routes=["pr-12"], upstreams=[preview.node.client.route("svc").upstream])
    done = preview.json(f"delete {FLAGS} --yes")
    assert done["delete"][-1]["name"] == "admin" and not done["left"] and held(preview) == set()


def test_an_admin_may_go_with_the_one_that_minted_it(preview, monkeypatch):
    become_admin(preview, monkeypatch, name="eldest", routes=["pr-12"])
    become_admin(preview, monkeypatch, name="minter", routes=["pr-12"])
    become_admin(preview, monkeypatch, routes=["pr-12"])
    assert not preview.json(f"delete {FLAGS} --yes")["left"] and held(preview) == set()


def test_an_admin_leaves_a_route_whose_other_users_it_cannot_see(preview, monkeypatch):
    preview.node.create(name="the-audit", routeId="pr-12", cron="@yearly", roles=["auditor"])
    become_admin(preview, monkeypatch, routes=["pr-12"], roles=[])
    done = preview(f"delete {FLAGS} --yes")
    assert "route pr-12: left" in done.out and "the-audit" not in done.out
    assert held(preview) >= {"the-audit", "route pr-12", "secret key", "token app", "token admin"}


def test_another_teams_admin_removes_nothing(preview, monkeypatch):
    become_admin(preview, monkeypatch, routes=["pay-*"])
    assert "route pr-12: not there, or beyond this token's bounds" in preview(f"delete {FLAGS} --yes").out
    assert held(preview) == WHOLE | {"token admin"}


def test_a_delete_that_is_cut_short_says_how_far_it_came_and_can_be_finished(preview, monkeypatch):
    def away(*_, **__):
        raise Unreachable("no answer")

    with monkeypatch.context() as patch:
        patch.setattr(Client, "delete_secret", away)
        done = preview(f"delete {FLAGS} --yes -o json", code=4)
    assert json.loads(done.out)["delete"][-1]["kind"] == "route" and "delete again" in done.err
    preview(f"delete {FLAGS} --yes")
    assert held(preview) == set()


def test_a_bad_file_or_a_missing_variable_deletes_nothing(preview):
    assert "--var ENV=VALUE" in preview("delete -f preview.toml --yes", code=1).err
    preview("delete -f preview.toml --var ENV= --yes", code=1)
    assert "meerkatctl schedule delete NAME" in preview("delete bill-pr-12", code=2).err
    assert held(preview) == WHOLE


def test_status_names_the_token_that_asks(sh):
    viewer = sh.node.mint("viewer")
    assert sh.node.http(viewer.token, console=True).get("/api/status").json()["tokenId"] == viewer.id
