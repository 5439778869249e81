import tracemalloc

import pytest

from meerkatctl.core.errors import Refusal
from meerkatctl.manifests import planning


@pytest.mark.parametrize(
    ("template", "item", "cause"),
    [
        (b'{"scope": {"a": "b"}, "schedules": [%s{}]}', b"{},", "over 250,000 entries"),
        (b'{"scope": {"a": "b"}, "schedules": [%s{}]}', b'"",', "expected an object"),
        (b'{"scope": {"a": "b"}, "schedules": [{"roles": [%s""]}]}', b"[],", "over 2 MiB"),
        (b'{"scope": {"a": "b"}, "schedules": [], "assumeRoutes": [%s""]}', b'"ab",', "over 2 MiB"),
    ],
)
def test_an_apply_of_countless_small_values_is_refused_without_building_them(template, item, cause):
    document = template % (item * 2_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(Refusal, match=cause):
            planning.read_entries(planning.read_request(document), 1)
        assert tracemalloc.get_traced_memory()[1] < 4 * len(document)
    finally:
        tracemalloc.stop()
