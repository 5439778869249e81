import pytest


def check_listed_until_removed(sh, noun, name, sign, verb="delete"):
    assert sign in sh(f"{noun} list").out
    sh(f"{noun} {verb} {name} --yes")
    assert sign not in sh(f"{noun} list").out


@pytest.fixture
def add_shop(sh, service):
    """Adds the route `shop`, and gives the line that did."""
    add = f"route add shop --upstream {service.url} --endpoint 'DELETE /a/**=purge' --identity jwt --timeout 5s"
    sh(add)
    return add


def test_a_role_is_listed_with_what_it_implies_until_it_is_deleted(sh):
    sh("role add admin --implies fetch,purge")
    check_listed_until_removed(sh, "role", "admin", "admin,fetch,purge")


def test_a_tenant_is_listed_with_its_hours_until_it_is_deleted(sh):
    sh("tenant add acme --timezone Europe/Paris --hours 'mon-wed 8:00-18:00'")
    check_listed_until_removed(sh, "tenant", "acme", "MON,TUE,WED 08:00-18:00")


def test_a_route_is_listed_until_it_is_deleted(sh, add_shop):
    check_listed_until_removed(sh, "route", "shop", "jwt")


def test_a_route_can_be_added_again_only_unchanged(sh, service, add_shop):
    sh(add_shop)
    assert "--replace" in sh(f"route add shop --upstream {service.url}/moved", code=1).err


def test_another_spelling_of_a_route_is_no_change(sh, service):
    sh(f"route add mail --upstream {service.url} --method post --retry-within 1d")
    sh(f"route add mail --upstream {service.url} --method post --retry-within PT24H")
    sh(f"route add mail --upstream {service.url} --method post --retry-within 25h", code=1)


def test_a_route_update_changes_only_what_is_given(sh, add_shop):
    route = sh.json("route update shop --max-concurrent 8 --unset timeout")
    assert (route["endpoints"], route["identity"], route["maxConcurrent"], route.get("timeout")) == (
        [{"method": "DELETE", "path": "/a/**", "roles": ["purge"]}], "jwt", 8, None,
    )  # fmt: skip


def test_a_secret_given_as_an_argument_is_refused_and_not_echoed(sh):
    assert "hunter2" not in sh("secret set key hunter2", code=2).err


def test_a_secret_for_an_unknown_route_suggests_the_nearest(sh, add_shop):
    assert "did you mean 'shop'" in sh("secret set key --route shpo", stdin="one\r\n").err


def test_a_secret_keeps_its_routes_through_a_new_value_until_it_is_deleted(sh):
    sh("secret set key --route shpo", stdin="one\r\n")
    assert sh.json("secret set key", stdin="two\n")["routes"] == ["shpo"]
    check_listed_until_removed(sh, "secret", "key", "shpo")


def test_a_token_is_listed_with_its_bounds_until_its_audited_revocation(sh, add_shop):
    assert sh("token create ci --route shop --expires-in 1d").out.startswith("mk_")
    check_listed_until_removed(sh, "token", "ci", "routes=shop", verb="revoke")
    assert sh.json("audit -n 1")[0]["action"] == "token.revoke"


@pytest.mark.parametrize(
    "line",
    [
        *(f"token create ci {flag} ''" for flag in ("--tenant", "--identity", "--expires-in", "--expires-at")),
        *(f"secret set key {flag} ''" for flag in ("--tenant", "--route")),
        "secret delete key --yes --tenant ''",
        "schedule pause --all --yes --for ''",
        "schedule restore --since ''",
        "route hold svc --until ''",
        "dismiss --yes --until ''",
        "schedule resume --state ''",
        "replay --undone --rate ''",
        "delete --yes --file ''",
        "schedule list --context ''",
        "--context '' schedule list",
    ],
)
def test_an_unset_variable_does_not_widen_a_command(sh, line):
    flag = line.partition(" ''")[0].split()[-1]
    assert f"{flag} is empty" in sh(line, code=2, stdin="value").err


@pytest.mark.parametrize("line", ["backfill '' --meta a=b --since 1d", "apply ''", "schedule delete --yes --meta a=~"])
def test_an_unset_variable_is_no_name_path_or_expression(sh, line):
    assert "is empty" in sh(line, code=2).err


def test_retention_is_set_in_days(sh):
    assert sh.json("retention 90d")["retentionDays"] == 90
