import pytest

from tests.support.manifests import HEAD, entry, stored, write


def test_what_the_front_door_would_spoil_is_applied_with_a_warning(sh):
    sh(f"route add guarded --upstream {sh.node.client.routes()[0].upstream} --role admin")
    write(entry("one", 'cron = "@yearly"\nrouteId = "guarded"\nheaders = {X-Key = "$key"}'), entry("two"))
    for said in (sh("diff -f m.toml", code=3), sh("apply -f m.toml")):
        refused, secret = [line for line in said.err.splitlines() if line.startswith("warning: ")]
        assert "one: The front door will refuse" in refused and "one: The secret key is missing" in secret


def test_markdown_keeps_a_name_inside_its_fence(sh):
    write(entry("``` @everyone"))
    assert sh("diff -f m.toml -o markdown", code=3).out.endswith(
        "\n\n````diff\n+ ``` @everyone: @yearly (UTC), /\n````\n"
    )


@pytest.mark.parametrize("perimeter", [None, "viewer"])
def test_configuration_that_the_token_cannot_write_is_still_compared(sh, monkeypatch, service, perimeter):
    monkeypatch.setenv("MEERKAT_TOKEN", sh.node.mint(routes=["svc"]).token)
    monkeypatch.setenv("MEERKAT_CONSOLE_TOKEN", sh.node.mint(perimeter).token if perimeter else "")
    write(entry("one"), head=HEAD + '[[route]]\nid = "svc"\nupstream = "http://moved.test"\n')
    for output in ("text", "markdown"):
        done = sh(f"diff -f m.toml -o {output}", code=3)
        assert "~ route svc" in done.out and "only root or an admin can apply" in done.out + done.err
        assert (service.url in done.out) == bool(perimeter)  # a schedules token may not read a route
    assert [each["name"] for each in sh.json("diff -f m.toml", code=3)["passedOver"]] == ["svc"]
    assert "route svc differs" in sh("apply -f m.toml", code=1).err and not stored(sh)

    write(entry("one"), head=HEAD + f'[[route]]\nid = "svc"\nupstream = "{service.url}"\n')
    sh("apply -f m.toml")
    sh("diff -f m.toml")


def test_a_markdown_plan_holds_the_warnings(sh):
    write(entry("one", 'cron = "@yearly"\nheaders = {X-Key = "$key"}'))
    assert "! one: The secret key is missing" in sh("diff -f m.toml -o markdown", code=3).out
