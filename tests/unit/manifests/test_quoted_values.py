import jsonschema_rs
import msgspec
import pytest
import tomli

from meerkatctl.core.errors import Refusal
from meerkatctl.manifests.reading import read_manifests
from meerkatctl.manifests.writing import json_schema

MANIFEST = """
scope = {{svc = "shop"}}
route = [{{id = "shop", upstream = "http://shop.test", maxConcurrent = "8", allowGet = "True"}}]

[[schedule]]
name = "5"
routeId = "shop"
cron = "@daily"
paused = "false"
retry = {{attempts = "{attempts}"}}
"""


@pytest.mark.parametrize("attempts", ["5", " 5 ", "{{tries}}"])
def test_a_number_or_a_switch_in_quotes_is_read(attempts):
    manifests = read_manifests({"shop.toml": MANIFEST.format(attempts=attempts)}, {}, variables={"tries": "5"})
    entry, route = (
        msgspec.json.decode(manifests.scopes[0].request.schedules[0]),
        manifests.configuration["route"]["shop"],
    )
    assert (entry["retry"], entry["paused"], entry["name"]) == ({"attempts": 5}, False, "5")
    assert (route.max_concurrent, route.allow_get) == (8, True)


@pytest.mark.parametrize("attempts", ["five", "1.000", "1,5", "9" * 5000])
def test_other_text_is_still_no_number(attempts):
    with pytest.raises(Refusal, match="expected a whole number"):
        read_manifests({"shop.toml": MANIFEST.format(attempts=attempts)}, {})


TYPED = """
scope = {svc = "shop"}
defaults = {paused = "{{OFF}}", retry = {attempts = "{{ N }}"}, catchUp = "{{N}}"}
route = [{id = "shop", upstream = "http://shop.test", holdAfter = "{{N}}", keepAnswers = "{{OFF}}"}]
alert = [{name = "down", routeId = "shop", after = "{{N}}"}]

[[schedule]]
name = "job"
target = {session = "ses_aaaaaaaaaaaaaaaa_reports", resumable = "{{OFF}}"}
every = "1h"
body = {limit = "{{N}}"}
"""


@pytest.mark.parametrize(("off", "number"), [("true", "7"), ("True", "007"), ("TRUE\r", "7\r")])
def test_a_variable_takes_the_type_of_its_field(off, number):
    manifests = read_manifests({"shop.toml": TYPED}, {}, variables={"OFF": off, "N": number})
    entry, configuration = msgspec.json.decode(manifests.scopes[0].request.schedules[0]), manifests.configuration
    assert (entry["paused"], entry["target"]["resumable"], configuration["route"]["shop"].keep_answers) == (True,) * 3
    assert (entry["retry"]["attempts"], entry["catchUp"], configuration["alert"]["down"].after) == (7, 7, 7)
    assert entry["body"] == {"limit": number}


def test_a_value_of_another_type_is_quoted():
    with pytest.raises(Refusal, match=r"defaults: paused: expected true or false, got 'yes'; correct it, or the --var"):
        read_manifests({"shop.toml": TYPED}, {}, variables={"OFF": "yes", "N": "7"})


def test_an_editor_takes_a_variable_but_no_other_text_for_a_number():
    assert jsonschema_rs.is_valid(json_schema(), tomli.loads(TYPED))
    assert not jsonschema_rs.is_valid(json_schema(), tomli.loads(TYPED.replace("{{ N }}", "many")))
