import pytest

from meerkatctl.core.schedules.body import payload
from meerkatctl.core.schedules.checks import read_schedule
from meerkatctl.core.values import decoding


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        (b'{"b": 1.10, "a": 12345678901234567890123}', (b'{"b":1.10,"a":12345678901234567890123}', "application/json")),
        (b'"caf\\u00e9"', ("café".encode(), "text/plain; charset=utf-8")),
        (b"false", (b"false", "application/json")),
        (b"null", (b"", None)),
    ],
)
def test_a_body_goes_out_as_written(body, sent):
    fields = decoding.fields_of(b'{"name": "n", "routeId": "r", "every": "PT1H", "body": %s}' % body)
    assert payload(read_schedule(fields).spec.body) == sent
