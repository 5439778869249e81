import msgspec
import pytest

from meerkatctl.core.errors import Refusal
from meerkatctl.manifests.reading import read_manifests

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
