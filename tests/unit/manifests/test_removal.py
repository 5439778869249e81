from meerkatctl.client import Token
from meerkatctl.manifests.reading import read_manifests
from meerkatctl.manifests.removal import Holdings, Removal, plan_configuration

MANIFEST = 'scope = {env = "pr-12"}\nroute = [{id = "pr-12", upstream = "http://pr-12.test"}]'


def planned(*tokens, routes=("pr-12",)):
    held = Holdings(routes, [], [], tokens, {}, own_token_id="own", sees_everything=False)
    plan_configuration(plan := Removal(), read_manifests({"m.toml": MANIFEST}, {}), held)
    return plan


def token(name, routes=("pr-12",), minted_by=None):
    return Token(id=name, name=name, perimeter="admin", routes=list(routes), created_at=0, minted_by=minted_by)


def test_the_token_in_use_is_revoked_last_with_those_that_minted_it():
    plan = planned(token("own", minted_by="minter"), token("minter", minted_by="eldest"), token("eldest"), token("app"))
    assert [item.name for item in plan.delete] == ["pr-12", "app", "eldest", "minter", "own"]


def test_a_token_with_a_pattern_is_for_other_routes_too():
    plan = planned(
        token("all", routes=["pr-*"]), token("longer", routes=["pr-12*"]), token("both", routes=["pr-12", "pr-*"])
    )
    assert [item.name for item in plan.delete] == ["pr-12"] and [item.name for item in plan.left] == ["both"]


def test_a_route_that_a_bounded_token_does_not_see_may_still_be_there():
    assert [item.reason for item in planned(routes=()).absent] == ["not there, or beyond this token's bounds"]
