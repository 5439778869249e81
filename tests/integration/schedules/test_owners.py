"""No schedule is overwritten or deleted by anyone but its owner."""

import pytest

from meerkatctl.client import ApplyRequest, Conflict, Owner, Stale, json_body
from meerkatctl.core.values.durations import MINUTE
from tests.support.node import ok

SHOP, PROD = {"svc": "shop"}, {"svc": "shop", "env": "prod"}
LATER = {"name": "job", "routeId": "svc", "cron": "@yearly"}


def apply(node, scope, *names, path="/", **options):
    entries = [json_body(LATER | {"name": name, "path": path, "metadata": {"n": name}}) for name in names]
    return node.client.apply(ApplyRequest(scope=scope, schedules=entries, **options))


def names(items):
    return sorted(item.name for item in items)


@pytest.mark.parametrize("entries", [["bill"], ["other"]])
def test_a_wider_scope_changes_nothing_until_it_adopts(node, entries):
    [made] = apply(node, PROD, "bill").create
    before = node.client.schedules()
    for dry_run in (True, False):
        with pytest.raises(Conflict, match=r"belongs to the scope env=prod, svc=shop.*--adopt"):
            apply(node, SHOP, *entries, path="/staging", dry_run=dry_run)
    assert node.client.schedules() == before

    [taken] = apply(node, SHOP, *entries, adopt=True).update
    assert taken.changes["owner"] == ("the scope env=prod, svc=shop", "the scope svc=shop")
    assert node.client.get(made.id).owner == Owner(scope=SHOP) and "belongs to the scope svc=shop" in node.why(made.id)
    assert not apply(node, SHOP, *entries).changes_anything
    assert node.client.audit(action="schedule.adopt")[0].target == made.id


def test_a_prune_deletes_only_what_its_scope_owns(node):
    apply(node, SHOP, "kept", "dropped")
    node.client.create(LATER | {"name": "by hand", "metadata": SHOP})
    node.client.upsert(SHOP | {"cart": 1}, LATER | {"name": "kept"})
    plan = apply(node, SHOP, "kept", prune=True)
    assert (names(plan.delete), names(plan.left_alone)) == (["dropped"], ["by hand", "kept"])
    assert names(apply(node, SHOP, "kept", prune=True, adopt=True).delete) == ["by hand", "kept"]
    assert [view.owner for view in node.client.schedules()] == [Owner(scope=SHOP)]


def test_what_has_no_owner_is_adopted_by_whoever_names_it_and_that_is_no_difference(node):
    job = node.client.create(LATER | {"metadata": SHOP | {"n": "job"}}).id
    assert not apply(node, SHOP, "job", dry_run=True).changes_anything and node.client.get(job).owner is None
    assert not apply(node, SHOP, "job").changes_anything and len(node.client.versions(job)) == 1
    with pytest.raises(Conflict, match="belongs to the scope svc=shop"):
        node.client.upsert({"n": "job"}, LATER)

    cart = node.client.create(LATER | {"name": "cart", "metadata": SHOP | {"cart": "1"}}).id
    assert node.client.upsert(SHOP | {"cart": 1}, LATER | {"name": "cart"}).id == cart
    with pytest.raises(Conflict, match="belongs to upserts by the key cart and svc"):
        apply(node, SHOP, "job", "cart")


def test_an_edit_by_id_keeps_the_owner_while_that_can_still_find_it(node):
    [made] = apply(node, SHOP, "job").create
    assert node.client.replace(made.id, LATER | {"metadata": SHOP}).owner == Owner(scope=SHOP)
    assert node.client.replace(made.id, LATER | {"metadata": {"svc": "other"}}).owner is None


def test_an_upsert_replaces_only_what_its_own_key_wrote(node):
    digest = node.client.upsert({"customer": 7, "kind": "digest"}, LATER).id
    with pytest.raises(Conflict, match=f"{digest}.* the key customer and kind"):
        node.client.upsert({"customer": 7}, LATER)
    trial = node.client.upsert({"customer": 8}, LATER).id
    node.client.upsert({"customer": 8, "kind": "digest"}, LATER)
    assert node.client.upsert({"customer": 8}, LATER | {"path": "/v2"}).id == trial


