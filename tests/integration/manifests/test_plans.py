import pytest

from tests.support.manifests import HEAD, entry, write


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
@pytest.mark.parametrize("command", ["diff", "apply"])
def test_the_plan_says_which_configuration_its_token_cannot_apply(sh, monkeypatch, command, perimeter):
    monkeypatch.setenv("MEERKAT_CONSOLE_TOKEN", sh.node.mint(perimeter).token if perimeter else "")
    write(head=HEAD + '[[route]]\nid = "svc"\nupstream = "http://moved.test"\n')
    code = 3 if perimeter and command == "diff" else 0
    for output in ("text", "markdown"):
        assert "! route svc is passed over" in sh(f"{command} -f m.toml -o {output}", code=code).out
    assert [each["name"] for each in sh.json(f"{command} -f m.toml", code=code)["passedOver"]] == ["svc"]


def test_a_markdown_plan_holds_the_warnings(sh):
    write(entry("one", 'cron = "@yearly"\nheaders = {X-Key = "$key"}'))
    assert "! one: The secret key is missing" in sh("diff -f m.toml -o markdown", code=3).out
