from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def created(sh):
    return sh("identity create reports --mob ops --role r")


AIM_AT_THE_MOB = "schedule create job --mob ops --flow f --cron @yearly --meta a=b"


def test_creating_an_identity_prints_its_token(created):
    assert created.out.startswith("mk_")


def test_an_identity_cannot_be_created_twice(sh):
    assert "exists" in sh("identity create reports", code=1).err


def test_an_update_clears_the_roles_and_keeps_the_mob(sh):
    sh("identity update reports --role ''")
    assert (sh("identity list").out, sh("mob list").out) == ("reports\tops\t-\t-\n", "ops\treports\n")


def test_a_flow_that_no_member_serves_is_warned_of(sh):
    assert "no attached member" in sh(AIM_AT_THE_MOB).err


def test_a_route_replaces_a_target_and_an_export_brings_it_back(sh, tmp_path):
    sh(AIM_AT_THE_MOB)
    Path(manifest := tmp_path / "m.toml").write_text(sh("export --meta a=b").out)
    assert sh.json("schedule update job --route svc").keys() & {"routeId", "target"} == {"routeId"}
    sh(f"apply -f {manifest}")
    assert "\tmob:ops/flow:f\t" in sh("schedule list").out


def test_listen_needs_an_identitys_token(sh):
    assert "identity's token" in sh("listen -- true", code=1).err


def test_a_mob_that_a_schedule_aims_at_is_deleted_only_by_force(sh):
    sh(AIM_AT_THE_MOB)
    sh("mob delete ops --yes", code=1)
    sh("mob delete ops --yes --force")


def test_a_deleted_identity_is_no_longer_listed(sh):
    sh("identity delete reports --yes")
    assert sh.json("session list") == sh.json("identity list") == []