WRITERS = {
    "upsert": lambda node, name: node.client.upsert({"cart": 42}, LATER | {"name": name}).id,
    "apply": lambda node, name: apply(node, SHOP, "job").create[0].id,
    "apply by key": lambda node, name: apply(node, SHOP, "job", key="n").create[0].id,
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_restore_makes_no_twin(node, write):
    node.client.delete(first := write(node, "first"))
    node.client.delete(bystander := node.create(cron="@yearly"))
    second = write(node, "second")
    with pytest.raises(Conflict, match=f"{second} has taken its place"):
        node.client.restore(first)
    answer = node.api.post("/api/trash/restore?all=true")
    assert ([each["id"] for each in ok(answer)], answer.headers["Meerkat-Passed-Over"]) == ([bystander], "1")

    node.leap(MINUTE)
    node.client.delete(second)
    assert [view.id for view in node.client.restore_matching(everything=True)] == [second]


def test_what_was_deleted_before_it_had_an_owner_makes_no_twin_either(sh):
    client = sh.node.client
    client.delete(first := client.create(LATER | {"metadata": {"cart": "42"}}).id)
    client.upsert({"cart": 42}, LATER)
    assert f"passed over 'job' ({first})" in sh("schedule restore --all --yes").err and len(client.schedules()) == 1


def test_an_upsert_honours_its_conditions(node):
    key = {"cart": 42}
    with pytest.raises(Stale, match="not there"):
        node.client.upsert(key, LATER, if_match="*")
    job = node.client.upsert(key, LATER, only_new=True).id
    for condition in ({"only_new": True}, {"if_match": '"stale"'}):
        with pytest.raises(Stale):
            node.client.upsert(key, LATER | {"path": "/v2"}, **condition)
    ok(node.api.put(f"/api/schedules/{job}", json=LATER, headers={"If-None-Match": "*"}), 412)
    tag = node.api.get(f"/api/schedules/{job}").headers["ETag"]
    assert node.client.upsert(key, LATER | {"path": "/v3"}, if_match=tag).path == "/v3"


def test_an_upsert_that_is_repeated_under_one_key_makes_one_call(node, service):
    def upsert(key, status, path="/"):
        draft = {"name": "job", "routeId": "svc", "in": "PT1S", "path": path}
        answer = ok(node.api.put("/api/schedules?meta.cart=42", json=draft, headers={"Idempotency-Key": key}), status)
        node.leap(MINUTE)
        return answer.get("id")

    for calls, (key, status) in enumerate([("a", 201), ("b", 200)], 1):
        node.rows(job := upsert(key, status), calls)
        assert upsert(key, status) == job and len(node.rows(job, calls)) == len(service.calls) == calls
    upsert("b", 409, path="/other")


@pytest.mark.parametrize(
    ("scope", "name", "cause"),
    [
        ('"{{ENV}}"', "job", "{{ENV}} has no value"),
        ('"prod"', "{{NAME}}", "{{NAME}} has no value"),
        ('""', "job", "scope: env: it is empty"),
        ('" "', "job", "scope: env: it is empty"),
        ('"prod\xa0"', "job", "no-break space"),
        ('"prod"', "the\xa0job", "no-break space"),
    ],
)
def test_a_slip_in_a_scope_or_a_name_is_refused(sh, scope, name, cause):
    manifest = f'scope = {{env = {scope}}}\n[[schedule]]\nname = "{name}"\nrouteId = "svc"\ncron = "@yearly"'
    assert cause in sh("apply -f -", code=1, stdin=manifest).err and not sh.node.client.schedules()


def test_stray_space_makes_no_copy_and_a_body_may_hold_braces(sh):
    entry = 'routeId = "svc"\ncron = "@yearly"\nbody = "Dear {{user}}"\ndescription = "{{user}}"'
    for env, name in (("prod", "job"), ("prod ", " job")):
        manifest = f'scope = {{env = "{{{{ENV}}}}"}}\n[[schedule]]\nname = "{name}"\n{entry}'
        sh(f"apply -f - --var 'ENV={env}' --meta 'env= prod'", stdin=manifest)
    assert "it is empty" in sh("apply -f - --var ENV=", code=1, stdin=manifest).err
    assert "{{X}} has no value" in sh("apply -f - --var ENV=a --meta 'x={{X}}'", code=1, stdin=manifest).err
    [view] = sh.json("schedule list")
    assert (view["name"], view["metadata"], view["body"]) == ("job", {"env": "prod"}, "Dear {{user}}")


def test_two_spellings_of_one_accent_are_one_name(node):
    apply(node, SHOP, "caf\xe9")
    assert names(apply(node, SHOP, "cafe\u0301").update) == ["cafe\u0301"] and len(node.client.schedules()) == 1


def test_json_lists_what_is_left_alone(sh):
    sh.node.client.create(LATER | {"metadata": SHOP})
    assert sh.json("diff --prune -f -", stdin='scope = {svc = "shop"}')["leftAlone"][0]["name"] == "job"


def test_an_export_that_would_prune_the_rest_of_its_scope_is_refused(sh, service):
    sh(f"route add other --upstream {service.url}")
    apply(sh.node, SHOP, "job")
    assert "also owns 'job'" in sh("export --meta svc=shop --route other", code=1).err
    sh("export --meta svc=shop --route svc")
