from pathlib import Path

from tests.support.manifests import HEAD, entry, write


def test_an_entry_that_another_scope_would_prune_is_refused(offline):
    write(entry("mine", 'cron = "@yearly"\nmetadata = {team = "x"}'))
    write(entry("other"), name="n.toml", head=HEAD.replace('svc = "stations"', 'team = "x"'))
    assert "m.toml: entry 1 'mine': metadata: it also puts the entry in the scope of n.toml" in (
        offline("validate -f .", code=1).err
    )


def test_every_problem_is_listed_with_its_file_entry_and_field(offline):
    write(
        entry("good"), entry("bad", 'cron = "61 * * * *"\nmethod = "HEAD"'), entry("typo", 'cron = "@daily"\npth = "/"')
    )
    write(entry("good"), entry("fast", 'every = "5s"'), name="n.toml", head="shedule = 1\n" + HEAD)
    Path("o.toml").write_text("[scope\n")
    Path("p.json").write_text('{"schedule": []}')
    lines = offline("validate -f .", code=1).err.splitlines()
    for start in [
        "m.toml: entry 2 'bad': cron:",
        "m.toml: entry 2 'bad': method:",
        "m.toml: entry 3 'typo': 'pth' is not a field; did you mean 'path'",
        "n.toml: 'shedule' is not a key",
        "n.toml: entry 1 'good': name:",
        "n.toml: entry 2 'fast': every:",
        "o.toml: not valid TOML",
        "p.json: scope:",
    ]:
        lines.remove(next(line for line in lines if line.startswith(f"error: {start}")))
    assert lines == []
