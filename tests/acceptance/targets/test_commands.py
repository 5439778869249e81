from pathlib import Path


def test_the_commands(sh, tmp_path):
    assert sh("identity create reports --mob ops --role r").out.startswith("mk_")
    assert "exists" in sh("identity create reports", code=1).err
    sh("identity update reports --role ''")
    assert (sh("identity list").out, sh("mob list").out) == ("reports\tops\t-\t-\n", "ops\treports\n")
    assert "no attached member" in sh("schedule create job --mob ops --flow f --cron @yearly --meta a=b").err
    Path(manifest := tmp_path / "m.toml").write_text(sh("export --meta a=b").out)
    assert sh.json("schedule update job --route svc").keys() & {"routeId", "target"} == {"routeId"}
    sh(f"apply -f {manifest}")
    assert "\tmob:ops/flow:f\t" in sh("schedule list").out
    assert "identity's token" in sh("listen -- true", code=1).err
    sh("mob delete ops --yes", code=1), sh("mob delete ops --yes --force"), sh("identity delete reports --yes")
    assert sh.json("session list") == sh.json("identity list") == []
